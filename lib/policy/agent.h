/* The sandbox of an agent that `agent-sandbox launch` runs: the floor's files and /tmp, with the
 * agent's own state, network and tool homes, and a way to the daemon that runs its commands. */
#ifndef POLICY_AGENT_H
#define POLICY_AGENT_H

#include <unistd.h>

#include "policy/policy.h"
#include "sandbox/mark.h"

/* Only an agent's view has these, and nothing in a view can make them. */
#define AGENT_DAEMON_PATH POLICY_OWN_PATH "/daemon" /* the daemon's state directory */
#define AGENT_SOCKET_NAME "socket"
#define AGENT_SOCKET_PATH AGENT_DAEMON_PATH "/" AGENT_SOCKET_NAME
#define AGENT_OWN_PATH POLICY_OWN_PATH "/own"

/* execd-sh, for an agent that takes only a shell with `bash` in its name. */
#define AGENT_BASH_NAME "execd-bash"
#define AGENT_BASH_PATH POLICY_OWN_PATH "/" AGENT_BASH_NAME

/* Paths are absolute, and lists are not NULL. */
struct execd_agent {
    struct node *profile; /* goes on top of the floor's, whose tree takes it over */
    const char *program;
    const char *daemon_dir;
    const char *const *shown;     /* to read, unless they are protected */
    const char *state;            /* a directory to write, or NULL */
    const char *const *read_only; /* in `state` */
    const char *const *guarded;   /* likewise: missing, and to stay so */
    const char *const *scratch;   /* likewise: directories, for which it gets its own */
    const char *const *own;       /* links to what has the same name in AGENT_OWN_PATH */
    const char *const *shells;    /* files that execd-sh stands in for */
};

static inline bool agent_is_confined(void)
{
    return mark_is_in_job() && access(AGENT_DAEMON_PATH, F_OK) == 0;
}

/* The host's name for AGENT_OWN_PATH, from the floor's policy. */
const char *agent_own_directory(struct arena *arena, const struct policy *floor);

/* What an agent gets for the covers of jobs: the host's files, read-only, and its shells. */
struct policy_covers agent_covers(struct arena *arena, const struct policy *policy,
                                  struct policy_covers covers);

#endif
