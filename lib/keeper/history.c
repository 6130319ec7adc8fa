#include "keeper/history.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/utf8.h"
#include "keeper/report.h"
#include "keeper/watchdog.h"
#include "workdir/undo/recorder.h"

enum {
    MAX_COMMAND_BYTES = 1000,
    PATIENCE_MS = 3000, /* with one piece of the recorder's work, for all jobs together */
    LATE_MS = 100,      /* for the changes of a job whose time is up */
};

static const char *command_of(struct job *job)
{
    const struct job_spec *spec = &job->spec;
    const char *text = spec->command  ? spec->command
                       : spec->script ? spec->script
                                      : texts_join(job->arena, spec->argv, " ");
    size_t length = strnlen(text, MAX_COMMAND_BYTES);

    return text_copy(job->arena, text,
                     length + utf8_remainder(text + length, strlen(text + length)));
}

static int post(int fd, enum recorder_message type, const struct buffer *body, const int *passed)
{
    return body->failed
               ? -ENOMEM
               : message_post(fd, &(struct message_out){type, body->data, body->length, passed,
                                                        passed != NULL, .flags = MSG_DONTWAIT});
}

/* A sandbox that was opened for one job has nothing else to do than to cover it. */
static uint64_t patience_ends_us(const struct keeper *keeper)
{
    uint64_t busy_us = keeper->setup->commons->recorder_busy_us;

    if (keeper->setup->policy->single_job)
        return CLOCK_NEVER;
    return (busy_us ? busy_us : clock_now_us()) + PATIENCE_MS * UINT64_C(1000);
}

static int connect_to_recorder(struct keeper *keeper)
{
    int ends[2];
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);

    if (rc < 0)
        return rc;
    keeper->recorder = ends[0];
    rc = post(keeper->setup->recorder_door, RECORDER_CONNECT, &(struct buffer){0}, &ends[1]);
    io_close(&ends[1]);
    return rc;
}

/* What the host has sent stays in the lane, for the keeper's loop. Returns 0 if it is not meant to
 * end the job, and else the signal. */
static int peek_at_lane(const struct keeper *keeper)
{
    char packet[64];
    uint32_t type = 0;
    ssize_t got = recv(keeper->lane, packet, sizeof(packet), MSG_PEEK | MSG_DONTWAIT);

    if (got < (ssize_t)sizeof(type))
        return keeper->job.spec.options.on_disconnect == EXECD_DISCONNECT_KEEP ? 0 : SIGTERM;
    memcpy(&type, packet, sizeof(type));
    struct unpack body = {packet + sizeof(type), (size_t)got - sizeof(type), false};
    uint64_t signal = type == WIRE_STOP ? SIGTERM : type == WIRE_SIGNAL ? unpack_number(&body) : 0;
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGKILL ||
                   signal == SIGTERM
               ? (int)signal
               : 0;
}

/* Returns 0, -errno, or the signal with which the host wants the job ended. */
static int ask(struct keeper *keeper, enum recorder_message type, const struct buffer *body,
               uint64_t deadline_us, struct message *reply)
{
    int rc = keeper->recorder < 0 ? connect_to_recorder(keeper) : 0, signal = 0;
    struct pollfd polls[] = {{keeper->recorder, POLLIN, 0}, {keeper->lane, POLLIN, 0}};

    if (rc == 0)
        rc = post(keeper->recorder, type, body, NULL);
    /* An answer that was not waited for may come first. */
    for (reply->type = 0; rc == 0 && reply->type != type;) {
        if (poll(polls, COUNT_OF(polls), clock_timeout_ms(deadline_us)) == 0)
            rc = signal ? signal : -ETIMEDOUT;
        if (polls[0].revents)
            rc = message_receive(keeper->recorder, keeper->job.arena, reply, 0);
        if (!polls[1].revents)
            continue;
        polls[1] = (struct pollfd){.fd = -1};
        if ((signal = peek_at_lane(keeper)))
            deadline_us = MIN(deadline_us, clock_after_ms(LATE_MS));
    }
    /* The recorder takes that for the end of the job. */
    if (rc != 0 && (rc != -ETIMEDOUT || type != RECORDER_BEGIN))
        io_close(&keeper->recorder);
    const char *note = rc == 0 ? unpack_string(&reply->body) : "";
    if (*note)
        report_note(&keeper->job, "%s", note);
    return rc;
}

