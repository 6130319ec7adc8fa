/* agent-sandbox hook. Claude Code runs a tool unchanged after any failure of a hook but status 2,
 * so every way out of here that is not a reply has that status. */
#include "hook.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/json_parse.h"
#include "cli/agent.h"

enum {
    STATUS_BLOCK = 2,
    MAX_PAYLOAD_BYTES = 64 << 20,
    DEADLINE_SECONDS = 20, /* well before Claude Code's own, after which it would go ahead */
};

static const char usage[] =
    "usage: agent-sandbox hook [--auto-allow]\n\n"
    "Claude Code's PreToolUse hook: blocks a command that would not go through execd-sh, and "
    "holds\n"
    "the file tools to the daemon's profile. `agent-sandbox claude` sets it up.\n\n"
    "  --auto-allow   skip the permission prompt for what the sandbox confines\n";

static void on_fatal_signal(int number)
{
    static const char late[] = "agent-sandbox: the hook ran out of time\n";
    static const char other[] = "agent-sandbox: the hook was stopped by a signal\n";
    ssize_t ignored = number == SIGALRM ? write(STDERR_FILENO, late, sizeof(late) - 1)
                                        : write(STDERR_FILENO, other, sizeof(other) - 1);

    (void)ignored;
    _exit(STATUS_BLOCK);
}

static void block_on_signals(void)
{
    static const int fatal[] = {SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, SIGSEGV,
                                SIGBUS,  SIGABRT, SIGILL, SIGFPE, SIGXCPU, SIGXFSZ};

    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        signal(fatal[i], on_fatal_signal);
    alarm(DEADLINE_SECONDS);
}

/* This waives the prompt. Claude Code's deny and ask rules still apply. */
static int allow(struct execd_error *error)
{
    struct json_object *output = payload_pair("hookEventName", json_text("PreToolUse"));
    bool whole = json_put(output, "permissionDecision", json_text("allow")) &&
                 json_put(output, "permissionDecisionReason", json_text("held by agent-sandbox"));
    size_t length;

    struct json_object *message = payload_pair("hookSpecificOutput", payload_if(whole, output));
    const char *line = message ? json_line(message, &length) : NULL;
    int rc = line ? io_write_all(STDOUT_FILENO, line, length) : -ENOMEM;
    if (rc == 0)
        rc = io_write_all(STDOUT_FILENO, "\n", 1);
    json_object_put(message);
    return rc < 0 ? error_system(error, rc, "cannot write the hook's reply") : 0;
}

static int serve(struct json_object *payload, bool auto_allow, struct execd_error *error)
{
    const char *event = payload_string(payload, "hook_event_name");
    struct hook_call call = {.tool = payload_string(payload, "tool_name"),
                             .cwd = payload_string(payload, "cwd"),
                             .transcript = payload_string(payload, "transcript_path"),
                             .input = payload_member(payload, "tool_input", json_type_object)};

    if (event && strcmp(event, "PreToolUse") != 0)
        return error_set(error, EINVAL, "this is a hook for PreToolUse, not for %s", event);
    if (!call.tool || !call.input)
        return error_set(error, EINVAL, "the hook's payload needs tool_name and tool_input");
    int rc = strcmp(call.tool, "Bash") == 0 || strcmp(call.tool, "Monitor") == 0
                 ? hook_check_shell(&call, error)
                 : hook_hold_file_tool(&call, error);
    arena_free(&call.arena);
    return rc == 0 && auto_allow ? allow(error) : rc;
}

static int read_payload(struct json_object **payload, struct execd_error *error)
{
    struct buffer text = {0};
    int rc = buffer_read_fd(&text, STDIN_FILENO, MAX_PAYLOAD_BYTES);
    const char *problem =
        rc < 0 ? strerror(-rc) : json_parse(text.data, text.length, JSON_TEXT, payload);

    buffer_free(&text);
    if (rc == -EFBIG)
        return error_set(error, rc, "the hook's payload may have at most %d MiB",
                         MAX_PAYLOAD_BYTES >> 20);
    return problem ? error_set(error, EINVAL, "cannot read the hook's payload: %s", problem) : 0;
}

int cli_hook(int argc, char **argv)
{
    bool auto_allow = argc == 2 && strcmp(argv[1], "--auto-allow") == 0;
    struct json_object *payload = NULL;
    struct execd_error error;

    block_on_signals();
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return 0;
    }
    int rc = argc > 1 && !auto_allow
                 ? error_set(&error, EINVAL, "the hook's only option is --auto-allow")
                 : read_payload(&payload, &error);
    if (rc == 0)
        rc = serve(payload, auto_allow, &error);
    json_object_put(payload);
    if (rc < 0)
        cli_fail("%s", error.message);
    return rc < 0 ? STATUS_BLOCK : 0;
}
