#include "command.h"

#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <execd/policy.h>

#include "base/clock.h"
#include "policy/agent.h"
#include "protocol/client.h"
#include "server.h"

int command_help(const char *usage, bool sandbox_options)
{
    printf("Usage: agent-sandbox %s%s%s", usage, sandbox_options ? "\n" : "",
           sandbox_options ? cli_sandbox_help : "");
    return command_flush();
}

void command_print_line(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            printf("\\u%04x", *++at);
        else if (*at == '\n')
            fputs("\\n", stdout);
        else if (*at < ' ' || *at == 0x7f)
            printf("\\x%02x", *at);
        else
            putchar(*at);
    }
    putchar('\n');
}

int command_flush(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    return cli_fail("cannot write to standard output: %s", strerror(errno));
}

/* ---- Finding the daemon ---- */

/* The built-in profile decides, so that `down` finds a daemon whose own has since been broken. */
static int hash_directory(const char *workdir, uint64_t *hash, struct execd_error *error)
{
    struct execd_policy *policy = NULL;
    char path[PATH_MAX];
    int rc = workdir ? 0 : execd_policy_load(NULL, &policy, error);

    if (policy)
        workdir = execd_policy_workdir(policy);
    if (rc == 0 && !realpath(workdir ? workdir : ".", path))
        rc = error_system(error, errno, "%s", workdir ? workdir : "the current directory");
    if (rc == 0)
        *hash = store_hash(path);
    execd_policy_free(policy);
    return rc;
}

/* The file need not exist, so that `down` finds a daemon whose profile has since been removed. */
static uint64_t hash_profile(const struct execd_sandbox_options *options)
{
    const char *name = options->profile;
    char path[PATH_MAX], copy[PATH_MAX];

    if (!server_profile_is_file(name))
        return store_hash(name ? name : options->unconfined ? "--unconfined" : "workspace");
    if (realpath(name, path))
        return store_hash(path);
    snprintf(copy, sizeof(copy), "%s", name);
    if (!realpath(dirname(copy), path))
        return store_hash(name);
    const char *slash = strrchr(name, '/');
    size_t length = path[1] ? strlen(path) : 0;
    snprintf(path + length, sizeof(path) - length, "/%s", slash ? slash + 1 : name);
    return store_hash(path);
}

int command_socket_path(const struct execd_sandbox_options *options, bool any_profile,
                        char path[PATH_MAX])
{
    struct execd_error error;
    uint64_t directory = 0;
    char profile[16] = "*";

    if (store_root(path, &error) < 0 || hash_directory(options->workdir, &directory, &error) < 0)
        return cli_fail("%s", error.message);
    if (!any_profile)
        snprintf(profile, sizeof(profile), "%08" PRIx32, (uint32_t)hash_profile(options));
    size_t length = strlen(path);
    snprintf(path + length, PATH_MAX - length, "/%016" PRIx64 "-%s.sock", directory, profile);
    return 0;
}

static int connect_to(const char *path, struct execd_sandbox **sandbox)
{
    struct execd_error error;

    return execd_sandbox_connect(path, sandbox, &error) < 0 ? cli_fail_unavailable(error.message)
                                                            : 0;
}

/* A daemon that was killed leaves its socket, so only those that answer count. */
static int connect_to_only(const char *pattern, struct execd_sandbox **sandbox)
{
    glob_t found = {0};
    const char *first = NULL;
    int status = 0;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++) {
        struct execd_sandbox *other = NULL;

        if (execd_sandbox_connect(found.gl_pathv[i], first ? &other : sandbox, NULL) < 0)
            continue;
        if (first)
            status =
                cli_fail("several daemons serve this directory; name one with --socket: %s, %s",
                         first, found.gl_pathv[i]);
        first = found.gl_pathv[i];
        execd_sandbox_close(other);
    }
    if (!first)
        status = cli_fail_unavailable(CLI_SOCKET_VARIABLE " is unset, and none serves this "
                                                          "directory");
    globfree(&found);
    return status;
}

int command_connect(const char *socket_path, const struct cli_sandbox *options,
                    struct execd_sandbox **sandbox)
{
    bool any_profile = !options->options.profile && !options->options.unconfined;
    char path[PATH_MAX];

    *sandbox = NULL;
    if (!socket_path && !options->given)
        socket_path = cli_daemon_socket();
    if (socket_path)
        return connect_to(socket_path, sandbox);
    int status = command_socket_path(&options->options, any_profile, path);
    if (status)
        return status;
    return any_profile ? connect_to_only(path, sandbox) : connect_to(path, sandbox);
}

