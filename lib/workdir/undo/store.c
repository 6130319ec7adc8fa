#include "workdir/undo/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "policy/stamp.h"

#define DRAFT "draft"

enum {
    PATIENCE_MS = 10000,
    TURN_MS = 1000,
    ROOM_STEP_BYTES = 16 << 20,
    RESERVE_BYTES = 1 << 30, /* or a twentieth of a smaller disk */
    FIRST_SLOTS = 1024,
};

struct name {
    char text[sizeof("large/") + 2 * (size_t)STORE_HASH_BYTES];
};

static struct name large_name(const uint8_t *hash)
{
    struct name name = {"large/"};

    for (size_t i = 0; i < STORE_HASH_BYTES; i++)
        snprintf(name.text + strlen("large/") + 2 * i, 3, "%02x", hash[i]);
    return name;
}

static struct name numbered(const char *stem, uint64_t number)
{
    struct name name;

    snprintf(name.text, sizeof(name.text), "%s-%" PRIu64, stem, number);
    return name;
}

static int open_file(const struct undo_store *store, const char *name, int flags)
{
    return io_own(openat(store->fd, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600));
}

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

        if (count < 0)
            return -errno;
        done += (size_t)count;
    }
    return 0;
}

/* ---- The folder ---- */

int undo_store_read_head(const struct undo_store *store, struct undo_store_head *head)
{
    *head = (struct undo_store_head){0};
    if (pread(store->head_fd, head, sizeof(*head), 0) < 0)
        return -errno;
    return head->format > STORE_FORMAT ? -EPROTO : 0;
}

int undo_store_open(struct undo_store *store, const struct policy *policy, bool create)
{
    char path[PATH_MAX + sizeof("/history")];

    *store = (struct undo_store){checkout_of(policy), .fd = -1,       .head_fd = -1,
                                 .pack_fd = -1,       .table_fd = -1, .patience_ms = PATIENCE_MS,
                                 .closing_fd = -1};
    int rc =
        policy->state_dir && policy->workdir ? checkout_attach(&store->checkout, create) : -ENOENT;
    if (rc < 0 || store->checkout.top_fd < 0)
        return rc < 0 ? rc : -ENOENT;
    snprintf(path, sizeof(path), "%s/history", store->checkout.path);
    if (create && mkdir(path, 0700) < 0 && errno != EEXIST)
        return -errno;
    if ((rc = store->fd = io_own(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC))) < 0 ||
        (create && ((rc = path_make(store->fd, "large", 0700)) < 0 ||
                    (rc = path_make(store->fd, "entries", 0700)) < 0)) ||
        (rc = store->head_fd = open_file(store, "head", create ? O_CREAT : 0)) < 0 ||
        (rc = undo_store_read_head(store, &store->head)) < 0)
        return rc;
    return (store->block = malloc(STORE_LARGE_BYTES)) ? 0 : -ENOMEM;
}

static void forget_objects(struct undo_store *store)
{
    io_close(&store->pack_fd);
    io_close(&store->table_fd);
    free(store->objects);
    free(store->slots);
    store->objects = NULL;
    store->slots = NULL;
    store->count = store->saved_count = store->slot_count = store->bytes = 0;
}

void undo_store_close(struct undo_store *store)
{
    undo_store_unlock(store);
    forget_objects(store);
    io_close(&store->head_fd);
    io_close(&store->fd);
    free(store->block);
    store->block = NULL;
    checkout_detach(&store->checkout);
    arena_free(&store->checkout.arena);
}

static bool has_history(struct arena *arena, const struct policy *policy, const char *directory)
{
    char storage[PATH_MAX];

    checkout_storage_path(policy->state_dir, disk_identity(AT_FDCWD, directory), storage);
    return path_exists(path_join(arena, storage, "history/head"));
}

const char *undo_store_elsewhere(struct arena *arena, const struct policy *policy)
{
    if (!policy->workdir || !policy->state_dir || has_history(arena, policy, policy->workdir))
        return NULL;
    for (const char *at = policy->default_cwd; *path_name(at); at = path_parent(arena, at)) {
        if (has_history(arena, policy, at))
            return text_printf(arena, "%s", at);
    }
    return NULL;
}

