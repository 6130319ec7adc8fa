/* One process's hold on a workdir's storage, and the scans that it runs there. */
#ifndef WORKDIR_CHECKOUT_H
#define WORKDIR_CHECKOUT_H

#include <limits.h>

#include "workdir/divert.h"
#include "workdir/scan.h"
#include "workdir/workdir.h"

struct checkout {
    const struct policy *policy;
    int top_fd, lock_fd;
    uint64_t identity;
    char path[PATH_MAX]; /* of the storage */
    bool mounts;
    bool has_scanned;
    int host_proc_fd; /* as for a scan; not ours to close */
    struct events *events;
    struct diversions diversions;
    struct buffer unsaved; /* the record, where the disk had no room for it */
    uint64_t unsaved_over; /* the stamp of the file that it stands for */
    struct arena arena;
    struct scan scan; /* the latest */
    bool changed;     /* it has changed the record */
};

static inline struct checkout checkout_of(const struct policy *policy)
{
    return (struct checkout){.policy = policy, .arena.secret = true, .top_fd = -1, .lock_fd = -1};
}

/* Fills in `error` for a failure of the calls below, and returns it. */
int checkout_explain(const struct checkout *checkout, int rc, struct execd_error *error);

void checkout_storage_path(const char *state_dir, uint64_t identity, char path[PATH_MAX]);

/* Opens the storage of the directory that now has the workdir's path, and makes it if `create`.
 * Does nothing if that is open already. Returns 0 or -errno. */
int checkout_attach(struct checkout *checkout, bool create);
void checkout_detach(struct checkout *checkout);

/* Takes the record's lock and reads the record. After a success, call checkout_unlock. */
int checkout_lock(struct checkout *checkout, uint64_t deadline_us);
void checkout_unlock(struct checkout *checkout);

/* Under the lock. Returns 0 or -errno. */
int checkout_scan(struct checkout *checkout, enum scan_moment moment, bool impatient);

/* Adds the scan's notes, and what has been held since that time or is tracked by git. */
void checkout_report(struct checkout *checkout, uint64_t since_us, struct arena *arena,
                     struct workdir_report *report);

#endif
