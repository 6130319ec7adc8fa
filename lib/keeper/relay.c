#include "keeper/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/io.h"
#include "keeper/sink.h"

enum {
    SMALL_PIPE_BYTES = 64 * 1024, /* the kernel's default */
    LARGE_PIPE_BYTES = 512 * 1024,
    LONG_PIPE_BYTES = 1024 * 1024, /* the most that the kernel gives a user by default */
    LONG_STREAM_BYTES = 8 * 1024 * 1024,
    COPY_BYTES = 128 * 1024,
    FLUSH_ROUNDS = 64,
    MASTER_BACKLOG_BYTES = 256 * 1024, /* more than a terminal buffers */
};

void relay_init(struct relay *relay, int source, enum relay_source kind, int sink, mode_t sink_type)
{
    *relay = (struct relay){.source = source,
                            .sink = sink,
                            .transit = {-1, -1},
                            .source_kind = kind,
                            .sink_type = sink_type,
                            .allowance = RELAY_UNLIMITED,
                            .owed = RELAY_UNLIMITED,
                            .naps_from = RELAY_UNLIMITED};
}

int relay_interpose(struct relay *relay)
{
    int ends[2];
    int rc = io_pipe(ends);

    if (rc == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0) {
        rc = -errno;
        io_close_all(ends, 2);
    }
    relay->source = ends[0];
    return rc < 0 ? rc : ends[1];
}

static bool is_reading(const struct relay *relay)
{
    return relay->source >= 0 && relay->owed > 0;
}

static bool has_pending(const struct relay *relay)
{
    return relay->pending_sent < relay->pending.length;
}

static bool has_spooled(const struct relay *relay)
{
    const struct spool *spool = relay->spool;

    return spool && relay->sink >= 0 &&
           relay->spool_sent <
               (relay->tail_released ? spool->state.total : spool->state.head_length);
}

bool relay_is_drained(const struct relay *relay)
{
    return !is_reading(relay) && !has_pending(relay) && !has_spooled(relay);
}

bool relay_has_output(const struct relay *relay)
{
    return is_reading(relay) || relay->pending_sent < relay->pending_output || has_spooled(relay);
}

void relay_watch(struct relay *relay, struct poller *poller)
{
    bool writing = relay->sink_full || has_pending(relay) || has_spooled(relay);
    bool reading = is_reading(relay) && !writing;

    if (relay->naps) {
        relay->naps = reading = false;
        poller->brief = true;
    }
    poller_add(poller, reading ? relay->source : -1, POLLIN, &relay->source_events);
    /* A pipe reports the loss of its reader unasked, and the writer must hear of that at once. */
    poller_add(poller, writing || (reading && relay->sink_type == S_IFIFO) ? relay->sink : -1,
               writing ? POLLOUT : 0, &relay->sink_events);
}

/* Closing the source passes the failure up to the writer, as SIGPIPE. */
static void fail(struct relay *relay, int code)
{
    if (code != EPIPE && code != ECONNRESET && !relay->failure)
        relay->failure = code;
    relay_close(relay);
}

/* Large pipes count against the user's budget, so only one that has filled is grown. */
static void grow(struct relay *relay)
{
    relay->grown = true;
    fcntl(relay->source, F_SETPIPE_SZ, LARGE_PIPE_BYTES);
    if (relay->sink_is_ours)
        fcntl(relay->sink, F_SETPIPE_SZ, LARGE_PIPE_BYTES);
    if (relay->spool && io_pipe(relay->transit) == 0)
        fcntl(relay->transit[0], F_SETPIPE_SZ, LARGE_PIPE_BYTES);
}

/* To be woken for each block of a long stream takes the processor from its writer or reader. So
 * blocks gather during a nap, in the largest pipes, unless the writer has lately come near to
 * filling one. */
static void pace(struct relay *relay, uint64_t got)
{
    if (relay->moved >= LONG_STREAM_BYTES && relay->moved - got < LONG_STREAM_BYTES) {
        relay->grown = true;
        if (fcntl(relay->source, F_SETPIPE_SZ, LONG_PIPE_BYTES) > 0 &&
            fcntl(relay->sink, F_SETPIPE_SZ, LONG_PIPE_BYTES) > 0)
            relay->naps_from = relay->moved;
    } else if (got > LONG_PIPE_BYTES - LONG_PIPE_BYTES / 8 && relay->naps_from != RELAY_UNLIMITED) {
        relay->naps_from = relay->moved + LONG_STREAM_BYTES;
    }
    relay->naps = got >= PIPE_BUF && relay->moved >= relay->naps_from;
}

