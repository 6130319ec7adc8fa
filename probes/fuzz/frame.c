/* Feeds bytes through a socket to the frame reader, and each frame to the parser of its channel.
 * A request that is accepted must still be accepted, and mean the same, once written out again. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "protocol/client.h"

enum {
    MAX_INPUT_BYTES = 64 * 1024 /* a socket takes this much without a reader */
};

static void check_round_trip(struct frame frame, const struct daemon_request *request,
                             struct arena *arena)
{
    struct buffer first = {0}, second = {0};
    struct daemon_request again;
    int file_fd; /* stays -1, since the input is short */

    if (request_append(&first, request, &file_fd, NULL) < 0)
        abort();
    frame.payload = (struct buffer){.data = first.data + FRAME_HEADER_BYTES,
                                    .length = first.length - FRAME_HEADER_BYTES};
    if (request_read(&frame, arena, &again, NULL) < 0 ||
        request_append(&second, &again, &file_fd, NULL) < 0 || first.length != second.length ||
        memcmp(first.data, second.data, first.length) != 0)
        abort();
    buffer_free(&first);
    buffer_free(&second);
}

static void parse_request(struct frame frame, struct arena *arena)
{
    struct execd_error error;
    struct daemon_request request;

    /* Of the descriptors, the parser reads only a long request's, and counts the rest. */
    memset(frame.fds, -1, sizeof(frame.fds));
    for (frame.fd_count = 0; frame.fd_count <= FRAME_MAX_FDS; frame.fd_count++) {
        if (request_read(&frame, arena, &request, &error) < 0)
            continue;
        request.version = PROTOCOL_VERSION; /* the only one that is written */
        check_round_trip(frame, &request, arena);
    }
}

static void parse(const struct frame *frame)
{
    const struct buffer *payload = &frame->payload;
    struct arena arena = {0};
    struct execd_error error;

    switch (frame_channel(frame)) {
    case CHANNEL_REQUEST:
        parse_request(*frame, &arena);
        break;
    case CHANNEL_REPLY:
        fields_read(ticket_fields, payload, &(struct ticket){0}, &arena, &error);
        fields_read(description_fields, payload, &(struct description){0}, &arena, &error);
        break;
    case CHANNEL_STARTED:
        fields_read(started_fields, payload, &(struct execd_started){0}, NULL, &error);
        break;
    case CHANNEL_EXITED:
        exited_read(payload, &(struct execd_result){0}, &arena, &error);
        break;
    case CHANNEL_STOP:
        fields_read(stop_fields, payload, &(int64_t){0}, NULL, &error);
        break;
    case CHANNEL_RESIZE:
        fields_read(window_fields, payload, &(struct window){0}, NULL, &error);
        break;
    case CHANNEL_DATA:
        frame_parse_data(frame, &(struct frame_data){0});
        break;
    case CHANNEL_OUTPUT:
        fields_read(total_fields, payload, &(uint64_t){0}, NULL, &error);
        break;
    case CHANNEL_JOB:
        client_snapshot(frame, &(struct execd_snapshot){0}, &arena, &error);
        break;
    default:
        client_check(0, frame, &error);
    }
    arena_free(&arena);
}

void fuzz_frame(struct fuzz *in)
{
    struct frame frame = {0};
    int ends[2];

    if (in->size == 0 || in->size > MAX_INPUT_BYTES || io_socket_pair(SOCK_STREAM, ends) < 0)
        return;
    io_write_all(ends[1], in->data, in->size);
    close(ends[1]);
    while (frame_read(ends[0], &frame, 0) == 0) {
        parse(&frame);
        frame_reset(&frame);
    }
    close(ends[0]);

    /* Once more as a channel and a payload, since most mutations break a length. */
    frame_reset(&frame);
    frame.header[0] = (uint8_t)in->data[0];
    buffer_append(&frame.payload, in->data + 1, in->size - 1);
    buffer_string(&frame.payload);
    if (frame.payload.data)
        parse(&frame);
    frame_free(&frame);
}
