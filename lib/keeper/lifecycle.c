#include "keeper/lifecycle.h"

#include <signal.h>

#include "base/clock.h"
#include "base/io.h"
#include "keeper/audit.h"
#include "keeper/broker.h"
#include "keeper/ephemeral.h"
#include "keeper/explain.h"
#include "keeper/history.h"
#include "keeper/job.h"
#include "keeper/limits.h"
#include "keeper/report.h"
#include "keeper/result.h"
#include "keeper/session.h"
#include "keeper/stage_pipes.h"
#include "keeper/streams.h"
#include "keeper/views.h"
#include "keeper/watchdog.h"

enum {
    KILL_ROUND_MS = 2,
    KILL_PATIENCE_MS = 5000, /* for a process that we may not kill, or one stuck in the kernel */
    WALK_PATIENCE_MS = 30000,
    EXEC_PAUSE_MS = 20,
    /* After the terminate grace, output goes on to a reader that keeps up, but not for long.
     * A note waits as long for room. */
    READER_STALL_MS = 40,
    READER_PATIENCE_MS = 1000,
};

/* ---- Conditions ---- */

static bool is_dead(struct keeper *keeper)
{
    return !keeper->job.alive;
}

static bool is_dead_but_held(struct keeper *keeper)
{
    return is_dead(keeper) && !keeper->job.fault.code && streams_are_held(&keeper->job.streams);
}

static bool is_released(struct keeper *keeper)
{
    return !streams_are_held(&keeper->job.streams);
}

static bool line_ended(struct keeper *keeper)
{
    return keeper->job.line_ended;
}

static bool line_ended_to_keep(struct keeper *keeper)
{
    return line_ended(keeper) && job_keeps_leftovers(&keeper->job);
}

static bool is_cancelled(struct keeper *keeper)
{
    return keeper->job.cancelled;
}

static bool deadline_passed(struct keeper *keeper)
{
    return clock_now_us() >= keeper->job.deadline_us;
}

static bool limit_passed(struct keeper *keeper)
{
    return keeper->job.limits.passed != LIMIT_NONE;
}

static bool grace_passed(struct keeper *keeper)
{
    return clock_now_us() >= keeper->job.grace_ends_us;
}

static bool is_overdue(struct keeper *keeper)
{
    return is_cancelled(keeper) || deadline_passed(keeper);
}

static bool grace_cut_or_passed(struct keeper *keeper)
{
    return is_overdue(keeper) || grace_passed(keeper);
}

static bool stop_grace_passed(struct keeper *keeper)
{
    return clock_now_us() >= keeper->job.stop_ends_us;
}

static bool is_settled(struct keeper *keeper)
{
    return !stage_pipes_have_substitution(keeper) || grace_cut_or_passed(keeper);
}

static bool patience_ended(struct keeper *keeper)
{
    return clock_now_us() >= keeper->job.patience_ends_us;
}

static bool is_delivered(struct keeper *keeper)
{
    return result_conclude_output(&keeper->job);
}

static bool notes_are_done(struct keeper *keeper)
{
    return !streams_have_notes(&keeper->job.streams) || is_cancelled(keeper) ||
           grace_passed(keeper);
}

static bool reader_advanced(struct keeper *keeper)
{
    return streams_advances(&keeper->job.streams) != keeper->job.advances;
}

static bool reader_fell_behind(struct keeper *keeper)
{
    return stop_grace_passed(keeper) && grace_passed(keeper);
}

/* ---- Actions ---- */

static void start_drain_grace(struct keeper *keeper)
{
    keeper->job.grace_ends_us = clock_after_ms(keeper->job.drain_grace_ms);
}

static void start_pause(struct keeper *keeper)
{
    keeper->job.grace_ends_us = clock_after_ms(EXEC_PAUSE_MS);
}

/* The keeper takes turns with each of a storm's processes, and /proc has it wait for those that are
 * in the middle of an exec. To kill it for that would only leave the same work to the supervisor.
 */
static void allow_for_a_walk(struct keeper *keeper)
{
    watchdog_set(keeper, clock_after_ms(WALK_PATIENCE_MS));
}

static void terminate(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    job->stop_ends_us = clock_after_ms(job->stop_grace_ms);
    allow_for_a_walk(keeper);
    broker_cancel_waiting(keeper);
    job_signal(keeper, SIGTERM);
    job_signal(keeper, SIGCONT);
}

static void fix_outcome(struct job *job, enum execd_outcome outcome, int status, int signal)
{
    job->outcome_fixed = true;
    job->result.outcome = outcome;
    job->result.status = status;
    job->result.signal = signal;
}

static void mark_overdue(struct job *job)
{
    if (job->cancelled)
        fix_outcome(job, EXECD_CANCELLED, EXECD_STATUS_SIGNAL + SIGTERM, SIGTERM);
    else
        fix_outcome(job, EXECD_TIMED_OUT, EXECD_STATUS_TIMEOUT, 0);
}

static void interrupt(struct keeper *keeper)
{
    mark_overdue(&keeper->job);
    terminate(keeper);
}

