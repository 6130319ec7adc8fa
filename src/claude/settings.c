/* Gives Claude Code our shell and our hooks. */
#include "base/error.h"
#include "claude.h"
#include "hook.h"
#include "policy/agent.h"
#include "policy/handle.h"
#include "policy/path.h"

static struct json_object *command_handler(struct buffer *command)
{
    struct json_object *handler = payload_pair("type", json_text("command"));

    return payload_if(json_put(handler, "command", payload_take_text(command)), handler);
}

/* `|| exit 2` covers a program that has gone or is killed, and onFailure a shell that is. */
static struct json_object *hook_entry(bool auto_allow)
{
    struct json_object *entry = payload_pair("matcher", json_text(HOOK_MATCHER));
    struct buffer command = {0};
    bool whole = agent_quote_program(&command) == 0;

    buffer_printf(&command, " hook%s || exit 2", auto_allow ? " --auto-allow" : "");
    struct json_object *handler = command_handler(&command);
    whole &= json_put(handler, "onFailure", json_text("block"));
    whole &= json_put(entry, "hooks", payload_single(handler));
    return payload_if(whole, entry);
}

/* Tells the model what is allowed, and repeats the notice, which Claude Code's screen hides. */
static struct json_object *briefing_entry(struct launch *launch)
{
    struct json_object *output = payload_pair("hookEventName", json_text("SessionStart"));
    struct json_object *reply = payload_pair(
        "systemMessage", json_text(text_printf(&launch->sandbox.arena, "agent-sandbox: %s%s",
                                               execd_policy_headline(launch->policy),
                                               buffer_string(&launch->notice))));
    struct buffer context = {0}, command = {0};

    buffer_printf(&context, "Commands run under agent-sandbox. %s",
                  execd_policy_summary(launch->policy));
    if (launch->confined)
        buffer_append_string(&context,
                             " When a note names an option that would allow something, run "
                             "`agent-sandbox grant OPTION...` as a whole command: that asks the "
                             "user.");
    bool whole = json_put(output, "additionalContext", payload_take_text(&context));
    whole &= json_put(reply, "hookSpecificOutput", output) && !launch->notice.failed;
    const char *line = whole ? json_line(reply, NULL) : NULL;
    buffer_append_string(&command, "printf %s ");
    agent_quote(&command, line ? line : "");
    command.failed |= !line;
    json_object_put(reply);
    return payload_pair("hooks", payload_single(command_handler(&command)));
}

/* Claude Code applies settings as they change, hooks too, and may be quicker than the sandbox is to
 * take a job's away. A change to any one file has it read them all. */
static struct json_object *freeze_entry(void)
{
    struct buffer command = {0};

    buffer_append_string(&command, "echo 'agent-sandbox: jobs can write .claude here, so changed "
                                   "settings need a restart' >&2; exit 2");
    return payload_pair("hooks", payload_single(command_handler(&command)));
}

/* Of a directory that exists, jobs get only a copy. */
static bool jobs_can_write_settings(const struct execd_policy *policy)
{
    struct arena arena = {0};
    const char *const *path = claude_files_in_project(&arena);
    bool writable = arena.failed;

    for (; !writable && *path; path++)
        writable = agent_policy_allows(policy, *path, EXECD_ACCESS_WRITE) != 0 &&
                   (policy->policy->isolation != POLICY_NAMESPACES ||
                    !path_exists(path_parent(&arena, *path)));
    arena_free(&arena);
    return writable;
}

static bool add_entry(struct json_object *settings, const char *event, struct json_object *entry)
{
    struct json_object *hooks = payload_section(settings, "hooks", json_object_new_object());

    return json_push(payload_section(hooks, event, json_object_new_array()), entry);
}

static bool add_variable(struct json_object *settings, struct launch *launch, const char *name,
                         const char *value)
{
    list_add(&launch->sandbox.arena, &launch->env,
             text_printf(&launch->sandbox.arena, "%s=%s", name, value));
    return json_put(payload_section(settings, "env", json_object_new_object()), name,
                    json_text(value));
}

/* These settings outrank the project's, so a checkout can neither change the shell, nor turn hooks
 * off, nor put a prefix before them. Claude Code's own sandbox cannot start inside ours. */
int claude_settings_add(struct json_object *settings, struct launch *launch, bool auto_allow,
                        struct execd_error *error)
{
    struct arena *arena = &launch->sandbox.arena;
    const char *shell = launch->confined ? AGENT_BASH_PATH : hook_shell_path(arena);

    if (add_entry(settings, "PreToolUse", hook_entry(auto_allow)) &&
        add_entry(settings, "SessionStart", briefing_entry(launch)) &&
        (!jobs_can_write_settings(launch->policy) ||
         add_entry(settings, "ConfigChange", freeze_entry())) &&
        add_variable(settings, launch, HOOK_SHELL_VARIABLE, shell) &&
        add_variable(settings, launch, "CLAUDE_CODE_SHELL_PREFIX", "") &&
        add_variable(settings, launch, "CLAUDE_CODE_DISABLE_AGENT_VIEW", "1") &&
        json_put(payload_section(settings, "sandbox", json_object_new_object()), "enabled",
                 json_object_new_boolean(false)) &&
        json_put(settings, "disableAllHooks", json_object_new_boolean(false)))
        return 0;
    return error_set(error, EINVAL, "cannot add to the `hooks`, `env` and `sandbox` of --settings");
}
