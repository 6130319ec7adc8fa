#include "listener.h"

#include <bsd/stdlib.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "protocol/frame.h"

enum {
    SYSTEMD_FIRST_FD = 3
};

int listener_name(struct listener *listener, const char *name, struct execd_error *error)
{
    struct sockaddr_un address;
    char directory[PATH_MAX];
    int rc = frame_address(name, &address, error);

    if (rc < 0)
        return rc;
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    address.sun_path[base - name] = '\0';
    if (!realpath(slash ? address.sun_path : ".", directory))
        return error_system(error, errno, "cannot listen on %s", name);
    if (snprintf(listener->path, PATH_MAX, "%s/%s", directory[1] ? directory : "", base) >=
        PATH_MAX)
        return error_system(error, ENAMETOOLONG, "cannot listen on %s", name);
    return 0;
}

static int remove_if_stale(const struct sockaddr_un *address, struct execd_error *error)
{
    const char *name = address->sun_path;
    struct stat status;

    if (lstat(name, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, EEXIST, "%s exists and is not a socket", name);
    /* Without blocking, since a live listener's backlog may be full. */
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int rc = probe < 0 ? -1 : connect(probe, (const struct sockaddr *)address, sizeof(*address));
    io_close(&probe);
    if (rc == 0 || errno == EAGAIN || errno == EPROTOTYPE)
        return error_set(error, EADDRINUSE, "another program already listens on %s", name);
    if (errno != ECONNREFUSED || unlink(name) < 0)
        return error_system(error, errno, "cannot replace %s", name);
    return 0;
}

int listener_create(struct listener *listener, const char *name, struct execd_error *error)
{
    struct sockaddr_un address;
    int rc = frame_address(name, &address, error);

    if (rc == 0)
        rc = remove_if_stale(&address, error);
    if (rc < 0)
        return rc;
    listener->fd = io_own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (listener->fd < 0)
        return error_system(error, listener->fd, "cannot create a socket");
    mode_t mask = umask(0177);
    listener->created = bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    if (!listener->created || listen(listener->fd, SOMAXCONN) < 0 ||
        lstat(name, &listener->file) < 0)
        return error_system(error, errno, "cannot listen on %s", name);
    return 0;
}

static long long take_number(const char *variable)
{
    const char *text = getenv(variable);
    long long number = text ? strtonum(text, 0, INT_MAX, NULL) : 0;

    unsetenv(variable);
    return number;
}

static int socket_option(int fd, int option)
{
    int value = -1;

    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)});
    return value;
}

int listener_inherit(struct listener *listener, struct execd_error *error)
{
    long long pid = take_number("LISTEN_PID"), count = take_number("LISTEN_FDS");
    struct sockaddr_un address = {0};
    int fd = SYSTEMD_FIRST_FD;

    unsetenv("LISTEN_FDNAMES");
    if (pid != getpid() || count == 0)
        return 0;
    /* An abstract socket has no mode, and no path to close to jobs. */
    if (count != 1 || socket_option(fd, SO_TYPE) != SOCK_STREAM ||
        socket_option(fd, SO_ACCEPTCONN) != 1 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address) - 1}) < 0 ||
        address.sun_family != AF_UNIX || !address.sun_path[0])
        return error_set(error, EINVAL,
                         "socket activation must pass one listening unix stream socket that has a "
                         "path (ListenStream=PATH, Accept=no)");
    listener->fd = fd;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        lstat(address.sun_path, &listener->file) < 0)
        return error_system(error, errno, "cannot use %s", address.sun_path);
    return listener_name(listener, address.sun_path, error);
}

static bool still_there(const struct listener *listener, struct stat *now)
{
    return lstat(listener->path, now) == 0 && now->st_dev == listener->file.st_dev &&
           now->st_ino == listener->file.st_ino;
}

bool listener_is_reachable(const struct listener *listener)
{
    return still_there(listener, &(struct stat){0});
}

bool listener_admits(const struct listener *listener, int peer_fd)
{
    struct ucred peer;
    struct stat now;

    /* There root and strangers all show as the overflow id, which may even be ours. While the file
     * is private, though, only we and root can have connected. */
    if (listener->in_user_namespace)
        return still_there(listener, &now) && !(now.st_mode & (S_IRWXG | S_IRWXO));
    return getsockopt(peer_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

void listener_close(struct listener *listener)
{
    if (listener->created && listener_is_reachable(listener))
        unlink(listener->path);
    listener->created = false;
    io_close(&listener->fd);
}
