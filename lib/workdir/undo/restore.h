/* Undo, redo and apply. Each saves what it will replace, writes an entry that says what it will do,
 * and only then touches the workdir: so it can be reversed, and another process can complete it. */
#ifndef WORKDIR_UNDO_RESTORE_H
#define WORKDIR_UNDO_RESTORE_H

#include <execd/history.h>

#include "workdir/undo/journal.h"

/* A change that was not made. */
struct omission {
    struct delta delta;
    const char *why;
    bool conflict;
};

struct restore {
    struct undo_store *store;
    struct arena *arena;
    struct scan *scan;
    struct journal journal;
    struct journal_entry entry;
    struct omission *omissions;
    size_t omission_count;
    struct deltas modes; /* that directories are to have in the end */
    int rc;              /* a failure that stops the work */
};

/* ---- restore.c ---- */

/* Call with `store` and `arena` set, and the store locked. Returns 0 or -errno. */
int restore_run(struct restore *restore, const struct execd_history_request *request,
                struct execd_error *error);

/* ---- restore_files.c ---- */

void restore_omit(struct restore *restore, struct delta delta, const char *why, bool conflict);

/* What is at `path` now, which is then safe in the store. */
struct version restore_take(struct restore *restore, const char *path);

/* Makes the changes, but for those that are made already, or whose file has changed. */
void restore_files(struct restore *restore, struct deltas deltas);

/* Call last, since directories may have been opened up on the way. */
void restore_modes(struct restore *restore);

/* ---- restore_obeyed.c: the rule for files that the host obeys ---- */

bool restore_may_write(struct restore *restore, const struct delta *delta);

/* Whether what is at `path` now is the host's, and not a job's that is yet to be vetted. */
bool restore_is_settled(struct restore *restore, const char *path);

/* Whether it gives a version of the host's to a configuration file of which jobs have a copy. */
bool restore_is_users_config(struct restore *restore, const struct delta *delta);

/* Keeps a change from being held as a job's. */
void restore_vouch(struct restore *restore, const struct delta *delta);

/* Names what the last scan has held, of all that was written since that time. */
void restore_name_held(struct restore *restore, uint64_t since_us);

/* Gives jobs back the private copies that were deleted between those times. */
void restore_copies(struct restore *restore, uint64_t from_us, uint64_t to_us);

#endif
