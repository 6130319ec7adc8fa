#include "protocol/client.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

enum {
    NEW_SOCKET_MS = 500,
    PAUSE_US = 2000,
};

/* A socket's file appears a moment before its daemon listens, and scripts wait for the file. */
static int connect_when_ready(int fd, const struct sockaddr_un *address)
{
    struct stat status;

    while (TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, sizeof(*address))) <
           0) {
        if (errno != ECONNREFUSED || stat(address->sun_path, &status) < 0 ||
            !S_ISSOCK(status.st_mode))
            return -1;
        uint64_t made_us =
            (uint64_t)status.st_mtim.tv_sec * 1000000 + (uint64_t)status.st_mtim.tv_nsec / 1000;
        if ((clock_read_us(CLOCK_REALTIME) - made_us) / 1000 >= NEW_SOCKET_MS)
            return -1;
        usleep(PAUSE_US);
    }
    return 0;
}

int client_dial(const char *path, struct execd_error *error)
{
    static const struct timeval patience = {.tv_sec = CLIENT_PATIENCE_S};
    struct sockaddr_un address;
    int rc = frame_address(path, &address, error);

    if (rc < 0)
        return rc;
    int fd = io_own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return error_system(error, fd, "cannot create a socket");
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
        connect_when_ready(fd, &address) == 0)
        return fd;
    io_close(&fd);
    return error_system(error, errno == EAGAIN ? ETIMEDOUT : errno, "cannot connect to %s", path);
}

/* Later connections must reach the same socket, wherever the host has moved to by then. */
static char *lasting_path(const char *path)
{
    char *absolute = path[0] == '/' ? NULL : realpath(path, NULL);

    if (absolute && frame_address(absolute, &(struct sockaddr_un){0}, NULL) == 0)
        return absolute;
    free(absolute);
    return strdup(path);
}

int execd_sandbox_connect(const char *socket_path, struct execd_sandbox **sandbox,
                          struct execd_error *error)
{
    if (!socket_path || !sandbox)
        return error_set(error, EINVAL, "execd_sandbox_connect needs a path and a result");
    *sandbox = NULL;
    int fd = client_dial(socket_path, error);
    if (fd < 0)
        return fd;
    struct client *client = malloc(sizeof(*client));
    char *path = lasting_path(socket_path);
    if (!client || !path) {
        free(client);
        free(path);
        close(fd);
        return error_no_memory(error);
    }
    *client = (struct client){.sandbox = {&client_backend, .owner = getpid()},
                              .path = path,
                              .spare_fd = fd,
                              .lease_lock = PTHREAD_MUTEX_INITIALIZER,
                              .lease_fd = -1};
    *sandbox = &client->sandbox;
    return 0;
}

int client_of(struct execd_sandbox *sandbox, struct client **client, struct execd_error *error)
{
    if (!sandbox || sandbox->backend != &client_backend)
        return error_set(error, ENOTSUP, "this call needs a sandbox that a daemon serves");
    *client = CONTAINER_OF(sandbox, struct client, sandbox);
    return check_owner(sandbox->owner, error);
}

void client_recycle(struct client *client, int fd)
{
    fd = atomic_exchange(&client->spare_fd, fd);
    io_close(&fd);
}

void client_close(struct execd_sandbox *sandbox)
{
    struct client *client = CONTAINER_OF(sandbox, struct client, sandbox);

    client_recycle(client, -1);
    io_close(&client->lease_fd);
    pthread_mutex_destroy(&client->lease_lock);
    free(client->path);
    free(client);
}

int client_send(int fd, const struct buffer *frames, const int *fds, size_t fd_count)
{
    if (frames->failed)
        return -ENOMEM;
    for (size_t done = 0; done < frames->length;) {
        ssize_t sent = frame_send_some(fd, frames->data + done, frames->length - done, fds,
                                       done ? 0 : fd_count);

        if (sent < 0)
            return sent == -EAGAIN ? -ETIMEDOUT : (int)sent;
        done += (size_t)sent;
    }
    return 0;
}

int client_garbled(struct execd_error *error)
{
    return error_set(error, EPROTO, "the daemon's answer does not follow the protocol");
}

static int read_refusal(const struct frame *frame, struct execd_error *error)
{
    struct arena arena = {0};
    struct refusal refusal = {EIO, "the daemon refused"};
    int rc = fields_read(refusal_fields, &frame->payload, &refusal, &arena, error);

    /* -EAGAIN would tell a waiting caller that the job still runs. */
    if (rc == 0)
        rc = error_set(error, abs(refusal.code % 4096) == EAGAIN ? EBUSY : refusal.code % 4096,
                       "%s", refusal.message);
    arena_free(&arena);
    return rc;
}