bool undo_store_is_recent(struct arena *arena, const char *path)
{
    const char *entries = path_join(arena, path, "history/entries");
    struct list names = {0};
    struct stat status;

    return path_list(arena, entries, &names) == 0 && names.count && stat(entries, &status) == 0 &&
           status.st_mtime > time(NULL) - (time_t)STORE_MAX_DAYS * 24 * 60 * 60;
}

int undo_store_explain(const struct undo_store *store, int rc, struct execd_error *error)
{
    const char *path = store->checkout.path;

    if (rc == -EPROTO)
        return error_set(error, rc, "%s/history is from a later release", path);
    if (rc == -EBADMSG)
        return error_set(error, rc, "%s/history is damaged", path);
    if (rc == -ETIMEDOUT)
        return error_set(error, rc, "%s/history is busy: a sandbox is taking a snapshot", path);
    if (rc == -EDQUOT)
        return error_set(error, rc, "%s/history has reached its %d GiB, or your quota", path,
                         (int)(STORE_MAX_BYTES >> 30));
    return error_system(error, rc, "cannot use %s/history", path);
}

int undo_store_save_head(struct undo_store *store)
{
    store->head.format = STORE_FORMAT;
    int rc = write_at(store->head_fd, &store->head, offsetof(struct undo_store_head, job), 0);
    return rc == 0 && store->durable && fdatasync(store->head_fd) < 0 ? -errno : rc;
}

int undo_store_save_job(struct undo_store *store)
{
    return write_at(store->head_fd, &store->head.job, sizeof(store->head.job),
                    offsetof(struct undo_store_head, job));
}

bool undo_store_has_lost_job(struct undo_store *store)
{
    struct undo_store_head again;

    /* A job may have ended well between the first two. */
    return undo_store_read_head(store, &store->head) == 0 && store->head.job.running &&
           !storage_is_locked(store->head_fd, STORE_RUNNING) &&
           undo_store_read_head(store, &again) == 0 && again.job.running &&
           again.job.started_us == store->head.job.started_us;
}

static int commit_draft(struct undo_store *store, int *fd, const char *name, int rc)
{
    if (rc == 0 &&
        ((store->durable && fdatasync(*fd) < 0) || renameat(store->fd, DRAFT, store->fd, name) < 0))
        rc = -errno;
    if (rc < 0)
        unlinkat(store->fd, DRAFT, 0);
    io_close(fd);
    return rc;
}

int undo_store_save_file(struct undo_store *store, const char *name, const struct buffer *bytes)
{
    int fd = bytes->failed ? -ENOMEM : open_file(store, DRAFT, O_CREAT | O_TRUNC);

    return fd < 0 ? fd
                  : commit_draft(store, &fd, name, write_at(fd, bytes->data, bytes->length, 0));
}

/* ---- The table ---- */

static uint32_t *slot_of(const struct undo_store *store, const uint8_t *hash)
{
    size_t at;

    memcpy(&at, hash, sizeof(at));
    for (;; at++) {
        uint32_t *slot = &store->slots[at & (store->slot_count - 1)];

        if (!*slot || memcmp(store->objects[*slot - 1].hash, hash, STORE_HASH_BYTES) == 0)
            return slot;
    }
}

const struct undo_store_object *undo_store_find(const struct undo_store *store, const uint8_t *hash)
{
    uint32_t place = store->slot_count ? *slot_of(store, hash) : 0;

    return place ? &store->objects[place - 1] : NULL;
}

static int reserve(struct undo_store *store, size_t more)
{
    size_t wanted = MAX(store->slot_count, FIRST_SLOTS);

    while (wanted < 2 * (store->count + more))
        wanted *= 2;
    if (wanted == store->slot_count)
        return 0;
    struct undo_store_object *objects = reallocarray(store->objects, wanted / 2, sizeof(*objects));
    uint32_t *slots = objects ? calloc(wanted, sizeof(*slots)) : NULL;
    store->objects = objects ? objects : store->objects;
    if (!slots)
        return -ENOMEM;
    free(store->slots);
    store->slots = slots;
    store->slot_count = wanted;
    for (size_t i = 0; i < store->count; i++)
        *slot_of(store, objects[i].hash) = (uint32_t)i + 1;
    return 0;
}

