#include "keeper/result.h"

#include <signal.h>

#include "base/clock.h"
#include "keeper/report.h"
#include "keeper/streams.h"
#include "wire/result.h"

static void conclude(struct job *job, struct outlet *outlet, const char *name)
{
    struct execd_result *result = &job->result;
    struct relay *relay = &outlet->relay;

    if (!outlet->interposed)
        return;
    if (!outlet->concluded && !relay_has_output(relay)) {
        uint64_t dropped = relay->spool == &outlet->spool ? spool_dropped(&outlet->spool) : 0;

        outlet->concluded = true;
        if (dropped) {
            result->truncated = true;
            report_note(job, "output capped: %ju bytes dropped from the middle of %s",
                        (uintmax_t)dropped, name);
        }
        relay->tail_released = true;
        relay_flush(relay);
    }
    /* The command's own writes went well, or met only our closed pipe. Its status would hide the
     * loss. */
    if (relay->failure) {
        result->truncated = true;
        if (result->status == 0 || result->status == EXECD_STATUS_SIGNAL + SIGPIPE) {
            result->status = EXECD_STATUS_CANNOT_RUN;
            result->signal = 0;
            result->outcome = EXECD_EXITED;
        }
        report_note(job, "output lost: cannot write %s: %s", name, strerror(relay->failure));
        relay->failure = 0;
    }
}

/* Notes aside. */
static bool is_delivered(const struct outlet *outlet)
{
    return !outlet->interposed || (outlet->concluded && !relay_has_output(&outlet->relay));
}

bool result_conclude_output(struct job *job)
{
    struct streams *streams = &job->streams;

    conclude(job, &streams->out, streams->merged ? "the output" : "stdout");
    conclude(job, &streams->err, "stderr");
    return is_delivered(&streams->out) && is_delivered(&streams->err);
}

static const void *end_list(struct buffer *list, struct arena *arena)
{
    list->arena = arena;
    buffer_append(list, (const void *)&(const void *){NULL}, sizeof(void *));
    return list->failed ? NULL : list->data;
}

static const char *const *split_words(const char *shared, size_t length, struct arena *arena)
{
    const char *text = arena_copy(arena, shared, length);
    struct buffer words = {.arena = arena};

    for (const char *word = text; text && word < text + length; word += strlen(word) + 1)
        buffer_append(&words, (const void *)&word, sizeof(word));
    return end_list(&words, arena);
}

static struct execd_stage read_stage(struct keeper *keeper, const struct progress_stage *shared)
{
    const struct policy *policy = keeper->setup->policy;
    const struct progress *progress = keeper->progress;
    struct progress_stage stage = *shared;
    const char *command =
        stage.grants < policy->grants_count ? policy->grants[stage.grants].command : NULL;
    uint64_t ended_us = stage.ended_us ? stage.ended_us : clock_now_us();

    return (struct execd_stage){.argv = split_words(progress->words[shared - progress->stages],
                                                    MIN(stage.argv_length, PROGRESS_ARGV_BYTES),
                                                    keeper->job.arena),
                                .policy = command ? command : "floor",
                                .status = stage.ended_us ? stage.status : -1,
                                .signal = stage.signal,
                                .interposed = stage.piped || keeper->job.streams.out.interposed,
                                .duration_us = ended_us - MIN(ended_us, stage.started_us)};
}

static const void *list_stages(struct keeper *keeper, uint64_t count)
{
    struct buffer list = {.arena = keeper->job.arena};

    for (size_t i = 0; i < MIN(count, EXECD_MAX_STAGES); i++) {
        const struct progress_stage *shared =
            progress_stage(keeper->progress, progress_kept_id(count, i));
        struct execd_stage *stage = shared ? ARENA_NEW(list.arena, struct execd_stage) : NULL;

        if (stage) {
            *stage = read_stage(keeper, shared);
            buffer_append(&list, (const void *)&stage, sizeof(void *));
        }
    }
    return end_list(&list, list.arena);
}

static void complete(struct keeper *keeper, enum lane_state lane)
{
    struct job *job = &keeper->job;
    struct execd_result *result = &job->result;
    const char *cwd = keeper->progress->cwd;

    result->notes = end_list(&job->report.notes, job->arena);
    result->denials = end_list(&job->report.denials, job->arena);
    result->leftovers = end_list(&job->report.leftovers, job->arena);
    result->held = end_list(&job->report.held, job->arena);
    result->kept_job = lane == LANE_KEPT ? job->spec.options.name : NULL;
    result->cwd = keeper->progress->moved ? arena_copy(job->arena, cwd, strnlen(cwd, PATH_MAX))
                                          : job->spec.options.cwd;
    result->peak_memory_bytes = MAX(result->peak_memory_bytes, job->limits.meter.peak_bytes);
    result->duration_us = clock_now_us() - job->started_us;
    uint64_t recorded = job->was_kept ? 0 : keeper->progress->stage_count;
    result->stage_count = job->was_kept ? 0 : recorded + keeper->progress->skipped_count;
    result->stages = list_stages(keeper, recorded);
}

void result_send(struct keeper *keeper, enum lane_state lane)
{
    struct job *job = &keeper->job;
    struct buffer body = {.arena = job->arena};
    int fds[3];

    complete(keeper, lane);
    pack_number(&body, lane);
    fields_pack(result_fields, &job->result, &body);
    size_t fd_count = streams_pack(&job->streams, &body, fds);
    body.failed |= job->arena->failed;
    if (keeper->lane >= 0 && !job->fault.code) {
        int rc = message_send(keeper->lane, WIRE_RESULT, &body, fds, fd_count);

        if (rc < 0 && rc != -EPIPE)
            report_fault(job, rc, "cannot send the job's result");
    }
    if (keeper->lane >= 0 && job->fault.code && lane != LANE_KEPT)
        wire_send_fault(keeper->lane, &job->fault);
    streams_drop_captures(&job->streams);
    job->report = (struct report){0};
    job->result = (struct execd_result){.started_us = job->result.started_us};
}
