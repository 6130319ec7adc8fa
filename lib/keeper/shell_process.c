/* A shell serves one job, so nothing that a job does to its shell reaches another. But a shell is a
 * fork of a keeper that has served others, and a job can read all of its shell's memory. It finds
 * nothing of theirs, because a keeper has only these places to hold a job's text or output:
 *
 * - Its secret arenas, which a fork does not inherit. Requests, notes, captures and results, and
 *   whatever a new feature adds, belong in the job's.
 * - Its heap, in three cases. Relays and stage pipes wipe their bytes before they free them. After
 *   an audit line, which json-c builds there, the keeper retires.
 * - Its stack and the progress record, which shell_process_forget_job wipes.
 *
 * The supervisor, of which the keeper is a fork, is never sent a job. */
#include "keeper/shell_process.h"

#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/limits.h"
#include "keeper/session.h"
#include "keeper/views.h"
#include "process/link_state.h"
#include "process/namespace.h"
#include "shell/run.h"

enum {
    WARM_BYTES = 12000,
    NEAR_STACK_BYTES = 1024,
    STACK_BYTES = 1024 * 1024, /* the gap that the kernel keeps below a stack */
};

/* ---- The child ---- */

struct child {
    const struct keeper_setup *setup;
    struct sandbox_view view;
    pid_t keeper;
    bool ahead; /* it is confined before it has its job */
    struct link link;
    struct arena arena;
    struct job_spec spec;
    struct shell_session session;
    int fds[SLOT_COUNT];
};

static bool is_wanted(const struct child *child, int fd)
{
    for (const int *wanted = child->spec.options.pass_fds; wanted && *wanted; wanted++) {
        if (*wanted == fd)
            return true;
    }
    return false;
}

/* Moves one of our descriptors off the numbers that the job's passed ones will have. */
static bool make_way(const struct child *child, int *fd)
{
    while (is_wanted(child, *fd)) {
        int moved = fcntl(*fd, F_DUPFD_CLOEXEC, *fd + 1);

        if (moved < 0)
            return false;
        close(*fd);
        *fd = moved;
    }
    return true;
}

static bool make_way_for_passed(struct child *child)
{
    struct sandbox_view *view = &child->view;
    bool ok =
        make_way(child, &child->link.fd) &&
        (child->ahead || (make_way(child, &view->mount_fd) && make_way(child, &view->net_fd) &&
                          make_way(child, &view->ruleset_fd)));

    for (size_t slot = 0; ok && slot < SLOT_COUNT; slot++)
        ok = make_way(child, &child->fds[slot]);
    return ok;
}

/* Puts those of `streams` that are not -1 in place, and the view's null device for the rest. So it
 * does with the descriptors to pass, if the job is known. */
static int confine(struct child *child, const int streams[3], struct execd_error *error)
{
    const struct sandbox_view *view = &child->view;
    int fds[3 + EXECD_MAX_PASSED_FDS], targets[COUNT_OF(fds)];
    struct sandbox_process process = {.grants = POLICY_FLOOR,
                                      .view = view,
                                      .fds = fds,
                                      .targets = targets,
                                      .limits = child->setup->limits,
                                      .is_shell = true};
    const char *step;

    for (int target = STDIN_FILENO; target <= STDERR_FILENO; target++) {
        fds[process.fd_count] = streams[target];
        targets[process.fd_count] = target;
        process.fd_count += streams[target] >= 0;
    }
    process.most_processes = limits_on_processes(child->setup, &child->spec);
    for (size_t i = 0; i < job_passed_count(&child->spec); i++) {
        fds[process.fd_count] = child->fds[SLOT_PASSED + i];
        targets[process.fd_count++] = child->spec.options.pass_fds[i];
    }
    int rc = sandbox_confine(child->setup->sandbox, &process, &step);
    io_close_all((int[]){view->mount_fd, view->net_fd, view->ruleset_fd}, 3);
    if (rc < 0)
        return error_system(error, rc, "cannot confine the shell: %s", step);
    for (int fd = STDIN_FILENO, null = -1; fd <= STDERR_FILENO; fd++) {
        if (streams[fd] < 0 &&
            (null = null < 0 ? open("/dev/null", O_RDWR | O_NOCTTY) : dup(null)) != fd)
            return error_system(error, errno, "cannot open /dev/null for the shell");
    }
    return 0;
}

