#include "process/request.h"

#include <errno.h>

int request_send(int socket, const struct request *request)
{
    struct buffer body = {0};

    pack_bytes(&body, &request->settings, sizeof(request->settings));
    pack_string(&body, request->text);
    pack_strings(&body, request->words);
    pack_strings(&body, request->env);
    pack_string(&body, request->cwd);
    pack_string(&body, request->name);
    pack_string(&body, request->kept_hint);
    int rc = body.failed ? -ENOMEM
                         : wire_send_slots(socket, WIRE_START, body.data, body.length, request->fds,
                                           REQUEST_SLOTS);
    buffer_free(&body);
    return rc;
}

int request_unpack(struct message *message, struct arena *arena, struct request *request)
{
    struct unpack in = message->body;

    wire_take_slots(message, request->fds, REQUEST_SLOTS);
    unpack_struct(&in, &request->settings, sizeof(request->settings));
    request->text = unpack_string(&in);
    request->words = unpack_strings(&in, arena);
    request->env = unpack_strings(&in, arena);
    request->cwd = unpack_string(&in);
    request->name = unpack_string(&in);
    request->kept_hint = unpack_optional(&in);
    return in.failed ? -EPROTO : 0;
}
