/* `up` and `down`: a daemon for this directory and profile. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <execd/policy.h>

#include "base/io.h"
#include "command.h"
#include "protocol/messages.h"
#include "store.h"

static const char up_usage[] =
    "up [OPTIONS]\n"
    "Starts a daemon for this directory and profile, or finds the one that runs, and prints its\n"
    "socket:\n"
    "\n"
    "  export " CLI_SOCKET_VARIABLE "=$(agent-sandbox up)\n";

static const char down_usage[] =
    "down [--force] [--socket PATH | OPTIONS]\n"
    "Stops a daemon: the one named, else the one at " CLI_SOCKET_VARIABLE ", else the\n"
    "one that `up` started for this directory.\n"
    "\n"
    "  --force   stop its jobs; without this, it refuses while any runs\n";

enum {
    OPTION_FORCE = 256
};

struct arguments {
    struct cli_sandbox sandbox;
    const char *socket_path;
    bool force;
};

static bool same_audit_file(const char *ours, const char *theirs)
{
    struct stat a, b;

    if (!ours || !theirs)
        return ours == theirs;
    return stat(ours, &a) == 0 && stat(theirs, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int check_unchanged(struct execd_sandbox *daemon, struct execd_sandbox_options options,
                           const char *path)
{
    struct execd_daemon_info *info;
    struct execd_policy *policy = NULL;
    struct execd_error error;
    int status = 0;

    if (execd_daemon_describe(daemon, &info, &error) < 0)
        return cli_fail("%s", error.message);
    options.size = sizeof(options);
    options.closed = info->options->closed;
    options.profile = info->options->profile; /* the same file, which the socket is named after */
    if (execd_policy_load(&options, &policy, &error) < 0)
        status = cli_fail("%s", error.message);
    else if (strcmp(execd_policy_digest(policy), info->digest) != 0 ||
             options.history != info->options->history ||
             !same_audit_file(options.audit, info->options->audit))
        status = cli_fail("the profile or the options have changed since the daemon at %s "
                          "started; run `agent-sandbox down` first",
                          path);
    execd_policy_free(policy);
    execd_daemon_info_free(info);
    return status;
}

/* Of two that run at once, one starts the daemon and the other finds it. */
static int take_turn(int *fd)
{
    char root[PATH_MAX];
    struct execd_error error;

    if (store_root(root, &error) < 0)
        return cli_fail("%s", error.message);
    *fd = io_own(open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (*fd < 0 || flock(*fd, LOCK_EX) < 0)
        return cli_fail("cannot lock %s: %s", root, strerror(errno));
    return 0;
}

/* Returns NULL if none serves. One that is going down is seen out, since it takes no more jobs. */
static struct execd_sandbox *find_daemon(const char *path)
{
    struct execd_sandbox *daemon;
    struct execd_daemon_info *info;

    if (execd_sandbox_connect(path, &daemon, NULL) < 0)
        return NULL;
    int rc = execd_daemon_describe(daemon, &info, NULL);
    bool closing = rc == 0 && CONTAINER_OF(info, struct description, info)->closing;
    execd_daemon_info_free(info);
    if (closing)
        execd_daemon_down(daemon, false, NULL);
    if (!closing && rc != -ECONNRESET && rc != -ENOENT)
        return daemon;
    execd_sandbox_close(daemon);
    return NULL;
}

static int up(const struct arguments *arguments)
{
    const struct execd_sandbox_options *options = &arguments->sandbox.options;
    struct execd_sandbox *daemon = NULL;
    char path[PATH_MAX];
    int lock_fd = -1;
    int status = command_socket_path(options, false, path);

    if (status == 0)
        status = take_turn(&lock_fd);
    if (status == 0)
        daemon = find_daemon(path);
    if (status == 0 && !daemon)
        status = command_spawn(&arguments->sandbox, path, -1, -1, &(pid_t){0});
    io_close(&lock_fd);
    if (daemon)
        status = check_unchanged(daemon, cli_sandbox_with_history(&arguments->sandbox), path);
    execd_sandbox_close(daemon);
    if (status)
        return status;
    puts(path);
    return command_flush();
}

static int down(const struct arguments *arguments)
{
    struct execd_sandbox *daemon;
    struct execd_error error;
    int status = command_connect(arguments->socket_path, &arguments->sandbox, &daemon);

    if (status == 0 && execd_daemon_down(daemon, arguments->force, &error) < 0)
        status = cli_fail("%s", error.message);
    execd_sandbox_close(daemon);
    return status;
}

static int parse_and_run(int argc, char **argv, const struct option *known, const char *usage,
                         int (*run)(const struct arguments *arguments))
{
    struct arguments arguments = {0};
    bool help = false;
    int status = 0;

    for (int code; status == 0 && (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;) {
        if (code == OPTION_SOCKET)
            arguments.socket_path = optarg;
        else if (code == OPTION_FORCE)
            arguments.force = true;
        else if (code == OPTION_HELP)
            help = true;
        else
            status = cli_sandbox_option(&arguments.sandbox, code, argv);
    }
    if (status == 0 && optind < argc)
        status = cli_fail("%s takes no operand, and was given '%s'", argv[0], argv[optind]);
    if (status == 0)
        status = help ? command_help(usage, true) : run(&arguments);
    cli_sandbox_free(&arguments.sandbox);
    return status;
}

/* `up` takes all but the first DOWN_ONLY. */
enum {
    DOWN_ONLY = 2
};

static const struct option known[] = {
    {"socket", required_argument, NULL, OPTION_SOCKET},
    {"force", no_argument, NULL, OPTION_FORCE},
    {"help", no_argument, NULL, OPTION_HELP},
    CLI_SANDBOX_OPTIONS,
    {0},
};

int cli_up(int argc, char **argv)
{
    return parse_and_run(argc, argv, known + DOWN_ONLY, up_usage, up);
}

int cli_down(int argc, char **argv)
{
    return parse_and_run(argc, argv, known, down_usage, down);
}
