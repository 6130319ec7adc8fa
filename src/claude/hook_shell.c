/* Claude Code falls back on bash, without a word, if the shell that it is given is missing. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "hook.h"
#include "policy/agent.h"
#include "policy/executable.h"

enum {
    MAX_ENVIRONMENT_BYTES = 16 << 20
};

const char *hook_shell_path(struct arena *arena)
{
    const char *self = text_or_empty(path_resolve(arena, "/proc/self/exe", NULL));

    return path_join(arena, path_parent(arena, self), AGENT_BASH_NAME);
}

static bool is_ours(struct arena *arena, const char *shell, const char *ours)
{
    return shell && *shell == '/' && strcmp(path_name(shell), AGENT_BASH_NAME) == 0 &&
           executable_is(shell) &&
           strcmp(text_or_empty(path_resolve(arena, shell, NULL)),
                  text_or_empty(path_resolve(arena, ours, NULL))) == 0;
}

/* It chooses its shell once, but gives its hooks the variables of its latest settings. */
static const char *shell_at_start(struct arena *arena)
{
    const char *pid = getenv("CLAUDE_PID"), *value = NULL;
    struct buffer entries = {.arena = arena};

    if (pid)
        buffer_read_file(&entries, AT_FDCWD, text_printf(arena, "/proc/%s/environ", pid),
                         MAX_ENVIRONMENT_BYTES);
    const char *text = buffer_string(&entries);
    for (size_t at = 0; !value && !entries.failed && at < entries.length;
         at += strlen(text + at) + 1)
        value = text_after(text + at, HOOK_SHELL_VARIABLE "=");
    return value;
}

int hook_check_shell(struct hook_call *call, struct execd_error *error)
{
    struct arena *arena = &call->arena;
    bool confined = agent_is_confined();
    const char *ours = confined ? AGENT_BASH_PATH : hook_shell_path(arena);

    if (!payload_string(call->input, "command"))
        return error_set(error, EINVAL,
                         "%s runs in the sandbox only with a `command` that is text with no NUL",
                         call->tool);
    if (!confined && !is_ours(arena, shell_at_start(arena), ours))
        return error_set(error, EPERM,
                         "this command would run outside the sandbox. The user must start Claude "
                         "Code again, with " HOOK_SHELL_VARIABLE "=%s in its environment",
                         ours);
    if (!is_ours(arena, getenv(HOOK_SHELL_VARIABLE), ours))
        return error_set(
            error, EPERM,
            "this command could run outside the sandbox. The user must take " HOOK_SHELL_VARIABLE
            " out of Claude Code's settings, and start it again");
    return 0;
}
