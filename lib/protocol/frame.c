#include "protocol/frame.h"

#include <sys/socket.h>

#include "base/io.h"

enum {
    READ_BYTES = 64 * 1024
};

/* One more than a frame may carry, so that a surplus can be told from a loss. */
union control {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(sizeof(int) * (FRAME_MAX_FDS + 1))];
};

static uint64_t parse_number(const void *data, size_t bytes)
{
    uint64_t value = 0;

    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | ((const unsigned char *)data)[i];
    return value;
}

static int take_descriptors(struct msghdr *packet, struct frame *frame)
{
    int rc = packet->msg_flags & MSG_CTRUNC ? -EMFILE : 0;

    for (struct cmsghdr *item = CMSG_FIRSTHDR(packet); item; item = CMSG_NXTHDR(packet, item)) {
        if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t i = 0; i < (item->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
            int fd;

            memcpy(&fd, CMSG_DATA(item) + i * sizeof(fd), sizeof(fd));
            fd = io_own(fd);
            if (fd >= 0 && frame->fd_count < FRAME_MAX_FDS) {
                frame->fds[frame->fd_count++] = fd;
            } else {
                rc = fd < 0 ? -EMFILE : -ETOOMANYREFS;
                io_close(&fd);
            }
        }
    }
    return rc;
}

/* Adds the number of bytes read to `length`. */
static int receive(int socket, struct frame *frame, struct iovec room, size_t *length, int flags)
{
    union control control;
    struct msghdr packet = {.msg_iov = &room,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | flags);

    if (got <= 0)
        return got == 0 ? -EPIPE : error_negative(errno);
    *length += (size_t)got;
    return take_descriptors(&packet, frame);
}

int frame_read(int socket, struct frame *frame, int flags)
{
    struct buffer *payload = &frame->payload;

    while (frame->header_length < FRAME_HEADER_BYTES) {
        struct iovec room = {frame->header + frame->header_length,
                             FRAME_HEADER_BYTES - frame->header_length};
        int rc = receive(socket, frame, room, &frame->header_length, flags);

        if (rc < 0)
            return rc;
    }
    size_t length = parse_number(frame->header + 1, FRAME_HEADER_BYTES - 1);
    if (length > FRAME_MAX_BYTES)
        return -EMSGSIZE;
    /* Memory follows what has arrived, not what the header promises. */
    while (payload->length < length) {
        size_t wanted = MIN(length - payload->length, READ_BYTES);

        if (!buffer_reserve(payload, wanted))
            return -ENOMEM;
        struct iovec room = {payload->data + payload->length, wanted};
        int rc = receive(socket, frame, room, &payload->length, flags);
        if (rc < 0)
            return rc;
    }
    if (!buffer_reserve(payload, 0))
        return -ENOMEM;
    payload->data[length] = '\0';
    return 0;
}

void frame_reset(struct frame *frame)
{
    io_close_all(frame->fds, frame->fd_count);
    frame->fd_count = frame->header_length = frame->payload.length = 0;
    if (frame->payload.capacity > READ_BYTES || frame->payload.failed)
        buffer_free(&frame->payload);
}

void frame_free(struct frame *frame)
{
    frame_reset(frame);
    buffer_free(&frame->payload);
}

static void store_number(char *to, uint64_t value, size_t bytes)
{
    for (; bytes; value >>= 8)
        to[--bytes] = (char)(value & 0xff);
}

void frame_append_number(struct buffer *out, uint64_t value, size_t bytes)
{
    char digits[sizeof(value)];

    store_number(digits, value, bytes);
    buffer_append(out, digits, bytes);
}

size_t frame_begin(struct buffer *out, enum channel channel)
{
    size_t start = out->length;

    buffer_append(out, (char[FRAME_HEADER_BYTES]){(char)channel}, FRAME_HEADER_BYTES);
    return start;
}

bool frame_end(struct buffer *out, size_t start)
{
    if (out->failed)
        return true; /* whoever sends the buffer reports that */
    size_t length = out->length - start - FRAME_HEADER_BYTES;
    if (length > FRAME_MAX_BYTES) {
        out->length = start;
        return false;
    }
    store_number(out->data + start + 1, length, FRAME_HEADER_BYTES - 1);
    return true;
}

bool frame_append(struct buffer *out, enum channel channel, const void *payload, size_t length)
{
    size_t start = frame_begin(out, channel);

    buffer_append(out, payload, length);
    return frame_end(out, start);
}

void frame_append_data(struct buffer *out, struct frame_data data)
{
    size_t done = 0;

    do {
        size_t start = frame_begin(out, CHANNEL_DATA);
        size_t length = MIN(data.length - done, FRAME_MAX_DATA_BYTES);

        frame_append_number(out, (uint64_t)data.stream, 1);
        frame_append_number(out, data.offset + done, sizeof(data.offset));
        buffer_append(out, data.bytes + done, length);
        frame_end(out, start);
        done += length;
    } while (done < data.length);
}

bool frame_parse_data(const struct frame *frame, struct frame_data *data)
{
    const struct buffer *payload = &frame->payload;

    if (payload->length < FRAME_DATA_HEADER_BYTES)
        return false;
    *data = (struct frame_data){.stream = (int)parse_number(payload->data, 1),
                                .offset = parse_number(payload->data + 1, sizeof(data->offset)),
                                .bytes = payload->data + FRAME_DATA_HEADER_BYTES,
                                .length = payload->length - FRAME_DATA_HEADER_BYTES};
    return true;
}

ssize_t frame_send_some(int socket, const void *data, size_t length, const int *fds,
                        size_t fd_count)
{
    union control control = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)data, length}, .msg_iovlen = 1};
    ssize_t sent;

    if (fd_count) {
        control.align = (struct cmsghdr){CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    do
        sent = sendmsg(socket, &packet, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent < 0 ? -errno : sent;
}

int frame_address(const char *path, struct sockaddr_un *address, struct execd_error *error)
{
    size_t length = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length == 0)
        return error_set(error, EINVAL, "the socket's path is empty");
    if (length >= sizeof(address->sun_path))
        return error_set(error, ENAMETOOLONG, "a socket's path is limited to %zu bytes: %s",
                         sizeof(address->sun_path) - 1, path);
    memcpy(address->sun_path, path, length);
    return 0;
}
