/* The public calls that concern a daemon as a whole. */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "protocol/client.h"

/* The first of a list, with the memory of all of it. */
struct snapshot_storage {
    struct execd_snapshot first;
    struct execd_snapshot *last;
    struct arena arena;
};

struct info_storage {
    struct description description;
    struct arena arena;
};

static int add_snapshot(struct snapshot_storage *storage, const struct frame *frame,
                        struct execd_error *error)
{
    struct execd_snapshot *snapshot =
        storage->last ? ARENA_NEW(&storage->arena, struct execd_snapshot) : &storage->first;

    if (!snapshot)
        return error_no_memory(error);
    if (storage->last)
        storage->last->next = snapshot;
    storage->last = snapshot;
    return client_snapshot(frame, snapshot, &storage->arena, error);
}

static int fetch_snapshots(struct execd_sandbox *sandbox, struct call *call,
                           struct execd_snapshot **list, struct execd_error *error)
{
    struct client *client;
    int rc = client_of(sandbox, &client, error);

    *list = NULL;
    if (rc < 0)
        return rc;
    struct snapshot_storage *storage = calloc(1, sizeof(*storage));
    if (!storage)
        return error_no_memory(error);
    rc = call_begin(client, call, error);
    while (rc == 0 && frame_channel(&call->frame) == CHANNEL_JOB) {
        rc = add_snapshot(storage, &call->frame, error);
        if (rc == 0)
            rc = call_next(call, error);
    }
    if (rc == 0 && frame_channel(&call->frame) != CHANNEL_REPLY)
        rc = client_garbled(error);
    if (rc == 0 && call->request.op == OP_STATUS)
        rc = add_snapshot(storage, &call->frame, error);
    call_end(call, rc == 0);
    if (rc == 0 && storage->last)
        *list = &storage->first;
    else
        execd_snapshot_free(&storage->first);
    return rc;
}

int execd_daemon_status(struct execd_sandbox *sandbox, const char *id, const char *token,
                        struct execd_snapshot **snapshot, struct execd_error *error)
{
    struct call call = {.request = {.op = OP_STATUS, .id = id, .token = token}};

    return fetch_snapshots(sandbox, &call, snapshot, error);
}

int execd_daemon_jobs(struct execd_sandbox *sandbox, struct execd_snapshot **list,
                      struct execd_error *error)
{
    return fetch_snapshots(sandbox, &(struct call){.request.op = OP_JOBS}, list, error);
}

void execd_snapshot_free(struct execd_snapshot *list)
{
    if (list)
        arena_free(&((struct snapshot_storage *)list)->arena);
    free(list);
}

int client_list_sessions(struct execd_sandbox *sandbox, struct session_list *list,
                         struct execd_error *error)
{
    struct call call = {.request.op = OP_SESSIONS};
    int rc = call_begin(CONTAINER_OF(sandbox, struct client, sandbox), &call, error);

    while (rc == 0 && frame_channel(&call.frame) == CHANNEL_SESSION) {
        struct execd_session *entry = session_list_add(list);

        rc = entry ? fields_read(session_fields, &call.frame.payload, entry, &list->arena, error)
                   : error_no_memory(error);
        if (rc == 0)
            rc = call_next(&call, error);
    }
    if (rc == 0)
        rc = call_reply(&call, empty_fields, NULL, NULL, error);
    call_end(&call, rc == 0);
    return rc;
}

int client_end_session(struct execd_sandbox *sandbox, const char *name, struct execd_error *error)
{
    struct call call = {.request = {.op = OP_END_SESSION, .job.options.session = name}};
    int rc = call_begin(CONTAINER_OF(sandbox, struct client, sandbox), &call, error);

    if (rc == 0)
        rc = call_reply(&call, empty_fields, NULL, NULL, error);
    call_end(&call, rc == 0);
    return rc;
}

int execd_daemon_describe(struct execd_sandbox *sandbox, struct execd_daemon_info **info,
                          struct execd_error *error)
{
    struct call call = {.request.op = OP_INFO};
    struct client *client;
    int rc = client_of(sandbox, &client, error);

    *info = NULL;
    if (rc < 0)
        return rc;
    struct info_storage *storage = calloc(1, sizeof(*storage));
    if (!storage)
        return error_no_memory(error);
    struct description *description = &storage->description;
    description->info.options = &description->options;
    description->options.size = sizeof(description->options);
    rc = call_begin(client, &call, error);
    if (rc == 0)
        rc = call_reply(&call, description_fields, description, &storage->arena, error);
    call_end(&call, rc == 0);
    if (rc == 0 && !(description->info.directory && description->info.digest &&
                     description->info.state_directory))
        rc = client_garbled(error);
    if (rc == 0)
        *info = &description->info;
    else
        execd_daemon_info_free(&description->info);
    return rc;
}

void execd_daemon_info_free(struct execd_daemon_info *info)
{
    if (info)
        arena_free(&((struct info_storage *)info)->arena);
    free(info);
}

int execd_daemon_down(struct execd_sandbox *sandbox, bool force, struct execd_error *error)
{
    struct call call = {.request = {.op = OP_DOWN, .force = force}};
    struct client *client;
    int rc = client_of(sandbox, &client, error);

    if (rc < 0)
        return rc;
    rc = call_begin(client, &call, error);
    /* The daemon holds this connection until it has removed its files. */
    if (rc == 0 && io_wait(call.fd, POLLIN, clock_after_ms(CLIENT_PATIENCE_S * 1000UL)) <= 0)
        rc = error_set(error, ETIMEDOUT, "the daemon did not end within %d s", CLIENT_PATIENCE_S);
    call_end(&call, false);
    return rc;
}

int execd_namespace_fetch(const char *socket_path, struct execd_namespace *served,
                          struct execd_error *error)
{
    struct call call = {.fd = client_dial(socket_path, error)};

    *served = (struct execd_namespace){.mount_fd = -1, .user_fd = -1};
    if (call.fd < 0)
        return call.fd;
    shutdown(call.fd, SHUT_WR); /* a daemon's main socket would wait for a request */
    int rc = call_next(&call, error);
    if (rc == -ECONNRESET || (rc == 0 && call.frame.fd_count == 0))
        rc = error_set(error, EPROTO,
                       "%s does not serve a namespace; give the daemon's --ns-socket", socket_path);
    if (rc == 0) {
        served->mount_fd = io_take(&call.frame.fds[0]);
        served->user_fd = call.frame.fd_count > 1 ? io_take(&call.frame.fds[1]) : -1;
    }
    call_end(&call, false);
    return rc;
}