/* Counts the object that lies just past the last. */
static void admit(struct undo_store *store)
{
    const struct undo_store_object *object = &store->objects[store->count++];

    *slot_of(store, object->hash) = (uint32_t)store->count;
    store->bytes += object->size;
}

static int load(struct undo_store *store)
{
    struct stat pack, table;
    int rc = 0;

    /* What could not be flushed is forgotten, since another process may have taken its place. */
    if (store->pack != store->head.pack || store->count != store->saved_count ||
        store->table_fd < 0) {
        forget_objects(store);
        store->pack = store->head.pack;
        if ((rc = store->pack_fd = open_file(store, numbered("pack", store->pack).text, O_CREAT)) <
                0 ||
            (rc = store->table_fd =
                 open_file(store, numbered("table", store->pack).text, O_CREAT)) < 0)
            return rc;
    }
    if (fstat(store->pack_fd, &pack) < 0 || fstat(store->table_fd, &table) < 0)
        return -errno;
    size_t each = sizeof(struct undo_store_object), total = (size_t)table.st_size / each;
    size_t more = total - MIN(total, store->count);
    store->pack_bytes = (uint64_t)pack.st_size;
    if (!more || (rc = reserve(store, more)) < 0)
        return MIN(rc, 0);
    if (pread(store->table_fd, store->objects + store->count, more * each,
              (off_t)(store->count * each)) != (ssize_t)(more * each))
        return -EIO;
    while (store->count < total) {
        struct undo_store_object *object = &store->objects[store->count];

        /* A power cut can leave the table ahead of the pack. */
        if (object->size < STORE_LARGE_BYTES && object->offset + object->size > store->pack_bytes) {
            rc = ftruncate(store->table_fd, (off_t)(store->count * each)) < 0 ? -errno : 0;
            break;
        }
        admit(store);
    }
    store->saved_count = store->count;
    return rc;
}

int undo_store_lock(struct undo_store *store)
{
    if (store->locked)
        return 0;
    uint64_t deadline_us = clock_after_ms(store->patience_ms);
    int rc;
    do
        rc = storage_lock(store->head_fd, STORE_CHANGING, F_WRLCK, clock_after_ms(TURN_MS));
    while (rc == -ETIMEDOUT && clock_now_us() < deadline_us &&
           io_wait(store->closing_fd, POLLRDHUP, 0) <= 0);
    store->locked = rc == 0;
    store->room = 0;
    if (rc == 0 && (rc = undo_store_read_head(store, &store->head)) == 0 && !store->head.format)
        rc = undo_store_save_head(store);
    if (rc < 0 || (rc = load(store)) < 0)
        undo_store_unlock(store);
    return rc;
}

int undo_store_flush(struct undo_store *store)
{
    size_t each = sizeof(struct undo_store_object), more = store->count - store->saved_count;
    int rc = more ? write_at(store->table_fd, store->objects + store->saved_count, more * each,
                             store->saved_count * each)
                  : 0;

    if (rc == 0)
        store->saved_count = store->count;
    if (rc == 0 && more && store->durable &&
        (fdatasync(store->pack_fd) < 0 || fdatasync(store->table_fd) < 0))
        rc = -errno;
    return rc;
}

void undo_store_unlock(struct undo_store *store)
{
    if (!store->locked)
        return;
    undo_store_flush(store);
    storage_lock(store->head_fd, STORE_CHANGING, F_UNLCK, 0);
    store->locked = false;
}

/* ---- Contents ---- */

static int check_room(struct undo_store *store, uint64_t size)
{
    struct statvfs disk;

    if (store->bytes + size > STORE_MAX_BYTES)
        return -EDQUOT;
    if (store->room > size)
        return 0;
    if (fstatvfs(store->fd, &disk) < 0)
        return -errno;
    uint64_t left = disk.f_blocks ? disk.f_bavail * disk.f_frsize : STORE_MAX_BYTES;
    uint64_t kept = MIN(disk.f_blocks * disk.f_frsize / 20, RESERVE_BYTES);
    if (left < kept + size)
        return -ENOSPC;
    store->room = size + MIN(left - kept - size, ROOM_STEP_BYTES);
    return 0;
}

