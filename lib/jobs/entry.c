/* One job's life in the table: its start, its states, its end, and who hears of them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "jobs/output.h"
#include "process/tree.h"

/* ---- States ---- */

enum cause {
    CLIENT_LOST,
    CLIENT_BACK,
    WINDOW_CLOSED,
    STOP,
    LEFTOVERS_KEPT,
};

static void cancel(struct jobs_entry *job)
{
    execd_job_cancel(job->handle);
}

static void open_reconnect_window(struct jobs_entry *job)
{
    static const struct timeval window = {EXECD_RECONNECT_WINDOW_MS / 1000,
                                          EXECD_RECONNECT_WINDOW_MS % 1000 * 1000L};

    if (event_add(&job->reconnect_window, &window) < 0)
        event_active(&job->reconnect_window, EV_TIMEOUT, 0);
}

/* A cause with no row changes nothing, so there is no way back from cancelling. Any state may end
 * in EXECD_JOB_FINISHED. */
static const struct {
    enum execd_job_state from;
    enum cause cause;
    enum execd_job_state to;
    void (*action)(struct jobs_entry *job);
} transitions[] = {
    {EXECD_JOB_RUNNING, CLIENT_LOST, EXECD_JOB_ORPHANED, open_reconnect_window},
    {EXECD_JOB_RUNNING, STOP, EXECD_JOB_CANCELLING, NULL},
    {EXECD_JOB_ORPHANED, CLIENT_BACK, EXECD_JOB_RUNNING, NULL},
    {EXECD_JOB_ORPHANED, WINDOW_CLOSED, EXECD_JOB_CANCELLING, cancel},
    {EXECD_JOB_ORPHANED, STOP, EXECD_JOB_CANCELLING, NULL},
    /* The line ended before our cancellation reached it. */
    {EXECD_JOB_CANCELLING, LEFTOVERS_KEPT, EXECD_JOB_CANCELLING, cancel},
};

static void advance(struct jobs_entry *job, enum cause cause)
{
    for (size_t i = 0; i < COUNT_OF(transitions); i++) {
        if (transitions[i].from != job->snapshot.state || transitions[i].cause != cause)
            continue;
        event_del(&job->reconnect_window);
        job->snapshot.state = transitions[i].to;
        if (transitions[i].action)
            transitions[i].action(job);
        return;
    }
}

static void on_window_closed(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    advance(context, WINDOW_CLOSED);
}

static void stop_lost(const struct jobs_entry *job, int64_t grace_ms)
{
    siginfo_t info = {.si_signo = WIRE_STOP_SIGNAL, .si_code = SI_QUEUE};

    info.si_int = grace_ms < 0 ? 0 : (int)MIN(grace_ms, INT32_MAX - 1) + 1;
    pidfd_send_signal(event_get_fd(&job->progress), WIRE_STOP_SIGNAL, &info, 0);
}

void jobs_stop(struct jobs_entry *job, int64_t grace_ms)
{
    if (!job->running)
        return;
    advance(job, STOP);
    if (job->lost_keeper)
        stop_lost(job, grace_ms);
    else if (grace_ms < 0)
        cancel(job);
    else
        execd_job_stop(job->handle, (uint64_t)grace_ms);
}

void jobs_client_gone(struct jobs_entry *job)
{
    if (job->snapshot.on_disconnect == EXECD_DISCONNECT_RECONNECT)
        advance(job, CLIENT_LOST);
    /* A stop that is under way keeps the grace that it was given. */
    else if (job->snapshot.on_disconnect == EXECD_DISCONNECT_CANCEL &&
             job->snapshot.state == EXECD_JOB_RUNNING)
        jobs_stop(job, -1);
}

void jobs_client_back(struct jobs_entry *job)
{
    advance(job, CLIENT_BACK);
}

const struct execd_snapshot *jobs_snapshot(struct jobs_entry *job)
{
    if (job->running)
        job->snapshot.log_bytes = jobs_log_bytes(job);
    return &job->snapshot;
}

pid_t jobs_keeper(const struct jobs_entry *job)
{
    return job->running && job->handle ? job_keeper_pid(job->handle) : job->lost_keeper;
}

/* ---- Watchers ---- */

void jobs_watch(struct jobs_entry *job, struct jobs_watcher *watcher)
{
    watcher->job = job;
    TAILQ_INSERT_TAIL(&job->watchers, watcher, link);
}

void jobs_unwatch(struct jobs_watcher *watcher)
{
    if (watcher->job)
        TAILQ_REMOVE(&watcher->job->watchers, watcher, link);
    watcher->job = NULL;
}

void jobs_tell(struct jobs_entry *job, enum jobs_news news)
{
    struct jobs_watcher *watcher, *next;

    job->table->hear(job, news);
    TAILQ_FOREACH_SAFE (watcher, &job->watchers, link, next)
        watcher->hear(watcher, news);
}

/* ---- The end ---- */

static void take_status(struct jobs_entry *job, const struct execd_result *result)
{
    job->snapshot.status = result->status;
    job->snapshot.signal = result->signal;
    job->snapshot.outcome = result->outcome;
}

static void take_failure(struct jobs_entry *job, const struct execd_error *error)
{
    take_status(job, &(struct execd_result){.status = EXECD_STATUS_FAULT});
    job->failure = malloc(sizeof(*error));
    if (!job->failure)
        return;
    *job->failure = *error;
    job->snapshot.failure = job->failure->message;
}

