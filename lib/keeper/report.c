#include "keeper/report.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "keeper/streams.h"
#include "process/tree.h"

enum {
    MAX_ITEMS = 64,
    MAX_NAMED_LEFTOVERS = 5,
    FIXED_RESULT_BYTES = 512,
};

static void append_printable(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;

        if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_append_byte(out, *text);
    }
}

void report_note(struct job *job, const char *format, ...)
{
    static const char prefix[] = "agent-sandbox: ";
    struct tally *notes = &job->report.notes;
    struct buffer text = {0}, line = {0};
    va_list args;

    /* Leave room for the notes on how the job ended. */
    size_t most = job->state == JOB_RUNNING ? MAX_ITEMS : 2 * MAX_ITEMS;
    if (notes->count > most)
        return;
    va_start(args, format);
    if (notes->count == most)
        buffer_printf(&text, "further notes are left out: the limit is %zu", most);
    else
        buffer_vprintf(&text, format, args);
    va_end(args);
    buffer_append_string(&line, prefix);
    append_printable(&line, buffer_string(&text));
    if (text.failed || line.failed) {
        notes->items.failed = true;
    } else {
        pack_string(&notes->items, buffer_string(&line) + strlen(prefix));
        notes->count++;
        buffer_append_byte(&line, '\n');
        /* Leftovers may never have a result, and their stderr is only the job's log. */
        if (!job_has(job, REQUEST_QUIET_NOTES) || job->was_kept)
            streams_say(&job->streams, line.data, line.length);
    }
    buffer_free(&text);
    buffer_free(&line);
}

void report_guard_note(void *job, const char *text)
{
    report_note(job, "%s", text);
}

bool report_denial(struct job *job, const char *kind, const char *subject, const char *reason)
{
    struct tally *denials = &job->report.denials;
    struct buffer *items = &denials->items;
    size_t before = items->length;

    if (denials->count == MAX_ITEMS)
        return false;
    pack_string(items, kind);
    pack_string(items, subject);
    pack_string(items, reason);
    if (!items->failed &&
        memmem(items->data, before, items->data + before, items->length - before)) {
        items->length = before;
        return false;
    }
    denials->count++;
    return true;
}

size_t report_leftovers(struct job *job, struct buffer *names)
{
    struct tally *leftovers = &job->report.leftovers;
    struct buffer found = {0}, name = {0};

    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    size_t count = found.length / sizeof(*processes);
    for (size_t i = 0; i < count && leftovers->count < MAX_ITEMS; i++) {
        name.length = 0;
        tree_name(processes[i].pid, &name);
        pack_number(&leftovers->items, (uint64_t)processes[i].pid);
        pack_string(&leftovers->items, buffer_string(&name));
        leftovers->count++;
        if (i < MAX_NAMED_LEFTOVERS)
            buffer_printf(names, "%s%s", i ? ", " : "", buffer_string(&name));
    }
    if (count > MAX_NAMED_LEFTOVERS)
        buffer_printf(names, " and %zu more", count - MAX_NAMED_LEFTOVERS);
    buffer_free(&found);
    buffer_free(&name);
    return count;
}

const char *report_duration(char text[REPORT_DURATION_BYTES], uint64_t ms)
{
    bool whole = ms && ms % 1000 == 0;

    snprintf(text, REPORT_DURATION_BYTES, "%ju%s", (uintmax_t)(whole ? ms / 1000 : ms),
             whole ? "s" : "ms");
    return text;
}

void report_fault(struct job *job, int code, const char *step)
{
    if (!job->fault.code)
        error_system(&job->fault, code, "%s", step);
    job->cancelled = true;
}

static int audit(struct keeper *keeper, const char *event, struct json_object *record, bool whole)
{
    if (whole && json_put(record, "job", json_text(keeper->job.request.name)))
        return json_audit(keeper->setup->audit_fd, event, record);
    json_object_put(record);
    return -ENOMEM;
}

int report_audit_job(struct keeper *keeper)
{
    const struct job *job = &keeper->job;
    const struct request *request = &job->request;
    const struct result_facts *facts = &job->report.facts;
    bool is_argv = job_has(job, REQUEST_IS_ARGV);

    if (keeper->setup->audit_fd < 0 || job->was_kept)
        return 0;
    struct json_object *record = json_object_new_object();
    bool whole =
        (is_argv || json_put(record, "command", json_text(request->text))) &&
        (!request->words[0] || json_put(record, "argv", json_texts(request->words))) &&
        json_put(record, "cwd", json_text(request->cwd)) &&
        json_put(record, "status",
                 json_object_new_int(job->fault.code ? EXECD_STATUS_FAULT : facts->status)) &&
        json_put(record, "outcome",
                 json_text(execd_outcome_name((enum execd_outcome)facts->outcome))) &&
        json_put(record, "duration_us", json_object_new_uint64(clock_now_us() - job->started_us));
    return audit(keeper, "job", record, whole);
}

