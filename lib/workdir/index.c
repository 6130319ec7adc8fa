#include "workdir/index.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>

#include "policy/git.h"
#include "workdir/gitlock.h"

enum {
    HEADER_BYTES = 12,
    STAT_BYTES = 40,
    MODE_OFFSET = 24,
    EXTENDED_FLAG = 0x4000,
    NAME_MASK = 0xfff,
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
    *entry = (struct index_entry){reader->name, number_at(start + MODE_OFFSET), start + STAT_BYTES,
                                  reader->next - 2};
    unsigned flags = (unsigned)entry->flags[0] << 8 | entry->flags[1];
    if (flags & EXTENDED_FLAG && !skip(reader, 2))
        return false;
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

static int save(struct arena *arena, const char *path, struct content *file, size_t hash_bytes)
{
    size_t length = file->length - hash_bytes;

    /* Its time stays, since git takes entries that are as new as the index for unsure. */
    hash(hash_bytes, "", 0, file->data, length, (unsigned char *)file->data + length);
    return gitlock_put(arena, path, file, &file->status);
}

struct visit {
    index_visit_fn *function;
    void *context;
    size_t hash_bytes;
    bool shared, hidden_gitlink;
    const char *shared_name;
};

static int visit_file(struct arena *arena, const char *name, struct visit *visit)
{
    struct arena bulk = {.secret = true};
    struct content file = {0};
    struct index_entry entry;
    const char *path = path_resolve(arena, name, NULL);
    bool changed = false;
    int rc = path ? disk_read(&bulk, path, INT32_MAX, &file) : 0;

    if (rc == 0 && file.length >= HEADER_BYTES + visit->hash_bytes &&
        memcmp(file.data, "DIRC", 4) == 0) {
        unsigned char *data = (unsigned char *)file.data;
        struct reader reader = {data + HEADER_BYTES, data + file.length, number_at(data + 4),
                                .hash_bytes = visit->hash_bytes};

        for (uint32_t left = number_at(data + 8); left && read_entry(&reader, &entry); left--) {
            /* Which of the shared entries it replaces takes a bitmap to tell, so all may be it. */
            visit->hidden_gitlink |= !*entry.name && (entry.mode & S_IFMT) == INDEX_GITLINK;
            entry.mode = visit->shared && visit->hidden_gitlink ? INDEX_GITLINK : entry.mode;
            entry.flags = visit->shared ? NULL : entry.flags;
            changed |= visit->function(visit->context, &entry);
        }
        visit->shared_name = shared_name(arena, &reader);
    }
    if (changed)
        rc = save(arena, path, &file, visit->hash_bytes);
    arena_free(&bulk);
    return rc;
}

int index_visit(struct arena *arena, const char *gitdir, index_visit_fn *visit, void *context)
{
    struct visit state = {visit, context, .hash_bytes = index_hash_bytes(arena, gitdir)};
    int rc = visit_file(arena, path_join(arena, gitdir, "index"), &state);

    state.shared = true;
    return rc == 0 && state.shared_name
               ? visit_file(arena, path_join(arena, gitdir, state.shared_name), &state)
               : rc;
}
