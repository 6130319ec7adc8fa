/* Gives Claude Code our hook. */
#ifndef CLAUDE_SETTINGS_H
#define CLAUDE_SETTINGS_H

#include <execd.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"

struct claude_options {
    bool auto_allow, allow_other_hooks;
    const struct execd_policy *policy;
    struct buffer *notice; /* for the user; warnings are added to it */
};

/* Makes the argv for `claude` from the user's `args`. `settings_fd` gets a descriptor that must
 * stay open in this process while that runs, or -1. */
int claude_settings_argv(char **args, const struct claude_options *options, struct arena *arena,
                         const char ***argv, int *settings_fd, struct execd_error *error);

#endif
