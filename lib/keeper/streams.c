#include "keeper/streams.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "keeper/terminal.h"
#include "sandbox/landlock.h"

#define NOT_WATCHED UINT64_MAX

void streams_init(struct streams *streams)
{
    *streams = (struct streams){.master = -1, .slave = -1, .log.fd = -1, .log_seen = NOT_WATCHED};
    relay_init(&streams->out.relay, -1, RELAY_PIPE, -1, 0);
    relay_init(&streams->err.relay, -1, RELAY_PIPE, -1, 0);
    relay_init(&streams->input, -1, RELAY_FOREIGN, -1, 0);
    streams->out.spool.fd = streams->err.spool.fd = -1;
}

static bool is_capped(const struct job *job)
{
    uint64_t cap = job->spec.options.max_output_bytes;

    return cap && cap != EXECD_UNLIMITED;
}

static bool is_logged(const struct job *job, enum job_slot slot)
{
    return (slot == SLOT_OUT ? job->spec.options.out : job->spec.options.err).kind ==
           EXECD_STREAM_LOG;
}

/* Sets up where an output goes, taking over the caller's descriptor if there is one. */
static int aim(struct keeper *keeper, struct outlet *outlet, enum job_slot slot, mode_t type)
{
    struct job *job = &keeper->job;
    uint64_t cap = job->spec.options.max_output_bytes;
    struct relay *relay = &outlet->relay;

    relay_init(relay, -1, RELAY_PIPE, io_take(&job->fds[slot]), type);
    if (is_logged(job, slot)) {
        relay->spool = &job->streams.log;
    } else if (relay->sink < 0 || is_capped(job)) {
        char *memory = arena_alloc(job->arena, SPOOL_MEMORY_BYTES);

        if (!memory)
            return -ENOMEM;
        spool_init(&outlet->spool, cap ? cap : EXECD_CAPTURE_BYTES, memory);
        relay->spool = &outlet->spool;
        outlet->captured = relay->sink < 0;
    }
    return 0;
}

static int interpose(struct outlet *outlet, int *write_fd)
{
    outlet->interposed = true;
    *write_fd = relay_interpose(&outlet->relay);
    return MIN(*write_fd, 0);
}

/* What may become a background job must not be left holding the caller's terminal. */
static int shield_terminal(struct job *job)
{
    int ends[2];
    int rc = io_pipe(ends);

    if (rc < 0)
        return rc;
    relay_init(&job->streams.input, job->fds[SLOT_IN], RELAY_FOREIGN, ends[1], S_IFIFO);
    job->fds[SLOT_IN] = ends[0];
    return 0;
}

static bool wants_interposing(const struct job *job, enum job_slot slot)
{
    return job->fds[slot] < 0 || is_capped(job) || job_keeps_leftovers(job) ||
           job->spec.options.tty || job->spec.options.wiring == EXECD_WIRING_INTERPOSE;
}

static bool follows_stdout(const struct job *job)
{
    return job->spec.options.err.kind == EXECD_STREAM_STDOUT;
}

static bool is_one_file(const struct job *job, const struct stat files[3])
{
    const struct stat *out = &files[SLOT_OUT], *err = &files[SLOT_ERR];

    if (follows_stdout(job) || (is_logged(job, SLOT_OUT) && is_logged(job, SLOT_ERR)))
        return true;
    return out->st_mode && err->st_mode && out->st_dev == err->st_dev && out->st_ino == err->st_ino;
}

static int wire_outputs(struct keeper *keeper, const struct stat files[3])
{
    struct job *job = &keeper->job;
    struct streams *streams = &job->streams;
    int *fds = job->fds;
    bool tty = job->spec.options.tty;
    bool out = wants_interposing(job, SLOT_OUT), err = wants_interposing(job, SLOT_ERR);
    mode_t err_type = files[SLOT_ERR].st_mode & S_IFMT;
    int rc = 0;

    streams->merged = out && is_one_file(job, files);
    if (out)
        rc = aim(keeper, &streams->out, SLOT_OUT, files[SLOT_OUT].st_mode & S_IFMT);
    if (rc == 0 && out && !tty)
        rc = interpose(&streams->out, &fds[SLOT_OUT]);
    if (rc < 0)
        return rc;

    if (streams->merged) {
        io_close(&fds[SLOT_ERR]);
        if (tty)
            return 0;
        fds[SLOT_ERR] = io_duplicate(fds[SLOT_OUT]);
        return MIN(fds[SLOT_ERR], 0);
    }
    if (!err) {
        relay_init(&streams->err.relay, -1, RELAY_PIPE, io_duplicate(fds[SLOT_ERR]), err_type);
        return MIN(streams->err.relay.sink, 0);
    }
    rc = aim(keeper, &streams->err, SLOT_ERR, err_type);
    return rc < 0 || tty ? rc : interpose(&streams->err, &fds[SLOT_ERR]);
}