/* `result` is NULL after a failure. */
static void tell_result(struct jobs_entry *job, enum jobs_news news, struct execd_result *result)
{
    struct execd_result **place = job->line ? &job->leftovers : &job->line;

    *place = result;
    jobs_output_settle(job, result);
    jobs_tell(job, news);
    if (!job->output) {
        execd_result_free(result);
        *place = NULL;
    }
}

static void keep_leftovers(struct jobs_entry *job, struct execd_result *result)
{
    /* A foreground job's caller is about to leave. A background job's has already said what is to
     * happen when it does. */
    if (!job->snapshot.background) {
        job->snapshot.on_disconnect = EXECD_DISCONNECT_KEEP;
        advance(job, CLIENT_BACK);
    } else if (job->has_log) {
        /* Nobody need be listening, so a failure of the line would otherwise go unseen. */
        take_status(job, result);
        job->line_decides = true;
    }
    job->snapshot.background = job->has_log = true;
    advance(job, LEFTOVERS_KEPT);
    tell_result(job, JOBS_LINE_ENDED, result);
    jobs_tell(job, JOBS_OUTPUT);
}

static void finish(struct jobs_entry *job, struct execd_result *result,
                   const struct execd_error *error)
{
    event_del(&job->progress); /* first: its descriptor is no longer this job's */
    event_del(&job->reconnect_window);
    jobs_close_input(job);
    job->running = false;
    job->table->running_count--;
    job->snapshot.state = EXECD_JOB_FINISHED;
    if (!result) {
        take_failure(job, error);
    } else if (job->line_decides && result->outcome != EXECD_CANCELLED && !result->limit) {
        result->status = job->snapshot.status;
        result->signal = job->snapshot.signal;
        result->outcome = job->snapshot.outcome;
    } else {
        take_status(job, result);
    }
    tell_result(job, JOBS_ENDED, result);
    jobs_retire(job);
}

static void on_progress(evutil_socket_t fd, short events, void *context)
{
    struct jobs_entry *job = context;
    struct execd_result *result = NULL;
    struct execd_started started;
    struct execd_error error;
    int rc = execd_job_wait(job->handle, 0, &result, &error);

    (void)fd, (void)events;
    if (!job->snapshot.started.pid && execd_job_started(job->handle, &started) == 0) {
        job->snapshot.started = started;
        jobs_tell(job, JOBS_STARTED);
    }
    if (rc == -EAGAIN)
        jobs_tell(job, JOBS_OUTPUT);
    else if (rc == 0 && result->kept_job)
        keep_leftovers(job, result);
    else
        finish(job, rc == 0 ? result : NULL, &error);
}

static void on_lost_ended(evutil_socket_t pidfd, short events, void *context)
{
    struct jobs_entry *job = context;

    (void)events;
    close(pidfd);
    job->lost_keeper = 0;
    job->running = false;
    job->table->running_count--;
    jobs_tell(job, JOBS_ENDED);
    jobs_retire(job);
}

/* ---- The start ---- */

/* A keeper whose host has gone takes no other job, so it lives just as long as this one. */
int jobs_follow_lost(struct jobs_entry *job, pid_t keeper, uint64_t start_ticks)
{
    int pidfd = io_own(pidfd_open(keeper, 0));
    struct tree_process now;

    if (pidfd < 0)
        return pidfd == -EINVAL || pidfd == -ENOENT ? -ESRCH : pidfd; /* now a thread's id */
    int rc = tree_describe(keeper, &now) < 0 || now.start_ticks != start_ticks ? -ESRCH : 0;
    event_assign(&job->progress, job->table->base, pidfd, EV_READ, on_lost_ended, job);
    if (rc == 0 && event_add(&job->progress, NULL) < 0)
        rc = -ENOMEM;
    if (rc < 0) {
        close(pidfd);
        return rc;
    }
    job->lost_keeper = keeper;
    job->running = true;
    job->table->running_count++;
    return 0;
}

static int follow(struct jobs_entry *job, struct execd_error *error)
{
    struct event_base *base = job->table->base;

    snprintf(job->id, sizeof(job->id), "%s", execd_job_name(job->handle));
    evtimer_assign(&job->reconnect_window, base, on_window_closed, job);
    /* The backend's own descriptor, since execd_job_fd would make an epoll set for each job. */
    event_assign(&job->progress, base, job->handle->fd, EV_READ | EV_PERSIST, on_progress, job);
    if (event_add(&job->progress, NULL) < 0) {
        execd_job_stop(job->handle, 0);
        return error_system(error, ENOMEM, "cannot follow the job");
    }
    job->running = true;
    job->table->running_count++;
    return 0;
}

int jobs_start(struct jobs_entry *job, const struct job_spec *given, bool open_input,
               struct execd_error *error)
{
    struct job_spec spec = *given;
    int input[2] = {-1, -1};
    char note[256];
    int rc = job->table->overflow ? jobs_output_open(job, &spec.options) : 0;

    if (rc == 0 && open_input) {
        rc = io_pipe(input);
        spec.options.in = (struct execd_stream){EXECD_STREAM_FD, input[0]};
        job->input_fd = input[1];
    }
    if (rc < 0)
        return error_system(error, rc, "cannot make a pipe for the job");
    spec.options.name = job->id;
    if (!spec.options.note)
        spec.options.note = jobs_port_note(job->table, &spec, note, sizeof(note));
    rc = job_start_spec(job->table->sandbox, &spec, &job->handle, error);
    io_close(&input[0]);
    if (rc == 0 && (rc = follow(job, error)) == 0 && !spec.options.ephemeral)
        jobs_watch_ports(job);
    return rc;
}
