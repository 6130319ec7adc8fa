/* The sessions of a sandbox, embedded or a daemon's. A job joins one by its option `session`. */
#ifndef EXECD_SESSION_H
#define EXECD_SESSION_H

#include <execd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define EXECD_MAX_SESSIONS 10000 /* in a sandbox */
#define EXECD_MAX_SESSION_NAME_BYTES 128
#define EXECD_MAX_SESSION_BYTES ((size_t)8 << 20) /* of one session's state */

struct execd_session {
    const struct execd_session *next;
    const char *name;
    const char *cwd; /* "" until it has kept a line */
    uint64_t lines;  /* those whose changes it has kept */
    int status;      /* of the last of them */
    bool busy;       /* a line is running in it */
    uint64_t state_bytes;
    uint64_t used_us; /* when a line was last given to it, since the epoch */
};

/* Gives every session, in order of name. The list may be empty (NULL). */
int execd_session_list(struct execd_sandbox *sandbox, struct execd_session **list,
                       struct execd_error *error);
void execd_session_list_free(struct execd_session *list);

/* Forgets a session, or gives -ENOENT. Lines that it was already given still run, in order. */
int execd_session_end(struct execd_sandbox *sandbox, const char *name, struct execd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