int report_audit_command(struct keeper *keeper, size_t caller, const char *const *argv,
                         const struct policy_decision *decision)
{
    const char *caller_name = keeper->setup->policy->grants[caller].command;

    if (keeper->setup->audit_fd < 0)
        return 0;
    /* json-c leaves the words in this heap, and the job's own environment may have given them. */
    keeper->retiring |= keeper->job.request.env[0] != NULL;
    struct json_object *record = json_object_new_object();
    bool whole = json_put(record, "command", json_text(decision->command)) &&
                 json_put(record, "caller", json_text(caller_name ? caller_name : "session")) &&
                 json_put(record, "argv", json_texts(argv)) &&
                 json_put(record, "allowed", json_object_new_boolean(decision->allowed)) &&
                 (!decision->reason || json_put(record, "reason", json_text(decision->reason)));
    return audit(keeper, "command", record, whole);
}

static void pack_tally(struct buffer *out, struct tally *tally)
{
    pack_number(out, tally->count);
    buffer_append(out, tally->items.data, tally->items.length);
    out->failed |= tally->items.failed;
    buffer_free(&tally->items);
    tally->count = 0;
}

static void pack_stage(struct keeper *keeper, const struct progress_stage *shared,
                       struct buffer *out)
{
    const struct policy *policy = keeper->setup->policy;
    struct progress_stage stage = *shared;
    const char *command =
        stage.grants < policy->grants_count ? policy->grants[stage.grants].command : NULL;
    uint64_t ended_us = stage.ended_us ? stage.ended_us : clock_now_us();

    pack_bytes(out, keeper->progress->words[shared - keeper->progress->stages],
               MIN(stage.argv_length, PROGRESS_ARGV_BYTES));
    pack_string(out, command ? command : "floor");
    pack_number(out, stage.ended_us ? stage.status + 1U : 0);
    pack_number(out, stage.piped || keeper->job.streams.out.interposed);
    pack_number(out, ended_us - MIN(ended_us, stage.started_us));
}

static void pack_stages(struct keeper *keeper, uint64_t stage_count, struct buffer *out)
{
    const struct progress_stage *stages[EXECD_MAX_STAGES];
    size_t count = 0;

    for (int i = 0; i < (int)MIN(stage_count, EXECD_MAX_STAGES); i++) {
        stages[count] = progress_stage(keeper->progress, progress_kept_id(stage_count, (size_t)i));
        count += stages[count] != NULL;
    }
    pack_number(out, count);
    for (size_t i = 0; i < count; i++)
        pack_stage(keeper, stages[i], out);
}

/* A result that grew as it was packed would leave copies that cannot be wiped. */
static size_t size_bound(const struct keeper *keeper, size_t cwd_length)
{
    const struct report *report = &keeper->job.report;

    return FIXED_RESULT_BYTES + cwd_length + report->notes.items.length +
           report->denials.items.length + report->leftovers.items.length +
           MIN(report->facts.stage_count, EXECD_MAX_STAGES) * (NAME_MAX + PROGRESS_ARGV_BYTES) +
           streams_packed_bytes(&keeper->job.streams);
}

void report_send(struct keeper *keeper, enum lane_state lane)
{
    struct job *job = &keeper->job;
    struct report *report = &job->report;
    const struct progress *progress = keeper->progress;
    const char *cwd = progress->moved ? progress->cwd : job->request.cwd;
    size_t cwd_length = strnlen(cwd, sizeof(progress->cwd));
    struct buffer body = {0};
    int fds[3];

    report->facts.lane = (int32_t)lane;
    report->facts.duration_us = clock_now_us() - job->started_us;
    report->facts.stage_count = job->was_kept ? 0 : progress->stage_count;
    report->facts.has_log = job->streams.log_is_new;
    buffer_reserve(&body, size_bound(keeper, cwd_length));
    pack_bytes(&body, &report->facts, sizeof(report->facts));
    pack_bytes(&body, cwd, cwd_length);
    pack_tally(&body, &report->notes);
    pack_tally(&body, &report->denials);
    pack_tally(&body, &report->leftovers);
    pack_stages(keeper, report->facts.stage_count, &body);
    size_t fd_count = streams_pack(&job->streams, &body, fds);

    if (keeper->lane >= 0 && !job->fault.code) {
        int rc = message_send(keeper->lane, WIRE_RESULT, &body, fds, fd_count);

        if (rc < 0 && rc != -EPIPE)
            report_fault(job, rc, "cannot send the job's result");
    }
    if (keeper->lane >= 0 && job->fault.code && lane != LANE_KEPT)
        wire_send_fault(keeper->lane, &job->fault);
    /* The next shell inherits this heap, and captured output may be a command's secret. */
    if (body.data)
        explicit_bzero(body.data, body.length);
    buffer_free(&body);
    streams_drop_captures(&job->streams);
}
