/* The two halves of Claude Code's PreToolUse hook. Each changes `input`, the tool's own, in place,
 * and returns 0, or -errno with the reason to block the call. */
#ifndef CLAUDE_HOOK_H
#define CLAUDE_HOOK_H

#include <execd.h>

#include "cli/payload.h"

/* The tools that the hook confines, and PowerShell, which it blocks, as a matcher of Claude Code's
 * settings. */
#define HOOK_MATCHER                                                                               \
    "Bash|Monitor|Read|Write|Edit|MultiEdit|NotebookEdit|NotebookRead|Glob|Grep|LS|PowerShell"

struct hook_call {
    const char *tool;
    const char *cwd, *transcript; /* may be NULL */
    struct json_object *input;
    bool changed;
    struct buffer context; /* something to tell the model */
};

int hook_rewrite_command(struct hook_call *call, struct execd_error *error);

/* Also blocks a tool that it does not know. */
int hook_hold_file_tool(struct hook_call *call, struct execd_error *error);

#endif
