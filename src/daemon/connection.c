/* Reading from clients and writing to them, such that one who misbehaves harms only itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "server.h"

enum {
    KEPT_BUFFER_BYTES = 64 * 1024
};

/* Has the read callback find end of file, and close the connection from there. */
static void doom(struct connection *connection)
{
    shutdown(connection->fd, SHUT_RDWR);
    event_active(&connection->readable, EV_READ, 0);
}

static void count_role(struct connection *connection, bool entering)
{
    struct server *server = connection->server;
    bool idle = connection->role == ROLE_IDLE;
    struct connection_list *list = idle ? &server->idle : &server->busy;
    size_t step = entering ? 1 : SIZE_MAX;

    if (entering)
        TAILQ_INSERT_TAIL(list, connection, in_server);
    else
        TAILQ_REMOVE(list, connection, in_server);
    *(idle ? &server->idle_count : &server->busy_count) += step;
    if (connection->role == ROLE_WATCHER || connection->role == ROLE_LEASE)
        server->watcher_count += step;
}

void connection_set_role(struct connection *connection, enum role role)
{
    static const struct timeval patience = {.tv_sec = SERVER_REQUEST_PATIENCE_S};

    count_role(connection, false);
    connection->role = role;
    count_role(connection, true);
    if (role != ROLE_IDLE)
        event_del(&connection->patience);
    else if (event_add(&connection->patience, &patience) < 0)
        doom(connection);
}

void connection_close(struct connection *connection)
{
    jobs_unwatch(&connection->watcher);
    consent_drop(connection);
    for (struct job *job; (job = TAILQ_FIRST(&connection->owned));) {
        job_set_owner(job, NULL);
        jobs_client_gone(&job->entry);
    }
    count_role(connection, false);
    event_del(&connection->readable);
    event_del(&connection->writable);
    event_del(&connection->patience);
    close(connection->fd);
    frame_free(&connection->frame);
    buffer_free(&connection->out);
    free(connection);
}

/* A client is not read while it has something left to read, which bounds what it can pile up. */
static void wait_for_room(struct connection *connection, bool waiting)
{
    if (waiting == (event_pending(&connection->writable, EV_WRITE, NULL) != 0))
        return;
    event_del(waiting ? &connection->readable : &connection->writable);
    if (event_add(waiting ? &connection->writable : &connection->readable, NULL) < 0)
        doom(connection);
}

void connection_flush(struct connection *connection)
{
    struct buffer *out = &connection->out;
    ssize_t sent = 0;

    while (!out->failed && sent >= 0 && connection->out_sent < out->length) {
        sent = frame_send_some(connection->fd, out->data + connection->out_sent,
                               out->length - connection->out_sent, NULL, 0);
        connection->out_sent += (size_t)MAX(sent, 0);
    }
    wait_for_room(connection, sent == -EAGAIN);
    if (sent == -EAGAIN)
        return;
    /* What a client sent before it left, such as a signal, is still read and obeyed. */
    if (out->failed || sent < 0)
        doom(connection);
    out->length = connection->out_sent = 0;
    if (out->failed || out->capacity > KEPT_BUFFER_BYTES)
        buffer_free(out);
    if (connection->role == ROLE_DRAINING)
        connection_set_role(connection, ROLE_IDLE);
}

void connection_append_failure(struct connection *connection, const struct execd_error *error)
{
    if (connection->plain)
        frame_append(&connection->out, CHANNEL_ERROR, error->message, strlen(error->message));
    else
        message_append(&connection->out, CHANNEL_REFUSAL, refusal_fields,
                       &(struct refusal){error->code, error->message}, 0);
}

static void reject(struct connection *connection, const struct execd_error *error)
{
    connection_append_failure(connection, error);
    connection_flush(connection);
    connection_close(connection);
}

static int explain_read(int rc, struct execd_error *error)
{
    if (rc == -EMSGSIZE)
        return error_set(error, rc, "a request or a frame is limited to %d bytes", FRAME_MAX_BYTES);
    if (rc == -ETOOMANYREFS)
        return error_set(error, rc, "too many descriptors came with the request");
    if (rc == -EMFILE)
        return error_set(error, rc, "the daemon has run out of descriptors");
    return error_system(error, rc, "the daemon cannot read the request");
}

