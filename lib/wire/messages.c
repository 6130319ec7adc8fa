#include "wire/messages.h"

#include "base/error.h"
#include "base/io.h"

enum {
    MASK_SHIFT = 8,
    MAX_SLOTS = 24
};

int wire_send_numbers(int socket, enum wire_type type, uint64_t first, uint64_t second)
{
    /* Room for both on the stack, so that stopping a job cannot fail for want of memory. */
    char bytes[32];
    struct buffer body = {.data = bytes, .capacity = sizeof(bytes)};

    pack_number(&body, first);
    pack_number(&body, second);
    return message_send(socket, type, &body, NULL, 0);
}

int wire_send_fault(int socket, const struct execd_error *error)
{
    return message_post(
        socket, &(struct message_out){.type = WIRE_FAULT, .data = error, .length = sizeof(*error)});
}

int wire_read_fault(struct message *message, struct execd_error *error)
{
    struct execd_error sent = {EPROTO, "a helper process sent a malformed message"};

    if (wire_type(message->type) == WIRE_FAULT && message->body.left == sizeof(sent))
        memcpy(&sent, message->body.next, sizeof(sent));
    return error_set(error, sent.code, "%.*s", (int)sizeof(sent.message) - 1, sent.message);
}

int wire_send_slots(int socket, enum wire_type type, const void *data, size_t length,
                    const int *fds, size_t slot_count)
{
    int present[MAX_SLOTS];
    struct message_out out = {.type = type, .data = data, .length = length, .fds = present};

    for (size_t i = 0; i < slot_count; i++) {
        if (fds[i] >= 0) {
            out.type |= 1U << (MASK_SHIFT + i);
            present[out.fd_count++] = fds[i];
        }
    }
    return message_post(socket, &out);
}

void wire_take_slots(struct message *message, int *fds, size_t slot_count)
{
    size_t next = 0;

    for (size_t i = 0; i < slot_count; i++) {
        bool present = message->type & 1U << (MASK_SHIFT + i) && next < message->fd_count;

        fds[i] = present ? io_take(&message->fds[next++]) : -1;
    }
}
