#include "workdir/index.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/git.h"
#include "workdir/gitlock.h"

enum {
    HEADER_BYTES = 12,
    STAT_BYTES = 40,
    MODE_OFFSET = 24,
    EXTENDED_FLAG = 0x4000,
    SKIP_WORKTREE = 0x40, /* in the first byte of the extended flags */
    NAME_MASK = 0xfff,
    WINDOW_BYTES = 64 * 1024,
};

struct reader {
    unsigned char *next, *end;
    uint32_t version;
    size_t hash_bytes;
    char name[PATH_MAX]; /* cut short if it is longer; no system call would take it */
    size_t length;
};

size_t index_hash_bytes(struct arena *arena, const char *gitdir)
{
    struct git_config config;

    git_config_read(arena, path_join(arena, git_common_directory(arena, gitdir), "config"),
                    &config);
    return strcmp(text_or_empty(git_config_get(&config, "extensions.objectformat")), "sha256")
               ? SHA1_DIGEST_LENGTH
               : SHA256_DIGEST_LENGTH;
}

static void hash(size_t hash_bytes, const char *head, size_t head_length, const char *data,
                 size_t length, unsigned char *digest)
{
    SHA1_CTX narrow;
    SHA2_CTX wide;

    if (hash_bytes == SHA1_DIGEST_LENGTH) {
        SHA1Init(&narrow);
        SHA1Update(&narrow, (const uint8_t *)head, head_length);
        SHA1Update(&narrow, (const uint8_t *)data, length);
        SHA1Final(digest, &narrow);
    } else {
        SHA256Init(&wide);
        SHA256Update(&wide, (const uint8_t *)head, head_length);
        SHA256Update(&wide, (const uint8_t *)data, length);
        SHA256Final(digest, &wide);
    }
}

void index_hash_object(size_t hash_bytes, const char *type, const char *data, size_t length,
                       unsigned char *digest)
{
    char head[64];

    snprintf(head, sizeof(head), "%.16s %zu", type, length);
    hash(hash_bytes, head, strlen(head) + 1, data, length, digest);
}

static uint32_t number_at(const unsigned char *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof(value));
    return ntohl(value);
}

static bool skip(struct reader *reader, size_t count)
{
    bool fits = count <= (size_t)(reader->end - reader->next);

    reader->next = fits ? reader->next + count : reader->end;
    return fits;
}

/* Version 4 says how much of the previous name to drop. */
static bool drop_suffix(struct reader *reader)
{
    for (size_t count = 0; reader->next < reader->end; count = (count + 1) << 7) {
        count += *reader->next & 0x7fU;
        if (*reader->next++ < 0x80) {
            reader->length -= MIN(count, reader->length);
            return true;
        }
    }
    return false;
}

/* Git goes by the stated length where there is one, whatever bytes the name holds. */
static bool read_name(struct reader *reader, size_t stated)
{
    const char *start = (const char *)reader->next;
    size_t more = stated == NAME_MASK ? strnlen(start, (size_t)(reader->end - reader->next))
                                      : stated - MIN(stated, reader->length);
    size_t at = MIN(reader->length, sizeof(reader->name) - 1);

    if (!skip(reader, more + 1))
        return false;
    *(char *)mempcpy(reader->name + at, start, MIN(more, sizeof(reader->name) - 1 - at)) = '\0';
    reader->length += more;
    return true;
}

static bool read_entry(struct reader *reader, struct index_entry *entry)
{
    unsigned char *start = reader->next;

    if (!skip(reader, STAT_BYTES + reader->hash_bytes + 2))
        return false;
    unsigned flags = (unsigned)reader->next[-2] << 8 | reader->next[-1];
    if (flags & EXTENDED_FLAG && !skip(reader, 2))
        return false;
    *entry = (struct index_entry){reader->name, number_at(start + MODE_OFFSET), start + STAT_BYTES,
                                  flags & EXTENDED_FLAG && reader->next[-2] & SKIP_WORKTREE, false};
    if (reader->version == 4)
        return drop_suffix(reader) && read_name(reader, flags & NAME_MASK);
    reader->length = 0;
    return read_name(reader, flags & NAME_MASK) &&
           skip(reader, -(size_t)(reader->next - start) % 8);
}

/* A split index keeps most entries in another file, which its `link` extension names. */
static const char *shared_name(struct arena *arena, struct reader *reader)
{
    for (const unsigned char *head = reader->next; skip(reader, 8); head = reader->next) {
        if (!skip(reader, number_at(head + 4)))
            break;
        if (memcmp(head, "link", 4) == 0 && number_at(head + 4) >= reader->hash_bytes)
            return text_printf(arena, "sharedindex.%s",
                               text_hex(arena, head + 8, reader->hash_bytes));
    }
    return NULL;
}

