/* execd-sh as an agent's shell. What a line leaves running is kept as a job, and the model can ask
 * the daemon about it, which no job can. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/message.h"
#include "launch/requests.h"
#include "policy/agent.h"
#include "policy/path.h"
#include "protocol/client.h"
#include "sh/sh.h"

/* ---- Claude Code's wrapping ---- */

static bool calls(const struct execd_command *command, const char *name)
{
    return command->word_count == 2 && strcmp(command->words[0]->source, name) == 0;
}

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
    const struct execd_command *const *after = listing->commands + listing->command_count;
    const struct execd_word *word =
        listing->command_count >= 2 && calls(after[-2], "eval") && calls(after[-1], "pwd")
            ? after[-2]->words[1]
            : NULL;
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

static _Noreturn void become_request(struct arena *arena, const char *const *argv, bool confined)
{
    /* Where we are mounted over a shell, that is our name. */
    const char *self = path_resolve(arena, confined ? AGENT_BASH_PATH : "/proc/self/exe", NULL);
    const char *program = path_join(arena, path_parent(arena, text_or_empty(self)), argv[0]);

    execv(program, (char **)argv);
    _exit(cli_fail("cannot run %s: %s", program, strerror(errno)));
}

static _Noreturn void send_query(struct arena *arena, const char *const *words)
{
    struct sockaddr_un address = {AF_UNIX, AGENT_DAEMON_PATH "/" REQUESTS_SOCKET_NAME};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct buffer body = {.arena = arena};
    struct message reply;
    char here[PATH_MAX];

    pack_string(&body, getcwd(here, sizeof(here)) ? here : ".");
    pack_strings(&body, words);
    int rc = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0
                 ? -errno
                 : message_send(fd, 0, &body, (int[]){STDOUT_FILENO, STDERR_FILENO}, 2);
    if (rc == 0 && (rc = message_receive(fd, arena, &reply, 0)) == 0)
        _exit((int)reply.type);
    _exit(cli_fail("the query got no answer: %s", strerror(-rc)));
}

static void serve_request(struct arena *arena, const char *line, struct sh_agent *agent)
{
    struct execd_listing *listing;

    if (!strstr(line, "agent-sandbox") || execd_check(line, &listing, NULL) < 0)
        return;
    for (const struct execd_command *const *command = listing->commands; *command; command++) {
        struct list argv = {0};

        for (const struct execd_word *const *word = (*command)->words; *word; word++)
            list_add(arena, &argv, text_or_empty((*word)->literal));
        enum request_route route =
            !arena->failed && argv.count && strcmp(*argv.items, "agent-sandbox") == 0
                ? request_route(argv.items + 1, agent->confined)
                : REQUEST_NONE;
        if (listing->plain && route == REQUEST_DIRECT)
            become_request(arena, argv.items, agent->confined);
        if (listing->plain && route == REQUEST_QUERY)
            send_query(arena, argv.items + 1);
        if (route)
            agent->note = "`agent-sandbox` reaches the daemon only as a whole line of literal "
                          "words: with no pipe, redirection, variable, `~` or second command";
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
