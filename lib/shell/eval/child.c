/* Forks, and the waiting for children. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/progress.h"
#include "shell/eval/process.h"

void children_prepare(struct shell *sh)
{
    if (sh->reader)
        reader_forget(sh, -1);
}

void child_adopt(struct shell *sh, struct child *child)
{
    child->running = true;
    child->link = &sh->children;
    if ((child->next = sh->children))
        child->next->link = &child->next;
    sh->children = child;
}

void child_forget(struct child *child)
{
    if (child->running && (*child->link = child->next))
        child->next->link = child->link;
    child->running = false;
}

static void enter_child(struct shell *sh, const struct redirection *kept)
{
    sh->forked = true;
    sh->subshell = NULL;
    sh->children = NULL;
    if (sh->jobs)
        sh->jobs->inherited = true;
    descriptors_enter_child(sh, kept);
    traps_enter_child(sh);
}

pid_t child_fork(struct shell *sh, struct child *child, const struct redirection *kept)
{
    bool catching = sh->traps.caught;
    sigset_t all, saved;

    shell_identify(sh);
    children_prepare(sh);
    /* A signal for the child must not find the parent's handler there. */
    sigfillset(&all);
    if (catching)
        sigprocmask(SIG_SETMASK, &all, &saved);
    pid_t pid = fork();
    int code = errno;
    if (pid == 0)
        enter_child(sh, kept);
    if (catching)
        sigprocmask(SIG_SETMASK, &saved, NULL);
    if (pid < 0) {
        shell_cannot(sh, "start a process", code);
    } else if (pid > 0) {
        *child = (struct child){.pid = pid, .stage = -1};
        child_adopt(sh, child);
    }
    return pid;
}

static void note_end(struct shell *sh, struct child *child, int wait_status)
{
    child->status = progress_status(wait_status);
    child->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    child->waits = sh->waits;
    child_forget(child);
    if (child->stage >= 0)
        link_stage_end(sh->link, child->stage, child->status, child->signal);
    else if (child->pid)
        link_stage_reaped(sh->link, child->pid, wait_status);
}

static pid_t reap(struct shell *sh, int options)
{
    int wait_status;
    pid_t pid =
        waitpid(-1, &wait_status, options | (sh->state.monitoring ? WUNTRACED | WCONTINUED : 0));
    struct child *child = pid > 0 ? sh->children : NULL;

    while (child && child->pid != pid)
        child = child->next;
    if (child && (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)))
        child->stop_signal = WIFSTOPPED(wait_status) ? WSTOPSIG(wait_status) : 0;
    else if (child)
        note_end(sh, child, wait_status);
    return pid;
}

bool children_reap(struct shell *sh)
{
    bool any = false;

    while (reap(sh, WNOHANG) > 0)
        any = true;
    return any;
}

int child_wait(struct shell *sh, struct child *child)
{
    bool waited = child->running;

    if (child->running && !child->pid) {
        int fd = descriptor_take(sh, &child->launch_fd);

        if (sh->giving_up)
            close(fd);
        else
            note_end(sh, child, link_launch_wait(fd));
    }
    while (child->running && !sh->giving_up && traps_allow_waiting(sh)) {
        if (reap(sh, 0) < 0 && errno != EINTR)
            shell_cannot(sh, "wait for a process", errno);
        /* Nobody is there to type `fg`. */
        if (child->stop_signal == SIGTSTP && child->group) {
            child->stop_signal = 0;
            kill(-child->group, SIGCONT);
        }
    }
    child_forget(child);
    sh->waits += waited;
    if (child->group && child->group == child->pid)
        monitor_resume(child);
    if (waited)
        coprocess_forget(sh);
    if (waited && sh->reader)
        reader_forget(sh, -1);
    return child->status;
}

void child_report(struct shell *sh, const struct child *child)
{
    if (child->signal && child->signal != SIGINT && child->signal != SIGPIPE && !traps_arrived(sh))
        shell_error(sh, "%s", strsignal(child->signal));
}
