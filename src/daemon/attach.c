/* `attach`: stands in for a job's caller. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "logs.h"

static const char usage[] =
    "attach ID [--input-only] [--socket PATH]\n"
    "Follows a job's log, relays interrupts, and exits with its status. It reclaims an orphaned\n"
    "job. For a background job with --tty, input goes to the job's terminal, and Ctrl-] detaches.\n"
    "\n"
    "  --input-only   type standard input on the job's terminal, and return\n";

enum {
    DETACH_KEY = 0x1d
};

struct attachment {
    struct log_reader log;
    int signal_fd;
    int input_fd;         /* the job's terminal, or -1 */
    char typed[PIPE_BUF]; /* a pipe that has room takes this much without blocking */
    size_t typed_length;
    bool raw;
    struct termios modes;
    bool interrupted, detached;
};

static void pass_size(struct attachment *attachment)
{
    struct winsize size;

    if (attachment->raw && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row)
        execd_job_resize(attachment->log.job, size.ws_row, size.ws_col);
}

static void make_raw(struct attachment *attachment)
{
    if (attachment->input_fd < 0 || tcgetattr(STDIN_FILENO, &attachment->modes) < 0)
        return;
    struct termios raw = attachment->modes;
    cfmakeraw(&raw);
    attachment->raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    pass_size(attachment);
}

static void take_signal(struct attachment *attachment)
{
    struct signalfd_siginfo info;

    if (read(attachment->signal_fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH) {
        pass_size(attachment);
    } else if (info.ssi_signo == SIGHUP) {
        attachment->detached = true;
    } else if (attachment->interrupted) {
        execd_job_cancel(attachment->log.job);
    } else {
        attachment->interrupted = true;
        execd_job_signal(attachment->log.job, (int)info.ssi_signo);
    }
}

/* Writes what was typed if there is any, and else reads more. Returns 0 or -errno. */
static int move_input(struct attachment *attachment)
{
    if (attachment->typed_length) {
        int rc = io_write_all(attachment->input_fd, attachment->typed, attachment->typed_length);

        attachment->typed_length = 0;
        if (rc < 0)
            io_close(&attachment->input_fd);
        return rc;
    }
    ssize_t got = read(STDIN_FILENO, attachment->typed, sizeof(attachment->typed));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got <= 0) {
        io_close(&attachment->input_fd);
        return got < 0 ? -errno : 0;
    }
    attachment->typed_length = (size_t)got;
    const char *key = attachment->raw ? memchr(attachment->typed, DETACH_KEY, (size_t)got) : NULL;
    if (key) {
        attachment->typed_length = (size_t)(key - attachment->typed);
        attachment->detached = true;
    }
    return 0;
}

static struct pollfd input_interest(const struct attachment *attachment)
{
    if (attachment->input_fd < 0)
        return (struct pollfd){.fd = -1};
    if (attachment->typed_length)
        return (struct pollfd){.fd = attachment->input_fd, .events = POLLOUT};
    return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
}

static int follow(struct attachment *attachment, struct command *command)
{
    int status = logs_copy(&attachment->log);

    while (status == 0 && !command->result && !attachment->detached) {
        struct pollfd watched[] = {{.fd = execd_job_fd(command->job), .events = POLLIN},
                                   {.fd = attachment->signal_fd, .events = POLLIN},
                                   input_interest(attachment)};

        if (poll(watched, COUNT_OF(watched), attachment->log.behind ? 0 : -1) < 0 && errno != EINTR)
            return cli_fail("poll: %s", strerror(errno));
        if (watched[1].revents)
            take_signal(attachment);
        if (watched[2].revents)
            move_input(attachment);
        if (!watched[0].revents && !attachment->log.behind)
            continue;
        status = command_await(command, 0);
        if (status == 0)
            status = logs_copy(&attachment->log);
    }
    /* What was typed ahead of the detach key. */
    if (attachment->typed_length && io_wait(attachment->input_fd, POLLOUT, 0) > 0)
        move_input(attachment);
    return status;
}

static int interact(struct attachment *attachment, struct command *command)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&signals, handled[i]);
    attachment->signal_fd = io_own(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (attachment->signal_fd < 0)
        return cli_fail("signalfd: %s", strerror(-attachment->signal_fd));
    sigprocmask(SIG_BLOCK, &signals, NULL);
    make_raw(attachment);
    int status = follow(attachment, command);
    if (attachment->raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &attachment->modes);
    if (status == 0 && command->result)
        status = command->result->status;
    else if (status == 0)
        fprintf(stderr, "\nagent-sandbox: detached from job %s\n",
                execd_job_name(attachment->log.job));
    close(attachment->signal_fd);
    return status;
}

static int type_only(struct attachment *attachment)
{
    int rc = 0;

    while (rc == 0 && attachment->input_fd >= 0) {
        struct pollfd watched = input_interest(attachment);

        poll(&watched, 1, -1);
        rc = move_input(attachment);
    }
    return rc < 0 ? cli_fail("cannot pass input to the job: %s", strerror(-rc)) : 0;
}

static int attach(struct command *command)
{
    bool input_only = command->given & OPTION_INPUT_ONLY;
    int status = command_attach(command, input_only ? 0 : EXECD_ATTACH_RECLAIM);
    struct attachment attachment = {.log = {.job = command->job, .fd = STDOUT_FILENO}};
    struct execd_error error;

    if (status)
        return status;
    signal(SIGPIPE, SIG_IGN);
    attachment.input_fd = execd_job_open_input(attachment.log.job, &error);
    if (attachment.input_fd < 0 && (input_only || attachment.input_fd != -ENOTTY))
        status = cli_fail("%s", error.message);
    else
        status = input_only ? type_only(&attachment) : interact(&attachment, command);
    io_close(&attachment.input_fd);
    return status;
}

int cli_attach(int argc, char **argv)
{
    return command_main(
        &(struct command){
            .usage = usage, .options = OPTION_INPUT_ONLY, .operand_count = 1, .run = attach},
        argc, argv);
}
