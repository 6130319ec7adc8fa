#include "base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"

enum {
    CROWD_PATIENCE_MS = 10000
};

struct header {
    uint32_t type;
    uint32_t length; /* past MESSAGE_INLINE_BYTES, the last descriptor holds the body */
};

union control {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(sizeof(int) * MESSAGE_MAX_FDS) + CMSG_SPACE(sizeof(struct ucred))];
};

static void *add_control(struct msghdr *packet, int type, size_t length)
{
    struct cmsghdr *item = (void *)((char *)packet->msg_control + packet->msg_controllen);

    memset(item, 0, CMSG_SPACE(length));
    *item = (struct cmsghdr){CMSG_LEN(length), SOL_SOCKET, type};
    packet->msg_controllen += CMSG_SPACE(length);
    return CMSG_DATA(item);
}

static int send_packet(int socket, const struct message_out *out, int body_fd)
{
    struct header header = {out->type, (uint32_t)out->length};
    struct iovec parts[] = {{&header, sizeof(header)},
                            {(void *)out->data, body_fd < 0 ? out->length : 0}};
    union control control;
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2, .msg_control = &control};
    size_t count = out->fd_count + (body_fd >= 0);

    if (count) {
        int *fds = add_control(&packet, SCM_RIGHTS, count * sizeof(int));

        for (size_t i = 0; i < count; i++)
            fds[i] = i < out->fd_count ? out->fds[i] : body_fd;
    }
    if (out->vouch_pid) {
        struct ucred *credentials = add_control(&packet, SCM_CREDENTIALS, sizeof(*credentials));

        *credentials = (struct ucred){out->vouch_pid, getuid(), getgid()};
    }
    for (int waited_ms = 0; sendmsg(socket, &packet, MSG_NOSIGNAL | out->flags) < 0;) {
        /* The descriptors that all of this user's processes have in flight count against our own
         * limit, and no event tells when they have landed: unix(7). */
        if (errno == ETOOMANYREFS && !(out->flags & MSG_DONTWAIT) &&
            waited_ms++ < CROWD_PATIENCE_MS)
            usleep(1000);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int message_post(int socket, const struct message_out *out)
{
    if (out->fd_count >= MESSAGE_MAX_FDS || out->length > MESSAGE_MAX_BYTES)
        return -E2BIG;
    if (out->length <= MESSAGE_INLINE_BYTES)
        return send_packet(socket, out, -1);
    int body_fd = io_memfd("message", out->data, out->length);
    if (body_fd < 0)
        return body_fd;
    int rc = send_packet(socket, out, body_fd);
    close(body_fd);
    return rc;
}

int message_send(int socket, uint32_t type, const struct buffer *body, const int *fds,
                 size_t fd_count)
{
    if (body && body->failed)
        return -ENOMEM;
    return message_post(socket, &(struct message_out){.type = type,
                                                      .data = body ? body->data : NULL,
                                                      .length = body ? body->length : 0,
                                                      .fds = fds,
                                                      .fd_count = fd_count});
}

static int take_control(struct msghdr *packet, struct message *message)
{
    int rc = packet->msg_flags & MSG_CTRUNC ? -EMFILE : 0;

    for (struct cmsghdr *item = CMSG_FIRSTHDR(packet); item; item = CMSG_NXTHDR(packet, item)) {
        if (item->cmsg_type == SCM_CREDENTIALS)
            message->pid = ((struct ucred *)CMSG_DATA(item))->pid;
        if (item->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t i = 0; i < (item->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
            int fd = io_own(((int *)CMSG_DATA(item))[i]);

            if (fd >= 0 && message->fd_count < MESSAGE_MAX_FDS) {
                message->fds[message->fd_count++] = fd;
            } else {
                io_close(&fd);
                rc = -EMFILE;
            }
        }
    }
    return rc;
}

static int take_spilled_body(struct message *message, struct arena *arena, size_t length)
{
    if (message->fd_count == 0 || length > MESSAGE_MAX_BYTES)
        return -EPROTO;
    int fd = message->fds[--message->fd_count];
    char *body = arena_alloc(arena, length);
    int rc = body ? 0 : -ENOMEM;

    /* Only memory files have seals, and reading one cannot block. */
    if (body && (fcntl(fd, F_GET_SEALS) < 0 || pread(fd, body, length, 0) != (ssize_t)length))
        rc = -EPROTO;
    close(fd);
    message->body = (struct unpack){.next = body, .left = length};
    return rc;
}

int message_receive(int socket, struct arena *arena, struct message *message, int flags)
{
    struct header header;
    char *body = arena_alloc(arena, MESSAGE_INLINE_BYTES);
    struct iovec parts[] = {{&header, sizeof(header)}, {body, MESSAGE_INLINE_BYTES}};
    union control control;
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = 2,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    ssize_t got;

    message->fd_count = 0;
    message->pid = 0;
    if (!body)
        return -ENOMEM;
    /* A peer that closes with our packets unread is reported once, ahead of what it sent. */
    do
        got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | flags);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    size_t length = got > (ssize_t)sizeof(header) ? (size_t)got - sizeof(header) : 0;
    arena_shrink(arena, body, length);
    if (got < 0)
        return -errno;

    int rc = take_control(&packet, message);
    message->body = (struct unpack){.next = body, .left = length};
    if (got == 0)
        rc = -EPIPE;
    else if (got < (ssize_t)sizeof(header) || packet.msg_flags & MSG_TRUNC)
        rc = -EPROTO;
    else if (rc == 0 && header.length != length)
        rc = take_spilled_body(message, arena, header.length);
    if (rc < 0)
        message_close(message);
    else
        message->type = header.type;
    return rc;
}

void message_close(struct message *message)
{
    io_close_all(message->fds, message->fd_count);
    message->fd_count = 0;
}

/* A socket that only its own queue refers to is freed by the kernel's collector, along with what
 * else is queued there. The last close of a socket starts that. */
void message_close_later(int *fds, size_t count)
{
    int ends[2], queued[MESSAGE_MAX_FDS - 1];
    struct message_out out = {.fds = queued, .flags = MSG_DONTWAIT};

    for (size_t i = 0; i < count && out.fd_count + 1 < COUNT_OF(queued); i++) {
        if (fds[i] >= 0)
            queued[out.fd_count++] = fds[i];
    }
    if (out.fd_count == 0)
        return;
    if (io_socket_pair(SOCK_SEQPACKET, ends) == 0) {
        queued[out.fd_count++] = ends[1];
        message_post(ends[0], &out);
    }
    io_close_all(fds, count);
    io_close(&ends[1]);
    io_close(&ends[0]);
}
