/* What jobs have changed in a workdir, and the undoing of it. A sandbox records that if it has the
 * option `history`. These calls work with or without an open sandbox, and never inside a job. */
#ifndef EXECD_HISTORY_H
#define EXECD_HISTORY_H

#include <execd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct execd_policy; /* from execd/policy.h */

/* Only the library allocates these two, so that later releases can add members. */
struct execd_history_change {
    const struct execd_history_change *next;
    const char *path;   /* as in struct execd_change; a directory's ends with a slash */
    const char *change; /* "added", "modified" or "deleted" */
    const char *diff;   /* if asked for, and jobs may read the file; else NULL */
    const char *left;   /* why it is left out of the history, or was left alone; else NULL */
    bool conflict;      /* it was left alone, and a further call may yet change it */
};

struct execd_history_entry {
    const struct execd_history_entry *next;
    uint64_t id;
    const char *kind;    /* "job", "undo", "redo", "preview" or "apply" */
    const char *command; /* cut short if it is long */
    const char *unsure;  /* why some of the changes may be another's, or NULL */
    uint64_t started_us; /* since the epoch */
    bool undone;
    uint64_t change_count;
    const struct execd_history_change *changes; /* by path; one stands for a whole git directory */
};

/* Gives the entries, oldest first and without their changes. The list may be empty (NULL). */
int execd_history_list(const struct execd_policy *handle, struct execd_history_entry **list,
                       struct execd_error *error);

/* An `id` of 0 is the last job, apply or preview that changed anything and stands. -ENOENT if there
 * is no such entry. */
int execd_history_show(const struct execd_policy *handle, uint64_t id, bool diff,
                       struct execd_history_entry **entry, struct execd_error *error);

enum execd_history_action {
    EXECD_HISTORY_UNDO,       /* an id of 0 is the last job or apply that stands */
    EXECD_HISTORY_UNDO_SINCE, /* that job and all later ones */
    EXECD_HISTORY_REDO,       /* reverses an undo; 0 is the last */
    EXECD_HISTORY_APPLY,      /* makes a preview real; 0 is the last */
};

struct execd_history_request {
    size_t size; /* sizeof(struct execd_history_request) */
    uint64_t id;
    const char *const *paths; /* only these, absolute or from the workdir; NULL is all */
    enum execd_history_action action;
    uint32_t flags;
};

#define EXECD_HISTORY_FORCE 1U /* also replace what has changed since */

/* Changes the workdir, after saving what it replaces. `done` says what it did and what it left
 * alone, and has the id that reverses it, or 0 if it did nothing. If the last such call was cut
 * short, this completes it first, and stops there if it was of the same kind. */
int execd_history_restore(const struct execd_policy *handle,
                          const struct execd_history_request *request,
                          struct execd_history_entry **done, struct execd_error *error);

/* For each of the above. NULL is ignored. */
void execd_history_free(struct execd_history_entry *entries);

/* Returns whether to go on. */
typedef bool execd_history_progress_fn(void *context, uint64_t files, uint64_t bytes);

/* Takes the workdir's first snapshot, unless it has one. A sandbox does that by itself, but its
 * jobs wait only a few seconds; this is for a caller that wants to wait, or to show the progress.
 */
int execd_history_prepare(const struct execd_policy *handle, execd_history_progress_fn *progress,
                          void *context, struct execd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