static void stop_leftovers(struct keeper *keeper)
{
    const char *names;
    size_t count = report_leftovers(&keeper->job, &names);

    if (count)
        report_note(&keeper->job, "stopped %zu leftover process%s: %s", count,
                    count == 1 ? "" : "es", names);
    terminate(keeper);
}

static void kill_again(struct keeper *keeper)
{
    allow_for_a_walk(keeper);
    job_kill(keeper);
    keeper->job.grace_ends_us = clock_after_ms(KILL_ROUND_MS);
}

static void start_killing(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (job->result.outcome == EXECD_CANCELLED && (!job->line_ended || job->was_kept))
        fix_outcome(job, EXECD_CANCELLED, EXECD_STATUS_SIGNAL + SIGKILL, SIGKILL);
    job->patience_ends_us = clock_after_ms(KILL_PATIENCE_MS);
    kill_again(keeper);
}

/* Whichever came first of a limit, the timeout and a cancellation is the outcome. */
static void judge(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (job->outcome_fixed)
        return;
    limits_judge(keeper);
    if (limit_passed(keeper)) {
        fix_outcome(job, EXECD_LIMIT, EXECD_STATUS_LIMIT, 0);
        job->result.limit = meter_name(job->limits.passed);
    }
}

static void end_at_limit(struct keeper *keeper)
{
    judge(keeper);
    broker_cancel_waiting(keeper);
    start_killing(keeper);
}

static void flush(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    /* A job whose own time ran out while it waited to start has timed out like any other. */
    if (job->fault.code == ETIMEDOUT && deadline_passed(keeper)) {
        report_note(job, "the job did not start: %s", job->fault.message);
        job->fault.code = 0;
        mark_overdue(job);
    }
    judge(keeper);
    broker_close(keeper);
    stage_pipes_close(keeper);
    explain_job(keeper);
    ephemeral_collect(keeper);
    views_end_job(keeper, false);
    history_end_job(keeper, false);
    streams_cut(&job->streams);
    /* Whoever ended the line by a signal does not want to wait for a reader that is stuck. */
    if (job->ending_signal && job->result.signal == job->ending_signal)
        job_cancel(keeper, job->stop_grace_ms);
}

static void await_reader(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    job->advances = streams_advances(&job->streams);
    job->grace_ends_us = MIN(job->patience_ends_us, clock_after_ms(READER_STALL_MS));
}

static void start_hurrying(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (!job->stop_ends_us)
        job->stop_ends_us = clock_after_ms(job->stop_grace_ms);
    job->patience_ends_us = clock_after_ms(READER_PATIENCE_MS);
    await_reader(keeper);
}

static void cut_outside_holder(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    char waited[REPORT_DURATION_BYTES];

    job->result.truncated = true;
    report_note(job, "output truncated: the line left a process holding its output after %s",
                report_duration(waited, job->drain_grace_ms));
    flush(keeper);
}

static void abandon_processes(struct keeper *keeper)
{
    const char *names;

    report_leftovers(&keeper->job, &names);
    report_note(&keeper->job, "SIGKILL did not end: %s", names);
    keeper->retiring = true;
    keeper->job.alive = false;
    keeper->shell.pid = 0;
    flush(keeper);
}

/* Output that is not delivered makes the job unfinished, though its line has ended. */
static void abandon_output(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (streams_abandon(&job->streams)) {
        if (!job->outcome_fixed)
            mark_overdue(job);
        job->result.truncated = true;
        report_note(job, "output truncated: the reader did not take it in time");
    }
}

static void cut_for_log(struct keeper *keeper)
{
    streams_cut(&keeper->job.streams);
}

static void audit_and_await_notes(struct keeper *keeper)
{
    session_settle(keeper);
    int rc = audit_job(keeper);
    if (rc < 0)
        report_note(&keeper->job, "cannot write the audit file: %s", strerror(-rc));
    keeper->job.grace_ends_us = clock_after_ms(READER_PATIENCE_MS);
}

static void note_leftovers(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    const char *hint = job->spec.options.kept_hint;
    const char *names;

    explain_job(keeper);
    views_end_job(keeper, true);
    history_end_job(keeper, true);
    report_leftovers(job, &names);
    report_note(job, "left running as job %s: %s%s%s", job->spec.options.name, names,
                hint ? "; " : "", hint ? hint : "");
    audit_and_await_notes(keeper);
}

static void keep_leftovers(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    int rc = streams_divert(&job->streams);

    if (rc < 0)
        report_fault(job, rc, "cannot make a log for the leftovers");
    result_send(keeper, LANE_KEPT);

    job->was_kept = true;
    job->deadline_us = CLOCK_NEVER;
    /* The host has gone since the line ended. */
    if (!job_keeps_leftovers(job))
        job_cancel(keeper, job->stop_grace_ms);
}

static void note_end(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    judge(keeper); /* again, now that all the output is counted */
    if (job->result.outcome == EXECD_LIMIT)
        limits_note(job);
    if (job->result.outcome == EXECD_TIMED_OUT)
        report_note(job, "command timed out after %jums", (uintmax_t)job->spec.options.timeout_ms);
    audit_and_await_notes(keeper);
}

