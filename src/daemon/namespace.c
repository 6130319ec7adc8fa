#include "namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"

static int write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : io_write_all(fd, text, strlen(text));

    io_close(&fd);
    return rc;
}

static int map_to_itself(const char *path, unsigned id)
{
    char line[32];

    snprintf(line, sizeof(line), "%u %u 1", id, id);
    return write_setting(path, line);
}

static int take_user_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();

    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return -errno;
    int rc = write_setting("/proc/self/setgroups", "deny");
    if (rc == 0)
        rc = map_to_itself("/proc/self/gid_map", gid);
    if (rc == 0)
        rc = map_to_itself("/proc/self/uid_map", uid);
    return rc < 0 ? rc : io_own(open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC));
}

static int drop_capabilities(void)
{
    cap_t none = cap_init();
    int rc = none && cap_set_proc(none) == 0 ? 0 : -errno;

    cap_free(none);
    return rc;
}

int namespace_take(struct server *server, struct execd_error *error)
{
    bool privileged = unshare(CLONE_NEWNS) == 0;

    if (!privileged) {
        server->namespace_fds[1] = take_user_namespace();
        if (server->namespace_fds[1] < 0)
            return error_system(error, server->namespace_fds[1],
                                "cannot create a mount namespace (see `agent-sandbox doctor`)");
        server->listener.in_user_namespace = server->namespace_listener.in_user_namespace = true;
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_system(error, errno, "cannot make the mounts private");
    server->namespace_fds[0] = io_own(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    int rc = server->namespace_fds[0];
    if (rc >= 0 && !privileged)
        rc = drop_capabilities();
    return rc < 0 ? error_system(error, rc, "cannot keep the mount namespace") : 0;
}

/* How many PID namespaces hold the process, counted from that of /proc, or 0. Closes `pidfd`. */
static size_t pid_namespace_depth(int pidfd)
{
    char path[48];
    struct buffer text = {0};
    size_t depth = 0;

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
    buffer_read_file(&text, AT_FDCWD, path, 4096);
    const char *line = strstr(buffer_string(&text), "\nNSpid:\t");
    /* A process that has gone shows as -1. */
    for (const char *at = line ? line + 1 : ""; *at && *at != '\n'; at++)
        depth += at[0] == '\t' && at[1] >= '1' && at[1] <= '9';
    buffer_free(&text);
    io_close(&pidfd);
    return depth;
}

/* A peer has a pid here only if it is in our PID namespace or below it, and the depth tells which.
 * Its ns/pid link would say so too, but cannot be read from inside a user namespace. */
static bool shares_pid_namespace(int peer_fd)
{
    struct ucred peer;
    int pidfd = -1;

    if (getsockopt(peer_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.pid == 0)
        return false;
    if (getsockopt(peer_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) < 0 &&
        errno == ENOPROTOOPT)
        pidfd = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    size_t depth = pid_namespace_depth(pidfd);
    return depth && depth == pid_namespace_depth((int)syscall(SYS_pidfd_open, getpid(), 0));
}

void namespace_serve(evutil_socket_t fd, short events, void *context)
{
    struct server *server = context;
    struct buffer frame = {0};

    (void)events;
    fd = connection_next_peer(server, &server->namespace_listener);
    if (fd < 0)
        return;
    if (!shares_pid_namespace(fd)) {
        connection_turn_away(fd, "the namespace is served only within the daemon's PID namespace");
        return;
    }
    message_append(&frame, CHANNEL_REPLY, empty_fields, NULL, 0);
    if (!frame.failed)
        frame_send_some(fd, frame.data, frame.length, server->namespace_fds,
                        server->namespace_fds[1] < 0 ? 1 : 2);
    buffer_free(&frame);
    close(fd);
}
