/* `grant` and `revoke`. */
#include <stdio.h>
#include <stdlib.h>

#include <execd/policy.h>

#include "base/question.h"
#include "command.h"
#include "policy/path.h"
#include "sandbox/mark.h"
#include "store.h"
#include "wire/grant.h"

#define FLAGS_HELP                                                                                 \
    "  --allow PATH         read and write PATH\n"                                                 \
    "  --read PATH          read PATH\n"                                                           \
    "  --env NAME[=VALUE]   pass a variable that the sandbox started with, or set one\n"           \
    "  --allow-domain HOST  reach HOST through the proxy; *.HOST for its subdomains\n"             \
    "  --open-port N        let the host reach this port inside\n"                                 \
    "  --connect-port N     let jobs reach this port on the host's loopback\n"                     \
    "  --socket PATH        the sandbox (default: " CLI_SOCKET_VARIABLE ", else\n"                 \
    "                       the one that runs in this workdir)\n"

static const char grant_usage[] =
    "grant [--save] GRANT...\n"
    "       agent-sandbox grant --list [--json]\n"
    "Widens a running sandbox for later jobs, and its network for running ones too.\n"
    "\n" FLAGS_HELP
    "  --save               also for each sandbox that opens in this workdir; none need run\n"
    "  --list               print the grants; --json as an array\n";

static const char revoke_usage[] =
    "revoke GRANT...\n"
    "Takes back what `grant` gave, saved or not. Connections that needed it are cut; a running\n"
    "job keeps its files and variables.\n"
    "\n" FLAGS_HELP;

enum {
    OPTION_SAVE = 256,
    OPTION_LIST,
    OPTION_FIXED,
};

struct request {
    struct cli_sandbox flags;
    const char *socket_path;
    bool revoke, save, list, json;
};

/* ---- Finding the sandbox ---- */

static bool serves(const char *socket_path, const char *workdir)
{
    struct execd_daemon_info *info = NULL;
    struct execd_sandbox *sandbox = NULL;
    bool found = execd_sandbox_connect(socket_path, &sandbox, NULL) == 0 &&
                 execd_daemon_describe(sandbox, &info, NULL) == 0 &&
                 strcmp(text_or_empty(info->options->workdir), workdir) == 0;

    execd_daemon_info_free(info);
    execd_sandbox_close(sandbox);
    return found;
}

/* The daemons of `up` and `launch`, and MCP servers, all have their sockets in one directory. */
static int find_sockets(struct arena *arena, struct list *sockets)
{
    struct execd_policy *policy;
    struct execd_error error;
    struct list all = {0};
    char root[PATH_MAX];

    if (mark_is_in_job())
        return cli_fail("only the user can grant and revoke, and this is a job; ask the user to "
                        "run the command in a terminal of their own");
    if (store_root(root, &error) < 0 || execd_policy_load(NULL, &policy, &error) < 0)
        return cli_fail("%s", error.message);
    path_glob(arena, root, "*.sock", &all, NULL);
    for (size_t i = 0; i < all.count; i++) {
        if (serves(all.items[i], text_or_empty(execd_policy_workdir(policy))))
            list_add(arena, sockets, all.items[i]);
    }
    execd_policy_free(policy);
    return arena->failed ? cli_fail("out of memory") : 0;
}

/* With no socket, a sandbox of our own stands for those that will open here. */
static int reach(const char *socket_path, struct execd_sandbox **sandbox, struct execd_error *error)
{
    struct execd_sandbox_options weaker = {sizeof(weaker), .isolation = EXECD_ISOLATION_LANDLOCK};

    if (socket_path)
        return execd_sandbox_connect(socket_path, sandbox, error);
    int rc = execd_sandbox_open(NULL, sandbox, error);
    return rc < 0 && execd_sandbox_open(&weaker, sandbox, NULL) == 0 ? 0 : rc;
}

/* ---- Acting ---- */

static void append_line(struct buffer *out, const struct execd_grant *grant)
{
    struct buffer line = {0};

    grant_append_flags(&line, (const struct execd_grant *[]){grant, NULL});
    buffer_append_string(&line, grant->saved ? " (saved)" : "");
    if (grant->problem)
        buffer_printf(&line, " (not in force: %s)", grant->problem);
    if (!line.failed)
        question_append(out, line.data + 1, line.length - 1);
    buffer_append_byte(out, '\n');
    out->failed |= line.failed;
    buffer_free(&line);
}

static int list(struct execd_sandbox *sandbox, bool json, struct execd_error *error)
{
    struct execd_grants *grants;
    struct buffer out = {0};
    int rc = execd_sandbox_list_grants(sandbox, &grants, error);

    if (rc < 0)
        return rc;
    buffer_append_string(&out, json ? "[" : "");
    for (const struct execd_grant *const *each = grants->items; *each; each++) {
        if (!json) {
            append_line(&out, *each);
            continue;
        }
        fields_append_json(&out, fields_to_json(grant_record.fields, *each, FIELDS_UTF8));
        buffer_append_string(&out, each[1] ? "," : "");
    }
    printf("%s%s", buffer_string(&out), json ? "]\n" : "");
    rc = out.failed ? error_no_memory(error) : 0;
    buffer_free(&out);
    execd_grants_free(grants);
    return rc;
}

