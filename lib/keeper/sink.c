#include "keeper/sink.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/io.h"

enum {
    PATIENCE_US = 2000
};

static void interrupt(int number)
{
    (void)number;
}

void sink_prepare(void)
{
    sigset_t alarm;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
}

/* It repeats, since the first signal may come before the call has begun. */
static void set_timer(suseconds_t us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, us}, {0, us}}, NULL);
}

static ssize_t outcome(ssize_t count)
{
    return count >= 0 ? count : errno == EINTR ? -EAGAIN : -errno;
}

/* poll() does not say how much fits, and another holder of the descriptor may get in first. */
static ssize_t transfer(int fd, short event, void *data, size_t length)
{
    if (io_wait(fd, event, 0) <= 0)
        return -EAGAIN;
    set_timer(PATIENCE_US);
    ssize_t count = outcome(event == POLLIN ? read(fd, data, length) : write(fd, data, length));
    set_timer(0);
    return count;
}

ssize_t sink_write(int fd, mode_t type, const void *data, size_t length)
{
    if (type == S_IFSOCK)
        return outcome(send(fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL));
    if (type == S_IFREG)
        return outcome(write(fd, data, length));
    return transfer(fd, POLLOUT, (void *)data, length);
}

ssize_t sink_read(int fd, void *data, size_t size)
{
    return transfer(fd, POLLIN, data, size);
}