/* The index anew, as far as it has been read. */
struct rewrite {
    struct buffer out;
    const unsigned char *copied;
};

/* Appends all up to the entry that has just been read, and that with its bit flipped. */
static void flip(struct rewrite *rewrite, const struct reader *reader, const unsigned char *start)
{
    static const char padding[8];
    size_t head = STAT_BYTES + reader->hash_bytes;
    bool was_extended = start[head] << 8 & EXTENDED_FLAG;
    const unsigned char *name = start + head + (was_extended ? 4 : 2);
    unsigned char flags[4] = {start[head], start[head + 1], was_extended ? start[head + 2] : 0, 0};

    flags[2] ^= SKIP_WORKTREE;
    flags[0] = (unsigned char)(flags[2] ? flags[0] | EXTENDED_FLAG >> 8
                                        : flags[0] & ~(EXTENDED_FLAG >> 8));
    buffer_append(&rewrite->out, rewrite->copied, (size_t)(start + head - rewrite->copied));
    buffer_append(&rewrite->out, flags, flags[2] ? 4 : 2);
    buffer_append(&rewrite->out, name,
                  reader->version == 4 ? (size_t)(reader->next - name) : reader->length);
    if (reader->version != 4)
        buffer_append(&rewrite->out, padding, 8 - (head + (flags[2] ? 4 : 2) + reader->length) % 8);
    rewrite->copied = reader->next;
}

static int save(struct arena *arena, const char *path, struct rewrite *rewrite,
                struct reader *reader, const struct stat *old, bool midway)
{
    struct buffer *out = &rewrite->out;
    unsigned char digest[SHA256_DIGEST_LENGTH];

    buffer_append(out, rewrite->copied, (size_t)(reader->next - rewrite->copied));
    reader->end -= MIN(reader->hash_bytes, (size_t)(reader->end - reader->next));
    /* Two extensions only speed up reading, by offsets that have moved. */
    for (const unsigned char *head = reader->next;
         skip(reader, 8) && skip(reader, number_at(head + 4)); head = reader->next) {
        if (memcmp(head, "EOIE", 4) != 0 && memcmp(head, "IEOT", 4) != 0)
            buffer_append(out, head, (size_t)(reader->next - head));
    }
    if (out->failed)
        return -ENOMEM;
    out->data[7] = (char)MAX(reader->version, 3);
    hash(reader->hash_bytes, "", 0, out->data, out->length, digest);
    buffer_append(out, digest, reader->hash_bytes);
    /* Its time stays, since git takes entries that are as new as the index for unsure. */
    struct content content = {CONTENT_FILE, out->data, out->length, *old};
    if (out->failed)
        return -ENOMEM;
    if (!midway)
        return gitlock_put(arena, path, &content, old);
    return path_exists(gitlock_name(arena, path)) ? -EBUSY
                                                  : disk_exchange(arena, path, &content, old);
}

struct visit {
    index_visit_fn *function;
    void *context;
    size_t hash_bytes;
    bool rewrites, midway, shared, hidden_gitlink;
    const char *shared_name;
};

/* The part of an index that is in memory. */
struct window {
    int fd, rc;
    struct stat status;
    size_t unread;
    struct buffer bytes;
};

/* Drops what the reader has passed and reads `more`, unless the file is at its end. */
static void slide(struct window *window, struct reader *reader, size_t more)
{
    struct buffer *bytes = &window->bytes;
    size_t kept = bytes->length ? (size_t)(reader->end - reader->next) : 0;
    ssize_t got = 1;

    /* An entry can be of any length. */
    if (!(more = MIN(MAX(more, kept), window->unread)))
        return;
    if (kept)
        memmove(bytes->data, reader->next, kept);
    bytes->length = kept;
    if (!buffer_reserve(bytes, more))
        window->rc = -ENOMEM;
    for (; window->rc == 0 && got && more; more -= (size_t)got) {
        got = read(window->fd, bytes->data + bytes->length, more);
        window->rc = got < 0 ? -errno : 0;
        got = MAX(got, 0);
        bytes->length += (size_t)got;
        window->unread -= (size_t)got;
    }
    if (more)
        window->unread = 0;
    reader->next = (unsigned char *)bytes->data;
    reader->end = bytes->length ? reader->next + bytes->length : reader->next;
}

/* Returns where the entry starts, or NULL at the end of the file. */
static const unsigned char *next_entry(struct window *window, struct reader *reader,
                                       struct index_entry *entry)
{
    for (size_t length = reader->length;; reader->length = length) {
        unsigned char *start = reader->next;

        if (read_entry(reader, entry))
            return start;
        if (!window->unread)
            return NULL;
        reader->next = start;
        slide(window, reader, WINDOW_BYTES);
    }
}

static int visit_entries(struct arena *arena, const char *path, struct window *window,
                         struct visit *visit)
{
    struct reader reader = {.hash_bytes = visit->hash_bytes};

