/* What the builtins that are bound up with the executor share. */
#ifndef SHELL_CONTROL_CONTROL_H
#define SHELL_CONTROL_CONTROL_H

#include "shell/eval/process.h"

/* ---- type.c ---- */

/* command -v and -V. */
int describe_commands(struct shell *sh, const struct call *call, const struct switches *switches,
                      unsigned lookup);

/* ---- signal.c ---- */

enum {
    SIGNAL_NAME_BYTES = 24
};

/* Of a signal or another trap, without SIG. NULL for a number that has none. */
const char *signal_name(int number, char text[SIGNAL_NAME_BYTES]);

/* ---- jobs.c ---- */

/* The job that %... stands for, or NULL after a message. */
struct background *jobs_named(struct shell *sh, const struct call *call, const char *specification);

#endif
