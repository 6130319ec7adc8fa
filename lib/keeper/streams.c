#include "keeper/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "keeper/report.h"

enum {
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80
};

#define NOT_WATCHED UINT64_MAX

void streams_init(struct streams *streams)
{
    *streams = (struct streams){.master = -1, .slave = -1, .log.fd = -1, .log_seen = NOT_WATCHED};
    relay_init(&streams->out.relay, -1, RELAY_PIPE, -1, 0);
    relay_init(&streams->err.relay, -1, RELAY_PIPE, -1, 0);
    relay_init(&streams->input, -1, RELAY_FOREIGN, -1, 0);
    streams->out.spool.fd = streams->err.spool.fd = -1;
}

static int duplicate(int fd)
{
    return io_own(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* Sets up where an output goes, taking over the caller's descriptor if there is one. */
static int aim(struct keeper *keeper, struct outlet *outlet, enum request_slot slot, mode_t type)
{
    struct job *job = &keeper->job;
    uint64_t cap = job->request.settings.max_output_bytes;
    struct relay *relay = &outlet->relay;

    relay_init(relay, -1, RELAY_PIPE, io_take(&job->request.fds[slot]), type);
    if (job_has(job, slot == REQUEST_OUT ? REQUEST_LOG_OUT : REQUEST_LOG_ERR)) {
        relay->spool = &job->streams.log;
    } else if (relay->sink < 0 || (cap && cap != EXECD_UNLIMITED)) {
        char *memory = arena_alloc(&keeper->job_arena, SPOOL_MEMORY_BYTES);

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
    int ends[2];
    int rc = io_pipe(ends);

    if (rc == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        rc = -errno;
    outlet->relay.source = ends[0];
    outlet->interposed = true;
    *write_fd = ends[1];
    return rc;
}

static int open_terminal(struct keeper *keeper)
{
    struct streams *streams = &keeper->job.streams;
    struct request *request = &keeper->job.request;
    int master = streams->master = sandbox_open_terminal(keeper->setup->sandbox);

    if (master < 0)
        return master;
    keeper->retiring = true; /* the terminal becomes its session's */
    if (ioctl(master, TIOCSPTLCK, &(int){0}) < 0 || fcntl(master, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    streams->slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (streams->slave < 0 || ioctl(streams->slave, TIOCSCTTY, 0) < 0)
        return -errno;
    streams_resize(streams, request->settings.rows, request->settings.columns);

    streams->out.relay.source = duplicate(master);
    streams->out.relay.source_kind = RELAY_MASTER;
    streams->out.interposed = true;
    relay_init(&streams->input, io_take(&request->fds[REQUEST_IN]), RELAY_FOREIGN,
               duplicate(master), S_IFCHR);
    int rc = MIN(streams->out.relay.source, streams->input.sink);
    for (int slot = REQUEST_IN; slot <= REQUEST_ERR; slot++) {
        io_close(&request->fds[slot]);
        request->fds[slot] = duplicate(streams->slave);
        rc = MIN(rc, request->fds[slot]);
    }
    return MIN(rc, 0);
}

/* What may become a background job must not be left holding the caller's terminal. */
static int shield_terminal(struct job *job)
{
    int ends[2];
    int rc = io_pipe(ends);

    if (rc < 0)
        return rc;
    relay_init(&job->streams.input, job->request.fds[REQUEST_IN], RELAY_FOREIGN, ends[1], S_IFIFO);
    job->request.fds[REQUEST_IN] = ends[0];
    return 0;
}

static bool wants_interposing(const struct job *job, enum request_slot slot)
{
    uint64_t cap = job->request.settings.max_output_bytes;

    return job->request.fds[slot] < 0 || (cap && cap != EXECD_UNLIMITED) ||
           job_has(job, REQUEST_INTERPOSE | REQUEST_KEEP_LEFTOVERS | REQUEST_TTY);
}

static bool is_one_file(const struct job *job, const struct stat files[3])
{
    const struct stat *out = &files[REQUEST_OUT], *err = &files[REQUEST_ERR];

    if (job_has(job, REQUEST_LOG_OUT) && job_has(job, REQUEST_LOG_ERR))
        return true;
    return out->st_mode && err->st_mode && out->st_dev == err->st_dev && out->st_ino == err->st_ino;
}

static int wire_outputs(struct keeper *keeper, const struct stat files[3])
{
    struct job *job = &keeper->job;
    struct streams *streams = &job->streams;
    int *fds = job->request.fds;
    bool tty = job_has(job, REQUEST_TTY);
    bool out = wants_interposing(job, REQUEST_OUT), err = wants_interposing(job, REQUEST_ERR);
    mode_t err_type = files[REQUEST_ERR].st_mode & S_IFMT;
    int rc = 0;

    streams->merged = out && is_one_file(job, files);
    if (out)
        rc = aim(keeper, &streams->out, REQUEST_OUT, files[REQUEST_OUT].st_mode & S_IFMT);
    if (rc == 0 && out && !tty)
        rc = interpose(&streams->out, &fds[REQUEST_OUT]);
    if (rc < 0)
        return rc;

    if (streams->merged) {
        io_close(&fds[REQUEST_ERR]);
        return tty ? 0 : MIN(fds[REQUEST_ERR] = duplicate(fds[REQUEST_OUT]), 0);
    }
    if (!err) {
        relay_init(&streams->err.relay, -1, RELAY_PIPE, duplicate(fds[REQUEST_ERR]), err_type);
        return MIN(streams->err.relay.sink, 0);
    }
    rc = aim(keeper, &streams->err, REQUEST_ERR, err_type);
    return rc < 0 || tty ? rc : interpose(&streams->err, &fds[REQUEST_ERR]);
}

static bool needs_no_grant(int fd, const struct stat *file)
{
    struct statfs system;

    if (fd < 0 || S_ISSOCK(file->st_mode))
        return true;
    if (S_ISCHR(file->st_mode))
        return file->st_rdev == makedev(1, 3); /* /dev/null */
    return S_ISFIFO(file->st_mode) && fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

int streams_open(struct keeper *keeper, bool *only_pipes)
{
    struct job *job = &keeper->job;
    int *fds = job->request.fds;
    struct stat files[3] = {{0}};
    bool has_directory = false;

    *only_pipes = !job_has(job, REQUEST_TTY);
    if (fds[REQUEST_LOG] >= 0)
        spool_init_log(&job->streams.log, io_take(&fds[REQUEST_LOG]));
    for (enum request_slot slot = REQUEST_IN; slot <= REQUEST_ERR; slot++) {
        if (fds[slot] >= 0 && fstat(fds[slot], &files[slot]) < 0)
            return -errno;
        has_directory |= S_ISDIR(files[slot].st_mode);
        if (slot == REQUEST_IN || !wants_interposing(job, slot))
            *only_pipes = *only_pipes && needs_no_grant(fds[slot], &files[slot]);
    }
    int rc = wire_outputs(keeper, files);
    if (rc < 0 || has_directory)
        return rc < 0 ? rc : -EISDIR;
    if (job_has(job, REQUEST_TTY))
        return open_terminal(keeper);
    if (job_has(job, REQUEST_KEEP_LEFTOVERS) && S_ISCHR(files[REQUEST_IN].st_mode) &&
        isatty(fds[REQUEST_IN]))
        return shield_terminal(job);
    return 0;
}

void streams_watch(struct streams *streams, struct poller *poller)
{
    relay_watch(&streams->out.relay, poller);
    relay_watch(&streams->err.relay, poller);
    relay_watch(&streams->input, poller);
}

/* A terminal has no end of file to pass on, only the key that a person would press. The first press
 * may do no more than send an unfinished line. */
static void end_input(struct streams *streams)
{
    struct termios modes;

    if (streams->master >= 0 && tcgetattr(streams->master, &modes) == 0) {
        char keys[] = {(char)modes.c_cc[VEOF], (char)modes.c_cc[VEOF]};

        relay_inject(&streams->input, keys, modes.c_lflag & ICANON && streams->input.moved ? 2 : 1);
    }
    relay_close(&streams->input);
}

void streams_step(struct keeper *keeper)
{
    struct streams *streams = &keeper->job.streams;

    relay_step(&streams->out.relay);
    relay_step(&streams->err.relay);
    relay_step(&streams->input);
    if (streams->input.sink >= 0 && relay_is_drained(&streams->input))
        end_input(streams);
    if (streams->log.state.total > streams->log_seen) {
        streams->log_seen = NOT_WATCHED;
        message_send(keeper->lane, WIRE_LOG_GREW, NULL, NULL, 0);
    }
}

void streams_say(struct streams *streams, const char *text, size_t length)
{
    struct relay *relay = streams->merged ? &streams->out.relay : &streams->err.relay;

    relay_flush(&streams->out.relay);
    relay_flush(&streams->err.relay);
    relay_inject(relay, text, length);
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

static void conclude(struct job *job, struct outlet *outlet, const char *name)
{
    struct result_facts *facts = &job->report.facts;
    struct relay *relay = &outlet->relay;

    if (!outlet->interposed)
        return;
    if (!outlet->concluded && !relay_has_output(relay)) {
        uint64_t dropped = relay->spool == &outlet->spool ? spool_dropped(&outlet->spool) : 0;

        outlet->concluded = true;
        if (dropped) {
            facts->truncated = true;
            report_note(job, "output capped: %ju bytes dropped from the middle of %s",
                        (uintmax_t)dropped, name);
        }
        relay->tail_released = true;
        relay_flush(relay);
    }
    /* The command's own writes went well, or met only our closed pipe. Its status would hide the
     * loss. */
    if (relay->failure) {
        facts->truncated = true;
        if (facts->status == 0 || facts->status == EXECD_STATUS_SIGNAL + SIGPIPE) {
            facts->status = EXECD_STATUS_CANNOT_RUN;
            facts->signal = 0;
            facts->outcome = EXECD_EXITED;
        }
        report_note(job, "output lost: cannot write %s: %s", name, strerror(relay->failure));
        relay->failure = 0;
    }
}

/* A note that stderr has no room for is not waited for. */
static bool is_delivered(const struct outlet *outlet)
{
    return !outlet->interposed || (outlet->concluded && !relay_has_output(&outlet->relay));
}

bool streams_conclude(struct job *job)
{
    struct streams *streams = &job->streams;

    conclude(job, &streams->out, streams->merged ? "the output" : "stdout");
    conclude(job, &streams->err, "stderr");
    return is_delivered(&streams->out) && is_delivered(&streams->err);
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
    const struct outlet *outlets[] = {&streams->out, &streams->err};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        const struct spool *spool =
            outlets[i]->captured ? &outlets[i]->spool : &(struct spool){.fd = -1};

        spool_pack(spool, out);
        if (spool->fd >= 0)
            fds[count++] = spool->fd;
    }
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

void streams_resize(struct streams *streams, uint16_t rows, uint16_t columns)
{
    struct winsize size = {.ws_row = rows ? rows : DEFAULT_ROWS,
                           .ws_col = columns ? columns : DEFAULT_COLUMNS};

    if (streams->master >= 0)
        ioctl(streams->master, TIOCSWINSZ, &size);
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