bool undo_store_has_recovered(struct undo_store *store)
{
    store->room = 0;
    if (!store->wanted || check_room(store, store->wanted) < 0)
        return false;
    store->wanted = 0;
    store->shortage = 0;
    return true;
}

/* What an undo must save may use the reserve, and pass the cap. */
static int make_room(struct undo_store *store, uint64_t size)
{
    int rc = store->durable ? 0 : check_room(store, size);

    if (rc < 0) {
        store->wanted = MAX(store->wanted ? MIN(store->wanted, size) : size, 1);
        return store->shortage = rc;
    }
    store->room -= MIN(store->room, size);
    return reserve(store, 1);
}

static void append(struct undo_store *store, const uint8_t *hash, uint64_t offset, uint64_t size)
{
    struct undo_store_object *object = &store->objects[store->count];

    *object = (struct undo_store_object){.offset = offset, .size = size};
    memcpy(object->hash, hash, STORE_HASH_BYTES);
    admit(store);
}

static void hash_data(const void *data, size_t size, uint8_t *hash)
{
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, data, size);
    SHA256Final(hash, &context);
}

static int hash_file(struct undo_store *store, int fd, uint64_t size, uint8_t *hash)
{
    SHA2_CTX context;

    SHA256Init(&context);
    for (uint64_t at = 0; at < size;) {
        ssize_t got = pread(fd, store->block, MIN(size - at, STORE_LARGE_BYTES), (off_t)at);

        if (got <= 0)
            return got < 0 ? -errno : -EAGAIN;
        SHA256Update(&context, (const uint8_t *)store->block, (size_t)got);
        at += (uint64_t)got;
    }
    SHA256Final(hash, &context);
    return 0;
}

static int copy_file(int from, int to, uint64_t size)
{
    if (ioctl(to, FICLONE, from) == 0)
        return ftruncate(to, (off_t)size) < 0 ? -errno : 0;
    for (off_t at = 0; (uint64_t)at < size;) {
        ssize_t count = sendfile(to, from, &at, size - (uint64_t)at);

        if (count <= 0)
            return count < 0 ? -errno : -EAGAIN;
    }
    return 0;
}

int undo_store_add(struct undo_store *store, const void *data, size_t size, uint8_t *hash)
{
    hash_data(data, size, hash);
    if (undo_store_find(store, hash))
        return 0;
    int rc = make_room(store, size);
    if (rc < 0 || (rc = write_at(store->pack_fd, data, size, store->pack_bytes)) < 0)
        return rc;
    append(store, hash, store->pack_bytes, size);
    store->pack_bytes += size;
    return 0;
}

int undo_store_add_file(struct undo_store *store, int fd, const struct stat *status, uint8_t *hash)
{
    uint64_t size = (uint64_t)status->st_size;
    bool fresh = stamp_is_fresh(status, stamp_clock_us());

    if (store->wanted && size >= store->wanted && size >= STORE_LARGE_BYTES)
        return store->shortage;
    if (size < STORE_LARGE_BYTES) {
        ssize_t got = size ? pread(fd, store->block, size, 0) : 0;

        return got < 0 ? -errno : undo_store_add(store, store->block, (size_t)got, hash);
    }
    int rc = hash_file(store, fd, size, hash);
    if (rc < 0 || undo_store_find(store, hash) || (rc = make_room(store, size)) < 0)
        return rc;
    int copy = open_file(store, DRAFT, O_CREAT | O_TRUNC);
    if (copy < 0)
        return copy;
    struct stat now;
    rc = copy_file(fd, copy, size);
    /* The name must be that of the copy, though the file is being written. */
    if (rc == 0 && (fresh || fstat(fd, &now) < 0 || stamp_of(&now, true) != stamp_of(status, true)))
        rc = hash_file(store, copy, size, hash);
    if ((rc = commit_draft(store, &copy, large_name(hash).text, rc)) == 0 && !*slot_of(store, hash))
        append(store, hash, 0, size);
    return rc;
}

