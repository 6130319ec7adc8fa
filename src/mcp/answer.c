#include "answer.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "cli/payload.h"
#include "jobs/output.h"
#include "policy/host.h"
#include "wire/result.h"

enum {
    READ_BYTES = 32 * 1024
};

struct answer {
    struct json_object *fields;
    struct buffer text;
    bool whole; /* memory has not run out */
};

static struct answer begin(void)
{
    return (struct answer){.fields = json_object_new_object(), .whole = true};
}

static void deliver(struct rpc_call *call, struct answer *answer)
{
    rpc_answer(call, payload_if(answer->whole, answer->fields), payload_take_text(&answer->text));
}

static void put(struct answer *answer, const char *key, struct json_object *value)
{
    answer->whole &= json_put(answer->fields, key, value);
}

static void put_count(struct answer *answer, const char *key, uint64_t count)
{
    put(answer, key, json_object_new_uint64(count));
}

/* Adds a line in brackets, which sets it off from the command's output. */
static void PRINTF_LIKE(2, 3) say(struct answer *answer, const char *format, ...)
{
    struct buffer *text = &answer->text;
    va_list args;

    buffer_append_string(text, text->length && text->data[text->length - 1] != '\n' ? "\n[" : "[");
    va_start(args, format);
    buffer_vprintf(text, format, args);
    va_end(args);
    buffer_append_string(text, "]\n");
}

static void put_ending(struct answer *answer, struct jobs_entry *job)
{
    if (!job->line && job->running) {
        put(answer, "outcome", json_text("running"));
        return;
    }
    const char *outcome = job->line ? execd_outcome_name(job->line->outcome) : "failed";
    int status = job->line ? job->line->status : EXECD_STATUS_FAULT;
    put(answer, "exit_code", json_object_new_int(status));
    put(answer, "outcome", json_text(outcome));
    if (job->line && job->line->limit)
        put(answer, "limit", json_text(job->line->limit));
    if (job->line && job->line->outcome == EXECD_EXITED)
        say(answer, "exit code %d", status);
    else
        say(answer, "exit code %d, %s", status, outcome);
}

static void put_state(struct answer *answer, struct jobs_entry *job)
{
    put(answer, "job_id", json_text(job->id));
    put(answer, "running", json_object_new_boolean(job->running));
    say(answer, "job %s %s", job->id,
        !job->running ? "has finished"
        : job->line   ? "is running what its command left"
                      : "is running");
    put_ending(answer, job);
}

static void add_note(struct answer *answer, struct json_object *notes, const char *note)
{
    answer->whole &= json_push(notes, json_text(note));
    say(answer, "%s", note);
}

static bool is_noted(const struct execd_result *result, const char *reason)
{
    const char *const *note = result->notes;

    while (*note && !strstr(*note, reason))
        note++;
    return *note;
}

static void add_remarks(struct answer *answer, const struct execd_result *result,
                        struct json_object *notes, struct json_object *denials)
{
    for (const char *const *note = result->notes; *note; note++)
        add_note(answer, notes, *note);
    for (const struct execd_denial *const *next = result->denials; *next; next++) {
        const struct execd_denial *denial = *next;
        struct json_object *entry = payload_pair("kind", json_text(denial->kind));

        answer->whole &= json_put(entry, "subject", json_text(denial->subject)) &&
                         json_put(entry, "reason", json_text(denial->reason));
        answer->whole &= json_push(denials, entry);
        if (!is_noted(result, denial->reason))
            say(answer, "denied %s %s: %s", denial->kind, denial->subject, denial->reason);
    }
}

/* The notes say the same in words. */
static void put_held(struct answer *answer, const struct jobs_entry *job)
{
    const struct execd_result *results[] = {job->line, job->leftovers};

    for (size_t i = 0; i < COUNT_OF(results) && results[i]; i++) {
        for (const char *const *name = results[i]->held; *name; name++)
            answer->whole &= json_push(
                payload_section(answer->fields, "held", json_object_new_array()), json_text(*name));
    }
}