bool history_begin_job(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct buffer body = {.arena = job->arena};
    struct message reply;

    if (keeper->setup->recorder_door < 0 || job_is_ephemeral(job))
        return true;
    /* The job keeps most of its time for itself. */
    uint64_t now_us = clock_now_us(), until_us = patience_ends_us(keeper);
    if (job->deadline_us != CLOCK_NEVER)
        until_us = MIN(until_us, now_us + (MAX(job->deadline_us, now_us) - now_us) / 4);
    pack_string(&body, command_of(job));
    pack_number(&body, MAX(until_us, now_us));
    int rc = ask(keeper, RECORDER_BEGIN, &body, until_us, &reply);
    /* The recorder may have been replaced. */
    if (rc == -EPIPE || rc == -ECONNRESET)
        rc = ask(keeper, RECORDER_BEGIN, &body, until_us, &reply);
    job->recorded = rc == 0 || rc == -ETIMEDOUT;
    if (rc == -ETIMEDOUT || rc == -EAGAIN)
        report_note(job, "undo may not cover this job: the workdir's snapshot is not ready");
    else if (rc < 0)
        report_note(job, "undo does not cover this job: cannot reach the recorder: %s",
                    strerrordesc_np(-rc));
    job->told_unready = rc == -ETIMEDOUT;
    if (rc <= 0)
        return true;
    report_note(job, "the job did not run: it was still waiting for the workdir's snapshot");
    job->outcome_fixed = true;
    job->result.outcome = EXECD_CANCELLED;
    job->result.signal = rc;
    job->result.status = EXECD_STATUS_SIGNAL + rc;
    return false;
}

static void read_changes(struct job *job, struct unpack *in)
{
    struct execd_result *result = &job->result;

    result->history_id = unpack_number(in);
    result->changes_unsure = unpack_optional(in);
    result->change_count = unpack_number(in);
    size_t count = MIN(result->change_count, EXECD_MAX_CHANGES);
    struct execd_change *items = arena_array(job->arena, count + 1, sizeof(*items));
    const struct execd_change **list =
        (const struct execd_change **)arena_array(job->arena, count + 1, sizeof(void *));
    for (size_t i = 0; items && list && i < count; i++) {
        items[i].path = unpack_string(in);
        items[i].change = (enum execd_change_kind)unpack_number(in);
        items[i].left_out = unpack_number(in);
        list[i] = &items[i];
    }
    result->changes = list;
}

void history_end_job(struct keeper *keeper, bool lingers)
{
    struct job *job = &keeper->job;
    struct buffer body = {.arena = job->arena};
    struct message reply;

    if (!job->recorded)
        return;
    pack_number(&body, lingers);
    uint64_t deadline_us = job->cancelled || job->ending_signal ? 0 : job->deadline_us;
    deadline_us = MAX(deadline_us, clock_after_ms(LATE_MS));
    watchdog_set(keeper, deadline_us);
    int rc = ask(keeper, RECORDER_END, &body, MIN(deadline_us, patience_ends_us(keeper)), &reply);
    job->recorded = lingers && rc == 0;
    if (rc == 0)
        read_changes(job, &reply.body);
    else if ((rc > 0 || rc == -ETIMEDOUT) && !job->told_unready)
        report_note(job, "its changes are still being recorded; see `agent-sandbox changes`");
    else if (!job->told_unready)
        report_note(job, "undo does not cover this job: the recorder has failed");
}

void history_keep_preview(struct keeper *keeper, const struct changes *changes)
{
    struct job *job = &keeper->job;
    uint64_t *id = &job->result.history_id;
    struct execd_error error;

    if (changes->count && preview_keep(keeper->setup->policy, command_of(job),
                                       job->result.started_us, changes, id, &error) < 0)
        report_note(job, "this preview cannot be applied: %s", error.message);
    keeper->retiring = true; /* or later shells would inherit what it has read */
}
