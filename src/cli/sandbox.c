/* The sandbox options, and the choice between a daemon and an embedded sandbox. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/backend.h"
#include "cli.h"

const char cli_sandbox_help[] =
    "Sandbox options:\n"
    "  --profile FILE       confine by this profile, not by the built-in `workspace`\n"
    "  --unconfined         no confinement; the wiring and lifetime rules stay\n"
    "  --workdir DIR        the directory to work in (default: the git checkout, else this one)\n"
    "  --allow PATH         also read and write PATH\n"
    "  --read PATH          also read PATH\n"
    "  --env NAME[=VALUE]   pass a variable in (NAME may have *), or set one\n"
    "  --allow-domain HOST  reach HOST through the proxy; *.HOST for its subdomains\n"
    "  --open-port N        let the host reach this port inside\n"
    "  --connect-port N     let jobs reach this port on the host's loopback\n"
    "  --allow-signing      let git sign commits and tags with your ssh or GPG key\n"
    "  --allow-ssh HOST     let git fetch and push there through your ssh agent\n"
    "  --isolation landlock confine without namespaces, which is weaker\n"
    "  --history            record changes for `undo`; up, mcp, launch and claude do anyway\n"
    "  --no-history         do not\n"
    "  --audit FILE         append a JSON line for each job and each policy decision\n";

/* Returns a copy of the list, which ends with an item of zeros, with room for one more. */
static void *extend(struct arena *arena, const void *list, size_t count, size_t size)
{
    void *longer = arena_array(arena, count + 2, size);

    return longer && count ? memcpy(longer, list, count * size) : longer;
}

static int add_word(struct cli_sandbox *sandbox, const char *const **list)
{
    size_t count = 0;

    while (*list && (*list)[count])
        count++;
    const char **longer = extend(&sandbox->arena, *list, count, sizeof(*longer));
    if (!longer)
        return cli_fail("out of memory");
    longer[count] = optarg;
    *list = longer;
    return 0;
}

static int add_port(struct cli_sandbox *sandbox, const char *option, const uint16_t **list)
{
    size_t count = 0;
    uint64_t port;

    if (!cli_number(option, optarg, 1, UINT16_MAX, &port))
        return EXECD_STATUS_FAULT;
    while (*list && (*list)[count])
        count++;
    uint16_t *longer = extend(&sandbox->arena, *list, count, sizeof(*longer));
    if (!longer)
        return cli_fail("out of memory");
    longer[count] = (uint16_t)port;
    *list = longer;
    return 0;
}

static int set_once(const char *option, const char **value)
{
    if (*value)
        return cli_fail("%s is given twice", option);
    *value = optarg;
    return 0;
}

static int set_isolation(struct execd_sandbox_options *options)
{
    static const char *const names[] = {"namespaces", "landlock", NULL};
    int index;

    if (!cli_choice("--isolation", optarg, names, &index))
        return EXECD_STATUS_FAULT;
    options->isolation = index ? EXECD_ISOLATION_LANDLOCK : EXECD_ISOLATION_NAMESPACES;
    return 0;
}

int cli_sandbox_option(struct cli_sandbox *sandbox, int code, char **argv)
{
    struct execd_sandbox_options *options = &sandbox->options;

    options->size = sizeof(*options);
    sandbox->given = true;
    switch (code) {
    case CLI_PROFILE:
        return set_once("--profile", &options->profile);
    case CLI_UNCONFINED:
        options->unconfined = true;
        return 0;
    case CLI_WORKDIR:
        return set_once("--workdir", &options->workdir);
    case CLI_ALLOW:
        return add_word(sandbox, &options->allow);
    case CLI_READ:
        return add_word(sandbox, &options->read);
    case CLI_ENV:
        return add_word(sandbox, &options->env);
    case CLI_ALLOW_DOMAIN:
        return add_word(sandbox, &options->allow_domains);
    case CLI_OPEN_PORT:
        return add_port(sandbox, "--open-port", &options->open_ports);
    case CLI_CONNECT_PORT:
        return add_port(sandbox, "--connect-port", &options->connect_ports);
    case CLI_ALLOW_SIGNING:
        options->allow_signing = true;
        return 0;
    case CLI_ALLOW_SSH:
        return add_word(sandbox, &options->allow_ssh);
    case CLI_ISOLATION:
        return set_isolation(options);
    case CLI_HISTORY:
    case CLI_NO_HISTORY:
        options->history = code == CLI_HISTORY;
        sandbox->no_history = !options->history;
        return 0;
    case CLI_AUDIT:
        return set_once("--audit", &options->audit);
    default:
        return cli_bad_option(code, argv);
    }
}

void cli_sandbox_free(struct cli_sandbox *sandbox)
{
    arena_free(&sandbox->arena);
}

struct execd_sandbox_options cli_sandbox_with_history(const struct cli_sandbox *sandbox)
{
    struct execd_sandbox_options options = sandbox->options;

    options.size = sizeof(options);
    options.history |= !sandbox->no_history && !options.unconfined;
    return options;
}

const char *cli_daemon_socket(void)
{
    const char *path = getenv(CLI_SOCKET_VARIABLE);

    return path && *path ? path : NULL;
}

int cli_fail_unavailable(const char *cause)
{
    fprintf(
        stderr,
        "exec daemon is not available: %s\n"
        "Start the agent with `agent-sandbox claude`, or start a daemon with `agent-sandbox up` "
        "and set " CLI_SOCKET_VARIABLE " to the socket that it prints.\n",
        cause);
    return EXECD_STATUS_FAULT;
}

int cli_sandbox_open(const struct cli_sandbox *options, bool need_daemon,
                     struct execd_sandbox **sandbox)
{
    const char *socket_path = cli_daemon_socket();
    struct execd_error error;

    *sandbox = NULL;
    /* Another sandbox would lack the profile that the daemon was to have. */
    if (!socket_path && getenv(CLI_SOCKET_VARIABLE))
        return cli_fail_unavailable(CLI_SOCKET_VARIABLE " is empty, as after an `up` that failed");
    if (!socket_path && !need_daemon) {
        struct execd_sandbox_options whole = options->options;

        whole.size = sizeof(whole);
        if (execd_sandbox_open(&whole, sandbox, &error) < 0)
            return cli_fail("%s", error.message);
        (*sandbox)->runs_at_once = whole.single_job;
        return 0;
    }
    if (options->given)
        return cli_fail(
            "a request to a daemon cannot carry sandbox options or an environment; give "
            "them to `agent-sandbox up`%s",
            need_daemon ? "" : ", or unset " CLI_SOCKET_VARIABLE);
    if (!socket_path)
        return cli_fail_unavailable(CLI_SOCKET_VARIABLE " is not set");
    return execd_sandbox_connect(socket_path, sandbox, &error) < 0
               ? cli_fail_unavailable(error.message)
               : 0;
}
