#include "keeper/stage_pipes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/io.h"
#include "keeper/report.h"

enum {
    LEAST_GRACE_MS = 20, /* for the shell to close its own copy of the write end */
    POLLED_PIPES = 16,   /* beyond which the quiet ones are parked */
    QUIET_ROUNDS = 8,
    PIPE_FDS = 3,
};

struct stage_pipe {
    TAILQ_ENTRY(stage_pipe) entry;
    struct relay relay;
    uint64_t id;
    int ended_fd; /* -1 once the writer has ended */
    short ended_events;
    size_t holds; /* running `&` commands inside the writer */
    uint64_t drain_ends_us;
    unsigned quiet_rounds;
    int parked_fds[PIPE_FDS];
    size_t parked_count;
    char label[];
};

/* A process that the line itself started in the background. */
struct hold {
    TAILQ_ENTRY(hold) entry;
    int pidfd;
    short events;
    bool substitution;
    size_t count;
    uint64_t ids[WIRE_MAX_ENCLOSING_PIPES]; /* of the pipes that it holds */
};

int stage_pipes_add(struct keeper *keeper, struct message *message)
{
    uint64_t id = unpack_number(&message->body);
    const char *label = unpack_string(&message->body);
    size_t length = strlen(label);

    if (message->body.failed || message->fd_count != 3)
        return -EPROTO;
    struct stage_pipe *pipe = malloc(sizeof(*pipe) + length + 1);
    if (!pipe)
        return -ENOMEM;
    *pipe = (struct stage_pipe){
        .id = id, .ended_fd = io_take(&message->fds[2]), .drain_ends_us = CLOCK_NEVER};
    memcpy(pipe->label, label, length + 1);
    relay_init(&pipe->relay, io_take(&message->fds[0]), RELAY_PIPE, io_take(&message->fds[1]),
               S_IFIFO);
    pipe->relay.sink_is_ours = true;
    TAILQ_INSERT_HEAD(&keeper->stage_pipes, pipe, entry);
    return 0;
}

static struct stage_pipe *find(struct keeper *keeper, uint64_t id)
{
    struct stage_pipe *pipe;

    TAILQ_FOREACH (pipe, &keeper->stage_pipes, entry) {
        if (pipe->id == id)
            return pipe;
    }
    return NULL;
}

int stage_pipes_hold(struct keeper *keeper, struct message *message)
{
    bool substitution = unpack_number(&message->body);
    size_t count = unpack_count(&message->body);

    if (count > WIRE_MAX_ENCLOSING_PIPES || message->fd_count != 1)
        return -EPROTO;
    struct hold *hold = malloc(sizeof(*hold));
    if (!hold)
        return -ENOMEM;
    *hold = (struct hold){.pidfd = io_take(&message->fds[0]), .substitution = substitution};
    for (size_t i = 0; i < count; i++) {
        struct stage_pipe *pipe = find(keeper, unpack_number(&message->body));

        if (pipe) {
            pipe->holds++;
            pipe->drain_ends_us = CLOCK_NEVER;
            hold->ids[hold->count++] = pipe->id;
        }
    }
    TAILQ_INSERT_HEAD(&keeper->holds, hold, entry);
    return 0;
}

static void unpark(struct keeper *keeper, struct stage_pipe *pipe)
{
    while (pipe->parked_count)
        epoll_ctl(keeper->parking, EPOLL_CTL_DEL, pipe->parked_fds[--pipe->parked_count], NULL);
    pipe->quiet_rounds = 0;
}

/* poll() pays for every descriptor in every round, which would make a long pipeline quadratic. This
 * moves what the poller has got since `mark` to an epoll set, until one of them has an event. If
 * that fails, they are polled as before. */
static void park(struct keeper *keeper, struct stage_pipe *pipe, size_t mark)
{
    size_t count;
    const struct pollfd *fds = poller_since(&keeper->poller, mark, &count);

    if (keeper->parking < 0)
        keeper->parking = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < count; i++) {
        struct epoll_event event = {.events = (uint32_t)fds[i].events, .data.ptr = pipe};

        if (epoll_ctl(keeper->parking, EPOLL_CTL_ADD, fds[i].fd, &event) < 0) {
            unpark(keeper, pipe);
            return;
        }
        pipe->parked_fds[pipe->parked_count++] = fds[i].fd;
    }
    poller_rewind(&keeper->poller, mark);
}

/* They are polled again in the next round. */
static void unpark_ready(struct keeper *keeper)
{
    struct epoll_event events[64];

    for (int count = epoll_wait(keeper->parking, events, COUNT_OF(events), 0); count > 0;)
        unpark(keeper, events[--count].data.ptr);
}