static void put_changes(struct answer *answer, const struct execd_result *result)
{
    enum {
        MOST_SHOWN = 20
    };
    size_t shown = 0;

    if (!result || !result->change_count)
        return;
    for (; shown < MOST_SHOWN && result->changes[shown]; shown++) {
        const char *path = result->changes[shown]->path;
        const char *kind = result_change_names[result->changes[shown]->change];
        bool left_out = result->changes[shown]->left_out;
        struct json_object *entry = payload_pair("path", json_text(path));

        answer->whole &= json_put(entry, "change", json_text(kind));
        answer->whole &= json_put(entry, "left_out", json_object_new_boolean(left_out));
        answer->whole &=
            json_push(payload_section(answer->fields, "changes", json_object_new_array()), entry);
        say(answer, "%s %s%s", kind, path, left_out ? ", which cannot be undone" : "");
    }
    if (shown < result->change_count)
        say(answer, "%ju more changes", (uintmax_t)(result->change_count - shown));
    put_count(answer, "change_count", result->change_count);
    if (result->history_id) {
        put_count(answer, "history_id", result->history_id);
        say(answer, "history_id %ju", (uintmax_t)result->history_id);
    }
    if (result->changes_unsure) {
        put(answer, "changes_unsure", json_text(result->changes_unsure));
        say(answer, "unsure: %s", result->changes_unsure);
    }
}

static void put_remarks(struct answer *answer, struct jobs_entry *job)
{
    struct json_object *notes = json_object_new_array(), *denials = json_object_new_array();
    const struct jobs_entry *awaited = jobs_find_awaited(job);
    char note[256];

    if (awaited) {
        snprintf(note, sizeof(note),
                 "this command waits for job %s, which is still running in its session; stop that, "
                 "or start it with `&`",
                 awaited->id);
        add_note(answer, notes, note);
    }
    if (job->line)
        add_remarks(answer, job->line, notes, denials);
    if (job->leftovers)
        add_remarks(answer, job->leftovers, notes, denials);
    if (job->failure)
        add_note(answer, notes, job->failure->message);
    put(answer, "notes", notes);
    put(answer, "denials", denials);
    put_held(answer, job);
    put_changes(answer,
                job->leftovers && job->leftovers->change_count ? job->leftovers : job->line);
}

static void put_path(struct answer *answer, const char *key, struct jobs_entry *job, int64_t file,
                     bool announce)
{
    struct buffer path = {0};

    if (overflow_locate(job->table->overflow, file, &path) == 0)
        return;
    if (announce)
        say(answer, "%s: %s", key, buffer_string(&path));
    put(answer, key, payload_take_text(&path));
}

static void put_stream(struct answer *answer, struct jobs_entry *job, bool is_err)
{
    const struct jobs_stream *stream = is_err ? &job->output->err : &job->output->out;
    struct buffer shown = {0};
    uint64_t dropped = jobs_output_show(job, stream, &shown);

    if (is_err && shown.length)
        say(answer, "stderr");
    buffer_append(&answer->text, shown.data, shown.length);
    put(answer, is_err ? "stderr" : "stdout", payload_take_text(&shown));
    if (dropped)
        put_count(answer, is_err ? "stderr_dropped_bytes" : "stdout_dropped_bytes", dropped);
    put_path(answer, is_err ? "stderr_path" : "stdout_path", job, stream->file, false);
}

int answer_read_text(struct jobs_entry *job, uint64_t offset, char *text, size_t size,
                     struct execd_log_chunk *chunk)
{
    int rc = jobs_read_log(job, offset, text, size, chunk);
    bool at_end = chunk->offset + chunk->length == chunk->total;

    if (rc == 0 && (at_end ? job->running : chunk->length == size))
        chunk->length -= utf8_unfinished(text, chunk->length);
    return rc;
}

/* Where a reader goes on, so as to get whole characters. */
static uint64_t end_of_log(struct jobs_entry *job, uint64_t total)
{
    struct execd_log_chunk chunk;
    char last[4];
    size_t size = (size_t)MIN(total, sizeof(last));

    if (jobs_read_log(job, total - size, last, size, &chunk) < 0 || chunk.offset != total - size)
        return total;
    return total - utf8_unfinished(last, chunk.length);
}

static void put_leftovers(struct answer *answer, const struct execd_result *result)
{
    struct json_object *list = json_object_new_array();

    for (const struct execd_leftover *const *leftover = result->leftovers; *leftover; leftover++)
        answer->whole &= json_push(list, json_text((*leftover)->command));
    put(answer, "leftovers", list);
}