int client_check(int rc, const struct frame *frame, struct execd_error *error)
{
    if (rc == -EPIPE || rc == -ECONNRESET)
        return error_set(error, ECONNRESET, "the daemon has gone away");
    if (rc == -EAGAIN || rc == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "the daemon did not answer within %d s",
                         CLIENT_PATIENCE_S);
    if (rc < 0)
        return error_system(error, rc, "cannot talk to the daemon");
    if (frame_channel(frame) == CHANNEL_ERROR)
        return error_set(error, EIO, "%s", frame->payload.data);
    return frame_channel(frame) == CHANNEL_REFUSAL ? read_refusal(frame, error) : 0;
}

static int await_frame(struct call *call)
{
    int rc;

    frame_reset(&call->frame);
    do
        rc = frame_read(call->fd, &call->frame, 0);
    while (rc == -EINTR);
    return rc;
}

/* Returns -ECONNRESET only if the daemon closed the connection without taking the request. */
static int exchange(struct call *call, const struct buffer *request)
{
    int rc = client_send(call->fd, request, call->fds, call->fd_count);

    if (rc == -EPIPE || rc == -ECONNRESET)
        return await_frame(call) == 0 ? 0 : -ECONNRESET; /* it may have said why */
    return rc < 0 ? rc : await_frame(call);
}

int call_begin(struct client *client, struct call *call, struct execd_error *error)
{
    struct buffer request = {0};
    int file_fd;

    call->client = client;
    call->fd = -1;
    call->request.version = PROTOCOL_VERSION;
    int rc = request_append(&request, &call->request, &file_fd, error);
    if (file_fd >= 0)
        call->fds[call->fd_count++] = file_fd;
    if (rc == 0) {
        /* The daemon drops a connection that stays idle, so the spare may be dead. */
        call->fd = atomic_exchange(&client->spare_fd, -1);
        rc = call->fd < 0 ? -ECONNRESET : exchange(call, &request);
        if (rc == -ECONNRESET) {
            io_close(&call->fd);
            call->fd = client_dial(client->path, error);
            rc = call->fd < 0 ? call->fd : exchange(call, &request);
        }
        if (call->fd >= 0)
            rc = client_check(rc, &call->frame, error);
    }
    /* What that socket sends unasked would pass for an empty reply. */
    if (rc == 0 && call->frame.fd_count && call->request.op != OP_INPUT)
        rc = error_set(error, EPROTO, "%s serves a namespace; give the daemon's --socket",
                       client->path);
    io_close(&file_fd);
    buffer_free(&request);
    return rc;
}

int call_next(struct call *call, struct execd_error *error)
{
    return client_check(await_frame(call), &call->frame, error);
}

int call_reply(struct call *call, const struct field *fields, void *record, struct arena *arena,
               struct execd_error *error)
{
    if (frame_channel(&call->frame) != CHANNEL_REPLY)
        return client_garbled(error);
    return fields_read(fields, &call->frame.payload, record, arena, error);
}

void call_end(struct call *call, bool reusable)
{
    if (reusable && call->fd >= 0)
        client_recycle(call->client, io_take(&call->fd));
    io_close(&call->fd);
    frame_free(&call->frame);
}

static int take_lease(struct client *client, struct execd_error *error)
{
    struct call call = {.request.op = OP_LEASE};
    struct ticket ticket = {.token = ""};
    struct arena arena = {0};
    int rc = call_begin(client, &call, error);

    if (rc == 0)
        rc = call_reply(&call, ticket_fields, &ticket, &arena, error);
    if (rc == 0) {
        snprintf(client->lease, sizeof(client->lease), "%s", ticket.token);
        client->lease_fd = io_take(&call.fd);
    }
    call_end(&call, false);
    arena_free(&arena);
    return rc;
}

int client_lease(struct client *client, char token[CLIENT_TOKEN_BYTES], struct execd_error *error)
{
    pthread_mutex_lock(&client->lease_lock);
    /* Nothing is sent on a lease, so one that is readable belonged to a daemon that has gone. */
    if (client->lease_fd >= 0 && io_wait(client->lease_fd, POLLIN, 0) > 0)
        io_close(&client->lease_fd);
    int rc = client->lease_fd < 0 ? take_lease(client, error) : 0;
    memcpy(token, client->lease, CLIENT_TOKEN_BYTES);
    pthread_mutex_unlock(&client->lease_lock);
    return rc;
}

int client_snapshot(const struct frame *frame, struct execd_snapshot *snapshot, struct arena *arena,
                    struct execd_error *error)
{
    struct json_object *object, *end;
    int rc = fields_parse(&frame->payload, &object, error);

    *snapshot = (struct execd_snapshot){.id = "", .command = ""};
    if (rc == 0)
        rc = fields_from_json(snapshot_fields, object, snapshot, 0, arena, error);
    if (rc == 0 && json_object_object_get_ex(object, "end", &end))
        rc = fields_from_json(ending_fields, end, snapshot, 0, arena, error);
    json_object_put(object);
    snapshot->json = arena_strdup(arena, frame->payload.data);
    return rc == 0 && !snapshot->json ? error_no_memory(error) : rc;
}
