/* `ns-exec`: an unconfined job in the mount namespace that a daemon serves. */
#include <unistd.h>

#include "base/io.h"
#include "command.h"

static const char usage[] =
    "ns-exec --socket PATH [--directory DIR] [--uid N --gid N] -- PROG ARG...\n"
    "Runs a program, with no profile, in the mount namespace of `serve --private-mount-ns`.\n"
    "\n"
    "  --socket PATH     the daemon's --ns-socket\n"
    "  --directory DIR   an absolute path in that namespace to start in (/)\n"
    "  --uid N --gid N   run with these ids, and no supplementary group\n";

enum {
    OPTION_DIRECTORY = 256,
    OPTION_UID,
    OPTION_GID,
};

#define NO_ID UINT32_MAX

struct arguments {
    const char *socket_path, *directory;
    uint64_t uid, gid;
    const char *const *argv;
};

static int run_inside(const struct arguments *arguments, const struct execd_namespace *served)
{
    struct execd_sandbox_options unconfined = {
        .size = sizeof(unconfined), .unconfined = true, .single_job = true};
    struct execd_job_options options = {
        .size = sizeof(options), .cwd = arguments->directory, .mount_namespace = served};
    struct execd_sandbox *sandbox = NULL;
    struct execd_result *result = NULL;
    struct execd_job *job = NULL;
    struct execd_error error;
    struct cli_follower follower;
    int status;

    cli_follower_init(&follower, &options);
    if (execd_sandbox_open(&unconfined, &sandbox, &error) < 0 ||
        execd_job_start_argv(sandbox, arguments->argv, &options, &job, &error) < 0)
        status = cli_fail("%s", error.message);
    else
        status = cli_follow(&follower, job, &result);
    if (status == 0 && result)
        status = result->status;
    execd_result_free(result);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
    cli_follower_finish(&follower);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct execd_namespace served;
    struct execd_error error;

    if (!arguments->socket_path || !arguments->argv[0])
        return cli_fail("ns-exec needs --socket PATH and a program");
    if ((arguments->uid == NO_ID) != (arguments->gid == NO_ID))
        return cli_fail("--uid and --gid go together");
    if (arguments->directory[0] != '/')
        return cli_fail("--directory must be an absolute path");
    if (execd_namespace_fetch(arguments->socket_path, &served, &error) < 0)
        return cli_fail("%s", error.message);
    served.set_ids = arguments->uid != NO_ID;
    served.uid = (uid_t)arguments->uid;
    served.gid = (gid_t)arguments->gid;
    int status = run_inside(arguments, &served);
    io_close(&served.mount_fd);
    io_close(&served.user_fd);
    return status;
}

int cli_ns_exec(int argc, char **argv)
{
    static const struct option known[] = {
        {"socket", required_argument, NULL, OPTION_SOCKET},
        {"directory", required_argument, NULL, OPTION_DIRECTORY},
        {"uid", required_argument, NULL, OPTION_UID},
        {"gid", required_argument, NULL, OPTION_GID},
        {"help", no_argument, NULL, OPTION_HELP},
        {0},
    };
    struct arguments arguments = {.directory = "/", .uid = NO_ID, .gid = NO_ID};

    for (int code; (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;) {
        bool is_uid = code == OPTION_UID;

        if (code == OPTION_SOCKET)
            arguments.socket_path = optarg;
        else if (code == OPTION_DIRECTORY)
            arguments.directory = optarg;
        else if (code == OPTION_HELP)
            return command_help(usage, false);
        else if (!is_uid && code != OPTION_GID)
            return cli_bad_option(code, argv);
        else if (!cli_number(is_uid ? "--uid" : "--gid", optarg, 0, NO_ID - 1,
                             is_uid ? &arguments.uid : &arguments.gid))
            return EXECD_STATUS_FAULT;
    }
    arguments.argv = (const char *const *)argv + optind;
    return run(&arguments);
}
