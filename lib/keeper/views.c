#include "keeper/views.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"

int views_init(struct keeper *keeper)
{
    size_t count = keeper->setup->policy->grants_count;

    keeper->views = calloc(count, sizeof(*keeper->views));
    keeper->has_view = calloc(count, sizeof(*keeper->has_view));
    if (!keeper->views || !keeper->has_view)
        return -ENOMEM;
    keeper->views[POLICY_FLOOR] = keeper->setup->floor;
    keeper->has_view[POLICY_FLOOR] = true;
    keeper->generation = keeper->setup->generation;
    return 0;
}

/* The reply comes on a socket of its own, apart from what the supervisor sends unasked. */
static int ask(struct keeper *keeper, enum wire_type type, size_t grants, int fds[3],
               struct execd_error *error)
{
    struct arena_mark mark = arena_mark(&keeper->scratch);
    struct buffer body = {0};
    struct message reply;
    int ends[2];
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);

    pack_number(&body, grants);
    if (rc == 0)
        rc = message_send(keeper->supervisor, type, &body, &ends[1], 1);
    buffer_free(&body);
    io_close(&ends[1]);
    if (rc == 0)
        rc = message_receive(ends[0], &keeper->scratch, &reply, 0);
    io_close(&ends[0]);
    if (rc != 0)
        rc = error_system(error, rc, "cannot reach the supervisor");
    else if (wire_type(reply.type) != WIRE_OK)
        rc = wire_read_fault(&reply, error);
    else
        wire_take_slots(&reply, fds, 3);
    arena_release(&keeper->scratch, mark);
    return rc;
}

int views_refresh(struct keeper *keeper, struct execd_error *error)
{
    const struct sandbox *sandbox = keeper->setup->sandbox;
    int none[3];
    int rc = sandbox_is_stale(sandbox) ? ask(keeper, WIRE_REFRESH, 0, none, error) : 0;
    uint64_t generation = sandbox_generation(sandbox);

    if (rc < 0 || generation == keeper->generation)
        return rc;
    keeper->generation = generation;
    for (size_t i = 0; i < keeper->setup->policy->grants_count; i++) {
        const struct sandbox_view *view = &keeper->views[i];

        if (keeper->has_view[i])
            io_close_all((int[]){view->mount_fd, view->net_fd, view->ruleset_fd}, 3);
        keeper->has_view[i] = false;
    }
    return 1;
}

int views_get(struct keeper *keeper, size_t grants, const struct sandbox_view **view,
              struct execd_error *error)
{
    if (!keeper->has_view[grants]) {
        int fds[3];
        int rc = ask(keeper, WIRE_GET_VIEW, grants, fds, error);

        if (rc < 0)
            return rc;
        keeper->views[grants] = (struct sandbox_view){fds[0], fds[1], fds[2]};
        keeper->has_view[grants] = true;
    }
    *view = &keeper->views[grants];
    return 0;
}
