#include "settings.h"

#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "cli/agent.h"
#include "files.h"
#include "hook.h"
#include "policy/handle.h"
#include "policy/path.h"
#include "review.h"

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
static struct json_object *briefing_entry(const struct claude_options *options)
{
    struct json_object *output = payload_pair("hookEventName", json_text("SessionStart"));
    struct json_object *reply =
        payload_pair("systemMessage", json_text(buffer_string(options->notice)));
    const char *tmp = execd_policy_tmp(options->policy);
    struct buffer context = {0}, command = {0};

    buffer_printf(&context, "Commands run under agent-sandbox. %s",
                  execd_policy_summary(options->policy));
    if (strcmp(tmp, execd_policy_tmp_inside(options->policy)) != 0)
        buffer_printf(&context, " Give Edit, and only Edit, %s/FILE for /tmp/FILE.", tmp);
    bool whole = json_put(output, "additionalContext", payload_take_text(&context));
    whole &= json_put(reply, "hookSpecificOutput", output) && !options->notice->failed;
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
    const char *paths[CLAUDE_FILES_IN_PROJECT];
    size_t count = claude_files_in_project(&arena, paths);
    bool writable = arena.failed;

    for (size_t i = 0; !writable && i < count; i++)
        writable = agent_policy_allows(policy, paths[i], EXECD_ACCESS_WRITE) != 0 &&
                   (policy->policy->isolation != POLICY_NAMESPACES ||
                    !path_exists(path_parent(&arena, paths[i])));
    arena_free(&arena);
    return writable;
}

static bool add_entry(struct json_object *settings, const char *event, struct json_object *entry)
{
    struct json_object *hooks = payload_section(settings, "hooks", json_object_new_object());

    return json_push(payload_section(hooks, event, json_object_new_array()), entry);
}

/* These settings outrank the project's, so a repository cannot turn hooks off. */
static int add_hooks(struct json_object *settings, const struct claude_options *options,
                     struct execd_error *error)
{
    if (add_entry(settings, "PreToolUse", hook_entry(options->auto_allow)) &&
        add_entry(settings, "SessionStart", briefing_entry(options)) &&
        (!jobs_can_write_settings(options->policy) ||
         add_entry(settings, "ConfigChange", freeze_entry())) &&
        json_put(settings, "disableAllHooks", json_object_new_boolean(false)))
        return 0;
    return error_set(error, EINVAL, "cannot add to the `hooks` of --settings");
}

/* The user's own settings may hold keys, which must stay out of an argv. */
static int publish(struct json_object *settings, bool secret, struct arena *arena,
                   const char **argument, int *fd, struct execd_error *error)
{
    size_t length;
    const char *text = json_line(settings, &length);

    if (text && secret && (*fd = io_memfd("settings", text, length)) < 0)
        return error_system(error, *fd, "cannot pass on the settings");
    *argument = !text    ? NULL
                : secret ? arena_printf(arena, "/proc/%d/fd/%d", getpid(), *fd)
                         : arena_strdup(arena, text);
    return *argument ? 0 : error_no_memory(error);
}

/* Claude Code heeds only the last --settings, so that one is taken out and added to. */
static const char *copy_args(char **args, const char **copy)
{
    const char *source = NULL;

    for (bool options = true; *args; args++) {
        options &= strcmp(*args, "--") != 0;
        if (options && strcmp(*args, "--settings") == 0 && args[1])
            source = *++args;
        else if (options && strncmp(*args, "--settings=", strlen("--settings=")) == 0)
            source = *args + strlen("--settings=");
        else
            *copy++ = *args;
    }
    return source;
}

int claude_settings_argv(char **args, const struct claude_options *options, struct arena *arena,
                         const char ***argv, int *settings_fd, struct execd_error *error)
{
    struct json_object *settings = NULL;
    size_t count = 0;

    *settings_fd = -1;
    while (args[count])
        count++;
    const char **words = arena_array(arena, count + 4, sizeof(*words));
    if (!words)
        return error_no_memory(error);
    words[0] = "claude";
    words[1] = "--settings";
    const char *source = copy_args(args, words + 3);
    int rc = claude_files_read(source ? source : "{}", &settings, error);
    if (rc == 0)
        rc = claude_review(
            args, settings,
            &(struct claude_review){options->allow_other_hooks, options->notice, arena, error});
    if (rc == 0)
        rc = add_hooks(settings, options, error);
    if (rc == 0)
        rc = publish(settings, source, arena, &words[2], settings_fd, error);
    json_object_put(settings);
    *argv = words;
    return rc;
}
