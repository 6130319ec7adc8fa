#include "keeper/shell_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/views.h"
#include "process/link_state.h"
#include "process/namespace.h"
#include "shell/run.h"

/* The child's side. The keeper's secret arenas are not mapped here. */
struct child {
    const struct keeper_setup *setup;
    struct sandbox_view view;
    pid_t keeper;
    struct link link;
    struct arena arena;
};

static _Noreturn void give_up(struct child *child)
{
    child->link.progress->failed = true;
    _exit(EXECD_STATUS_FAULT);
}

/* The null device comes from the shell's own view. */
static int open_null_streams(void)
{
    int null = io_own(open("/dev/null", O_RDWR | O_CLOEXEC | O_NOCTTY));

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null >= 0; fd++) {
        if (dup2(null, fd) < 0)
            return -errno;
    }
    return null < 0 ? null : close(null);
}

static int confine(struct child *child, const struct request *request, struct execd_error *error)
{
    int passed[3];
    size_t count = 0;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (request->fds[fd] >= 0)
            passed[count++] = fd;
    }
    int rc =
        sandbox_restrict(child->setup->sandbox, POLICY_FLOOR, &child->view, passed, count, NULL);
    io_close(&child->view.ruleset_fd);
    return rc < 0 ? error_system(error, rc, "cannot confine the shell") : 0;
}

static int take_place(struct child *child, struct request *request, struct execd_error *error)
{
    int rc = 0;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (request->fds[fd] >= 0 && dup2(request->fds[fd], fd) < 0)
            return error_system(error, errno, "cannot wire the shell");
    }
    rc = confine(child, request, error);
    if (rc == 0 && request->fds[REQUEST_MOUNT_NAMESPACE] >= 0)
        rc = namespace_enter(request, child->keeper, error);
    else if (rc == 0 && chdir(request->cwd) < 0)
        rc = error_system(error, errno, "cannot enter %s%s", request->cwd,
                          child->setup->policy->isolation ? " in the sandbox" : "");
    io_close_all(request->fds, REQUEST_SLOTS);
    return rc;
}

/* `prepared` is how getting ready went: a failure is told to the job that it stops. */
static _Noreturn void run_job(struct child *child, struct shell *shell, int prepared)
{
    struct progress *progress = child->link.progress;
    struct message message;
    struct request request;
    int rc = message_receive(child->link.fd, &child->arena, &message, 0);

    if (rc == -EPIPE)
        _exit(0);
    if (rc == 0)
        rc = request_unpack(&message, &child->arena, &request);
    if (rc < 0 || prepared < 0) {
        error_system(&progress->failure, rc < 0 ? rc : prepared, "cannot prepare the shell");
        give_up(child);
    }
    int script_fd = io_take(&request.fds[REQUEST_SCRIPT]);
    if (take_place(child, &request, &progress->failure) < 0)
        give_up(child);

    progress->wired = true;
    /* A FIFO that no writer has opened yet would read as empty. */
    if (script_fd >= 0)
        io_wait(script_fd, POLLIN, CLOCK_NEVER);
    uint32_t flags = request.settings.flags;
    child->link.announces = flags & REQUEST_ANNOUNCE;
    child->link.reports_substitutions = flags & REQUEST_KEEP_LEFTOVERS;
    struct shell_outcome outcome =
        shell_run(shell, &(struct shell_request){.input = script_fd >= 0            ? SHELL_SCRIPT
                                                          : flags & REQUEST_IS_ARGV ? SHELL_ARGV
                                                                                    : SHELL_LINE,
                                                 .text = request.text,
                                                 .words = request.words,
                                                 .script_fd = script_fd,
                                                 .env = request.env,
                                                 .cwd = request.cwd});
    progress->signal = outcome.signal;
    progress->syntax_error = outcome.syntax_error;
    _exit(outcome.status);
}

static int enter(struct child *child)
{
    struct sandbox_view *view = &child->view;
    sigset_t none;
    int rc = sandbox_enter(child->setup->sandbox, view);

    io_close(&view->mount_fd);
    io_close(&view->net_fd);
    if (rc == 0 && setrlimit(RLIMIT_NOFILE, &child->setup->file_limit) < 0)
        rc = -errno;
    signal(SIGALRM, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return rc;
}

static _Noreturn void child_main(struct child *child)
{
    const struct sandbox_view *view = &child->view;

    io_close_others((int[]){child->link.fd, view->mount_fd, view->net_fd, view->ruleset_fd}, 4);
    prctl(PR_SET_NAME, "execd-shell");
    /* Before entering, which may wait for the view to be built. */
    struct shell *shell = shell_create(&child->link, child->setup->policy->environment);
    int rc = shell ? enter(child) : -ENOMEM;

    run_job(child, shell, rc < 0 ? rc : chdir("/") < 0 ? -errno : open_null_streams());
}

int shell_process_prepare(struct keeper *keeper, struct execd_error *error)
{
    const struct keeper_setup *setup = keeper->setup;
    const struct sandbox_view *floor;
    int ends[2];

    if (keeper->shell.pid)
        return 0;
    pid_t self = getpid();
    shell_process_discard(keeper);
    int rc = views_get(keeper, POLICY_FLOOR, &floor, error);
    if (rc < 0)
        return rc;
    rc = io_socket_pair(SOCK_SEQPACKET, ends);
    pid_t pid = rc < 0 ? -1 : fork();
    if (pid == 0)
        child_main(&(struct child){.setup = setup,
                                   .view = *floor,
                                   .keeper = self,
                                   .link = {.fd = ends[1],
                                            .progress = keeper->progress,
                                            .has_shim = setup->policy->command_count > 0,
                                            .shim_device = setup->shim.st_dev,
                                            .shim_inode = setup->shim.st_ino}});
    if (pid < 0) {
        io_close_all(ends, 2);
        return error_system(error, rc < 0 ? rc : errno, "cannot start a shell");
    }
    keeper->shell = (struct shell_process){.pid = pid, .link = ends[0], .link_peer = ends[1]};
    /* The child does nothing that depends on its group before it has a request. */
    if (setpgid(pid, pid) < 0) {
        rc = error_system(error, errno, "cannot give the shell a process group");
        shell_process_discard(keeper);
    }
    return rc;
}

void shell_process_discard(struct keeper *keeper)
{
    struct shell_process *shell = &keeper->shell;

    if (shell->pid) {
        kill(shell->pid, SIGKILL);
        while (waitpid(shell->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    io_close(&shell->link);
    io_close(&shell->link_peer);
    *shell = SHELL_PROCESS_NONE;
}
