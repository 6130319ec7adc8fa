/* What jobs have written that the host's git, editor or agent would obey, and that has not reached
 * them. These calls work with or without an open sandbox, and never inside a job. */
#ifndef EXECD_HELD_H
#define EXECD_HELD_H

#include <execd/policy.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Only the library allocates one, so that later releases can add members. */
struct execd_held {
    const char *name;   /* a path, from the workdir if it lies there; for a setting, PATH:KEY */
    const char *path;   /* absolute */
    const char *key;    /* of git's configuration, or NULL for a whole file */
    const char *change; /* "added", "modified" or "deleted" */
    const char *diff;   /* from the host's version, as text with no control characters but tab */
    bool tracked;       /* by git */
    bool outdated;      /* the user has changed the file since, and jobs see the user's version */
};

/* The list ends with NULL, and is one allocation, released with free(). */
int execd_held_list(const struct execd_policy *handle, struct execd_held ***list,
                    struct execd_error *error);

/* Give the host the held versions, or forget them. A name may also be that of a directory, a
 * configuration file or a key; NULL or no names stands for all. An outdated version is accepted
 * only by its own name. If a name matches nothing, nothing is done. They return how many were
 * settled, or -errno. */
int execd_held_accept(const struct execd_policy *handle, const char *const *names,
                      struct execd_error *error);
int execd_held_drop(const struct execd_policy *handle, const char *const *names,
                    struct execd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
