/* Gives Claude Code our hook, and makes sure that nothing would have it skipped. */
#ifndef AGENT_CLAUDE_SETTINGS_H
#define AGENT_CLAUDE_SETTINGS_H

#include <execd.h>

#include "base/arena.h"

/* Makes the argv for `claude` from the user's `args`. `settings_fd` gets a descriptor that must
 * stay open in this process while that runs, or -1. */
int claude_settings_argv(char **args, bool auto_allow, struct arena *arena, const char ***argv,
                         int *settings_fd, struct execd_error *error);

#endif
