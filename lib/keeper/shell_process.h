/* The shell, forked ahead of its request. */
#ifndef KEEPER_SHELL_PROCESS_H
#define KEEPER_SHELL_PROCESS_H

#include "keeper/state.h"

/* A shell is not kept for another job once it or a child has grown past this. The kernel reports
 * one peak for its whole life, so this also bounds the error in a later job's. */
enum {
    SHELL_PROCESS_REUSE_BYTES = 4 * 1024 * 1024
};

/* Forks one, unless there is one. */
int shell_process_prepare(struct keeper *keeper, struct execd_error *error);

/* Kills and reaps a shell that has no job, and closes its link. */
void shell_process_discard(struct keeper *keeper);

#endif