void stage_pipes_watch(struct keeper *keeper)
{
    struct stage_pipe *pipe;
    struct hold *hold;
    size_t polled = 0;

    TAILQ_FOREACH (pipe, &keeper->stage_pipes, entry) {
        size_t mark = poller_mark(&keeper->poller);

        if (pipe->parked_count)
            continue;
        relay_watch(&pipe->relay, &keeper->poller);
        poller_add(&keeper->poller, pipe->ended_fd, POLLIN, &pipe->ended_events);
        if (relay_is_uncut(&pipe->relay))
            poller_wake_at(&keeper->poller, pipe->drain_ends_us);
        /* While its writer lives, nothing but an event changes a pipe. */
        if (++polled > POLLED_PIPES && pipe->ended_fd >= 0 && pipe->quiet_rounds >= QUIET_ROUNDS)
            park(keeper, pipe, mark);
    }
    poller_add(&keeper->poller, keeper->parking, POLLIN, &keeper->parking_events);
    TAILQ_FOREACH (hold, &keeper->holds, entry)
        poller_add(&keeper->poller, hold->pidfd, POLLIN, &hold->events);
}

void stage_pipe_drain(struct job *job, struct relay *relay, uint64_t *ends_us, const char *label)
{
    uint64_t grace_ms = job->drain_grace_ms;
    char grace[REPORT_DURATION_BYTES];

    if (*ends_us == CLOCK_NEVER)
        *ends_us = clock_after_ms(MAX(grace_ms, LEAST_GRACE_MS));
    if (!relay_is_uncut(relay) || clock_now_us() < *ends_us)
        return;
    if (relay_is_held(relay)) {
        job->result.truncated = true;
        report_note(job, "output truncated: %s left a process holding its output after %s", label,
                    report_duration(grace, grace_ms));
    }
    relay_cut(relay);
}

static void release(struct keeper *keeper, struct hold *hold)
{
    for (size_t i = 0; i < hold->count; i++) {
        struct stage_pipe *pipe = find(keeper, hold->ids[i]);

        if (pipe && pipe->holds)
            pipe->holds--;
    }
    TAILQ_REMOVE(&keeper->holds, hold, entry);
    io_close(&hold->pidfd);
    free(hold);
}

static void dismantle(struct keeper *keeper, struct stage_pipe *pipe)
{
    if (pipe->relay.failure)
        report_fault(&keeper->job, pipe->relay.failure, "cannot relay between two stages");
    TAILQ_REMOVE(&keeper->stage_pipes, pipe, entry);
    relay_close(&pipe->relay);
    io_close(&pipe->ended_fd);
    explicit_bzero(pipe->label, strlen(pipe->label)); /* the next shell inherits this heap */
    free(pipe);
}

void stage_pipes_step(struct keeper *keeper)
{
    struct stage_pipe *pipe, *next_pipe;
    struct hold *hold, *next_hold;

    TAILQ_FOREACH_SAFE (hold, &keeper->holds, entry, next_hold) {
        if (hold->events)
            release(keeper, hold);
    }
    if (keeper->parking_events)
        unpark_ready(keeper);
    /* Oldest first, which is upstream first. */
    TAILQ_FOREACH_REVERSE_SAFE (pipe, &keeper->stage_pipes, stage_pipe_list, entry, next_pipe) {
        if (pipe->parked_count)
            continue;
        bool stirred = pipe->relay.source_events || pipe->relay.sink_events;
        pipe->quiet_rounds = stirred ? 0 : pipe->quiet_rounds + 1;
        relay_step(&pipe->relay);
        if (pipe->ended_events)
            io_close(&pipe->ended_fd);
        if (pipe->ended_fd < 0 && pipe->holds == 0 && pipe->relay.source >= 0)
            stage_pipe_drain(&keeper->job, &pipe->relay, &pipe->drain_ends_us, pipe->label);
        if (relay_is_drained(&pipe->relay))
            dismantle(keeper, pipe);
    }
}

bool stage_pipes_have_substitution(const struct keeper *keeper)
{
    const struct hold *hold;

    TAILQ_FOREACH (hold, &keeper->holds, entry) {
        if (hold->substitution)
            return true;
    }
    return false;
}

void stage_pipes_close(struct keeper *keeper)
{
    struct stage_pipe *pipe, *next_pipe;
    struct hold *hold, *next_hold;

    TAILQ_FOREACH_SAFE (hold, &keeper->holds, entry, next_hold)
        release(keeper, hold);
    TAILQ_FOREACH_SAFE (pipe, &keeper->stage_pipes, entry, next_pipe)
        dismantle(keeper, pipe);
    io_close(&keeper->parking);
    keeper->parking_events = 0;
}
