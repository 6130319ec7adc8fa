/* `serve`, and the daemons that other subcommands fork. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "cli/history.h"
#include "command.h"
#include "server.h"

static const char usage[] =
    "serve --socket PATH [OPTIONS]\n"
    "Serves one sandbox in the foreground, until `down`, SIGTERM or SIGINT.\n"
    "\n"
    "  --socket PATH        where to listen; not needed with systemd's socket activation\n"
    "  --max-jobs N         how many jobs may run at once (1024)\n"
    "  --cgroup DIR         give each job a child of this delegated cgroup v2 directory\n"
    "  --private-mount-ns   take a private mount namespace first\n"
    "  --ns-socket PATH     hand that namespace to `ns-exec` on this socket\n"
    "  --ask-fd N           send questions for the user on this SOCK_SEQPACKET socket\n";

enum {
    OPTION_MAX_JOBS = 256,
    OPTION_CGROUP,
    OPTION_PRIVATE_MOUNT_NS,
    OPTION_NS_SOCKET,
    OPTION_ASK_FD,
    MOST_JOBS = 65536,
};

static int take_ask_fd(struct server_options *options)
{
    uint64_t fd;
    int type = 0;

    if (!cli_number("--ask-fd", optarg, STDERR_FILENO + 1, INT_MAX, &fd))
        return EXECD_STATUS_FAULT;
    options->ask_fd = (int)fd;
    if (getsockopt(options->ask_fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0 ||
        type != SOCK_SEQPACKET || fcntl(options->ask_fd, F_SETFD, FD_CLOEXEC) < 0)
        return cli_fail("--ask-fd %s is not an open SOCK_SEQPACKET socket", optarg);
    return 0;
}

static int take_option(struct server_options *options, struct cli_sandbox *sandbox, int code,
                       char **argv)
{
    switch (code) {
    case OPTION_SOCKET:
        options->socket_path = optarg;
        return 0;
    case OPTION_NS_SOCKET:
        options->namespace_socket_path = optarg;
        return 0;
    case OPTION_CGROUP:
        options->cgroup = optarg;
        return 0;
    case OPTION_PRIVATE_MOUNT_NS:
        options->private_mount_namespace = true;
        return 0;
    case OPTION_ASK_FD:
        return take_ask_fd(options);
    case OPTION_MAX_JOBS:
        return cli_number("--max-jobs", optarg, 1, MOST_JOBS, &options->max_jobs)
                   ? 0
                   : EXECD_STATUS_FAULT;
    case OPTION_HELP:
        return -1;
    default:
        return cli_sandbox_option(sandbox, code, argv);
    }
}

int cli_serve(int argc, char **argv)
{
    static const struct option known[] = {
        {"socket", required_argument, NULL, OPTION_SOCKET},
        {"max-jobs", required_argument, NULL, OPTION_MAX_JOBS},
        {"cgroup", required_argument, NULL, OPTION_CGROUP},
        {"private-mount-ns", no_argument, NULL, OPTION_PRIVATE_MOUNT_NS},
        {"ns-socket", required_argument, NULL, OPTION_NS_SOCKET},
        {"ask-fd", required_argument, NULL, OPTION_ASK_FD},
        {"help", no_argument, NULL, OPTION_HELP},
        CLI_SANDBOX_OPTIONS,
        {0},
    };
    struct server_options options = {
        .max_jobs = SERVER_DEFAULT_MAX_JOBS, .parent_fd = -1, .ready_fd = -1, .ask_fd = -1};
    struct cli_sandbox sandbox = {0};
    int status = 0;

    for (int code; status == 0 && (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;)
        status = take_option(&options, &sandbox, code, argv);
    options.sandbox = sandbox.options;
    if (status < 0)
        status = command_help(usage, true);
    else if (status == 0 && optind < argc)
        status = cli_fail("serve takes no operand, and was given '%s'", argv[optind]);
    else if (status == 0 && options.namespace_socket_path && !options.private_mount_namespace)
        status = cli_fail("--ns-socket needs --private-mount-ns");
    else if (status == 0) {
        cli_history_prepare(&options.sandbox);
        status = server_run(&options);
    }
    cli_sandbox_free(&sandbox);
    return status;
}

static void reap(pid_t pid, int *status)
{
    while (waitpid(pid, status, 0) < 0 && errno == EINTR)
        continue;
}

int command_spawn(const struct cli_sandbox *options, const char *socket_path, int parent_fd,
                  int ask_fd, pid_t *pid)
{
    struct execd_sandbox_options sandbox = cli_sandbox_with_history(options);
    int ready[2], status = 0;
    int rc = io_pipe(ready);

    if (rc < 0)
        return cli_fail("cannot start the daemon: %s", strerror(-rc));
    cli_history_prepare(&sandbox);
    fflush(NULL);
    *pid = fork();
    if (*pid == 0) {
        setsid();
        spawn_reset_signals();
        io_close_others((int[]){ready[1], parent_fd, ask_fd}, 3);
        _exit(server_run(&(struct server_options){.sandbox = sandbox,
                                                  .socket_path = socket_path,
                                                  .max_jobs = SERVER_DEFAULT_MAX_JOBS,
                                                  .parent_fd = parent_fd,
                                                  .ready_fd = ready[1],
                                                  .ask_fd = ask_fd}));
    }
    io_close(&ready[1]);
    bool serving = *pid > 0 && TEMP_FAILURE_RETRY(read(ready[0], &(char){0}, 1)) == 1;
    io_close(&ready[0]);
    if (serving)
        return 0;
    if (*pid < 0)
        return cli_fail("cannot start the daemon: %s", strerror(errno));
    reap(*pid, &status);
    *pid = 0;
    if (WIFSIGNALED(status))
        return cli_fail("the daemon died as it started: %s", strsignal(WTERMSIG(status)));
    return EXECD_STATUS_FAULT; /* it has said why */
}

static int start_private(const struct cli_sandbox *sandbox, int ask_fd,
                         struct daemon_private *daemon)
{
    struct execd_error error;
    char name[JOBS_ID_BYTES * 2];

    daemon->pid = 0;
    if (store_root(daemon->socket_path, &error) < 0)
        return cli_fail("%s", error.message);
    size_t length = strlen(daemon->socket_path);
    jobs_random_name(name, sizeof(name));
    snprintf(daemon->socket_path + length, sizeof(daemon->socket_path) - length, "/private-%s.sock",
             name);
    int self_fd = io_own((int)syscall(SYS_pidfd_open, getpid(), 0));
    if (self_fd < 0)
        return cli_fail("cannot start the daemon: pidfd_open: %s", strerror(-self_fd));
    int status = command_spawn(sandbox, daemon->socket_path, self_fd, ask_fd, &daemon->pid);
    close(self_fd);
    return status;
}

int daemon_start_private(const struct cli_sandbox *sandbox, struct daemon_private *daemon)
{
    return start_private(sandbox, -1, daemon);
}

int daemon_start_asking(const struct cli_sandbox *sandbox, struct daemon_private *daemon,
                        int *questions)
{
    int ends[2] = {-1, -1};
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);
    int status = rc < 0 ? cli_fail("cannot start the daemon: %s", strerror(-rc))
                        : start_private(sandbox, ends[1], daemon);

    *questions = status ? -1 : io_take(&ends[0]);
    io_close_all(ends, COUNT_OF(ends));
    return status;
}

void daemon_stop_private(struct daemon_private *daemon)
{
    if (daemon->pid > 0 && kill(daemon->pid, SIGTERM) == 0)
        reap(daemon->pid, NULL);
    daemon->pid = 0;
}
