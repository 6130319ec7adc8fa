/* execd-sh. These print their own complaints. */
#ifndef SH_SH_H
#define SH_SH_H

#include "cli/cli.h"
#include "shell/invocation.h"
#include "wire/job.h"

/* A call from an agent: one that `launch` has confined, or one that calls us execd-bash. */
struct sh_agent {
    bool confined;
    bool no_input;
    const char *cwd_file; /* where it wants the directory that the line ends in, or NULL */
    const char *note;
};

/* Returns whether the call is an agent's. It then takes the model's command out of the line, and if
 * that is a request to the daemon, becomes agent-sandbox and does not return. */
bool sh_agent_take(struct arena *arena, const char *own_name, struct invocation *call,
                   struct sh_agent *agent);
void sh_agent_adjust(const struct sh_agent *agent, struct execd_sandbox *sandbox,
                     struct job_spec *spec);
void sh_agent_report(const struct sh_agent *agent, const struct execd_result *result);

/* Runs the call as a job, on our standard streams. Returns the exit status. `script_fd` is -1
 * unless it has a script, and `agent` may be NULL. */
int sh_run_confined(struct arena *arena, const struct invocation *call, int script_fd,
                    const struct sh_agent *agent);

/* Adds the descriptors of the jobserver that MAKEFLAGS names, if any, and makes that variable name
 * them as a job will find them. Call before opening anything. */
bool sh_pass_jobserver(struct arena *arena, int passed[EXECD_MAX_PASSED_FDS + 1]);

#endif