static int read_object(struct undo_store *store, const struct undo_store_object *object, char *data)
{
    bool large = object->size >= STORE_LARGE_BYTES;
    int fd = large ? open_file(store, large_name(object->hash).text, 0) : store->pack_fd;
    ssize_t got = fd < 0 ? fd : pread(fd, data, object->size, (off_t)object->offset);
    int rc = fd >= 0 && got < 0 ? -errno : MIN(fd, 0);
    uint8_t found[STORE_HASH_BYTES];

    if (large)
        io_close(&fd);
    if (got != (ssize_t)object->size)
        return rc < 0 && rc != -ENOENT ? rc : -EBADMSG;
    hash_data(data, object->size, found);
    return memcmp(found, object->hash, sizeof(found)) == 0 ? 0 : -EBADMSG;
}

int undo_store_read(struct undo_store *store, struct arena *arena, const uint8_t *hash,
                    const char **data, size_t *size)
{
    const struct undo_store_object *object = undo_store_find(store, hash);
    char *bytes = object ? arena_array(arena, object->size + 1, 1) : NULL;

    if (!bytes)
        return object ? -ENOMEM : -EBADMSG;
    *data = bytes;
    *size = object->size;
    return read_object(store, object, bytes);
}

int undo_store_copy_out(struct undo_store *store, const uint8_t *hash, int fd)
{
    const struct undo_store_object *object = undo_store_find(store, hash);
    uint8_t found[STORE_HASH_BYTES];

    if (!object)
        return -EBADMSG;
    if (object->size < STORE_LARGE_BYTES) {
        int rc = read_object(store, object, store->block);

        return rc < 0 ? rc : write_at(fd, store->block, object->size, 0);
    }
    int from = open_file(store, large_name(hash).text, 0);
    int rc = from < 0 ? from : hash_file(store, from, object->size, found);
    if (rc == 0)
        rc = memcmp(found, hash, sizeof(found)) == 0 ? copy_file(from, fd, object->size) : -EBADMSG;
    io_close(&from);
    return rc == -ENOENT || rc == -EAGAIN ? -EBADMSG : rc;
}

/* ---- Sweeping ---- */

/* The next pack is the old one under a second name, until half of that is waste. */
static int write_next(struct undo_store *store, const bool *live, struct buffer *table)
{
    struct name next = numbered("pack", store->pack + 1);
    uint64_t used = 0, at = 0;
    int rc = 0;

    for (size_t i = 0; i < store->count; i++)
        used += live[i] && store->objects[i].size < STORE_LARGE_BYTES ? store->objects[i].size : 0;
    unlinkat(store->fd, next.text, 0);
    bool same = used >= store->pack_bytes / 2 &&
                linkat(store->fd, numbered("pack", store->pack).text, store->fd, next.text, 0) == 0;
    int fd = open_file(store, next.text, O_CREAT);
    for (size_t i = 0; fd >= 0 && rc == 0 && i < store->count; i++) {
        struct undo_store_object object = store->objects[i];

        if (live[i] && !same && object.size < STORE_LARGE_BYTES) {
            rc = pread(store->pack_fd, store->block, object.size, (off_t)object.offset) < 0
                     ? -errno
                     : write_at(fd, store->block, object.size, at);
            object.offset = at;
            at += object.size;
        }
        if (live[i])
            buffer_append(table, &object, sizeof(object));
    }
    if (fd < 0 || (rc == 0 && !same && fdatasync(fd) < 0))
        rc = fd < 0 ? fd : -errno;
    io_close(&fd);
    return rc;
}

int undo_store_sweep(struct undo_store *store, const bool *live)
{
    struct buffer table = {0};
    uint64_t old = store->pack;

    if (!store->count || !memchr(live, false, store->count))
        return 0;
    int rc = write_next(store, live, &table);
    store->durable = true;
    if (rc == 0 &&
        (rc = undo_store_save_file(store, numbered("table", old + 1).text, &table)) == 0) {
        store->head.pack++;
        store->head.prunings++;
        rc = undo_store_save_head(store);
    }
    store->durable = false;
    buffer_free(&table);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < store->count; i++) {
        if (!live[i] && store->objects[i].size >= STORE_LARGE_BYTES)
            unlinkat(store->fd, large_name(store->objects[i].hash).text, 0);
    }
    unlinkat(store->fd, numbered("pack", old).text, 0);
    unlinkat(store->fd, numbered("table", old).text, 0);
    return load(store);
}