static int act(const struct request *request, const char *socket_path, struct execd_error *error)
{
    const struct execd_sandbox_options *flags = &request->flags.options;
    struct execd_sandbox *sandbox = NULL;
    int rc = reach(socket_path, &sandbox, error);

    if (rc == 0 && request->list)
        rc = list(sandbox, request->json, error);
    else if (rc == 0 && request->revoke)
        rc = execd_sandbox_revoke(sandbox, flags, error);
    else if (rc == 0)
        rc = execd_sandbox_grant(sandbox, flags, request->save ? EXECD_GRANT_SAVE : 0, error);
    execd_sandbox_close(sandbox);
    return rc;
}

/* To save and to revoke concern the whole workdir, and so each of its sandboxes. */
static int run(struct request *request)
{
    const char *named = request->socket_path ? request->socket_path : cli_daemon_socket();
    struct arena *arena = &request->flags.arena;
    struct list sockets = {0};
    struct execd_error error;
    int status = named ? 0 : find_sockets(arena, &sockets);
    size_t unknown = 0, count = MAX(sockets.count, 1);

    if (status)
        return status;
    if (count > 1 && !request->save && !request->revoke)
        return cli_fail("several sandboxes run in this workdir; name one with --socket: %s",
                        texts_join(arena, sockets.items, ", "));
    if (!named && !sockets.count && !request->save && !request->revoke && !request->list)
        return cli_fail("no sandbox runs in this workdir; add --save for those that open later, or "
                        "name one with --socket");
    for (size_t i = 0; i < count; i++) {
        int rc = act(request, sockets.count ? sockets.items[i] : named, &error);

        if (rc < 0 && (rc != -ENOENT || !request->revoke || ++unknown == count))
            status = cli_fail("%s", error.message);
    }
    return status ? status : command_flush();
}

static int parse_and_run(int argc, char **argv, bool revoke)
{
    enum {
        GRANT_ONLY = 3
    };
    static const struct option known[] = {
        {"save", no_argument, NULL, OPTION_SAVE},
        {"list", no_argument, NULL, OPTION_LIST},
        {"json", no_argument, NULL, OPTION_JSON},
        {"socket", required_argument, NULL, OPTION_SOCKET},
        {"help", no_argument, NULL, OPTION_HELP},
        {"allow", required_argument, NULL, CLI_ALLOW},
        {"read", required_argument, NULL, CLI_READ},
        {"env", required_argument, NULL, CLI_ENV},
        {"allow-domain", required_argument, NULL, CLI_ALLOW_DOMAIN},
        {"open-port", required_argument, NULL, CLI_OPEN_PORT},
        {"connect-port", required_argument, NULL, CLI_CONNECT_PORT},
        {"profile", required_argument, NULL, OPTION_FIXED},
        {"allow-signing", no_argument, NULL, OPTION_FIXED},
        {"allow-ssh", required_argument, NULL, OPTION_FIXED},
        {0},
    };
    const struct option *options = known + (revoke ? GRANT_ONLY : 0);
    struct request request = {.revoke = revoke};
    bool help = false;
    int status = 0;

    for (int code; status == 0 && (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        request.save |= code == OPTION_SAVE;
        request.list |= code == OPTION_LIST;
        request.json |= code == OPTION_JSON;
        help |= code == OPTION_HELP;
        if (code == OPTION_SOCKET)
            request.socket_path = optarg;
        else if (code == OPTION_FIXED)
            status = cli_fail("--profile, --allow-signing and --allow-ssh are fixed when a sandbox "
                              "opens; open it again with the option");
        else if (code >= CLI_PROFILE || code == '?' || code == ':')
            status = cli_sandbox_option(&request.flags, code, argv);
    }
    if (status == 0 && help)
        status = command_help(revoke ? revoke_usage : grant_usage, false);
    else if (status == 0 && optind < argc)
        status = cli_fail("%s takes no operand, and was given '%s'", argv[0], argv[optind]);
    else if (status == 0 && request.list && (request.flags.given || request.save))
        status = cli_fail("--list goes with no grant");
    else if (status == 0 && !request.list && (request.json || !request.flags.given))
        status = cli_fail(request.json ? "--json goes with --list" : "name a grant; see --help");
    else if (status == 0)
        status = run(&request);
    cli_sandbox_free(&request.flags);
    return status;
}

int cli_grant(int argc, char **argv)
{
    return parse_and_run(argc, argv, false);
}

int cli_revoke(int argc, char **argv)
{
    return parse_and_run(argc, argv, true);
}
