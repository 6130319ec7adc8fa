#include "keeper/job.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/broker.h"
#include "keeper/ephemeral.h"
#include "keeper/history.h"
#include "keeper/limits.h"
#include "keeper/report.h"
#include "keeper/shell_process.h"
#include "keeper/streams.h"
#include "keeper/views.h"
#include "keeper/watchdog.h"
#include "process/tree.h"

void job_announce(struct keeper *keeper)
{
    struct execd_started started = {keeper->shell.pid, keeper->shell.pid,
                                    keeper->job.result.started_us};
    bool translate = keeper->setup->policy->isolation == POLICY_NAMESPACES;

    keeper->job.announces = false;
    message_post(keeper->lane, &(struct message_out){.type = WIRE_STARTED,
                                                     .data = &started,
                                                     .length = sizeof(started),
                                                     .vouch_pid = translate ? started.pid : 0});
}

static int place_shell(struct keeper *keeper, struct execd_error *error)
{
    struct job *job = &keeper->job;

    if (job->fds[SLOT_CGROUP] >= 0) {
        char pid[16];

        snprintf(pid, sizeof(pid), "%d", keeper->shell.pid);
        int rc = tree_write_cgroup(job->fds[SLOT_CGROUP], "cgroup.procs", pid);
        if (rc < 0)
            return error_system(error, rc, "cannot move the job into its cgroup");
    }
    if (job->streams.slave >= 0 && tcsetpgrp(job->streams.slave, keeper->shell.pid) < 0)
        return error_system(error, errno, "cannot give the job its terminal");
    return 0;
}

static int hand_to_shell(struct keeper *keeper, const struct unpack *body,
                         struct execd_error *error)
{
    struct job *job = &keeper->job;
    int *fds = job->fds;
    int rc = views_begin_job(keeper, error);

    if (rc == 0)
        rc = views_refresh(keeper, error);
    views_refresh_stores(keeper);
    /* A controlling terminal is passed on only by a fork. */
    if (rc > 0 || job->spec.options.tty || job_is_ephemeral(job))
        shell_process_discard(keeper);
    if (rc < 0 || (rc = ephemeral_begin(keeper, error)) < 0 ||
        (rc = shell_process_prepare(keeper, error)) < 0 || (rc = place_shell(keeper, error)) < 0)
        return rc;

    rc = wire_send_slots(keeper->shell.link, WIRE_START, body->next, body->left, fds, SLOT_CGROUP);
    if (rc < 0)
        return error_system(error, rc, "cannot reach the shell");
    for (const char *const *note = sandbox_notes(keeper->setup->sandbox, job->arena); *note; note++)
        report_note(job, "%s", *note);
    job->announces = job->spec.options.announce;
    job->line_ended = false;
    job->alive = true;
    return 0;
}

static uint64_t resolve_grace(int64_t given_ms, uint64_t default_ms)
{
    return given_ms < 0 ? 0 : given_ms ? (uint64_t)given_ms : default_ms;
}

void job_start(struct keeper *keeper, struct message *message)
{
    struct job *job = &keeper->job;
    const struct execd_job_options *options = &job->spec.options;

    *job = (struct job){.state = JOB_RUNNING,
                        .arena = &keeper->job_arena,
                        .line_ended = true,
                        .started_us = clock_now_us(),
                        .result.started_us = clock_read_us(CLOCK_REALTIME)};
    streams_init(&job->streams);

    int rc = job_spec_unpack(message, job->arena, &job->spec, job->fds);
    keeper->retiring |= keeper->setup->policy->single_job;
    job->deadline_us = job->spec.deadline_us;
    job->drain_grace_ms = resolve_grace(options->drain_grace_ms, EXECD_DRAIN_GRACE_MS);
    job->terminate_grace_ms = resolve_grace(options->terminate_grace_ms, EXECD_TERMINATE_GRACE_MS);
    job->stop_grace_ms = job->terminate_grace_ms;
    watchdog_set(keeper, job->deadline_us);

    if (rc == 0) {
        limits_begin(keeper);
        rc = streams_open(keeper);
    }
    if (rc == 0 && options->note)
        report_note(job, "%s", options->note);
    for (const char *const *note = keeper->setup->policy->notes; rc == 0 && *note; note++)
        report_note(job, "%s", *note);
    if (rc == -EISDIR) {
        job->result.status = EXECD_STATUS_CANNOT_RUN;
        report_note(job, "a directory cannot be passed as stdin, stdout or stderr");
    } else if (rc < 0) {
        report_fault(job, rc, "cannot wire the job");
    } else if (history_begin_job(keeper)) {
        hand_to_shell(keeper, &message->body, &job->fault);
    }
    io_close_all(job->fds, SLOT_SESSION);
    if (!job->alive)
        shell_process_discard(keeper);
}

