/* Runs an agent as the one job of a sandbox of its own, beside a private daemon for its commands.
 * An int result is 0, or an exit status after printing why not. */
#ifndef LAUNCH_LAUNCH_H
#define LAUNCH_LAUNCH_H

#include "cli/agent.h"
#include "console.h"
#include "daemon/client.h"
#include "policy/list.h"

/* In the daemon's state directory: the paths that both the agent and its commands can write, each
 * ending with a NUL. */
#define LAUNCH_WRITABLE_NAME "writable"

struct launch {
    /* The caller's, and then it calls launch_load, launch_begin, launch_run and launch_end. */
    struct cli_sandbox sandbox;
    const char *agent_profile; /* a file, or NULL */
    struct list argv;
    struct list env;      /* NAME=VALUE, for the agent */
    struct list shown;    /* paths that it may read too, if they exist and are not protected */
    struct buffer notice; /* warnings for the user, each after a newline */

    /* From launch_load. */
    struct execd_policy *policy; /* the commands' */
    bool confined;               /* without namespaces the agent cannot be */

    /* From launch_begin. */
    const char *program;
    struct daemon_private daemon;
    int questions;
    const char *daemon_dir;
    pid_t queries_pid;
};

/* May be called again after the options have changed. */
int launch_load(struct launch *launch);
int launch_begin(struct launch *launch);

/* Makes a file that the agent can read and no command can, and gives the agent's name for it. */
int launch_share(struct launch *launch, const char *name, const void *data, size_t length,
                 const char **path);

/* Returns the agent's status. */
int launch_run(struct launch *launch);
void launch_end(struct launch *launch);

int launch_serve_queries(struct launch *launch);
void launch_stop_queries(struct launch *launch);

/* Stays with the agent's job, and puts the daemon's questions to the user. */
int launch_follow(struct execd_job *job, struct console *console, int questions,
                  struct execd_result **result);

#endif
