/* The keeper's loop, and the messages that it takes. */
#include "keeper/keeper.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/broker.h"
#include "keeper/job.h"
#include "keeper/lifecycle.h"
#include "keeper/limits.h"
#include "keeper/report.h"
#include "keeper/session.h"
#include "keeper/shell_process.h"
#include "keeper/sink.h"
#include "keeper/stage_pipes.h"
#include "keeper/streams.h"
#include "keeper/terminal.h"
#include "keeper/views.h"

enum {
    IDLE_MS = 5000,
    ORPHAN_GRACE_MS = 500, /* the most that a job gets once nobody waits for it */
    MESSAGES_AT_ONCE = 64,
};

static bool has_job(const struct keeper *keeper)
{
    return keeper->job.state != JOB_NONE;
}

static bool survives_host(const struct job *job)
{
    return job->spec.options.on_disconnect == EXECD_DISCONNECT_KEEP;
}

static void cancel_orphan(struct keeper *keeper)
{
    job_cancel(keeper, MIN(keeper->job.terminate_grace_ms, ORPHAN_GRACE_MS));
}

/* ---- From the host ---- */

/* The grace is as WIRE_STOP gives it. */
static void stop(struct keeper *keeper, uint64_t grace)
{
    job_cancel(keeper, grace ? grace - 1 : keeper->job.terminate_grace_ms);
}

static void lane_closed(struct keeper *keeper)
{
    io_close(&keeper->lane);
    keeper->retiring = true;
    if (!keeper->job.was_kept && !survives_host(&keeper->job))
        cancel_orphan(keeper);
}

static void on_lane(struct keeper *keeper, struct message *message)
{
    struct job *job = &keeper->job;

    if (wire_type(message->type) == WIRE_START && !has_job(keeper)) {
        job_start(keeper, message);
        if (!keeper->introduced && !keeper->setup->policy->single_job)
            keeper->introduced = message_send(keeper->lane, WIRE_KEEPER, NULL, NULL, 0) == 0;
        return;
    }
    /* What was meant for a job that has ended comes before the next one's start. */
    if (!has_job(keeper))
        return;
    if (message->type == WIRE_NOTE) {
        report_note_once(job, unpack_string(&message->body));
        return;
    }
    uint64_t first = unpack_number(&message->body), second = unpack_number(&message->body);
    if (message->type == WIRE_SIGNAL)
        job_relay_signal(keeper, (int)first);
    else if (message->type == WIRE_STOP)
        stop(keeper, first);
    else if (message->type == WIRE_RESIZE)
        terminal_resize(&job->streams, (uint16_t)first, (uint16_t)second);
    else if (message->type == WIRE_WATCH_LOG)
        job->streams.log_seen = first;
}

static void read_lane(struct keeper *keeper)
{
    struct arena *arena = has_job(keeper) ? &keeper->scratch : &keeper->job_arena;
    struct message message;
    struct execd_error error;

    arena_release(arena, (struct arena_mark){0});
    int rc = message_receive(keeper->lane, arena, &message, MSG_DONTWAIT);
    if (rc == 0) {
        on_lane(keeper, &message);
        message_close(&message);
    } else if (rc != -EAGAIN) {
        error_system(&error, rc, "cannot read the request");
        if (rc != -EPIPE && !has_job(keeper))
            wire_send_fault(keeper->lane, &error);
        lane_closed(keeper);
    }
}

/* ---- From the supervisor and the shell ---- */

static int on_supervisor(struct keeper *keeper, struct message *message)
{
    struct job *job = &keeper->job;

    if (message->type == WIRE_CLOSE || message->type == WIRE_HOST_GONE) {
        keeper->retiring = true;
        job->spec.options.leftovers = EXECD_LEFTOVERS_STOP;
        if (message->type == WIRE_CLOSE || job->was_kept || !survives_host(job))
            cancel_orphan(keeper);
    } else if (message->type == WIRE_CALLER && job->alive) {
        return broker_accept(keeper, io_take(&message->fds[0]),
                             (size_t)unpack_number(&message->body));
    } else if (message->type == WIRE_DENIAL && has_job(keeper)) {
        const char *host = unpack_string(&message->body), *reason = unpack_string(&message->body);

        if (report_denial(job, "domain", host, reason))
            report_note(job, "%s", reason);
    }
    return 0;
}