    slide(window, &reader, visit->rewrites ? SIZE_MAX : WINDOW_BYTES);
    const unsigned char *data = reader.next;
    if (!data || window->bytes.length < HEADER_BYTES + visit->hash_bytes ||
        memcmp(data, "DIRC", 4) != 0)
        return window->rc;
    struct rewrite rewrite = {.copied = data};
    struct index_entry entry;
    uint32_t left = number_at(data + 8);

    reader.version = number_at(data + 4);
    reader.next += HEADER_BYTES;
    for (const unsigned char *start; left && (start = next_entry(window, &reader, &entry));
         left--) {
        /* Which of the shared entries it replaces takes a bitmap to tell, so all may be it. */
        visit->hidden_gitlink |= !*entry.name && (entry.mode & S_IFMT) == INDEX_GITLINK;
        entry.mode = visit->shared && visit->hidden_gitlink ? INDEX_GITLINK : entry.mode;
        entry.shared = visit->shared || !path;
        if (visit->function(visit->context, &entry) && visit->rewrites)
            flip(&rewrite, &reader, start);
    }
    slide(window, &reader, SIZE_MAX);
    unsigned char *extensions = reader.next;
    visit->shared_name = shared_name(arena, &reader);
    reader.next = extensions;
    int rc = window->rc || rewrite.copied == data || !path ? window->rc
             : left                                        ? -EINVAL
                    : save(arena, path, &rewrite, &reader, &window->status, visit->midway);
    buffer_free(&rewrite.out);
    return rc;
}

/* As disk_read does, this passes over what is missing, closed to us or no regular file. */
static int visit_file(struct arena *arena, const char *name, struct visit *visit)
{
    struct arena bulk = {.secret = true};
    struct window window = {.fd = -1, .bytes.arena = &bulk};
    const char *path = path_resolve(arena, name, NULL);
    int rc = path && lstat(path, &window.status) < 0 ? -errno : 0;

    if (rc == 0 && S_ISREG(window.status.st_mode)) {
        window.fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        rc = window.fd < 0 ? window.fd : fstat(window.fd, &window.status) < 0 ? -errno : 0;
    }
    if (rc == 0 && S_ISREG(window.status.st_mode) && window.status.st_size <= INT32_MAX) {
        window.unread = (size_t)window.status.st_size;
        /* A link, which a job may have made, is read through but never written through. */
        rc = visit_entries(arena, strcmp(path, name) == 0 ? path : NULL, &window, visit);
    } else if (path_is_missing(rc) || rc == -EAGAIN) {
        rc = 0;
    }
    io_close(&window.fd);
    arena_free(&bulk);
    return rc;
}

static int visit_files(struct arena *arena, const char *gitdir, struct visit visit)
{
    visit.hash_bytes = index_hash_bytes(arena, gitdir);
    int rc = visit_file(arena, path_join(arena, gitdir, "index"), &visit);

    visit.shared = true;
    return rc == 0 && visit.shared_name
               ? visit_file(arena, path_join(arena, gitdir, visit.shared_name), &visit)
               : rc;
}

int index_visit(struct arena *arena, const char *gitdir, bool midway, index_visit_fn *visit,
                void *context)
{
    return visit_files(arena, gitdir,
                       (struct visit){visit, context, .rewrites = true, .midway = midway});
}

int index_read(struct arena *arena, const char *gitdir, index_visit_fn *visit, void *context)
{
    return visit_files(arena, gitdir, (struct visit){visit, context, .rewrites = false});
}

bool index_stage_the_same(const char *const data[2], const size_t size[2], size_t hash_bytes)
{
    struct reader readers[2];
    struct index_entry entries[2];
    struct arena arena = {0};

    if (MIN(size[0], size[1]) < HEADER_BYTES || memcmp(data[0], data[1], HEADER_BYTES) != 0)
        return false;
    for (size_t i = 0; i < 2; i++) {
        unsigned char *bytes = (unsigned char *)data[i];

        readers[i] = (struct reader){bytes + HEADER_BYTES, bytes + size[i], number_at(bytes + 4),
                                     .hash_bytes = hash_bytes};
    }
    for (uint32_t left = number_at((const unsigned char *)data[0] + 8); left; left--) {
        if (!read_entry(&readers[0], &entries[0]) || !read_entry(&readers[1], &entries[1]))
            return false;
        ptrdiff_t length = readers[0].next - entries[0].id;
        if (entries[0].mode != entries[1].mode || readers[1].next - entries[1].id != length ||
            memcmp(entries[0].id, entries[1].id, (size_t)length) != 0)
            return false;
    }
    /* A split index may differ in what it takes from the shared one. */
    bool same = !shared_name(&arena, &readers[0]) && !shared_name(&arena, &readers[1]);
    arena_free(&arena);
    return same;
}
