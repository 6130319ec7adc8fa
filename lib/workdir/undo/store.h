/* The history of a workdir: a folder in its storage, which its sandboxes and the host share.
 *
 *   head       a struct undo_store_head, and the locks below
 *   pack-N     small contents, end to end; N is the head's `pack`
 *   table-N    a struct undo_store_object for each content, in the order of arrival
 *   large/     the other contents, each named by its SHA-256
 *   entries/   see journal.h
 *   mirror, mirror-log   see mirror_file.c
 *
 * Numbers are in the machine's byte order. Calls that can fail return 0 or -errno. */
#ifndef WORKDIR_UNDO_STORE_H
#define WORKDIR_UNDO_STORE_H

#include <sha2.h>

#include "workdir/checkout.h"

#define STORE_MAX_FILE_BYTES ((uint64_t)64 << 20) /* git's objects have no such limit */
#define STORE_MAX_BYTES ((uint64_t)10 << 30)
#define STORE_MAX_PAST_BYTES ((uint64_t)2 << 30) /* of versions that the workdir no longer has */

enum {
    STORE_FORMAT = 1,
    STORE_MAX_DAYS = 30,
    STORE_MAX_ENTRIES = 2000,
    STORE_HASH_BYTES = SHA256_DIGEST_LENGTH,
    STORE_LARGE_BYTES = 128 << 10, /* a content of this size is a file of its own */
};

/* Bytes of the head, locked as for storage_lock. */
#define STORE_RUNNING STORAGE_JOBS /* each recorder with a running job has a read lock */
#define STORE_CHANGING STORAGE_RECORD

struct undo_store_head {
    uint64_t format;
    uint64_t pack;
    uint64_t last_entry;
    uint64_t unfinished; /* the entry of an undo, redo or apply that has not ended, or 0 */
    uint64_t prunings, pruned_us, pruned_bytes, pruned_entry;
    /* The job that began last. It is written without the lock. */
    struct undo_store_job {
        uint64_t started_us;
        bool running; /* or lost with its recorder, if nobody has STORE_RUNNING */
        char command[119];
    } job;
};

struct undo_store_object {
    uint8_t hash[STORE_HASH_BYTES];
    uint64_t offset; /* in the pack, unless it is large */
    uint64_t size;
};

struct undo_store {
    struct checkout checkout;
    int fd, head_fd, pack_fd, table_fd;
    struct undo_store_head head; /* as of undo_store_lock */
    uint64_t patience_ms;        /* with another's lock */
    int closing_fd;              /* once this has hung up, patience is short; or -1 */
    bool locked;
    bool durable; /* each write waits for the disk */
    uint64_t pack, pack_bytes, bytes;
    uint64_t room;   /* that may be used before the disk is asked again */
    uint64_t wanted; /* the least size for which there was no room, or 0 */
    int shortage;    /* and why */
    struct undo_store_object *objects;
    size_t count, saved_count;
    uint32_t *slots; /* a hash table of places in `objects`, plus 1 */
    size_t slot_count;
    char *block;
};

/* -ENOENT if there is none and not `create`; -EPROTO for a later format. Close it either way. */
int undo_store_open(struct undo_store *store, const struct policy *policy, bool create);
void undo_store_close(struct undo_store *store);

/* If the workdir has no history, the nearest that has, from the current directory up; or NULL. */
const char *undo_store_elsewhere(struct arena *arena, const struct policy *policy);

/* Whether the storage at `path` has entries that are within the cap on age. */
bool undo_store_is_recent(struct arena *arena, const char *path);

/* Fills in `error` for a failure of these calls, and returns it. */
int undo_store_explain(const struct undo_store *store, int rc, struct execd_error *error);

int undo_store_read_head(const struct undo_store *store, struct undo_store_head *head);
int undo_store_save_job(struct undo_store *store);

/* Whether a job began and will never be recorded by its own sandbox. It is then in the head. */
bool undo_store_has_lost_job(struct undo_store *store);

/* Whether there is room again for something that had none. */
bool undo_store_has_recovered(struct undo_store *store);

/* The calls below need the lock. Taking it reads what others have added. */
int undo_store_lock(struct undo_store *store);
void undo_store_unlock(struct undo_store *store);
int undo_store_save_head(struct undo_store *store);

/* Makes what was added known to other processes. */
int undo_store_flush(struct undo_store *store);

/* -EDQUOT past STORE_MAX_BYTES, and -ENOSPC well before the disk is full. */
int undo_store_add(struct undo_store *store, const void *data, size_t size, uint8_t *hash);
int undo_store_add_file(struct undo_store *store, int fd, const struct stat *status, uint8_t *hash);

const struct undo_store_object *undo_store_find(const struct undo_store *store,
                                                const uint8_t *hash);

/* Both give -EBADMSG for a content that is missing or damaged. The data ends with a NUL. */
int undo_store_read(struct undo_store *store, struct arena *arena, const uint8_t *hash,
                    const char **data, size_t *size);
int undo_store_copy_out(struct undo_store *store, const uint8_t *hash, int fd);

/* Removes each object that `live`, which has a flag for each, does not name. */
int undo_store_sweep(struct undo_store *store, const bool *live);

/* Replaces a file of the store in one step. */
int undo_store_save_file(struct undo_store *store, const char *name, const struct buffer *bytes);

#endif
