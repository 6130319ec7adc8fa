/* Stays with a job that has our standard streams. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "cli.h"

enum {
    FOREGROUND_CHECK_MS = 100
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

static bool is_in_background(int fd)
{
    pid_t foreground = tcgetpgrp(fd);

    return foreground > 0 && foreground != getpgrp();
}

/* The kernel keeps a background reader off a terminal only if that is its controlling one. So a job
 * that starts in the background gets no descriptor of ours on it. */
void cli_follower_init(struct cli_follower *follower, struct execd_job_options *options)
{
    struct execd_stream *streams[] = {&options->in, &options->out, &options->err};
    sigset_t set = relayed_signals();
    struct winsize size;

    *follower = (struct cli_follower){.tty = options->tty, .terminal = -1};
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int fd = STDERR_FILENO; fd >= STDIN_FILENO; fd--) {
        *streams[fd] = (struct execd_stream){EXECD_STREAM_FD, fd};
        if (!isatty(fd))
            continue;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && options->tty) {
            options->rows = size.ws_row;
            options->columns = size.ws_col;
        }
        if (!is_in_background(fd) && tcgetattr(fd, &follower->modes) == 0)
            follower->terminal = fd;
        else if (fd == STDIN_FILENO)
            options->in.kind = EXECD_STREAM_DEFAULT;
        else
            options->wiring = EXECD_WIRING_INTERPOSE;
    }
}

static bool has_terminal(const struct cli_follower *follower)
{
    return follower->terminal >= 0 && !is_in_background(follower->terminal);
}

static void set_modes(const struct cli_follower *follower, const struct termios *modes)
{
    if (has_terminal(follower))
        tcsetattr(follower->terminal, TCSANOW, modes);
}

static void relay_size(const struct cli_follower *follower)
{
    struct winsize size;

    if (!follower->tty)
        execd_job_signal(follower->job, SIGWINCH);
    else if (follower->terminal >= 0 && ioctl(follower->terminal, TIOCGWINSZ, &size) == 0)
        execd_job_resize(follower->job, size.ws_row, size.ws_col);
}

static void take_signal(int number)
{
    sigset_t one, saved;

    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, &saved);
    sigprocmask(SIG_SETMASK, &saved, NULL);
}

/* SIGSTOP, because the job cannot be allowed to go on reading the terminal. */
static void suspend(struct cli_follower *follower)
{
    execd_job_signal(follower->job, SIGSTOP);
    if (has_terminal(follower) && !follower->suspended)
        tcgetattr(follower->terminal, &follower->jobs_modes);
    set_modes(follower, &follower->modes);
    follower->suspended = true;
    take_signal(SIGTSTP);
}

/* For the same reason it stays stopped after `bg`, as a reader of the terminal would. */
static void resume(struct cli_follower *follower)
{
    if (follower->terminal >= 0 && !has_terminal(follower)) {
        take_signal(SIGTTIN);
        return;
    }
    follower->suspended = false;
    set_modes(follower, &follower->jobs_modes);
    execd_job_signal(follower->job, SIGCONT);
}

/* nohup ignores hang-ups, and a script's `&` ignores what the keyboard sends. */
static bool is_unwanted(const struct signalfd_siginfo *info)
{
    struct sigaction action;

    return (info->ssi_signo == SIGHUP || info->ssi_code == SI_KERNEL) &&
           sigaction((int)info->ssi_signo, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void relay_signal(struct cli_follower *follower, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    bool interrupt = number == SIGINT || number == SIGTERM;

    if (is_unwanted(info))
        return;
    follower->typed_interrupt |= number == SIGINT && info->ssi_code == SI_KERNEL;
    if (number == SIGWINCH) {
        relay_size(follower);
    } else if (number == SIGTSTP) {
        suspend(follower);
    } else if (follower->suspended ? interrupt || number == SIGHUP
                                   : interrupt && follower->interrupts++ > 0) {
        follower->suspended = false;
        execd_job_cancel(follower->job);
    } else {
        execd_job_signal(follower->job, number);
    }
}

static int wait_relaying(struct cli_follower *follower, struct execd_result **result,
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
        int timeout_ms = !follower->suspended     ? -1
                         : has_terminal(follower) ? 0
                                                  : FOREGROUND_CHECK_MS;
        struct signalfd_siginfo info;

        if (poll(watched, COUNT_OF(watched), timeout_ms) > 0 && watched[1].revents &&
            read(watched[1].fd, &info, sizeof(info)) == sizeof(info))
            relay_signal(follower, &info);
        else if (follower->suspended)
            resume(follower);
    }
    io_close(&watched[1].fd);
    return rc;
}

/* In `agent-sandbox exec ... | less` the modes are the pager's. In `$(agent-sandbox exec ...)` the
 * reader is our parent, which is only waiting. */
static bool feeds_a_pipeline(void)
{
    struct stat out, link, file;
    bool parent_reads = false;
    char path[64];

    if (fstat(STDOUT_FILENO, &out) < 0 || !S_ISFIFO(out.st_mode))
        return false;
    snprintf(path, sizeof(path), "/proc/%d/fd", getppid());
    DIR *fds = opendir(path);
    if (!fds)
        return true;
    for (const struct dirent *fd; !parent_reads && (fd = readdir(fds));) {
        parent_reads = fstatat(dirfd(fds), fd->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                       link.st_mode & S_IRUSR && fstatat(dirfd(fds), fd->d_name, &file, 0) == 0 &&
                       file.st_dev == out.st_dev && file.st_ino == out.st_ino;
    }
    closedir(fds);
    return !parent_reads;
}

int cli_follow(struct cli_follower *follower, struct execd_job *job, struct execd_result **result)
{
    struct execd_error error;

    follower->job = job;
    follower->jobs_modes = follower->modes;
    if (follower->tty && follower->terminal == STDIN_FILENO) {
        cfmakeraw(&follower->jobs_modes);
        set_modes(follower, &follower->jobs_modes);
    }
    if (follower->tty)
        relay_size(follower);
    int rc = wait_relaying(follower, result, &error);
    if (follower->terminal >= 0 &&
        (follower->tty || rc < 0 || (*result)->outcome != EXECD_EXITED || !feeds_a_pipeline()))
        set_modes(follower, &follower->modes);
    follower->typed_interrupt &= rc == 0 && (*result)->signal == SIGINT;
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}

void cli_follower_finish(const struct cli_follower *follower)
{
    if (follower->typed_interrupt)
        take_signal(SIGINT);
}