static void end_line(struct keeper *keeper, int status, int signal)
{
    struct job *job = &keeper->job;
    struct execd_result *result = &job->result;
    const struct progress *progress = keeper->progress;

    job->line_ended = true;
    if (progress->failed && !job->fault.code)
        error_set(&job->fault, progress->failure.code, "%.*s",
                  (int)sizeof(progress->failure.message) - 1, progress->failure.message);
    if (!progress->wired && !signal && !job->fault.code)
        error_system(&job->fault, ENOMEM, "cannot prepare the shell");
    if (job->outcome_fixed)
        return;
    if (!signal && progress->signal > 0 && status == EXECD_STATUS_SIGNAL + progress->signal)
        signal = status - EXECD_STATUS_SIGNAL;
    result->status = status;
    result->signal = signal;
    result->outcome = signal                   ? EXECD_SIGNALED
                      : progress->syntax_error ? EXECD_SYNTAX_ERROR
                                               : EXECD_EXITED;
}

static void count_usage(struct job *job, const struct rusage *usage)
{
    struct execd_result *result = &job->result;

    job->limits.meter.ended_cpu_us +=
        clock_timeval_us(usage->ru_utime) + clock_timeval_us(usage->ru_stime);
    result->user_us += clock_timeval_us(usage->ru_utime);
    result->system_us += clock_timeval_us(usage->ru_stime);
    result->peak_memory_bytes = MAX(result->peak_memory_bytes, (uint64_t)usage->ru_maxrss * 1024);
}

static void reaped(struct keeper *keeper, pid_t pid, int wait_status, const struct rusage *usage)
{
    struct job *job = &keeper->job;
    int status = progress_status(wait_status);
    bool is_shell = pid == keeper->shell.pid;

    if (is_shell)
        keeper->shell.pid = 0;
    if (job->state == JOB_NONE)
        return;
    count_usage(job, usage);
    if (broker_reaped(keeper, pid, wait_status))
        return;
    progress_reaped(keeper->progress, pid, wait_status);
    /* Kept leftovers have no shell: their status is that of the last to end. */
    if ((is_shell && !job->line_ended) || job->state == JOB_KEPT)
        end_line(keeper, status, WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0);
}

/* No shell with job control is there to continue a job that suspends itself, as an editor does on
 * Ctrl-Z. So that passes, as it would in an orphaned process group. A launched agent's host
 * suspends itself in turn. */
static void stopped(struct keeper *keeper, pid_t pid, int signal)
{
    pid_t group = getpgid(pid);

    if (!keeper->job.alive)
        kill(pid, SIGCONT);
    else if (signal == SIGTSTP && !keeper->job.stopped_by_host && group > 1 &&
             !keeper->setup->policy->for_agent)
        kill(-group, SIGCONT);
}

void job_reap(struct keeper *keeper)
{
    /* Bounded, so that a storm of orphans cannot keep the keeper from its deadlines. */
    enum {
        MOST_AT_ONCE = 1024
    };
    struct rusage usage;
    int wait_status, count = 0;
    pid_t pid;

    while ((pid = wait4(-1, &wait_status, WNOHANG | __WALL | WUNTRACED, &usage)) > 0) {
        if (WIFSTOPPED(wait_status))
            stopped(keeper, pid, WSTOPSIG(wait_status));
        else
            reaped(keeper, pid, wait_status, &usage);
        if (++count == MOST_AT_ONCE) {
            raise(SIGCHLD);
            break;
        }
    }
    if (pid < 0) {
        keeper->job.alive = false;
        /* A request that the shell never read holds the job's descriptors open. */
        io_close(&keeper->shell.link_peer);
    }
}

void job_signal(struct keeper *keeper, int signal)
{
    if (keeper->job.alive)
        tree_signal(getpid(), keeper->shell.pid, signal);
}

void job_relay_signal(struct keeper *keeper, int signal)
{
    struct job *job = &keeper->job;

    if (signal == SIGSTOP || signal == SIGTSTP || signal == SIGCONT)
        job->stopped_by_host = signal != SIGCONT;
    if (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGKILL ||
        signal == SIGTERM) {
        job->ending_signal = signal;
        if (!job->alive)
            job_cancel(keeper, job->stop_grace_ms);
    }
    job_signal(keeper, signal);
}

void job_cancel(struct keeper *keeper, uint64_t grace_ms)
{
    struct job *job = &keeper->job;

    if (job->state == JOB_NONE)
        return;
    job->stop_grace_ms = job->cancelled ? MIN(job->stop_grace_ms, grace_ms) : grace_ms;
    job->cancelled = true;
    job->stop_ends_us = MIN(job->stop_ends_us, clock_after_ms(grace_ms));
}

void job_kill(struct keeper *keeper)
{
    tree_write_cgroup(keeper->job.fds[SLOT_CGROUP], "cgroup.kill", "1");
    tree_kill(keeper->shell.pid);
}
