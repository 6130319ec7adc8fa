/* execd-sh. These print their own complaints. */
#ifndef SH_SH_H
#define SH_SH_H

#include "cli/cli.h"
#include "shell/invocation.h"

/* Runs the call as a job, on our standard streams. Returns the exit status. `script_fd` is -1
 * unless it has a script. */
int sh_run_confined(struct arena *arena, const struct invocation *call, int script_fd);

/* Adds the descriptors of the jobserver that MAKEFLAGS names, if any, and makes that variable name
 * them as a job will find them. Call before opening anything. */
bool sh_pass_jobserver(struct arena *arena, int passed[EXECD_MAX_PASSED_FDS + 1]);

#endif
