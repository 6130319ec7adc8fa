#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

void io_close(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;

        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

void io_close_all(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        io_close(&fds[i]);
}

int io_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

int io_own(int fd)
{
    if (fd < 0)
        return -errno;
    if (fd > STDERR_FILENO)
        return fd;
    int moved = io_duplicate(fd);
    io_close(&fd);
    return moved;
}

int io_duplicate(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    return copy < 0 ? -errno : copy;
}

static int own_pair(int rc, int fds[2])
{
    if (rc < 0) {
        fds[0] = fds[1] = -1;
        return -errno;
    }
    fds[0] = io_own(fds[0]);
    fds[1] = io_own(fds[1]);
    rc = fds[0] < 0 ? fds[0] : fds[1];
    if (rc >= 0)
        return 0;
    io_close_all(fds, 2);
    return rc;
}

int io_pipe(int fds[2])
{
    return own_pair(pipe2(fds, O_CLOEXEC), fds);
}

int io_socket_pair(int type, int fds[2])
{
    return own_pair(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds), fds);
}

int io_write_all(int fd, const void *data, size_t length)
{
    const char *next = data;

    while (length) {
        ssize_t written = write(fd, next, length);

        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            int rc = io_wait(fd, POLLOUT, CLOCK_NEVER);

            if (rc < 0)
                return rc;
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int io_memfd(const char *name, const void *data, size_t length)
{
    struct rlimit limit;

    if (length && getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
        return -EFBIG;
    int fd = io_own(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0 || length == 0)
        return fd;
    int rc = io_write_all(fd, data, length);
    if (rc == 0 && lseek(fd, 0, SEEK_SET) < 0)
        rc = -errno;
    if (rc == 0)
        return fd;
    close(fd);
    return rc;
}

int io_wait(int fd, short events, uint64_t deadline_us)
{
    struct pollfd watched = {.fd = fd, .events = events};

    while (poll(&watched, 1, clock_timeout_ms(deadline_us)) < 0) {
        if (errno != EINTR)
            return -errno;
    }
    return watched.revents;
}

void io_close_others(const int *keep, size_t count)
{
    for (int first = STDERR_FILENO + 1;;) {
        int kept = -1;

        for (size_t i = 0; i < count; i++) {
            if (keep[i] >= first && (kept < 0 || keep[i] < kept))
                kept = keep[i];
        }
        if (kept != first)
            close_range((unsigned)first, kept < 0 ? ~0U : (unsigned)kept - 1, 0);
        if (kept < 0)
            return;
        first = kept + 1;
    }
}
