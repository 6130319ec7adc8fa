/* A workdir's directory on disk, which no job can reach. It is named after the workdir's inode, and
 * so follows a rename.
 *
 *   lock       a struct storage_header, and the locks below
 *   record     see record.h
 *   copies/    the private copies
 *   objects/   contents by SHA-256: what is held, and what a real file must go back to
 *   versions   the SHA-256 of each fact that is known to be the user's
 *   workdir    a link to where the workdir last was */
#ifndef WORKDIR_STORAGE_H
#define WORKDIR_STORAGE_H

#include "workdir/disk.h"
#include "workdir/record.h"

/* Beside the lasting directories. */
#define STORAGE_CHECKOUTS "checkouts"
#define STORAGE_REPOSITORIES "repositories"

/* Bytes of the lock file, for open file description locks. */
enum storage_lock {
    STORAGE_JOBS,   /* each running job has a read lock; whoever has the write lock is alone */
    STORAGE_RECORD, /* to scan, or to change anything here */
    STORAGE_OPEN,   /* each open sandbox has a read lock */
};

/* `busy_us` is by the coarse clock, which stamps files: by the fine one, what a job writes at once
 * would seem older than the job. */
struct storage_header {
    uint64_t shape;    /* of the record */
    uint64_t busy_us;  /* since then jobs have run, and what they left is not yet vetted; or 0 */
    uint64_t alive_us; /* when a supervisor last saw one run; it looks each second */
};

/* For one scan. */
struct storage {
    struct arena *arena;
    const char *path;
    const char *facts; /* the file `versions`, once it is needed */
    size_t fact_bytes;
    struct buffer new_facts;
    bool has_grown;
};

/* Return 0 or -errno. A type of F_UNLCK unlocks. -ETIMEDOUT comes at once for a deadline of 0. */
int storage_lock(int fd, enum storage_lock which, short type, uint64_t deadline_us);
struct storage_header storage_header(int fd);
int storage_set_shape(int fd, uint64_t shape);
int storage_set_busy(int fd, uint64_t busy_us);
int storage_set_alive(int fd);

bool storage_is_locked(int fd, enum storage_lock which); /* by somebody else */

const char *storage_copy_path(const struct storage *storage, const struct place *place);
const char *storage_object_path(const struct storage *storage, const char *version);

int storage_put(struct storage *storage, const char *version, const struct content *content);
int storage_get(struct storage *storage, const char *version, struct content *content);

/* A fact is two texts. */
void storage_remember(struct storage *storage, const char *subject, const char *detail);
bool storage_knows(struct storage *storage, const char *subject, const char *detail);

/* Whether the storage at `path` has something held, or the mark of a job that is yet to be vetted.
 */
bool storage_holds_something(const char *path);

/* Writes the new facts, and removes the copies and old objects that `record` does not need. */
void storage_finish(struct storage *storage, const struct record *record);

#endif
