/* Frames on a unix stream socket: see doc/protocol.md. The byte that opens a request, its length
 * and its JSON have the shape of a frame too, so one reader serves both. */
#ifndef PROTOCOL_FRAME_H
#define PROTOCOL_FRAME_H

#include <stdint.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/error.h"

enum channel {
    CHANNEL_REQUEST = 1,
    CHANNEL_EXIT = 4,
    CHANNEL_ERROR = 5,
    CHANNEL_SIGNAL = 7,
    /* The rest need version 2. */
    CHANNEL_REPLY = 8,
    CHANNEL_REFUSAL = 9,
    CHANNEL_STARTED = 10,
    CHANNEL_EXITED = 11,
    CHANNEL_STOP = 12,
    CHANNEL_RESIZE = 13,
    CHANNEL_DATA = 14,
    CHANNEL_OUTPUT = 15,
    CHANNEL_JOB = 16,
    CHANNEL_SESSION = 17,
    CHANNEL_ASKING = 18,
};

enum {
    FRAME_HEADER_BYTES = 5,
    FRAME_MAX_BYTES = 1 << 20,
    /* Three streams, a script, a directory, a long request, and those to pass. */
    FRAME_MAX_FDS = 6 + EXECD_MAX_PASSED_FDS,
    FRAME_DATA_HEADER_BYTES = 9,
    FRAME_MAX_DATA_BYTES = FRAME_MAX_BYTES - FRAME_DATA_HEADER_BYTES,
};

/* A frame as it arrives. Start it zeroed. */
struct frame {
    unsigned char header[FRAME_HEADER_BYTES];
    size_t header_length;
    struct buffer payload;
    size_t fd_count;
    int fds[FRAME_MAX_FDS]; /* close-on-exec; take with io_take, and frame_reset closes the rest */
};

static inline int frame_channel(const struct frame *frame)
{
    return frame->header[0];
}

/* Reads on, and never past the frame's end, so the socket stays readable while another waits.
 * `flags` is MSG_DONTWAIT or 0. Returns 0 when the frame is whole, with a NUL after its payload;
 * -EAGAIN or -EINTR to be called again; -EPIPE at end of file, -ECONNRESET if the peer closed with
 * our bytes unread, -EMSGSIZE, -ETOOMANYREFS for surplus descriptors, -EMFILE for lost ones, or
 * -errno. */
int frame_read(int socket, struct frame *frame, int flags);

/* Makes it ready for the next frame. */
void frame_reset(struct frame *frame);
void frame_free(struct frame *frame);

/* What is appended between these two is the payload. frame_end takes what frame_begin returned;
 * past FRAME_MAX_BYTES it takes the frame back and returns false. */
size_t frame_begin(struct buffer *out, enum channel channel);
bool frame_end(struct buffer *out, size_t start);
bool frame_append(struct buffer *out, enum channel channel, const void *payload, size_t length);

void frame_append_number(struct buffer *out, uint64_t value, size_t bytes);

/* The payload of CHANNEL_DATA. */
struct frame_data {
    int stream; /* 1 and 2 are captured stdout and stderr, and 0 is the log */
    uint64_t offset;
    const char *bytes;
    size_t length;
};

/* Appends as many frames as it takes, and at least one. */
void frame_append_data(struct buffer *out, struct frame_data data);
bool frame_parse_data(const struct frame *frame, struct frame_data *data);

/* One sendmsg, which never raises SIGPIPE. Returns the number of bytes sent, or -errno. */
ssize_t frame_send_some(int socket, const void *data, size_t length, const int *fds,
                        size_t fd_count);

int frame_address(const char *path, struct sockaddr_un *address, struct execd_error *error);

#endif
