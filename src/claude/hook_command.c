/* Turns a tool's command into a line for the host's shell, bash or zsh, in which the command is
 * only ever a quoted word. */
#include <execd/syntax.h>

#include "base/error.h"
#include "cli/agent.h"
#include "hook.h"

static const char *const requests[] = {"jobs", "status", "logs", "wait", "stop", "why", NULL};

/* No other option reaches the host: some name files. */
static const char *const request_options[] = {
    "--json", "--follow", "-f", "--grace", "--timeout", "--from", "--port", "--help", NULL,
};

/* Builtins that change the directory, or run something that might. */
static const char *const movers[] = {
    "cd", "pushd", "popd", "source", ".", "eval", "builtin", "command", "trap", NULL,
};

static bool is_among(const char *word, size_t length, const char *const *list)
{
    while (*list && (strlen(*list) != length || memcmp(*list, word, length) != 0))
        list++;
    return *list;
}

static bool word_is_among(const struct execd_word *word, const char *const *list)
{
    return word->literal && is_among(word->literal, strlen(word->literal), list);
}

static bool names_request(const struct execd_command *command)
{
    return command->word_count >= 2 && command->words[0]->literal &&
           strcmp(command->words[0]->literal, "agent-sandbox") == 0 &&
           word_is_among(command->words[1], requests);
}

static bool holds_request(const struct execd_listing *listing)
{
    const struct execd_command *const *command = listing->commands;

    while (*command && !names_request(*command))
        command++;
    return *command;
}

static bool is_request(const struct execd_listing *listing)
{
    const struct execd_command *command = listing->plain ? listing->commands[0] : NULL;

    if (!command || !names_request(command))
        return false;
    for (size_t i = 2; i < command->word_count; i++) {
        const char *word = command->words[i]->literal;

        /* What follows `--` is an operand only if nothing could take that for its value. */
        if (i == 2 && strcmp(word, "--") == 0)
            break;
        if (word[0] == '-' && !is_among(word, strcspn(word, "="), request_options))
            return false;
    }
    return true;
}

static bool may_change_directory(const struct execd_listing *listing)
{
    for (const struct execd_command *const *command = listing->commands; *command; command++) {
        const struct execd_word *name = (*command)->words[0];

        if (name && !(*command)->substituted && (!name->literal || word_is_among(name, movers)))
            return true;
    }
    return false;
}

static void write_request(const struct execd_command *command, const char *program,
                          struct buffer *line)
{
    buffer_append_string(line, program);
    for (size_t i = 1; i < command->word_count; i++) {
        buffer_append_byte(line, ' ');
        agent_quote(line, command->words[i]->literal);
    }
}

/* Claude Code notes its shell's directory after a line, so that shell follows the
 * job's, or says that it cannot: the host lacks the directories under the sandbox's /tmp. Other
 * lines get the plain form, which is easier to read in a permission prompt. */
static void write_exec(const char *command, const char *program, bool follow, struct buffer *line)
{
    buffer_printf(line, "%s%s exec --daemon --leftovers keep %s-- ",
                  follow ? "{ { sandbox_cwd=$(" : "", program,
                  follow ? "--cwd-file /dev/fd/3 " : "");
    agent_quote(line, command);
    if (follow)
        buffer_append_string(line, " 3>&1 >&4 4>&-); } 4>&1; sandbox_status=$?; "
                                   "builtin cd -- \"${sandbox_cwd:-.}\" 2>/dev/null || "
                                   "echo \"Shell cwd was reset to $PWD\" >&2; "
                                   "(exit $sandbox_status); }");
}

/* Claude Code names these files to the model, which may well try `tail` on one. */
static bool names_saved_output(const char *command)
{
    const char *task = strstr(command, "/tasks/");

    return strstr(command, "/tool-results/") || (task && strstr(task, ".output"));
}

int hook_rewrite_command(struct hook_call *call, struct execd_error *error)
{
    const char *command = payload_string(call->input, "command");
    struct buffer program = {0}, line = {0};
    struct execd_listing *listing;

    if (!command || !command[strspn(command, " \t\r\n")])
        return error_set(error, EINVAL,
                         "%s runs in the sandbox only with a `command` that is text, not blank "
                         "and with no NUL",
                         call->tool);
    int rc = execd_check(command, &listing, error);
    if (rc < 0)
        return rc;
    rc = agent_quote_program(&program);
    bool request = is_request(listing);
    if (request)
        write_request(listing->commands[0], buffer_string(&program), &line);
    else
        write_exec(command, buffer_string(&program), may_change_directory(listing), &line);
    if (!request && holds_request(listing))
        buffer_append_string(&call->context,
                             "`agent-sandbox` reaches the daemon only as a whole line of literal "
                             "words: with no pipe, redirection, variable or second command. ");
    if (names_saved_output(command))
        buffer_append_string(&call->context,
                             "Commands cannot see the files in which Claude Code saves output. "
                             "Read can, with `offset` and `limit`.");
    line.failed |= program.failed;
    call->changed = json_put(call->input, "command", payload_take_text(&line));
    buffer_free(&program);
    execd_listing_free(listing);
    if (rc < 0)
        return error_system(error, rc, "cannot find this program's own path");
    return call->changed ? 0 : error_no_memory(error);
}