static int on_link(struct keeper *keeper, struct message *message)
{
    if (message->type == WIRE_STARTED && keeper->job.announces && keeper->shell.pid)
        job_announce(keeper);
    else if (message->type == WIRE_NOTE)
        report_note_once(&keeper->job, unpack_string(&message->body));
    else if (message->type == WIRE_SESSION)
        session_take(&keeper->job, &message->body);
    else if (message->type == WIRE_STAGE_PIPE)
        return stage_pipes_add(keeper, message);
    else if (message->type == WIRE_HOLD)
        return stage_pipes_hold(keeper, message);
    else if (message->type == WIRE_CALLER && message->fd_count == 1)
        return broker_accept(keeper, io_take(&message->fds[0]), POLICY_FLOOR);
    return 0;
}

/* Returns false at end of file. A lost message may have held a pipe, whose reader would take the
 * loss for the end of its input, so that fails the job. */
static bool read_messages(struct keeper *keeper, const int *fd,
                          int (*handle)(struct keeper *keeper, struct message *message))
{
    for (int count = 0; count < MESSAGES_AT_ONCE && *fd >= 0; count++) {
        struct message message;

        arena_release(&keeper->scratch, (struct arena_mark){0});
        int rc = message_receive(*fd, &keeper->scratch, &message, MSG_DONTWAIT);
        if (rc == -EAGAIN || rc == -EPIPE)
            return rc == -EAGAIN;
        if (rc == 0) {
            rc = handle(keeper, &message);
            message_close(&message);
        }
        if (rc < 0 && has_job(keeper))
            report_fault(&keeper->job, rc, "cannot wire a stage");
        if (!has_job(keeper))
            break;
    }
    return true;
}

static void read_supervisor(struct keeper *keeper)
{
    if (read_messages(keeper, &keeper->supervisor, on_supervisor))
        return;
    io_close(&keeper->supervisor);
    keeper->retiring = true;
    cancel_orphan(keeper);
    if (has_job(keeper))
        views_lose_job(keeper, NULL);
}

static void read_link(struct keeper *keeper)
{
    if (!read_messages(keeper, &keeper->shell.link, on_link))
        io_close(&keeper->shell.link);
}

/* ---- The loop ---- */

static void become_idle(struct keeper *keeper)
{
    keeper->idle_ends_us = keeper->setup->permanent ? CLOCK_NEVER : clock_after_ms(IDLE_MS);
    /* A failure here is met again, and reported, when a job needs the shell. */
    if (!keeper->was_ephemeral) {
        shell_process_prepare(keeper, NULL);
        views_refresh_stores(keeper);
    }
}

static int wait_for_events(struct keeper *keeper)
{
    struct poller *poller = &keeper->poller;

    poller_begin(poller);
    poller_add(poller, keeper->lane, POLLIN, &keeper->lane_events);
    poller_add(poller, keeper->supervisor, POLLIN, &keeper->supervisor_events);
    poller_add(poller, keeper->signals, POLLIN, &keeper->signal_events);
    poller_add(poller, keeper->job.alive ? keeper->shell.link : -1, POLLIN,
               &keeper->shell.link_events);
    poller_wake_at(poller,
                   has_job(keeper) ? lifecycle_next_us(&keeper->job) : keeper->idle_ends_us);
    if (has_job(keeper)) {
        streams_watch(&keeper->job, poller);
        stage_pipes_watch(keeper);
        broker_watch(keeper);
        limits_watch(keeper);
    }
    return poller_wait(poller);
}

