#include "workdir/undo/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/message.h"
#include "workdir/undo/mirror.h"

enum {
    REST_MS = 5,      /* between two readings of a running job's events */
    QUIET_MS = 2000,  /* after which the user's changes are saved, so that no job waits for that */
    EDGE_US = 500000, /* a change so near to a job's start or end is taken for its own */
    SLOW_WALK_US = 500000,
    MOST_SLOW_WALKS = 3,        /* in a row */
    LOCK_PATIENCE_MS = 3600000, /* another sandbox may be taking the first snapshot */
    FIXED_POLLS = 2,
};

/* A keeper's connection, and its job. */
struct client {
    struct client *next;
    int fd;
    bool running;
    bool told; /* that it may not be covered */
    char *command;
    struct journal_entry entry; /* but for its deltas */
    int failure;
};

struct recorder {
    const struct policy *policy;
    int door;
    struct undo_store store;
    struct mirror mirror;
    struct arena arena, scratch;
    int failure; /* to open */
    struct client *clients;
    size_t client_count, running_count;
    uint64_t seen_entry, last_start;
    uint64_t looked_us; /* when the last look began, since the epoch */
    int slow_walks;
};

/* ---- Looks ---- */

/* What an undo did while a job ran is not the job's, nor is the work in other worktrees. */
static void discount_others(struct recorder *recorder, struct deltas *deltas)
{
    struct journal_entry other;

    for (uint64_t at = recorder->seen_entry + 1; at <= recorder->store.head.last_entry; at++) {
        if (journal_read(&recorder->store, &recorder->scratch, at, &other) < 0 ||
            other.kind == ENTRY_JOB || other.kind == ENTRY_PREVIEW)
            continue;
        for (size_t i = 0; i < deltas->count; i++) {
            const struct delta *theirs = deltas_find(other.deltas, deltas->items[i].path);

            if (theirs)
                deltas->items[i].before = theirs->after;
        }
    }
    deltas_merge(&recorder->scratch, deltas);
    repository_drop_others(&recorder->scratch, recorder->policy->workdir, deltas);
}

/* Git's bookkeeping, or a tool's in its own directory. */
static bool is_trivial(struct undo_store *store, const struct delta *delta)
{
    size_t length = version_gitdir_length(delta->path);

    if (length && !delta->before.kind && text_after(delta->path + length, "/objects/"))
        return delta->after.kind == VERSION_DIRECTORY || version_is_git_object(delta->path);
    return version_is_alike(store, delta->path, &delta->before, &delta->after) ||
           (delta->before.kind == VERSION_REBUILT && delta->after.kind == VERSION_REBUILT);
}

