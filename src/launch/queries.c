/* Runs the agent's queries on the host. See requests.h. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/message.h"
#include "launch.h"
#include "policy/path.h"
#include "protocol/frame.h"
#include "requests.h"

enum {
    PATIENCE_S = 60
};

static _Noreturn void become_query(const struct launch *launch, int peer)
{
    struct arena arena = {0};
    struct message message;
    struct list argv = {0};

    alarm(PATIENCE_S);
    if (message_receive(peer, &arena, &message, 0) < 0 || message.fd_count != 2 ||
        dup2(message.fds[0], STDOUT_FILENO) < 0 || dup2(message.fds[1], STDERR_FILENO) < 0)
        _exit(EXECD_STATUS_FAULT);
    const char *directory = unpack_string(&message.body);
    const char *const *words = unpack_strings(&message.body, &arena);
    if (request_route(words, true) != REQUEST_QUERY)
        _exit(cli_fail("that is no query"));
    /* Only `why` takes paths. The others would tell of the workdir that they stand in. */
    if (strcmp(*words, "why") == 0 &&
        agent_policy_allows(launch->policy, directory, EXECD_ACCESS_READ) > 0 &&
        chdir(directory) < 0)
        _exit(cli_fail("cannot enter %s: %s", directory, strerror(errno)));
    list_add(&arena, &argv, "agent-sandbox");
    list_add_all(&arena, &argv, words);
    if (!arena.failed && setenv(CLI_SOCKET_VARIABLE, launch->daemon.socket_path, true) == 0)
        execv("/proc/self/exe", (char **)argv.items);
    _exit(cli_fail("cannot run the query: %s", strerror(errno)));
}

/* One at a time, so that an agent cannot fill the host with them. */
static _Noreturn void serve(const struct launch *launch, int listener)
{
    for (int peer; (peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(peer)) {
        int status = 0;
        pid_t pid = fork();

        if (pid == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
            become_query(launch, peer);
        if (pid == 0)
            _exit(EXECD_STATUS_FAULT);
        if (pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status))
            message_send(peer, (uint32_t)WEXITSTATUS(status), NULL, NULL, 0);
    }
    _exit(EXECD_STATUS_FAULT);
}

int launch_serve_queries(struct launch *launch)
{
    const char *path = path_join(&launch->sandbox.arena, launch->daemon_dir, REQUESTS_SOCKET_NAME);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    pid_t parent = getpid();

    errno = listener < 0 ? errno : -frame_address(path, &address, NULL);
    bool listening = errno == 0 &&
                     bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                     listen(listener, SOMAXCONN) == 0;
    if (listening && (launch->queries_pid = fork()) == 0) {
        setsid();
        signal(SIGCHLD, SIG_DFL);
        io_close_others(&listener, 1);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(EXECD_STATUS_FAULT);
        serve(launch, listener);
    }
    io_close(&listener);
    return launch->queries_pid > 0 ? 0 : cli_fail("cannot serve %s: %s", path, strerror(errno));
}

void launch_stop_queries(struct launch *launch)
{
    if (launch->queries_pid > 0 && kill(launch->queries_pid, SIGKILL) == 0)
        waitpid(launch->queries_pid, NULL, 0);
}