static int limit_file_size(const struct job_spec *spec, struct execd_error *error)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_FSIZE, &limit);
    limit = limits_lower_resource(limit, spec->options.max_file_size_bytes);
    return setrlimit(RLIMIT_FSIZE, &limit) < 0
               ? error_system(error, errno, "cannot limit the size of files")
               : 0;
}

static int take_place(struct child *child, struct execd_error *error)
{
    const struct execd_job_options *options = &child->spec.options;

    if (!make_way_for_passed(child))
        return error_system(error, errno, "cannot wire the shell");
    int rc = child->ahead ? 0 : confine(child, child->fds, error);

    for (size_t i = 0; child->ahead && i < job_passed_count(&child->spec); i++) {
        if (dup2(child->fds[SLOT_PASSED + i], options->pass_fds[i]) < 0)
            return error_system(error, errno, "cannot pass descriptor %d", options->pass_fds[i]);
    }
    child->link.announces = options->announce;
    for (int fd = STDIN_FILENO; child->ahead && fd <= STDERR_FILENO; fd++) {
        if (child->fds[fd] >= 0 && dup2(child->fds[fd], fd) < 0)
            return error_system(error, errno, "cannot wire the shell");
    }
    if (rc == 0 && options->mount_namespace)
        rc = namespace_enter(&child->spec, child->fds, child->keeper, error);
    if (rc == 0 && options->session)
        rc = session_enter(&child->spec, child->fds[SLOT_SESSION], &child->link, &child->session,
                           error);
    if (rc == 0 && !options->mount_namespace && chdir(options->cwd) < 0)
        rc = error_system(error, errno, "cannot enter %s%s", options->cwd,
                          child->setup->policy->isolation ? " in the sandbox" : "");
    if (rc == 0 && options->max_file_size_bytes)
        rc = limit_file_size(&child->spec, error);
    if (options->umask)
        umask(options->umask & 0777);
    return rc;
}

static void populate(void *start, size_t bytes)
{
    size_t offset = (uintptr_t)start % (uintptr_t)getpagesize();

    madvise((char *)start - offset, offset + bytes, MADV_POPULATE_WRITE);
}

/* Takes the page faults of a small job while nobody waits for them. */
static void warm_up(struct child *child)
{
    /* The request's room comes first, since the job's heap lies beyond it. */
    void *request = arena_alloc(&child->arena, MESSAGE_INLINE_BYTES), *heap = malloc(WARM_BYTES);

    if (request && heap) {
        arena_shrink(&child->arena, request, 0);
        populate(heap, WARM_BYTES);
    }
    free(heap);
    populate(child->link.progress, offsetof(struct progress, words[1]));
}

static int await_job(struct child *child)
{
    struct message message;
    int rc = message_receive(child->link.fd, &child->arena, &message, 0);

    if (rc == -EPIPE)
        _exit(0);
    return rc < 0 ? rc : job_spec_unpack(&message, &child->arena, &child->spec, child->fds);
}

static _Noreturn void run_job(struct child *child, struct shell *shell)
{
    const struct job_spec *spec = &child->spec;
    struct progress *progress = child->link.progress;
    struct shell_request request = {.input = spec->script ? SHELL_SCRIPT
                                             : spec->argv ? SHELL_ARGV
                                                          : SHELL_LINE,
                                    .text = spec->script ? spec->script : spec->command,
                                    .words = spec->argv ? spec->argv : spec->args,
                                    .arg0 = spec->arg0,
                                    .options = spec->shell_options,
                                    .script_fd = io_take(&child->fds[SLOT_SCRIPT]),
                                    .base_env = spec->base_env,
                                    .env = spec->options.env,
                                    .session = spec->options.session ? &child->session : NULL,
                                    .cwd = spec->options.cwd};

    io_close_all(child->fds, SLOT_COUNT);
    progress->wired = true;
    child->link.reports_substitutions = spec->options.leftovers == EXECD_LEFTOVERS_KEEP;
    /* A FIFO that no writer has opened yet would read as empty. */
    if (spec->script)
        io_wait(request.script_fd, POLLIN, CLOCK_NEVER);
    struct shell_outcome outcome = shell_run(shell, &request);
    progress->signal = outcome.signal;
    progress->syntax_error = outcome.syntax_error;
    _exit(outcome.status);
}