static bool write_pending(struct relay *relay)
{
    ssize_t written =
        sink_write(relay->sink, relay->sink_type, relay->pending.data + relay->pending_sent,
                   relay->pending.length - relay->pending_sent);

    if (written < 0 && written != -EAGAIN)
        fail(relay, (int)-written);
    if (written <= 0)
        return false;
    relay->pending_sent += (size_t)written;
    relay->advances++;
    relay->mid_line = relay->pending.data[relay->pending_sent - 1] != '\n';
    if (has_pending(relay))
        return false;
    relay->pending_sent = relay->pending_output = relay->pending.length = 0;
    return true;
}

static bool unspool(struct relay *relay)
{
    uint64_t head_left = relay->spool->state.head_length - relay->spool_sent;
    size_t size = relay->tail_released ? COPY_BYTES : (size_t)MIN(head_left, COPY_BYTES);
    struct execd_log_chunk chunk;
    int rc = buffer_reserve(&relay->pending, size)
                 ? spool_read(relay->spool, relay->spool_sent, relay->pending.data, size, &chunk)
                 : -ENOMEM;

    if (rc < 0) {
        fail(relay, -rc);
        return false;
    }
    relay->pending_output = relay->pending.length = chunk.length;
    relay->spool_sent = chunk.offset + chunk.length;
    return true;
}

static ssize_t copy_in(struct relay *relay, size_t limit)
{
    size_t size =
        MIN(limit, relay->source_kind == RELAY_FOREIGN ? RELAY_FOREIGN_BYTES : COPY_BYTES);

    if (!buffer_reserve(&relay->pending, size + 1))
        return -ENOMEM;
    ssize_t got = relay->source_kind == RELAY_FOREIGN
                      ? sink_read(relay->source, relay->pending.data, size)
                      : read(relay->source, relay->pending.data, size);
    if (got < 0)
        return relay->source_kind == RELAY_FOREIGN ? got : -errno;
    relay->pending_output = relay->pending.length = (size_t)MIN((uint64_t)got, relay->allowance);
    if (got > 0 && relay->amend)
        relay->amend(relay);
    return got;
}

/* Spliced pieces are not merged, so sixteen small ones would fill a pipe. What a caller counts on
 * its pipe to hold, unread, is copied. */
static bool can_splice(const struct relay *relay)
{
    return relay->source_kind == RELAY_PIPE && relay->sink_type == S_IFIFO &&
           relay->allowance > 0 && (relay->sink_is_ours || relay->moved >= SMALL_PIPE_BYTES);
}

/* `readable` says that poll() has just found the source so. */
static ssize_t splice_across(struct relay *relay, size_t limit, bool readable)
{
    ssize_t got = splice(relay->source, NULL, relay->sink, NULL,
                         (size_t)MIN(limit, relay->allowance), SPLICE_F_NONBLOCK);
    int code = errno;

    relay->advances += got > 0;
    relay->mid_line = false;
    /* EAGAIN does not say which end it is about. A wrong guess costs one more round. */
    relay->sink_full = got < 0 && code == EAGAIN && (readable || relay->owed != RELAY_UNLIMITED);
    return got < 0 ? -code : got;
}

/* A pipe is locked while its bytes are copied out, which stalls the writer. So a busy one's pages
 * are first moved to a pipe of our own. */
static ssize_t fill_spool(struct relay *relay, size_t limit)
{
    int *transit = relay->transit;

    if (transit[0] < 0)
        return spool_fill(relay->spool, relay->source, relay->source_kind == RELAY_PIPE, limit);
    ssize_t got = splice(relay->source, NULL, transit[1], NULL, limit, SPLICE_F_NONBLOCK);
    if (got < 0)
        return -errno;
    for (ssize_t left = got, stored; left > 0; left -= stored) {
        if ((stored = spool_fill(relay->spool, transit[0], true, (size_t)left)) <= 0)
            return stored < 0 ? stored : -EIO;
    }
    return got;
}

