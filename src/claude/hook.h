/* The two halves of Claude Code's PreToolUse hook. Each returns 0, or -errno with the reason to
 * block the call. Neither changes the call, so Claude Code's own rules see what the model wrote. */
#ifndef CLAUDE_HOOK_H
#define CLAUDE_HOOK_H

#include <execd.h>

#include "base/arena.h"
#include "cli/payload.h"

/* The tools that the hook confines, and PowerShell, which it blocks, as a matcher of Claude Code's
 * settings. */
#define HOOK_MATCHER                                                                               \
    "Bash|Monitor|Read|Write|Edit|MultiEdit|NotebookEdit|NotebookRead|Glob|Grep|LS|PowerShell"

struct hook_call {
    const char *tool;
    const char *cwd, *transcript; /* may be NULL */
    struct json_object *input;
    struct arena arena;
};

#define HOOK_SHELL_VARIABLE "CLAUDE_CODE_SHELL"

/* What that variable must name: the link to execd-sh beside this program. */
const char *hook_shell_path(struct arena *arena);

int hook_check_shell(struct hook_call *call, struct execd_error *error);

/* Also blocks a tool that it does not know. */
int hook_hold_file_tool(struct hook_call *call, struct execd_error *error);

#endif
