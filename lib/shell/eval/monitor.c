/* `set -m`: a process group for each job, and the terminal for the one in the foreground. */
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

void monitor_pass_terminal(pid_t from, pid_t to)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    sigset_t stop, saved;

    if (terminal >= 0 && tcgetpgrp(terminal) == from) {
        sigemptyset(&stop);
        sigaddset(&stop, SIGTTOU);
        sigprocmask(SIG_BLOCK, &stop, &saved);
        tcsetpgrp(terminal, to);
        sigprocmask(SIG_SETMASK, &saved, NULL);
    }
    io_close(&terminal);
}

bool monitor_fork(struct shell *sh, pid_t group, bool foreground)
{
    struct child *child = &sh->subshell->child;
    pid_t shells = getpgrp();
    bool own = subshell_fork(sh);
    pid_t pid = own ? getpid() : child->pid;

    if (!pid)
        return false;
    /* Both sides do this, since neither can know which runs first. */
    child->group = group ? group : pid;
    setpgid(pid, child->group);
    if (foreground)
        monitor_pass_terminal(shells, child->group);
    return own;
}

void monitor_resume(const struct child *leader)
{
    monitor_pass_terminal(leader->group, getpgrp());
    /* Ctrl-C has reached only the job's group. */
    if (leader->signal == SIGINT)
        raise(SIGINT);
}