int streams_open(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    int *fds = job->fds;
    struct stat files[3] = {{0}};
    bool has_directory = false;

    keeper->passes_files = job->spec.options.tty;
    if (follows_stdout(job) && fds[SLOT_OUT] >= 0 &&
        (fds[SLOT_ERR] = io_duplicate(fds[SLOT_OUT])) < 0)
        return io_take(&fds[SLOT_ERR]);
    if (fds[SLOT_LOG] >= 0)
        spool_init_log(&job->streams.log, io_take(&fds[SLOT_LOG]));
    for (enum job_slot slot = SLOT_IN; slot <= SLOT_ERR; slot++) {
        if (fds[slot] >= 0 && fstat(fds[slot], &files[slot]) < 0)
            return -errno;
        has_directory |= S_ISDIR(files[slot].st_mode);
        if (slot == SLOT_IN || !wants_interposing(job, slot))
            keeper->passes_files |= fds[slot] >= 0 && landlock_needs_rule(fds[slot]) != 0;
    }
    for (enum job_slot slot = SLOT_PASSED; slot < SLOT_CGROUP && fds[slot] >= 0; slot++)
        keeper->passes_files |= landlock_needs_rule(fds[slot]) != 0;
    int rc = wire_outputs(keeper, files);
    job->streams.out.relay.pending.arena = job->streams.out.trailer.arena = job->arena;
    job->streams.err.relay.pending.arena = job->streams.err.trailer.arena = job->arena;
    if (rc < 0 || has_directory)
        return rc < 0 ? rc : -EISDIR;
    if (job->spec.options.tty)
        return terminal_open(keeper);
    if (job_keeps_leftovers(job) && S_ISCHR(files[SLOT_IN].st_mode) && isatty(fds[SLOT_IN]))
        return shield_terminal(job);
    return 0;
}

void streams_watch(struct job *job, struct poller *poller)
{
    struct streams *streams = &job->streams;

    relay_watch(&streams->out.relay, poller);
    relay_watch(&streams->err.relay, poller);
    /* What is typed while the job is suspended is meant for the caller's shell. */
    if (!job->stopped_by_host)
        relay_watch(&streams->input, poller);
    terminal_watch(streams, poller);
}

void streams_step(struct keeper *keeper)
{
    struct streams *streams = &keeper->job.streams;

    relay_step(&streams->out.relay);
    relay_step(&streams->err.relay);
    relay_step(&streams->input);
    if (relay_is_drained(&streams->input))
        relay_close(&streams->input);
    if (streams->log.state.total > streams->log_seen) {
        streams->log_seen = NOT_WATCHED;
        message_send(keeper->lane, WIRE_LOG_GREW, NULL, NULL, 0);
    }
}

void streams_say(struct streams *streams, const char *text, size_t length)
{
    struct outlet *outlet = streams->merged ? &streams->out : &streams->err;
    const struct spool_state *state = &outlet->spool.state;

    relay_flush(&streams->out.relay);
    relay_flush(&streams->err.relay);
    if (!outlet->captured || (!outlet->trailer.length && state->total + length < state->capacity)) {
        relay_inject(&outlet->relay, text, length);
        return;
    }
    if (!outlet->trailer.length && spool_is_mid_line(&outlet->spool))
        buffer_append_byte(&outlet->trailer, '\n');
    buffer_append(&outlet->trailer, text, length);
}

uint64_t streams_advances(const struct streams *streams)
{
    return streams->out.relay.advances + streams->err.relay.advances;
}

bool streams_are_held(struct streams *streams)
{
    return streams->master < 0 &&
           (relay_is_held(&streams->out.relay) || relay_is_held(&streams->err.relay));
}

void streams_cut(struct streams *streams)
{
    relay_close(&streams->input);
    relay_cut(&streams->out.relay);
    relay_cut(&streams->err.relay);
}

bool streams_have_notes(const struct streams *streams)
{
    return !relay_is_drained(&streams->out.relay) || !relay_is_drained(&streams->err.relay);
}

bool streams_abandon(struct streams *streams)
{
    struct outlet *outlets[] = {&streams->out, &streams->err};
    bool lost = false;

    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        if (outlets[i]->interposed && relay_has_output(&outlets[i]->relay)) {
            relay_close(&outlets[i]->relay);
            lost = true;
        }
    }
    return lost;
}

int streams_divert(struct streams *streams)
{
    if (streams->log.fd < 0) {
        int fd = io_memfd("log", NULL, 0);

        if (fd < 0)
            return fd;
        spool_init_log(&streams->log, fd);
        streams->log_is_new = true;
    }
    relay_divert(&streams->out.relay, &streams->log);
    relay_divert(&streams->err.relay, &streams->log);
    return 0;
}

size_t streams_pack(struct streams *streams, struct buffer *out, int fds[3])
{
    struct outlet *outlets[] = {&streams->out, &streams->err};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        const struct spool *spool =
            outlets[i]->captured ? &outlets[i]->spool : &(struct spool){.fd = -1};

        spool_pack(spool, out);
        pack_bytes(out, outlets[i]->trailer.data, outlets[i]->trailer.length);
        buffer_free(&outlets[i]->trailer);
        if (spool->fd >= 0)
            fds[count++] = spool->fd;
    }
    pack_number(out, streams->log_is_new);
    if (streams->log_is_new)
        fds[count++] = streams->log.fd;
    streams->log_is_new = false;
    return count;
}

void streams_drop_captures(struct streams *streams)
{
    io_close(&streams->out.spool.fd);
    io_close(&streams->err.spool.fd);
    streams->out.captured = streams->err.captured = false;
}

void streams_close(struct streams *streams)
{
    relay_close(&streams->out.relay);
    relay_close(&streams->err.relay);
    relay_close(&streams->input);
    io_close(&streams->slave);
    io_close(&streams->master);
    io_close(&streams->log.fd);
}
