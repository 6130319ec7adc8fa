/* The shell, forked ahead of its request. */
#ifndef KEEPER_SHELL_PROCESS_H
#define KEEPER_SHELL_PROCESS_H

#include "keeper/state.h"

/* Forks one, unless one is waiting. */
int shell_process_prepare(struct keeper *keeper, struct execd_error *error);

/* Kills and reaps a shell that has no job, and closes its link. */
void shell_process_discard(struct keeper *keeper);

#endif
