/* execd-sh as an agent's shell. What a line leaves running is kept as a job, and the model can ask
 * the daemon about it, which no job can. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/io.h"
#include "policy/agent.h"
#include "policy/path.h"
#include "protocol/client.h"
#include "sh/sh.h"

static const char *const requests[] = {"jobs", "status", "logs", "wait", "stop", "why", NULL};

/* The daemon has the user confirm what these would change, but only for a confined agent. */
static const char *const confined_requests[] = {"grant", "revoke", "held", NULL};

/* No other option gets out of the sandbox: some name files. */
static const char *const request_options[] = {
    "--json", "--follow", "-f", "--grace", "--timeout", "--from", "--port", "--help", NULL,
};
static const char *const confined_options[] = {
    "--allow",        "--read", "--env",  "--allow-domain", "--open-port",
    "--connect-port", "--list", "--save", "--diff",         NULL,
};

/* ---- Claude Code's wrapping ---- */

/* Its line is `source SNAPSHOT 2>/dev/null || true && ENVIRONMENT\n: && SET-UP && eval COMMAND
 * < /dev/null && pwd -P >| FILE`, where the first two parts and the input may be missing. A job of
 * the command alone has its own notes and its own name in `jobs`. Any other line stays whole. */
static void unwrap(struct arena *arena, const char **line, const char **environment,
                   struct sh_agent *agent)
{
    static const char asks_directory[] = " && pwd -P >| ", loaded[] = " 2>/dev/null || true && ";
    struct execd_listing *listing;

    if (execd_check(*line, &listing, NULL) < 0)
        return;
    const struct execd_command *eval =
        listing->command_count >= 2 ? listing->commands[listing->command_count - 2] : NULL;
    const struct execd_word *word = eval && eval->word_count == 2 ? eval->words[1] : NULL;
    const char *start = NULL, *rest = NULL, *end = NULL;
    if (word && word->literal) {
        const char *wanted = text_printf(arena, " && eval %s", word->source);

        for (const char *at = *line; *wanted && (at = strstr(at, wanted)); at++)
            rest = (start = at) + strlen(wanted);
    }
    const char *quiet = rest ? text_after(rest, " < /dev/null") : NULL;
    const char *file = rest ? text_after(quiet ? quiet : rest, asks_directory) : NULL;
    struct execd_listing *named = NULL;
    if (file && execd_check(file, &named, NULL) == 0 && named->plain) {
        for (const char *at = *line; (at = strstr(at, "\n: && ")) && at < start; at++)
            end = at;
        const char *first = text_after(*line, "source ") ? strstr(*line, loaded) : NULL;
        first = first && end && first < end ? first + strlen(loaded) : *line;
        *environment = end ? text_copy(arena, first, (size_t)(end - first)) : NULL;
        *line = text_printf(arena, "%s", word->literal);
        agent->no_input = quiet;
        agent->cwd_file = text_printf(arena, "%s", named->commands[0]->words[0]->literal);
    }
    execd_listing_free(named);
    execd_listing_free(listing);
}

/* ---- Requests ---- */

static bool names_request(const struct execd_command *command, bool confined)
{
    const char *verb = command->word_count >= 2 ? command->words[1]->literal : NULL;

    return verb && strcmp(text_or_empty(command->words[0]->literal), "agent-sandbox") == 0 &&
           (texts_have(requests, verb) || (confined && texts_have(confined_requests, verb)));
}

static bool has_safe_options(struct arena *arena, const struct execd_command *command,
                             bool confined)
{
    for (size_t i = 2; i < command->word_count; i++) {
        const char *word = command->words[i]->literal;
        const char *name = text_copy(arena, word, strcspn(word, "="));

        /* What follows `--` is an operand only if nothing could take that for its value. */
        if (i == 2 && strcmp(word, "--") == 0)
            break;
        if (*word == '-' && !texts_have(request_options, name) &&
            !(confined && texts_have(confined_options, name)))
            return false;
    }
    return !arena->failed;
}

static _Noreturn void become_request(struct arena *arena, const struct execd_command *command)
{
    const char *self = text_or_empty(path_resolve(arena, "/proc/self/exe", NULL));
    struct list argv = {0};

    /* Where we are mounted over a shell, that is our name. */
    if (agent_is_confined())
        self = text_or_empty(path_resolve(arena, AGENT_BASH_PATH, NULL));
    const char *program = path_join(arena, path_parent(arena, self), "agent-sandbox");
    for (size_t i = 0; i < command->word_count; i++)
        list_add(arena, &argv, command->words[i]->literal);
    if (!arena->failed)
        execv(program, (char **)argv.items);
    _exit(cli_fail("cannot run %s: %s", program, strerror(errno)));
}

static void serve_request(struct arena *arena, const char *line, struct sh_agent *agent)
{
    struct execd_listing *listing;

    if (!strstr(line, "agent-sandbox") || execd_check(line, &listing, NULL) < 0)
        return;
    for (const struct execd_command *const *command = listing->commands; *command; command++) {
        if (!names_request(*command, agent->confined))
            continue;
        if (listing->plain && has_safe_options(arena, *command, agent->confined))
            become_request(arena, *command);
        agent->note = "`agent-sandbox` reaches the daemon only as a whole line of literal words: "
                      "with no pipe, redirection, variable or second command";
    }
    execd_listing_free(listing);
}

bool sh_agent_take(struct arena *arena, const char *own_name, struct invocation *call,
                   struct sh_agent *agent)
{
    bool for_claude = strcmp(path_name(own_name), AGENT_BASH_NAME) == 0;
    const char *environment = NULL;

    *agent = (struct sh_agent){.confined = agent_is_confined()};
    if (!agent->confined && !for_claude)
        return false;
    if (agent->confined && setenv(CLI_SOCKET_VARIABLE, AGENT_SOCKET_PATH, true) < 0)
        _exit(cli_fail("out of memory"));
    if (call->line && for_claude)
        unwrap(arena, &call->line, &environment, agent);
    if (call->line && cli_daemon_socket())
        serve_request(arena, call->line, agent);
    if (environment)
        call->line = text_printf(arena, "%s\n%s", environment, call->line);
    if (arena->failed)
        _exit(cli_fail("out of memory"));
    return true;
}

void sh_agent_adjust(const struct sh_agent *agent, struct execd_sandbox *sandbox,
                     struct job_spec *spec)
{
    struct client *client;

    if (client_of(sandbox, &client, NULL) == 0)
        client->store_tokens = true;
    if (agent->confined)
        spec->caller_env = NULL;
    if (agent->no_input)
        spec->options.in.kind = EXECD_STREAM_DEFAULT;
    spec->options.leftovers = EXECD_LEFTOVERS_KEEP;
    spec->options.note = agent->note;
}

/* The file may be in a /tmp where jobs can put a link. */
void sh_agent_report(const struct sh_agent *agent, const struct execd_result *result)
{
    int fd = agent->cwd_file && result->status == 0 && result->cwd
                 ? open(agent->cwd_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;

    if (fd >= 0)
        dprintf(fd, "%s\n", result->cwd);
    io_close(&fd);
}
