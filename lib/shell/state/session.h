/* What a shell hands to the next one in its session. Only shells read it, and a job may have forged
 * it, so restoring checks everything and runs nothing. */
#ifndef SHELL_STATE_SESSION_H
#define SHELL_STATE_SESSION_H

#include "shell/run.h"
#include "shell/shell.h"

/* For a shell that has begun. `env` goes on top of the state. False, after a message, if that is
 * damaged. */
bool session_restore(struct shell *sh, const struct shell_session *session, const char *const *env);

/* Sends the keeper the state as it stands. `argv` is the program that is about to take the shell's
 * place, or NULL. Does nothing in a subshell, or outside a session. */
void session_save(struct shell *sh, char *const *argv);

/* Whether this is the shell whose state counts. */
static inline bool session_is_here(const struct shell *sh)
{
    return sh->session && !sh->forked && !sh->subshell;
}

#endif
