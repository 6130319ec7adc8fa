/* Stays with a job that has our standard streams. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "cli.h"

struct follower {
    struct execd_job *job;
    bool tty;
    int terminal; /* one of the standard descriptors, or -1 */
    struct termios modes;
    int interrupts;
};

static sigset_t relayed_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

/* As the terminal was before the job could touch it. */
static int saved_terminal = -1;
static struct termios saved_modes;

void cli_hold_signals(void)
{
    sigset_t set = relayed_signals();

    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && saved_terminal < 0; fd++) {
        if (tcgetattr(fd, &saved_modes) == 0)
            saved_terminal = fd;
    }
}

/* In the background the terminal is someone else's. */
static void set_modes(const struct follower *follower, const struct termios *modes)
{
    if (follower->terminal < 0)
        return;
    pid_t foreground = tcgetpgrp(follower->terminal);
    if (foreground <= 0 || foreground == getpgrp())
        tcsetattr(follower->terminal, TCSANOW, modes);
}

static void relay_size(const struct follower *follower)
{
    struct winsize size;

    if (!follower->tty)
        execd_job_signal(follower->job, SIGWINCH);
    else if (follower->terminal >= 0 && ioctl(follower->terminal, TIOCGWINSZ, &size) == 0)
        execd_job_resize(follower->job, size.ws_row, size.ws_col);
}

/* SIGSTOP, because the job cannot be allowed to go on reading the terminal. */
static void suspend(const struct follower *follower)
{
    struct termios jobs_modes = follower->modes;
    sigset_t stop;

    execd_job_signal(follower->job, SIGSTOP);
    if (follower->terminal >= 0)
        tcgetattr(follower->terminal, &jobs_modes);
    set_modes(follower, &follower->modes);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    set_modes(follower, &jobs_modes);
    execd_job_signal(follower->job, SIGCONT);
}

/* nohup ignores hang-ups, and a script's `&` ignores what the keyboard sends. */
static bool is_unwanted(const struct signalfd_siginfo *info)
{
    struct sigaction action;

    return (info->ssi_signo == SIGHUP || info->ssi_code == SI_KERNEL) &&
           sigaction((int)info->ssi_signo, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void relay_signal(struct follower *follower, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;

    if (is_unwanted(info))
        return;
    if (number == SIGWINCH)
        relay_size(follower);
    else if (number == SIGTSTP)
        suspend(follower);
    else if ((number == SIGINT || number == SIGTERM) && follower->interrupts++ > 0)
        execd_job_cancel(follower->job);
    else
        execd_job_signal(follower->job, number);
}

static int wait_relaying(struct follower *follower, struct execd_result **result,
                         struct execd_error *error)
{
    sigset_t set = relayed_signals();
    struct pollfd watched[] = {{.fd = execd_job_fd(follower->job), .events = POLLIN},
                               {.fd = signalfd(-1, &set, SFD_CLOEXEC), .events = POLLIN}};
    int rc = watched[0].fd < 0 ? watched[0].fd : watched[1].fd < 0 ? -errno : -EAGAIN;

    if (rc != -EAGAIN)
        error_system(error, rc, "cannot wait for the job");
    /* A backend may hold an answer that it has already read, so ask before the first poll. */
    while (rc == -EAGAIN && (rc = execd_job_wait(follower->job, 0, result, error)) == -EAGAIN) {
        struct signalfd_siginfo info;

        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents &&
            read(watched[1].fd, &info, sizeof(info)) == sizeof(info))
            relay_signal(follower, &info);
    }
    io_close(&watched[1].fd);
    return rc;
}

/* In `agent-sandbox exec ... | less` the modes are the pager's. */
static bool shares_terminal(void)
{
    struct stat out;

    return fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode);
}

int cli_follow(struct execd_job *job, bool tty, struct execd_result **result)
{
    struct follower follower = {
        .job = job, .tty = tty, .terminal = saved_terminal, .modes = saved_modes};
    struct execd_error error;

    if (tty && follower.terminal == STDIN_FILENO) {
        struct termios raw = follower.modes;

        cfmakeraw(&raw);
        set_modes(&follower, &raw);
    }
    if (tty)
        relay_size(&follower);
    int rc = wait_relaying(&follower, result, &error);
    if (follower.terminal >= 0 &&
        (tty || rc < 0 || (*result)->outcome != EXECD_EXITED || !shares_terminal()))
        set_modes(&follower, &follower.modes);
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}
