/* One pass over the files that the host obeys, under the record's lock. It finds the places, and
 * brings each one's real files, private copy and record into line. A pass may be cut short at any
 * point, and the next completes it. */
#ifndef WORKDIR_SCAN_H
#define WORKDIR_SCAN_H

#include "policy/policy.h"
#include "workdir/events.h"
#include "workdir/storage.h"

enum scan_moment {
    SCAN_BEFORE_JOB,
    SCAN_DURING_JOB, /* only vets real files: a job may be halfway through a change */
    SCAN_AFTER_JOB,
    SCAN_REVIEW, /* for `held`: as after a job, by a process that has no views */
};

/* Whether a place may get a cover. A mount point cannot be removed, so some must not. */
enum coverage {
    COVER_NEVER,
    COVER_USERS, /* unless a job has made it */
    COVER_ALWAYS,
};

/* The checkout or repository in hand. */
struct project {
    const char *top, *gitdir; /* either may be NULL */
    const char *anchor;
    enum coverage coverage;
};

struct scan {
    const struct policy *policy;
    const char *workdir; /* where it is now, or NULL */
    enum scan_moment moment;
    bool busy;        /* jobs may have written since the last pass */
    bool alone;       /* none runs now */
    bool mounts;      /* this process has views to cover */
    bool impatient;   /* a file that is open for writing has been waited for long enough */
    int host_proc_fd; /* with `mounts`: the /proc that shows the host's processes */
    uint64_t busy_us;
    uint64_t lost_us; /* the jobs were lost, and dead by then; or CLOCK_NEVER */
    struct arena *arena;
    struct storage storage;
    struct record record;
    struct events *events;
    struct diversions *diversions;
    const struct old_record *old_record; /* while one is being honoured */

    /* The pass's own. */
    struct list known_roots, known_guarded; /* of the record, before our policy's were added */
    uint64_t users_before_us;               /* a new file that is older is no job's */
    struct list put_off;                    /* places that wait for the end of the job */
    void *visited;
    const char *saved; /* the record as the store has it, or should */
    size_t saved_length;
    struct history *history;

    /* What it comes to. */
    struct policy_cover *covers;
    size_t cover_count;
    struct list live_pid_files;
    struct list notes;
    bool tracks_bulk; /* so that folder must be copied after all */
    bool unfinished;  /* another pass is needed soon */
    int rc;
};

void scan_note(struct scan *scan, const char *format, ...) PRINTF_LIKE(2, 3);

/* For people: relative to the workdir where it lies in it. */
const char *scan_name(const struct scan *scan, const char *path);

bool scan_is_first_visit(struct scan *scan, const char *role, const char *path);

/* Whether a job can write there. */
bool scan_is_writable(const struct scan *scan, const char *path);

/* Whether a job could have written there since the last pass. */
bool scan_was_writable(const struct scan *scan, const char *path);

/* Whether the writer of a change to the place's real files is unknown. */
bool scan_is_exposed(const struct scan *scan, const struct place *place);

/* Watches for that name, and returns the type of what has it, or 0. `status` may be NULL. */
mode_t scan_look(struct scan *scan, const char *path, struct stat *status);

/* The memo on `path`. If its names are NULL, they are the caller's to find and set. */
struct memo *scan_memo(struct scan *scan, const char *path, uint64_t topic,
                       const struct stat *status);

void scan_cover(struct scan *scan, struct policy_cover cover);

/* Renames what the host must not obey, where it cannot be held in the store. */
void scan_set_aside(struct scan *scan, const char *path, int cause);

/* Whether a job is still writing the file, so that it is too early to judge it. */
bool scan_must_wait(struct scan *scan, const char *path);

/* Writes the record if it has changed. Returns 0 or -errno. */
int scan_save(struct scan *scan);

#endif
