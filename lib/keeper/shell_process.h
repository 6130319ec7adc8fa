/* The shell, forked ahead of its request. */
#ifndef KEEPER_SHELL_PROCESS_H
#define KEEPER_SHELL_PROCESS_H

#include "keeper/state.h"

/* The kernel counts memory and time over a process's life. So a shell is not kept for another job
 * once it or a child has grown past this size, or it has itself used this much CPU. */
enum {
    SHELL_PROCESS_REUSE_BYTES = 4 * 1024 * 1024,
    SHELL_PROCESS_REUSE_CPU_US = 20000,
};

/* Forks one, unless there is one that is as good as new. */
int shell_process_prepare(struct keeper *keeper, struct execd_error *error);

/* Kills and reaps a shell that has no job, and closes its link. */
void shell_process_discard(struct keeper *keeper);

#endif
