#include "workdir/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sha2.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

enum {
    LOCK_POLL_US = 200,
    MAX_FACT_BYTES = 256 << 20,
    KEPT_SECONDS = 30 * 24 * 60 * 60, /* for an object that nothing names any more */
};

int storage_lock(int fd, enum storage_lock which, short type, uint64_t deadline_us)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = which, .l_len = 1};

    for (useconds_t pause_us = LOCK_POLL_US; fcntl(fd, F_OFD_SETLK, &range) < 0;
         pause_us = MIN(pause_us + LOCK_POLL_US, LOCK_POLL_US * 20)) {
        if (errno != EAGAIN && errno != EACCES)
            return -errno;
        if (clock_now_us() >= deadline_us)
            return -ETIMEDOUT;
        usleep(pause_us);
    }
    return 0;
}

struct storage_header storage_header(int fd)
{
    struct storage_header header = {0};

    /* In doubt, jobs have run all along, so that nothing of theirs is taken for the user's. */
    if (pread(fd, &header, sizeof(header), 0) < 0 && fd >= 0)
        return (struct storage_header){.busy_us = 1, .alive_us = clock_read_us(CLOCK_REALTIME)};
    return header;
}

static int set_field(int fd, size_t offset, uint64_t value)
{
    return pwrite(fd, &value, sizeof(value), (off_t)offset) < 0 ? -errno : 0;
}

int storage_set_shape(int fd, uint64_t shape)
{
    return set_field(fd, offsetof(struct storage_header, shape), shape);
}

int storage_set_alive(int fd)
{
    return set_field(fd, offsetof(struct storage_header, alive_us), clock_read_us(CLOCK_REALTIME));
}

bool storage_is_locked(int fd, enum storage_lock which)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = which, .l_len = 1};

    return fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

int storage_set_busy(int fd, uint64_t busy_us)
{
    return set_field(fd, offsetof(struct storage_header, busy_us), busy_us);
}

const char *storage_copy_path(const struct storage *storage, const struct place *place)
{
    return text_printf(storage->arena, "%s/copies/%016" PRIx64, storage->path, place->copy);
}

const char *storage_object_path(const struct storage *storage, const char *version)
{
    return text_printf(storage->arena, "%s/objects/%s", storage->path, version + 1);
}

int storage_put(struct storage *storage, const char *version, const struct content *content)
{
    if (!content_has_data(content->type) || path_exists(storage_object_path(storage, version)))
        return 0;
    storage->has_grown = true;
    return disk_put(storage->arena, storage_object_path(storage, version),
                    &(struct content){CONTENT_FILE, content->data, content->length, {0}}, NULL);
}

int storage_get(struct storage *storage, const char *version, struct content *content)
{
    enum content_type type = (enum content_type) * version;

    *content = (struct content){type, "", 0, {0}};
    if (!content_has_data(type))
        return 0;
    int rc =
        disk_read(storage->arena, storage_object_path(storage, version), DISK_MAX_BYTES, content);
    content->type = type;
    content->status = (struct stat){0};
    /* A power cut can leave an object empty. */
    return rc == 0 && strcmp(content_version(storage->arena, content), version) != 0 ? -ENOENT : rc;
}

static void hash_fact(const char *subject, const char *detail, uint8_t *digest)
{
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)subject, strlen(subject) + 1);
    SHA256Update(&context, (const uint8_t *)detail, strlen(detail));
    SHA256Final(digest, &context);
}

static int compare_facts(const void *left, const void *right)
{
    return memcmp(left, right, SHA256_DIGEST_LENGTH);
}

static const char *facts_path(const struct storage *storage)
{
    return path_join(storage->arena, storage->path, "versions");
}

static bool has_old_fact(struct storage *storage, const uint8_t *digest)
{
    struct content file;

    if (!storage->facts) {
        disk_read(storage->arena, facts_path(storage), MAX_FACT_BYTES, &file);
        storage->facts = file.data;
        storage->fact_bytes = file.length - file.length % SHA256_DIGEST_LENGTH;
    }
    return bsearch(digest, storage->facts, storage->fact_bytes / SHA256_DIGEST_LENGTH,
                   SHA256_DIGEST_LENGTH, compare_facts);
}

void storage_remember(struct storage *storage, const char *subject, const char *detail)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    hash_fact(subject, detail, digest);
    if (!has_old_fact(storage, digest))
        buffer_append(&storage->new_facts, digest, sizeof(digest));
}

bool storage_knows(struct storage *storage, const char *subject, const char *detail)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    hash_fact(subject, detail, digest);
    return has_old_fact(storage, digest) ||
           (storage->new_facts.length &&
            memmem(storage->new_facts.data, storage->new_facts.length, digest, sizeof(digest)));
}

/* A fact that is lost only means that something is held which need not be. */
static void write_facts(struct storage *storage)
{
    struct buffer *facts = &storage->new_facts;

    if (facts->length)
        buffer_append(facts, storage->facts, storage->fact_bytes);
    if (facts->length && !facts->failed) {
        qsort(facts->data, facts->length / SHA256_DIGEST_LENGTH, SHA256_DIGEST_LENGTH,
              compare_facts);
        disk_put(storage->arena, facts_path(storage),
                 &(struct content){CONTENT_FILE, facts->data, facts->length, {0}}, NULL);
    }
    if (facts->length)
        storage->facts = NULL;
    buffer_free(facts);
}

static void remove_unneeded(struct storage *storage, const char *folder, struct list *needed,
                            time_t older_than)
{
    const char *directory = path_join(storage->arena, storage->path, folder);
    struct list names = {0};
    struct stat status;

    list_sort(needed);
    disk_list(storage->arena, directory, &names);
    for (size_t i = 0; i < names.count && !storage->arena->failed; i++) {
        const char *path = path_join(storage->arena, directory, names.items[i]);

        if (!list_sorted_has(needed, names.items[i]) && lstat(path, &status) == 0 &&
            status.st_mtime <= older_than)
            disk_remove_tree(storage->arena, path);
    }
}

void storage_finish(struct storage *storage, const struct record *record)
{
    struct list copies = {0}, objects = {0};

    write_facts(storage);
    for (size_t i = 0; record && storage->has_grown && i < record->place_count; i++) {
        const struct place *place = record->places[i];

        list_add(storage->arena, &copies, path_name(storage_copy_path(storage, place)));
        for (const struct place_entry *each = place->entries; each < place->entries + place->count;
             each++) {
            list_add(storage->arena, &objects, each->host + !!*each->host);
            if (each->held)
                list_add(storage->arena, &objects, each->held + !!*each->held);
        }
    }
    if (record && storage->has_grown) {
        remove_unneeded(storage, "copies", &copies, time(NULL));
        remove_unneeded(storage, "objects", &objects, time(NULL) - KEPT_SECONDS);
    }
}

bool storage_holds_something(const char *path)
{
    struct arena arena = {0};
    struct record record = {0};
    struct content file;
    int fd = path_open(AT_FDCWD, path_join(&arena, path, "lock"), O_RDONLY);
    bool holds = (fd >= 0 && storage_header(fd).busy_us) ||
                 disk_read(&arena, path_join(&arena, path, "record"), INT32_MAX, &file) < 0 ||
                 record_unpack(&arena, file.data, file.length, NULL, &record) < 0;

    for (size_t i = 0; !holds && i < record.place_count; i++)
        holds = place_holds(record.places[i]);
    io_close(&fd);
    arena_free(&arena);
    return holds;
}
