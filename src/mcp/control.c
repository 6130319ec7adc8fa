#include "control.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "daemon/listener.h"
#include "daemon/peer.h"
#include "daemon/store.h"
#include "protocol/messages.h"

enum {
    MAX_PEERS = 8 /* a further one takes the place of the oldest */
};

struct peer {
    struct control *control;
    struct event readable;
    struct frame frame;
    bool open;
};

struct control {
    struct jobs_table *jobs;
    struct description description;
    struct listener listener;
    struct event accepting;
    struct peer peers[MAX_PEERS];
    size_t peer_count; /* so far */
};

static void hang_up(struct peer *peer)
{
    if (!peer->open)
        return;
    event_del(&peer->readable);
    close(event_get_fd(&peer->readable));
    frame_free(&peer->frame);
    *peer = (struct peer){0};
}

static int perform(struct peer *peer, int fd, struct buffer *out, struct execd_error *error)
{
    struct execd_sandbox *sandbox = peer->control->jobs->sandbox;
    struct daemon_request request;
    int rc = request_read(&peer->frame, out->arena, &request, error);

    if (rc < 0)
        return rc;
    if (request.op == OP_INFO) {
        message_append(out, CHANNEL_REPLY, description_fields, &peer->control->description, 0);
        return 0;
    }
    if (request.op != OP_GRANT && request.op != OP_REVOKE && request.op != OP_GRANTS)
        return error_set(error, ENOTSUP, "an MCP server's socket takes only grant and revoke");
    bool is_user = peer_is_user(fd, false);
    request.change.by = is_user ? "user" : "confined";
    if (is_user)
        return peer_change_grants(sandbox, &request.change, false, out, error);
    grants_audit_refusal(sandbox, &request.change);
    return peer_refuse(error);
}

/* One request a connection, whose reply must fit in the socket. */
static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct peer *peer = context;
    struct arena arena = {0};
    struct buffer out = {.arena = &arena};
    struct execd_error error;
    int rc = frame_read(fd, &peer->frame, MSG_DONTWAIT);

    (void)what;
    if (rc == -EAGAIN || rc == -EINTR)
        return;
    if (rc == 0 && perform(peer, fd, &out, &error) < 0)
        message_append(&out, CHANNEL_REFUSAL, refusal_fields,
                       &(struct refusal){error.code, error.message}, 0);
    if (out.length && !out.failed)
        frame_send_some(fd, out.data, out.length, NULL, 0);
    arena_free(&arena);
    hang_up(peer);
}

static void on_peer(evutil_socket_t listener, short what, void *context)
{
    struct control *control = context;
    struct peer *peer = &control->peers[control->peer_count++ % MAX_PEERS];
    int fd = io_own(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));

    (void)what;
    hang_up(peer);
    if (fd < 0 || !listener_admits(&control->listener, fd)) {
        io_close(&fd);
        return;
    }
    *peer = (struct peer){control, .open = true};
    event_assign(&peer->readable, control->jobs->base, fd, EV_READ | EV_PERSIST, on_readable, peer);
    if (event_add(&peer->readable, NULL) < 0)
        hang_up(peer);
}

struct control *control_open(struct jobs_table *jobs, const char *workdir)
{
    struct control *control = calloc(1, sizeof(*control));
    char path[PATH_MAX];

    if (!control)
        return NULL;
    control->jobs = jobs;
    control->listener.fd = -1;
    control->description = (struct description){
        .info = {.directory = "/", .digest = "", .state_directory = "", .pid = getpid()},
        .options.workdir = workdir};
    /* By pid, so that one which a killed server has left is replaced in time. */
    if (store_root(path, NULL) == 0 &&
        snprintf(path + strlen(path), sizeof(path) - strlen(path), "/mcp-%d.sock", getpid()) > 0 &&
        listener_name(&control->listener, path, NULL) == 0 &&
        listener_create(&control->listener, path, NULL) == 0 &&
        event_assign(&control->accepting, jobs->base, control->listener.fd, EV_READ | EV_PERSIST,
                     on_peer, control) == 0 &&
        event_add(&control->accepting, NULL) == 0)
        return control;
    listener_close(&control->listener);
    free(control);
    return NULL;
}

const char *control_path(const struct control *control)
{
    return control ? control->listener.path : NULL;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    for (size_t i = 0; i < MAX_PEERS; i++)
        hang_up(&control->peers[i]);
    event_del(&control->accepting);
    listener_close(&control->listener);
    free(control);
}