/* One frame a turn, so that no client can hold the loop. */
static void on_readable(evutil_socket_t fd, short events, void *context)
{
    struct connection *connection = context;
    struct frame *frame = &connection->frame;
    struct execd_error error;
    int rc = frame_read(fd, frame, MSG_DONTWAIT);

    (void)events;
    if (rc == -EPIPE || rc == -ECONNRESET) {
        connection_close(connection);
        return;
    }
    if (connection->role == ROLE_IDLE && connection->plain && frame->header_length &&
        frame_channel(frame) != CHANNEL_REQUEST)
        rc = error_set(&error, EPROTO,
                       "a request starts with the byte 0x01, with its descriptors attached");
    else if (rc == -EAGAIN || rc == -EINTR)
        return;
    else
        rc = rc < 0 ? explain_read(rc, &error) : dispatch_frame(connection, &error);
    frame_reset(frame);
    if (rc < 0)
        reject(connection, &error);
    else
        connection_flush(connection);
}

static void on_writable(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    connection_flush(context);
}

/* One that has sent nothing is closed in silence: a client that keeps a spare connection then
 * knows that a request which crossed the close was not taken, and sends it again. */
static void drop_idle(struct connection *connection)
{
    struct execd_error error;

    if (connection->frame.header_length == 0) {
        connection_close(connection);
        return;
    }
    error_format(&error, ETIMEDOUT, false, "the request came too slowly: the limit is %d s",
                 SERVER_REQUEST_PATIENCE_S);
    reject(connection, &error);
}

static void on_impatience(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    drop_idle(context);
}

void connection_turn_away(int fd, const char *reason)
{
    struct buffer frame = {0};

    frame_append(&frame, CHANNEL_ERROR, reason, strlen(reason));
    frame_send_some(fd, frame.data, frame.length, NULL, 0);
    buffer_free(&frame);
    close(fd);
}

static int accept_peer(const struct listener *listener)
{
    return io_own(accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

/* The listener stays readable until its queue is empty, so the waiting peer has to be taken. */
static void relieve_shortage(struct server *server, const struct listener *listener)
{
    if (server->idle_count) {
        drop_idle(TAILQ_FIRST(&server->idle));
        return;
    }
    io_close(&server->reserve_fd);
    int fd = accept_peer(listener);
    if (fd >= 0)
        connection_turn_away(fd, "the daemon has run out of descriptors");
    server->reserve_fd = open("/", O_PATH | O_CLOEXEC);
}

int connection_next_peer(struct server *server, const struct listener *listener)
{
    int fd = accept_peer(listener);

    if (fd == -EMFILE || fd == -ENFILE)
        relieve_shortage(server, listener);
    if (fd < 0)
        return -1;
    if (listener_admits(listener, fd))
        return fd;
    connection_turn_away(fd, "this daemon serves only its own user and root");
    return -1;
}

void connection_accept(evutil_socket_t fd, short events, void *context)
{
    struct server *server = context;

    (void)events;
    fd = connection_next_peer(server, &server->listener);
    if (fd < 0)
        return;
    if (server->idle_count >= server->max_idle)
        drop_idle(TAILQ_FIRST(&server->idle));
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection) {
        connection_turn_away(fd, "the daemon is out of memory");
        return;
    }
    connection->server = server;
    connection->fd = fd;
    connection->plain = true;
    TAILQ_INIT(&connection->owned);
    event_assign(&connection->readable, server->base, fd, EV_READ | EV_PERSIST, on_readable,
                 connection);
    event_assign(&connection->writable, server->base, fd, EV_WRITE | EV_PERSIST, on_writable,
                 connection);
    evtimer_assign(&connection->patience, server->base, on_impatience, connection);
    count_role(connection, true);
    connection_set_role(connection, ROLE_IDLE);
    if (event_add(&connection->readable, NULL) < 0)
        connection_close(connection);
    else
        on_readable(fd, EV_READ, connection); /* the request has usually come by now */
}