static void finish(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    /* Before the result, so that the caller's pipes are at end of file when it comes. */
    streams_close(&job->streams);
    limits_end(keeper);
    io_close_all(job->fds, SLOT_COUNT);
    keeper->retiring |= job->fault.code != 0;
    result_send(keeper, keeper->retiring ? LANE_RETIRED : LANE_PREPARING);
    ephemeral_end(keeper);
}

static const struct transition {
    enum job_state from;
    enum job_state to;
    bool (*is_due)(struct keeper *keeper);
    void (*act)(struct keeper *keeper);
} transitions[] = {
    /* clang-format off */
    {JOB_RUNNING,      JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_RUNNING,      JOB_LINGERING,    is_dead_but_held,    start_drain_grace},
    {JOB_RUNNING,      JOB_FLUSHING,     is_dead,             flush},
    {JOB_RUNNING,      JOB_PAUSING,      line_ended_to_keep,  start_pause},
    {JOB_RUNNING,      JOB_DRAINING,     line_ended,          start_drain_grace},
    {JOB_RUNNING,      JOB_TERMINATING,  is_overdue,          interrupt},

    {JOB_DRAINING,     JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_DRAINING,     JOB_LINGERING,    is_dead,             NULL},
    {JOB_DRAINING,     JOB_TERMINATING,  grace_cut_or_passed, stop_leftovers},

    {JOB_PAUSING,      JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_PAUSING,      JOB_LINGERING,    is_dead,             start_drain_grace},
    {JOB_PAUSING,      JOB_SETTLING,     grace_cut_or_passed, start_drain_grace},

    {JOB_SETTLING,     JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_SETTLING,     JOB_LINGERING,    is_dead,             NULL},
    {JOB_SETTLING,     JOB_TERMINATING,  is_cancelled,        stop_leftovers},
    {JOB_SETTLING,     JOB_HANDING_OVER, is_settled,          cut_for_log},

    {JOB_HANDING_OVER, JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_HANDING_OVER, JOB_TERMINATING,  is_cancelled,        interrupt},
    {JOB_HANDING_OVER, JOB_NOTING_KEPT,  is_delivered,        note_leftovers},
    {JOB_HANDING_OVER, JOB_TERMINATING,  deadline_passed,     interrupt},

    {JOB_NOTING_KEPT,  JOB_KEPT,         notes_are_done,      keep_leftovers},

    {JOB_KEPT,         JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_KEPT,         JOB_FLUSHING,     is_dead,             flush},
    {JOB_KEPT,         JOB_TERMINATING,  is_cancelled,        interrupt},

    {JOB_TERMINATING,  JOB_KILLING,      limit_passed,        end_at_limit},
    {JOB_TERMINATING,  JOB_FLUSHING,     is_dead,             flush},
    {JOB_TERMINATING,  JOB_KILLING,      stop_grace_passed,   start_killing},

    {JOB_KILLING,      JOB_FLUSHING,     is_dead,             flush},
    {JOB_KILLING,      JOB_FLUSHING,     patience_ended,      abandon_processes},
    {JOB_KILLING,      JOB_KILLING,      grace_passed,        kill_again},

    {JOB_LINGERING,    JOB_FLUSHING,     is_released,         flush},
    {JOB_LINGERING,    JOB_FLUSHING,     grace_cut_or_passed, cut_outside_holder},

    {JOB_FLUSHING,     JOB_NOTING,       is_delivered,        note_end},
    {JOB_FLUSHING,     JOB_HURRYING,     is_overdue,          start_hurrying},

    {JOB_HURRYING,     JOB_NOTING,       is_delivered,        note_end},
    {JOB_HURRYING,     JOB_HURRYING,     reader_advanced,     await_reader},
    {JOB_HURRYING,     JOB_HURRYING,     reader_fell_behind,  abandon_output},

    {JOB_NOTING,       JOB_NONE,         notes_are_done,      finish},
    /* clang-format on */
};

void lifecycle_advance(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    for (size_t i = 0; i < COUNT_OF(transitions);) {
        const struct transition *row = &transitions[i++];

        if (row->from != job->state || !row->is_due(keeper))
            continue;
        job->state = row->to;
        if (row->act)
            row->act(keeper);
        i = 0;
    }
    watchdog_set(keeper, MAX(lifecycle_next_us(job), job->cancelled ? 0 : job->deadline_us));
}

uint64_t lifecycle_next_us(const struct job *job)
{
    switch (job->state) {
    case JOB_RUNNING:
    case JOB_HANDING_OVER:
    case JOB_FLUSHING:
        return job->deadline_us;
    case JOB_DRAINING:
    case JOB_PAUSING:
    case JOB_SETTLING:
    case JOB_LINGERING:
        return MIN(job->deadline_us, job->grace_ends_us);
    case JOB_TERMINATING:
        return job->stop_ends_us;
    case JOB_KILLING:
    case JOB_NOTING_KEPT:
    case JOB_NOTING:
        return job->grace_ends_us;
    case JOB_HURRYING:
        return MAX(job->stop_ends_us, job->grace_ends_us);
    default:
        return CLOCK_NEVER;
    }
}