/* Whether undo would take away a version that was written while the user had time to write it. */
static bool was_written_midway(const struct recorder *recorder, uint64_t started_us,
                               const struct delta *delta)
{
    uint64_t from_us = started_us + EDGE_US, to_us = recorder->looked_us - EDGE_US;
    struct stat status;

    return from_us < to_us && version_has_data(&delta->after) &&
           fstatat(recorder->store.checkout.top_fd, delta->path, &status, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           disk_changed_us(&status) > from_us && disk_changed_us(&status) < to_us;
}

static int write_entry(struct recorder *recorder, struct client *owner, struct deltas deltas)
{
    struct journal_entry entry = owner->entry;
    bool trivial = true;
    int rc = deltas.count ? undo_store_lock(&recorder->store) : 0;

    if (deltas.count && rc == 0)
        discount_others(recorder, &deltas);
    if (!deltas.count || rc < 0)
        return recorder->scratch.failed ? -ENOMEM : rc;
    for (const struct delta *each = deltas.items; each < deltas.items + deltas.count; each++) {
        bool midway = !(owner->entry.flags & ENTRY_MIDWAY) &&
                      was_written_midway(recorder, entry.started_us, each);

        if ((trivial || midway) && !is_trivial(&recorder->store, each)) {
            trivial = false;
            owner->entry.flags |= midway ? ENTRY_MIDWAY : 0;
        }
    }
    entry.ended_us = clock_read_us(CLOCK_REALTIME);
    entry.flags = owner->entry.flags | (trivial ? ENTRY_TRIVIAL : 0);
    entry.deltas = deltas;
    rc = recorder->scratch.failed ? -ENOMEM : journal_write(&recorder->store, &entry);
    if (rc == 0)
        owner->entry.id = entry.id;
    return rc;
}

static void mark_overlap(struct recorder *recorder)
{
    for (struct client *client = recorder->clients; client; client = client->next)
        client->entry.flags |= ENTRY_OVERLAPS;
}

/* Where jobs would wait for long walks each time, the history ends. */
static void time_walk(struct recorder *recorder, uint64_t began_us, size_t delta_count)
{
    bool slow = mirror_is_blind(&recorder->mirror) && clock_now_us() > began_us + SLOW_WALK_US;

    recorder->slow_walks = slow ? recorder->slow_walks + !delta_count : 0;
    if (recorder->slow_walks == MOST_SLOW_WALKS)
        recorder->failure = -ETIME;
}

/* What has changed since the last look is `owner`'s. If that is NULL, it is left in `deltas`. */
static int look(struct recorder *recorder, struct client *owner, bool alone, struct deltas *deltas)
{
    struct undo_store *store = &recorder->store;
    struct mirror *mirror = &recorder->mirror;
    int rc = recorder->failure ? recorder->failure : undo_store_read_head(store, &store->head);

    if (rc < 0)
        return rc;
    if (store->head.job.started_us != recorder->last_start)
        mark_overlap(recorder);
    if (!owner)
        recorder->seen_entry = store->head.last_entry;
    /* The lock comes first, so that no undo is seen half done. */
    if ((mirror_is_stirred(mirror) || mirror_is_blind(mirror)) && (rc = undo_store_lock(store)) < 0)
        return rc;
    uint64_t began_us = clock_now_us();
    recorder->looked_us = clock_read_us(CLOCK_REALTIME);
    rc = mirror_look(mirror, alone && !storage_header(store->checkout.lock_fd).busy_us,
                     &recorder->scratch, deltas);
    time_walk(recorder, began_us, deltas->count);
    int written = owner ? write_entry(recorder, owner, *deltas) : 0;
    if (store->locked)
        recorder->seen_entry = store->head.last_entry;
    if (owner && written < 0)
        owner->failure = written;
    return written < 0 ? written : rc;
}

/* A line is likelier than leftovers to have made a change, and a later one than an earlier. */
static struct client *likeliest(struct recorder *recorder, struct client *ending)
{
    struct client *best = NULL;

    if (ending && !(ending->entry.flags & ENTRY_LEFTOVERS))
        return ending;
    for (struct client *client = recorder->clients; client; client = client->next) {
        int rank = best ? (int)(best->entry.flags & ENTRY_LEFTOVERS) -
                              (int)(client->entry.flags & ENTRY_LEFTOVERS)
                        : 1;

        if (client->running &&
            (rank > 0 || (rank == 0 && client->entry.started_us > best->entry.started_us)))
            best = client;
    }
    return best;
}

/* ---- The store ---- */

/* A sandbox that is closed does not wait for its first snapshot. */
static bool is_open(void *context, uint64_t files, uint64_t bytes)
{
    const struct recorder *recorder = context;

    (void)files, (void)bytes;
    return io_wait(recorder->door, POLLRDHUP, 0) <= 0;
}

static void open_store(struct recorder *recorder)
{
    struct mirror *mirror = &recorder->mirror;
    struct undo_store *store = &recorder->store;

    if ((recorder->failure = undo_store_open(store, recorder->policy, true)) < 0 ||
        (recorder->failure = mirror_open(mirror, store, &recorder->arena)) < 0)
        return;
    store->patience_ms = LOCK_PATIENCE_MS;
    store->closing_fd = recorder->door;
    mirror_listen(mirror);
    mirror->progress = is_open;
    mirror->context = recorder;
    mirror_start(mirror, &recorder->scratch); /* the next look meets any failure again */
    mirror->progress = NULL;
    recorder->seen_entry = store->head.last_entry;
    if (mirror->stopped) {
        mirror_save(mirror);
        _exit(0);
    }
}

static void close_store(struct recorder *recorder)
{
    mirror_close(&recorder->mirror);
    undo_store_close(&recorder->store);
    arena_free(&recorder->arena);
}

/* The user may have put another directory in the workdir's place, or removed the storage. */
static void renew_store(struct recorder *recorder)
{
    struct stat status;

    if (recorder->failure == -ETIME)
        return;
    if (recorder->failure ||
        disk_identity(AT_FDCWD, recorder->policy->workdir) != recorder->store.checkout.identity ||
        fstat(recorder->store.head_fd, &status) < 0 || !status.st_nlink) {
        close_store(recorder);
        open_store(recorder);
    }
}

/* ---- Jobs ---- */

static const char *explain(struct recorder *recorder, int rc, const char *what)
{
    struct execd_error error;

    if (rc == -ETIME)
        return "undo does not cover this job: the workdir has too few inotify watches, and is too "
               "large to walk; raise fs.inotify.max_user_watches and start anew, or give "
               "--no-history";
    undo_store_explain(&recorder->store, rc, &error);
    return text_printf(&recorder->scratch, "%s: %s", what, error.message);
}

static void start(struct recorder *recorder, struct client *client, uint64_t flags)
{
    client->entry = (struct journal_entry){.kind = ENTRY_JOB,
                                           .flags = flags,
                                           .started_us = clock_read_us(CLOCK_REALTIME),
                                           .command = text_or_empty(client->command)};
    client->failure = 0;
    recorder->running_count += !client->running;
    client->running = true;
    if (recorder->running_count > 1)
        mark_overlap(recorder);
}

/* Leaves word of the job for other sandboxes, and for whoever comes after a kill. */
static void announce(struct recorder *recorder, const struct client *client)
{
    struct undo_store *store = &recorder->store;

    recorder->last_start = client->entry.started_us;
    store->head.job = (struct undo_store_job){recorder->last_start, .running = true};
    snprintf(store->head.job.command, sizeof(store->head.job.command), "%s", client->entry.command);
    undo_store_save_job(store);
    if (storage_is_locked(store->head_fd, STORE_RUNNING))
        mark_overlap(recorder);
}

static void begin(struct recorder *recorder, struct client *client, struct unpack *request,
                  struct buffer *reply)
{
    const char *command = unpack_string(request);
    uint64_t unanswered_us = unpack_number(request);
    struct deltas deltas = {0};

    if (!recorder->running_count)
        renew_store(recorder);
    /* A long job is taken for a server once another begins beside it. */
    for (struct client *other = recorder->clients; other; other = other->next) {
        if (other->running &&
            clock_read_us(CLOCK_REALTIME) > other->entry.started_us + ENTRY_LONG_US)
            other->entry.flags |= ENTRY_LEFTOVERS;
    }
    struct client *owner = likeliest(recorder, NULL);
    storage_lock(recorder->store.head_fd, STORE_RUNNING, F_RDLCK, 0);
    int rc = look(recorder, owner, !owner, &deltas);
    pack_string(reply, rc < 0 ? explain(recorder, rc, "undo may not cover this job") : "");
    free(client->command);
    client->command = strdup(command);
    start(recorder, client, 0);
    client->told = rc < 0;
    if (recorder->failure)
        return;
    /* The job has not waited, so some of what the look has found may be its work. */
    if (clock_now_us() > unanswered_us) {
        client->entry.flags |= ENTRY_UNBOUNDED;
        client->entry.started_us -= clock_now_us() - unanswered_us;
        deltas_drop_older(&recorder->store, &deltas, client->entry.started_us);
        client->failure = owner ? 0 : write_entry(recorder, client, deltas);
    }
    announce(recorder, client);
}

static void pack_changes(struct recorder *recorder, const struct client *client,
                         struct buffer *reply)
{
    struct arena *arena = &recorder->scratch;
    struct deltas deltas = {0};
    struct journal_entry part;
    uint64_t id = client->entry.id;

    for (uint64_t at = id; id && at <= recorder->store.head.last_entry; at++) {
        if (journal_read(&recorder->store, arena, at, &part) == 0 && part.id == id &&
            !journal_is_silent(&part))
            deltas_add_all(arena, &deltas, part.deltas);
    }
    deltas_merge(arena, &deltas);
    deltas = deltas_outline(arena, deltas);
    pack_number(reply, deltas.count ? id : 0);
    pack_string(reply, deltas.count ? journal_why_unsure(client->entry.flags) : NULL);
    pack_number(reply, deltas.count);
    for (size_t i = 0; i < MIN(deltas.count, EXECD_MAX_CHANGES); i++) {
        pack_string(reply, delta_name(arena, &deltas.items[i]));
        pack_number(reply, delta_change(&deltas.items[i]));
        pack_number(reply, delta_why_left_out(&deltas.items[i]) != NULL);
    }
}

static void end(struct recorder *recorder, struct client *client, bool lingers,
                struct buffer *reply)
{
    struct undo_store *store = &recorder->store;
    int rc = look(recorder, likeliest(recorder, client), !lingers && recorder->running_count == 1,
                  &(struct deltas){0});

    rc = client->failure ? client->failure : client->told ? 0 : rc;
    pack_string(reply, rc < 0 ? explain(recorder, rc, "undo does not cover all of this job") : "");
    pack_changes(recorder, client, reply);
    if (lingers) {
        start(recorder, client, ENTRY_LEFTOVERS);
        return;
    }
    client->running = false;
    if (--recorder->running_count)
        return;
    if (store->head.job.started_us == recorder->last_start) {
        store->head.job.running = false;
        undo_store_save_job(store);
    }
    storage_lock(store->head_fd, STORE_RUNNING, F_UNLCK, 0);
}

/* Returns false if the keeper has gone. */
static bool serve(struct recorder *recorder, struct client *client, bool closing)
{
    struct buffer reply = {0};
    struct message request = {0};
    int rc = closing ? -EPIPE : message_receive(client->fd, &recorder->scratch, &request, 0);
    bool begins = rc == 0 && request.type == RECORDER_BEGIN;

    if (client->running)
        end(recorder, client, rc == 0 && !begins && unpack_number(&request.body), &reply);
    if (begins) {
        reply.length = 0;
        begin(recorder, client, &request.body, &reply);
    }
    /* Or the keeper would wait for ever. The next round dismisses it. */
    if (rc == 0 && message_send(client->fd, request.type, &reply, NULL, 0) < 0)
        shutdown(client->fd, SHUT_RDWR);
    buffer_free(&reply);
    if (!begins && !closing && recorder->store.locked)
        prune_store(&recorder->store, &recorder->mirror);
    return rc == 0;
}

/* Returns false once the sandbox is closed. */
static bool admit(struct recorder *recorder)
{
    struct message request;
    int rc = message_receive(recorder->door, &recorder->scratch, &request, MSG_DONTWAIT);
    struct client *client = rc == 0 && request.fd_count == 1 ? malloc(sizeof(*client)) : NULL;

    if (client) {
        *client = (struct client){recorder->clients, .fd = io_take(&request.fds[0])};
        recorder->clients = client;
        recorder->client_count++;
    }
    if (rc == 0)
        message_close(&request);
    return rc != -EPIPE;
}

/* `polls` has an item for each client; without it, all are dismissed. */
static void serve_all(struct recorder *recorder, const struct pollfd *polls)
{
    size_t at = 0;

    for (struct client **place = &recorder->clients, *client; (client = *place);) {
        if ((polls && !polls[at++].revents) || serve(recorder, client, !polls)) {
            place = &client->next;
            continue;
        }
        *place = client->next;
        recorder->client_count--;
        close(client->fd);
        free(client->command);
        free(client);
    }
}

static bool is_behind(const struct recorder *recorder)
{
    return !recorder->failure && !recorder->running_count && recorder->mirror.top->marks;
}

static void catch_up(struct recorder *recorder)
{
    if (look(recorder, NULL, true, &(struct deltas){0}) < 0 && recorder->mirror.top->marks) {
        recorder->mirror.top->marks = 0;
        recorder->mirror.lost_track = true;
    }
}

void recorder_main(const struct policy *policy, int door, _Atomic uint64_t *busy_us)
{
    struct recorder recorder = {policy, door, .mirror.events_fd = -1};
    uint64_t rest_ends_us = 0;

    prctl(PR_SET_NAME, "execd-recorder");
    io_close_others(&door, 1);
    open_store(&recorder);
    for (bool open = true; open;) {
        undo_store_unlock(&recorder.store);
        arena_free(&recorder.scratch);
        recorder.scratch = (struct arena){0};
        size_t count = FIXED_POLLS;
        struct pollfd *polls =
            arena_array(&recorder.scratch, count + recorder.client_count, sizeof(*polls));
        bool resting = clock_now_us() < rest_ends_us;
        if (!polls)
            _exit(EXECD_STATUS_FAULT);
        polls[0] = (struct pollfd){door, POLLIN, 0};
        polls[1] = (struct pollfd){resting ? -1 : recorder.mirror.events_fd, POLLIN, 0};
        for (const struct client *client = recorder.clients; client; client = client->next)
            polls[count++] = (struct pollfd){client->fd, POLLIN, 0};
        bool behind = !resting && is_behind(&recorder);
        *busy_us = 0;
        int ready = poll(polls, count, resting ? REST_MS : behind ? QUIET_MS : -1);
        *busy_us = clock_now_us();
        if (behind && ready == 0) {
            catch_up(&recorder);
            prune_store(&recorder.store, &recorder.mirror);
        }
        if (polls[1].revents) {
            mirror_take_events(&recorder.mirror);
            rest_ends_us = clock_after_ms(REST_MS);
        }
        serve_all(&recorder, polls + FIXED_POLLS);
        open = !polls[0].revents || admit(&recorder);
    }
    serve_all(&recorder, NULL);
    if (recorder.failure == 0) {
        mirror_save(&recorder.mirror);
        mirror_stop_listening(&recorder.mirror);
    }
    _exit(0);
}
