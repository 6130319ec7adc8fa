/* The shell's process, forked ahead of its job. */
#ifndef KEEPER_SHELL_PROCESS_H
#define KEEPER_SHELL_PROCESS_H

#include "keeper/state.h"

/* Call when a job has ended, from the keeper's loop: wipes what it has left in the keeper. */
void shell_process_forget_job(struct keeper *keeper);

/* Forks one, unless one is waiting that suits `keeper->passes_files`. */
int shell_process_prepare(struct keeper *keeper, struct execd_error *error);

/* Kills and reaps a shell that has no job, and closes its link. */
void shell_process_discard(struct keeper *keeper);

#endif
