/* Widens an open sandbox, and puts a profile's `approve` rules to the user. See doc/grants.md. */
#ifndef EXECD_GRANT_H
#define EXECD_GRANT_H

#include <execd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define EXECD_MAX_GRANTS 256
#define EXECD_MAX_GRANT_CHANGES 256 /* calls that grant, in the life of a sandbox */

/* Remembers the grants for each sandbox that opens in this workdir. */
#define EXECD_GRANT_SAVE 1U

/* Adds the `allow`, `read`, `env`, `allow_domains`, `open_ports` and `connect_ports` of `more`,
 * whose other members must be zero. They hold for the jobs that start later, and those of the
 * network for running jobs too. Either all are granted or none is. A protected path gives -EACCES.
 * A daemon has its user confirm a grant from a confined caller, for which this waits; a refusal
 * gives -EPERM. */
int execd_sandbox_grant(struct execd_sandbox *sandbox, const struct execd_sandbox_options *more,
                        unsigned flags, struct execd_error *error);

/* Takes back what that call has granted, saved or not; anything else gives -ENOENT. Connections
 * that needed a grant are cut. A running job keeps its files and variables until it ends. */
int execd_sandbox_revoke(struct execd_sandbox *sandbox, const struct execd_sandbox_options *less,
                         struct execd_error *error);

enum execd_grant_kind {
    EXECD_GRANT_ALLOW,
    EXECD_GRANT_READ,
    EXECD_GRANT_ENV,
    EXECD_GRANT_ALLOW_DOMAIN,
    EXECD_GRANT_OPEN_PORT,
    EXECD_GRANT_CONNECT_PORT,
};

/* The flag's name without its dashes, such as "allow-domain". */
const char *execd_grant_kind_name(enum execd_grant_kind kind);

/* Only the library allocates these two, so that later releases can add members. */
struct execd_grant {
    enum execd_grant_kind kind;
    const char *value;   /* a variable that is set shows as NAME=... */
    const char *target;  /* where a path led when it was granted; else NULL */
    const char *problem; /* why it is not in force, or NULL */
    bool saved;
};

struct execd_grants {
    const struct execd_grant *const *items; /* ends with NULL */
};

int execd_sandbox_list_grants(struct execd_sandbox *sandbox, struct execd_grants **list,
                              struct execd_error *error);
void execd_grants_free(struct execd_grants *list);

/* Gets the question of an `approve` rule, inside a call that waits for that job. The text has no
 * control character but newlines. `answer_fd` is the callee's, to give to execd_answer now or later
 * and in any thread. It turns readable if the command no longer waits. */
typedef void execd_ask_fn(void *context, const char *job_name, const char *question, int answer_fd);

/* Call it before any job starts. Until then, and in a daemon's sandbox, which does its own asking,
 * nobody is asked here. With nobody to ask, an `approve` rule denies. */
void execd_sandbox_set_asker(struct execd_sandbox *sandbox, execd_ask_fn *ask, void *context);

/* Closes `answer_fd`. */
void execd_answer(int answer_fd, bool yes);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