static _Noreturn void child_main(struct child *child)
{
    const struct sandbox_view *view = &child->view;
    struct progress *progress = child->link.progress;
    struct execd_error *error = &progress->failure;
    sigset_t none;

    io_close_others((int[]){child->link.fd, view->mount_fd, view->net_fd, view->ruleset_fd}, 4);
    prctl(PR_SET_NAME, "execd-shell");
    signal(SIGALRM, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* First, since confining may wait for the view to be built. */
    struct shell *shell = shell_create(&child->link, child->setup->policy->environment);
    int rc = child->ahead ? confine(child, (int[]){-1, -1, -1}, error) : 0;
    if (child->ahead)
        warm_up(child);
    /* A failure is told to the job that it stops. */
    int received = await_job(child);

    if (rc == 0 && (received < 0 || !shell))
        rc = error_system(error, shell ? received : ENOMEM, "cannot prepare the shell");
    if (rc == 0 && take_place(child, error) == 0)
        run_job(child, shell);
    progress->failed = true;
    _exit(EXECD_STATUS_FAULT);
}

/* ---- The keeper ---- */

static __attribute__((noinline)) void wipe_stack_down_to(uintptr_t bottom)
{
    size_t size = (uintptr_t)__builtin_frame_address(0) - bottom;

    explicit_bzero(alloca(size), size);
}

void shell_process_forget_job(struct keeper *keeper)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char *frame = __builtin_frame_address(0);
    char *near = frame - NEAR_STACK_BYTES - (uintptr_t)(frame - NEAR_STACK_BYTES) % page;

    progress_reset(keeper->progress);
    /* Dropping pages is quicker than writing to them, which would copy each. Where the range
     * passes the stack's end this fails, but only after it has done the rest: madvise(2). */
    madvise(near - STACK_BYTES, STACK_BYTES, MADV_DONTNEED);
    wipe_stack_down_to((uintptr_t)near);
}

int shell_process_prepare(struct keeper *keeper, struct execd_error *error)
{
    const struct keeper_setup *setup = keeper->setup;
    /* Landlock only narrows, so a shell that must be granted its streams waits for them. A job is
     * likely to be wired as the last one was. The same goes for a limit on processes. */
    bool ahead = !keeper->passes_files && !keeper->job.spec.options.max_processes &&
                 !setup->policy->single_job;
    const struct sandbox_view *floor;
    int ends[2];

    if (keeper->shell.pid && (ahead || !keeper->shell.confined))
        return 0;
    pid_t self = getpid();
    shell_process_discard(keeper);
    int rc = views_get(keeper, POLICY_FLOOR, &floor, error);
    if (rc < 0)
        return rc;
    rc = io_socket_pair(SOCK_SEQPACKET, ends);
    /* With one thread, fork's handlers and locks would only cost copies of their pages. */
    pid_t pid = rc < 0 ? -1 : _Fork();
    if (pid == 0)
        child_main(&(struct child){.setup = setup,
                                   .view = *floor,
                                   .keeper = self,
                                   .ahead = ahead,
                                   .link = {.fd = ends[1],
                                            .progress = keeper->progress,
                                            .withheld = setup->policy->withheld,
                                            .shell_program = setup->policy->shell_program,
                                            .has_shim = setup->policy->command_count > 0,
                                            .shim_device = setup->shim.st_dev,
                                            .shim_inode = setup->shim.st_ino}});
    if (pid < 0) {
        io_close_all(ends, 2);
        return error_system(error, rc < 0 ? rc : errno, "cannot start a shell");
    }
    keeper->shell = (struct shell_process){
        .pid = pid, .link = ends[0], .link_peer = ends[1], .confined = ahead};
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
