/* The one description of a job, from its caller to its shell, by any route. A new option is a
 * member of struct execd_job_options and a row of job_fields. */
#ifndef WIRE_JOB_H
#define WIRE_JOB_H

#include "wire/fields.h"
#include "wire/messages.h"

struct job_spec {
    const char *command; /* one of these three */
    const char *const *argv;
    const char *script; /* its name; the next two go with it */
    const char *const *args;
    int script_fd;    /* stays the caller's */
    const char *arg0; /* $0 of a line or a script; with it a line takes `args` too */
    const char *const *shell_options; /* as struct invocation has them */
    const char *const *caller_env;    /* NAME=VALUE, of which the policy lets some pass */
    int passed[EXECD_MAX_PASSED_FDS]; /* the caller's, for options.pass_fds; 0 is that very number
                                       */
    struct execd_job_options options;
    bool has_save_fd;            /* without it, changes can be saved only where jobs can write */
    int save_fd;                 /* the last directory that exists on the way to `save_changes` */
    bool cwd_is_default;         /* a session's own directory comes first */
    const char *const *base_env; /* NAME=VALUE, beneath a session's variables and `env` */
    uint64_t deadline_us;        /* these three are set on its way to a keeper */
    uint64_t session_turn;
    bool follows_open; /* the host has done nothing since it opened the sandbox */
};

extern const struct field job_fields[];
extern const char *const job_disconnect_names[];
extern const char *const job_wiring_names[], *const job_max_output_names[];

/* Refuses a job that contradicts itself, or has an option that cannot take effect. */
int job_spec_check(const struct job_spec *spec, struct execd_error *error);

size_t job_passed_count(const struct job_spec *spec);

/* The caller's descriptor that becomes options.pass_fds[index]. */
static inline int job_passed_fd(const struct job_spec *spec, size_t index)
{
    return spec->passed[index] ? spec->passed[index] : spec->options.pass_fds[index];
}

/* The descriptors that go with a job to its keeper; -1 where absent. The first three are the
 * standard descriptors' own numbers, and the shell gets those before SLOT_CGROUP. */
enum job_slot {
    SLOT_IN,
    SLOT_OUT,
    SLOT_ERR,
    SLOT_SCRIPT,
    SLOT_MOUNT_NAMESPACE,
    SLOT_USER_NAMESPACE,
    SLOT_SESSION,
    SLOT_PASSED,
    SLOT_CGROUP = SLOT_PASSED + EXECD_MAX_PASSED_FDS,
    SLOT_LOG,
    SLOT_SAVE,
    SLOT_COUNT,
};

int job_spec_send(int socket, const struct job_spec *spec, const int fds[SLOT_COUNT]);

/* Takes the message's descriptors, which the caller closes even after a failure. Only `fds` count
 * from here on, not the numbers in `spec`. */
int job_spec_unpack(struct message *message, struct arena *arena, struct job_spec *spec,
                    int fds[SLOT_COUNT]);

#endif