/* ---- Tokens ---- */

void daemon_store_tokens(struct execd_sandbox *sandbox)
{
    struct client *client;

    if (client_of(sandbox, &client, NULL) == 0)
        client->store_tokens = true;
}

/* Without a file the daemon is asked anyway, since it knows whether there is such a job. */
int command_select(struct command *command, const char *id)
{
    struct execd_daemon_info *info;
    struct json_object *object = NULL;
    struct execd_error error;

    command->id = id;
    if (execd_daemon_describe(command->sandbox, &info, &error) < 0)
        return cli_fail("%s", error.message);
    int rc = store_read(agent_is_confined() ? AGENT_DAEMON_PATH : info->state_directory, id,
                        STORE_TOKEN_SUFFIX, &command->arena, &command->token, &object, &error);
    json_object_put(object);
    execd_daemon_info_free(info);
    if (rc == -ENOENT)
        command->token = "";
    return rc < 0 && rc != -ENOENT ? cli_fail("%s", error.message) : 0;
}

/* ---- Commands ---- */

int command_attach(struct command *command, unsigned flags)
{
    struct execd_error error;

    if (execd_job_attach(command->sandbox, command->id, command->token, flags, &command->job,
                         &error) < 0)
        return cli_fail("%s", error.message);
    return 0;
}

int command_await(struct command *command, int timeout_ms)
{
    uint64_t deadline_us = timeout_ms < 0 ? CLOCK_NEVER : clock_after_ms((uint64_t)timeout_ms);
    struct execd_error error;
    int rc;

    do {
        execd_result_free(command->result);
        rc = execd_job_wait(command->job, clock_timeout_ms(deadline_us), &command->result, &error);
    } while (rc == 0 && command->result->kept_job);
    return rc < 0 && rc != -EAGAIN ? cli_fail("%s", error.message) : 0;
}

static int parse(struct command *command, int argc, char **argv, const char **socket_path)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, OPTION_JSON},
        {"follow", no_argument, NULL, OPTION_FOLLOW},
        {"grace", required_argument, NULL, OPTION_GRACE},
        {"timeout", required_argument, NULL, OPTION_TIMEOUT},
        {"input-only", no_argument, NULL, OPTION_INPUT_ONLY},
        {"port", required_argument, NULL, OPTION_PORT},
    };
    struct option options[COUNT_OF(known) + 3] = {
        {"socket", required_argument, NULL, OPTION_SOCKET},
        {"help", no_argument, NULL, OPTION_HELP},
    };
    size_t count = 2;

    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (command->options & (unsigned)known[i].val)
            options[count++] = known[i];
    }
    optind = 0; /* options may follow the id, whatever an earlier getopt was told */
    const char *letters = command->options & OPTION_FOLLOW ? ":hf" : ":h";
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return cli_bad_option(code, argv);
        if (code == OPTION_HELP)
            return -1;
        if (code == OPTION_SOCKET)
            *socket_path = optarg;
        else
            command->given |= code == 'f' ? OPTION_FOLLOW : (unsigned)code;
        if ((code == OPTION_GRACE || code == OPTION_TIMEOUT) &&
            !cli_duration(code == OPTION_GRACE ? "--grace" : "--timeout", optarg,
                          &command->duration_ms))
            return EXECD_STATUS_FAULT;
        if (code == OPTION_PORT && !cli_number("--port", optarg, 1, UINT16_MAX, &command->port))
            return EXECD_STATUS_FAULT;
    }
    command->operand_count -= command->port != 0;
    command->operands = argv + optind;
    if (command->operand_count != OWN_OPERANDS && argc - optind != command->operand_count)
        return cli_fail("usage: agent-sandbox %.*s", (int)strcspn(command->usage, "\n"),
                        command->usage);
    return 0;
}

int command_main(struct command *command, int argc, char **argv)
{
    const char *socket_path = NULL;
    int status = parse(command, argc, argv, &socket_path);

    if (status < 0)
        return command_help(command->usage, false);
    if (status == 0)
        status = command_connect(socket_path, &(struct cli_sandbox){0}, &command->sandbox);
    if (status == 0 && command->operand_count > 0)
        status = command_select(command, command->operands[0]);
    if (status == 0)
        status = command->run(command);
    execd_result_free(command->result);
    execd_job_free(command->job);
    execd_sandbox_close(command->sandbox);
    arena_free(&command->arena);
    return status;
}