static void handle_events(struct keeper *keeper)
{
    struct signalfd_siginfo info;
    bool was_alive = keeper->job.alive;

    if (keeper->signal_events && read(keeper->signals, &info, sizeof(info)) > 0) {
        if ((int)info.ssi_signo == WIRE_STOP_SIGNAL && info.ssi_code == SI_QUEUE)
            stop(keeper, (uint32_t)info.ssi_int);
        /* The kernel translates a pid for the host only until it is reaped. */
        if (keeper->job.announces)
            read_link(keeper);
        job_reap(keeper);
    }
    /* After reaping: all that a dead process sent is there to be read. */
    if (keeper->shell.link_events || (keeper->signal_events && was_alive))
        read_link(keeper);
    if (keeper->lane_events)
        read_lane(keeper);
    if (keeper->supervisor_events)
        read_supervisor(keeper);
    if (has_job(keeper)) {
        streams_step(keeper);
        if (terminal_step(&keeper->job.streams))
            job_signal(keeper, SIGHUP);
        stage_pipes_step(keeper);
        broker_step(keeper);
        limits_step(keeper);
        lifecycle_advance(keeper);
        if (!has_job(keeper) && !keeper->retiring) {
            sched_yield(); /* the host may be waiting for this processor, to take the result */
            shell_process_forget_job(keeper);
            become_idle(keeper);
        }
    } else if (clock_now_us() >= keeper->idle_ends_us) {
        /* From here the host's send fails and it takes another lane; one that beat us is served. */
        shutdown(keeper->lane, SHUT_RD);
        keeper->idle_ends_us = CLOCK_NEVER;
    }
}

static int prepare(struct keeper *keeper)
{
    const struct keeper_setup *setup = keeper->setup;
    int kept[] = {setup->lane,
                  setup->supervisor,
                  setup->policy_fd,
                  setup->audit_fd,
                  setup->recorder_door,
                  setup->floor.mount_fd,
                  setup->floor.net_fd,
                  setup->floor.ruleset_fd,
                  sandbox_watch_fd(setup->sandbox),
                  workdir_kept_fd(setup->workdir)};
    sigset_t taken;

    io_close_others(kept, COUNT_OF(kept));
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    sigaddset(&taken, WIRE_STOP_SIGNAL);
    sink_prepare();
    prctl(PR_SET_NAME, "execd-keeper");
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        madvise(setup->commons, sizeof(*setup->commons), MADV_DONTFORK) < 0 ||
        (keeper->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)) < 0 ||
        !(keeper->progress = progress_create()))
        return -errno;
    int rc = sandbox_filter(setup->sandbox);
    return rc < 0 ? rc : views_init(keeper);
}

void keeper_main(const struct keeper_setup *setup)
{
    struct keeper keeper = {.setup = setup,
                            .lane = setup->lane,
                            .supervisor = setup->supervisor,
                            .recorder = -1,
                            .job_arena.secret = true,
                            .scratch.secret = true,
                            .policy_arena.secret = true,
                            .shell = SHELL_PROCESS_NONE,
                            .stage_pipes = TAILQ_HEAD_INITIALIZER(keeper.stage_pipes),
                            .parking = -1,
                            .holds = TAILQ_HEAD_INITIALIZER(keeper.holds),
                            .commands = TAILQ_HEAD_INITIALIZER(keeper.commands)};
    struct execd_error error;
    int rc = prepare(&keeper);

    if (rc < 0) {
        error_system(&error, rc, "cannot set up a keeper");
        wire_send_fault(keeper.lane, &error);
        _exit(0);
    }
    while (setup->commons->steering)
        sched_yield();
    become_idle(&keeper);
    while (has_job(&keeper) || !keeper.retiring) {
        /* The supervisor ends what a dead keeper leaves, and the host hears of it. */
        if (wait_for_events(&keeper) < 0)
            _exit(EXECD_STATUS_FAULT);
        handle_events(&keeper);
    }
    shell_process_discard(&keeper);
    _exit(0);
}