void answer_run(struct rpc_call *call, struct jobs_entry *job)
{
    struct answer answer = begin();

    put_stream(&answer, job, false);
    put_stream(&answer, job, true);
    put_remarks(&answer, job);
    put_ending(&answer, job);
    if (job->running) {
        /* What leftovers have written by now is not in this answer. */
        uint64_t next = end_of_log(job, job->output->log.state.total);

        put(&answer, "job_id", json_text(job->id));
        put_count(&answer, "next_offset", next);
        say(&answer, "still running: job_id %s, next_offset %" PRIu64 " for read_job", job->id,
            next);
    }
    if (job->line && job->line->kept_job)
        put_leftovers(&answer, job->line);
    deliver(call, &answer);
}

static void put_summary(struct answer *answer, struct jobs_entry *job)
{
    put_state(answer, job);
    put(answer, "command", json_text(job->command));
    buffer_printf(&answer->text, "%s\n", job->command);
}

static void put_ports(struct answer *answer, const struct jobs_entry *job)
{
    for (const uint16_t *port = job->snapshot.ports; port && *port; port++) {
        answer->whole &=
            json_push(payload_section(answer->fields, "ports", json_object_new_array()),
                      json_object_new_int(*port));
        if (!job->snapshot.closed_ports || !net_port_listed(job->snapshot.closed_ports, *port)) {
            say(answer, "job %s listens on port %u", job->id, *port);
            continue;
        }
        answer->whole &=
            json_push(payload_section(answer->fields, "closed_ports", json_object_new_array()),
                      json_object_new_int(*port));
        say(answer, "job %s " JOBS_CLOSED_PORT, job->id, *port, *port);
    }
}

void answer_list(struct rpc_call *call, const struct jobs_table *jobs)
{
    struct answer answer = begin();
    struct json_object *top = answer.fields, *list = json_object_new_array();
    struct jobs_entry *job;

    TAILQ_FOREACH (job, &jobs->all, in_all) {
        if (job->keeping == JOBS_KEEP_NOT)
            continue;
        answer.fields = json_object_new_object();
        put_summary(&answer, job);
        put_ports(&answer, job);
        answer.whole &= json_push(list, answer.fields);
    }
    answer.fields = top;
    put(&answer, "jobs", list);
    if (answer.text.length == 0)
        say(&answer, "no jobs");
    deliver(call, &answer);
}

void answer_read(struct rpc_call *call, struct jobs_entry *job, uint64_t offset)
{
    struct execd_log_chunk part;
    char text[READ_BYTES];
    int rc = answer_read_text(job, offset, text, sizeof(text), &part);

    if (rc < 0) {
        rpc_fail(call, "cannot read the log of job %s: %s", job->id, strerror(-rc));
        return;
    }
    struct answer answer = begin();
    uint64_t dropped = part.offset - MIN(offset, part.offset), next = part.offset + part.length;
    jobs_output_save_leftovers(job);
    if (dropped)
        say(&answer, "%" PRIu64 " bytes dropped", dropped);
    buffer_append(&answer.text, text, part.length);
    put(&answer, "output", json_text_sized(text, part.length));
    put_count(&answer, "next_offset", next);
    put_count(&answer, "total_bytes", part.total);
    put_count(&answer, "dropped_bytes", dropped);
    put_path(&answer, "stdout_path", job, job->output->out.file, true);
    put_path(&answer, "stderr_path", job, job->output->err.file, true);
    put_path(&answer, "leftovers_path", job, job->output->leftovers_file, true);
    put_remarks(&answer, job);
    put_state(&answer, job);
    say(&answer, "next_offset %" PRIu64 " of %" PRIu64 " bytes", next, part.total);
    deliver(call, &answer);
}

void answer_write(struct rpc_call *call, struct jobs_entry *job, uint64_t log_bytes)
{
    struct answer answer = begin();
    uint64_t next = end_of_log(job, log_bytes);

    put(&answer, "job_id", json_text(job->id));
    put_count(&answer, "next_offset", next);
    say(&answer, "sent to job %s; next_offset %" PRIu64 " for read_job", job->id, next);
    deliver(call, &answer);
}

void answer_stop(struct rpc_call *call, struct jobs_entry *job)
{
    struct answer answer = begin();

    put_summary(&answer, job);
    put_remarks(&answer, job);
    deliver(call, &answer);
}