static bool take_in(struct relay *relay, bool readable)
{
    size_t limit = (size_t)MIN(relay->owed, SPOOL_MAX_WRITE_BYTES);
    bool is_pipe = relay->source_kind == RELAY_PIPE;
    ssize_t got = relay->spool        ? fill_spool(relay, limit)
                  : can_splice(relay) ? splice_across(relay, limit, readable)
                                      : copy_in(relay, limit);

    if (got == -EAGAIN && !is_pipe && relay->owed != RELAY_UNLIMITED) {
        relay->owed = 0;
    } else if (got == 0 || (got == -EIO && !is_pipe)) {
        io_close(&relay->source);
    } else if (got < 0 && got != -EAGAIN) {
        fail(relay, (int)-got);
    } else if (got > 0) {
        relay->moved += (uint64_t)got;
        if (relay->owed != RELAY_UNLIMITED)
            relay->owed -= (uint64_t)got;
        if (relay->allowance != RELAY_UNLIMITED)
            relay->allowance -= MIN(relay->allowance, (uint64_t)got);
        if (relay->sink_is_ours)
            pace(relay, (uint64_t)got);
    }
    if (is_pipe && !relay->grown && relay->source >= 0 && relay->moved >= SMALL_PIPE_BYTES &&
        (got >= SMALL_PIPE_BYTES / 2 || relay->sink_full))
        grow(relay);
    return got > 0;
}

/* Writes what is waiting. Returns whether the way is clear for more. */
static bool clear_backlog(struct relay *relay)
{
    for (int round = 0; round < FLUSH_ROUNDS; round++) {
        if (!has_pending(relay) && !has_spooled(relay))
            return true;
        if (!(has_pending(relay) ? write_pending(relay) : unspool(relay)))
            break;
    }
    return false;
}

static bool advance(struct relay *relay, bool readable)
{
    relay->sink_full = false;
    return clear_backlog(relay) && is_reading(relay) && take_in(relay, readable) &&
           clear_backlog(relay);
}

void relay_flush(struct relay *relay)
{
    for (int round = 0; round < FLUSH_ROUNDS && advance(relay, false);)
        round++;
}

void relay_step(struct relay *relay)
{
    short source_events = relay->source_events, sink_events = relay->sink_events;

    relay->source_events = relay->sink_events = 0;
    if (sink_events & POLLERR && relay->sink_type == S_IFIFO)
        fail(relay, EPIPE);
    else if (source_events == POLLHUP && relay->source_kind == RELAY_PIPE)
        io_close(&relay->source);
    else if ((source_events || sink_events) && advance(relay, source_events) &&
             (source_events & POLLHUP || relay->owed != RELAY_UNLIMITED))
        relay_flush(relay);
}

void relay_inject(struct relay *relay, const char *text, size_t length)
{
    struct buffer *pending = &relay->pending;

    if (relay->sink >= 0) {
        if (has_pending(relay) ? pending->data[pending->length - 1] != '\n' : relay->mid_line)
            buffer_append_byte(pending, '\n');
        buffer_append(pending, text, length);
        clear_backlog(relay);
    } else if (relay->spool) {
        if (spool_is_mid_line(relay->spool))
            spool_write(relay->spool, "\n", 1);
        spool_write(relay->spool, text, length);
    }
}

bool relay_is_uncut(const struct relay *relay)
{
    return relay->source >= 0 && relay->owed == RELAY_UNLIMITED;
}

bool relay_is_held(const struct relay *relay)
{
    return relay_is_uncut(relay) && !(io_wait(relay->source, 0, 0) & POLLHUP);
}

void relay_cut(struct relay *relay)
{
    int written = MASTER_BACKLOG_BYTES;

    if (!relay_is_uncut(relay))
        return;
    /* The grace bounds the writer. These bytes are the reader's, however long it takes. A terminal
     * does not count all that it holds, so that is read until it runs dry. */
    if (relay->source_kind == RELAY_PIPE && ioctl(relay->source, FIONREAD, &written) < 0) {
        fail(relay, errno);
        return;
    }
    relay->owed = (uint64_t)written;
    relay_flush(relay);
}

static void drop_sink(struct relay *relay)
{
    io_close(&relay->sink);
    /* The next shell inherits this heap. */
    if (relay->pending.data)
        explicit_bzero(relay->pending.data, (size_t)MIN(relay->pending.capacity, relay->moved + 1));
    buffer_free(&relay->pending);
    relay->pending_sent = relay->pending_output = 0;
    relay->sink_type = 0;
    relay->sink_full = false;
}

void relay_divert(struct relay *relay, struct spool *spool)
{
    drop_sink(relay);
    relay->spool = spool;
    relay->owed = RELAY_UNLIMITED;
}

void relay_close(struct relay *relay)
{
    io_close(&relay->source);
    io_close_all(relay->transit, 2);
    drop_sink(relay);
}
