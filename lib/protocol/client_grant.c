/* The requests that a daemon may put to its user before it answers. */
#include <poll.h>

#include "base/clock.h"
#include "base/io.h"
#include "protocol/client.h"

static int begin(struct execd_sandbox *sandbox, struct call *call, struct execd_error *error)
{
    int rc = call_begin(CONTAINER_OF(sandbox, struct client, sandbox), call, error);

    return rc == 0 && frame_channel(&call->frame) == CHANNEL_ASKING ? -EINPROGRESS : rc;
}

/* A person takes any time. */
static int end(struct call *call, int rc, const struct field *fields, void *record,
               struct arena *arena, struct execd_error *error)
{
    if (rc == -EINPROGRESS) {
        io_wait(call->fd, POLLIN, CLOCK_NEVER);
        rc = call_next(call, error);
    }
    if (rc == 0)
        rc = call_reply(call, fields, record, arena, error);
    call_end(call, rc == 0);
    return rc;
}

int client_grants_begin(struct execd_sandbox *sandbox, const struct grant_change *change,
                        struct call *call, struct execd_error *error)
{
    enum operation op = change->revoke ? OP_REVOKE : change->grants ? OP_GRANT : OP_GRANTS;

    *call = (struct call){.request = {.op = op, .change = *change}};
    return begin(sandbox, call, error);
}

int client_grants_end(struct call *call, int rc, struct grant_reply *reply,
                      struct execd_error *error)
{
    return end(call, rc, grant_reply_fields, reply, &reply->arena, error);
}

int client_change_grants(struct execd_sandbox *sandbox, const struct grant_change *change,
                         struct grant_reply *reply, struct execd_error *error)
{
    struct call call;

    return client_grants_end(&call, client_grants_begin(sandbox, change, &call, error), reply,
                             error);
}

int client_accept_held(struct execd_sandbox *sandbox, const char *const *names,
                       struct execd_error *error)
{
    struct call call = {.request = {.op = OP_ACCEPT, .names = names}};
    uint64_t count = 0;
    int rc = end(&call, begin(sandbox, &call, error), total_fields, &count, NULL, error);

    return rc < 0 ? rc : (int)count;
}
