#include "protocol/messages.h"

#include "wire/job.h"
#include "wire/result.h"

static const char *const state_names[] = {"running",  "orphaned", "cancelling",
                                          "finished", "lost",     NULL};
static const char *const isolation_names[] = {"default", "namespaces", "landlock", NULL};

const char *execd_job_state_name(enum execd_job_state state)
{
    return (size_t)state < COUNT_OF(state_names) ? state_names[state] : NULL;
}

bool message_append(struct buffer *out, enum channel channel, const struct field *fields,
                    const void *record, unsigned flags)
{
    size_t start = frame_begin(out, channel);

    fields_append_json(out, fields_to_json(fields, record, flags));
    return frame_end(out, start);
}

const struct field ticket_fields[] = {
    {"id", FIELD_TEXT, offsetof(struct ticket, id), NULL},
    {"token", FIELD_TEXT, offsetof(struct ticket, token), NULL},
    {0},
};

const struct field refusal_fields[] = {
    {"errno", FIELD_INT, offsetof(struct refusal, code), NULL},
    {"message", FIELD_TEXT, offsetof(struct refusal, message), NULL},
    {0},
};

const struct field window_fields[] = {
    {"rows", FIELD_U16, offsetof(struct window, rows), NULL},
    {"columns", FIELD_U16, offsetof(struct window, columns), NULL},
    {0},
};

const struct field started_fields[] = {
    {"pid", FIELD_INT, offsetof(struct execd_started, pid), NULL},
    {"pgid", FIELD_INT, offsetof(struct execd_started, pgid), NULL},
    {"started_us", FIELD_U64, offsetof(struct execd_started, started_us), NULL},
    {0},
};

const struct field empty_fields[] = {{0}};
const struct field stop_fields[] = {{"grace_ms", FIELD_I64, 0, NULL}, {0}};
const struct field total_fields[] = {{"total", FIELD_U64, 0, NULL}, {0}};

#define SNAPSHOT(member) offsetof(struct execd_snapshot, member)

const struct field snapshot_fields[] = {
    {"id", FIELD_TEXT, SNAPSHOT(id), NULL},
    {"command", FIELD_TEXT, SNAPSHOT(command), NULL},
    {"state", FIELD_CHOICE, SNAPSHOT(state), state_names},
    {"on_disconnect", FIELD_CHOICE, SNAPSHOT(on_disconnect), job_disconnect_names},
    {"background", FIELD_BOOL, SNAPSHOT(background), NULL},
    {"tty", FIELD_BOOL, SNAPSHOT(tty), NULL},
    {"pid", FIELD_INT, SNAPSHOT(started.pid), NULL},
    {"pgid", FIELD_INT, SNAPSHOT(started.pgid), NULL},
    {"started_us", FIELD_U64, SNAPSHOT(started.started_us), NULL},
    {"log_bytes", FIELD_U64, SNAPSHOT(log_bytes), NULL},
    {"ports", FIELD_PORTS, SNAPSHOT(ports), NULL},
    {"closed_ports", FIELD_PORTS, SNAPSHOT(closed_ports), NULL},
    {"session", FIELD_TEXT, SNAPSHOT(session), NULL},
    {0},
};

const struct field ending_fields[] = {
    {"status", FIELD_INT, SNAPSHOT(status), NULL},
    {"signal", FIELD_INT, SNAPSHOT(signal), NULL},
    {"outcome", FIELD_CHOICE, SNAPSHOT(outcome), result_outcome_names},
    {"failure", FIELD_TEXT, SNAPSHOT(failure), NULL},
    {0},
};

struct json_object *snapshot_to_json(const struct execd_snapshot *snapshot)
{
    struct json_object *object = fields_to_json(snapshot_fields, snapshot, 0);

    if (snapshot->state != EXECD_JOB_FINISHED ||
        json_put(object, "end", fields_to_json(ending_fields, snapshot, 0)))
        return object;
    json_object_put(object);
    return NULL;
}

#define DESCRIPTION(member) offsetof(struct description, member)

const struct field description_fields[] = {
    {"pid", FIELD_INT, DESCRIPTION(info.pid), NULL},
    {"max_jobs", FIELD_U64, DESCRIPTION(info.max_jobs), NULL},
    {"directory", FIELD_BYTES, DESCRIPTION(info.directory), NULL},
    {"state_directory", FIELD_BYTES, DESCRIPTION(info.state_directory), NULL},
    {"closing", FIELD_BOOL, DESCRIPTION(closing), NULL},
    {"digest", FIELD_TEXT, DESCRIPTION(info.digest), NULL},
    {"profile", FIELD_BYTES, DESCRIPTION(options.profile), NULL},
    {"workdir", FIELD_BYTES, DESCRIPTION(options.workdir), NULL},
    {"allow", FIELD_STRINGS, DESCRIPTION(options.allow), NULL},
    {"read", FIELD_STRINGS, DESCRIPTION(options.read), NULL},
    {"env", FIELD_STRINGS, DESCRIPTION(options.env), NULL},
    {"allow_domains", FIELD_STRINGS, DESCRIPTION(options.allow_domains), NULL},
    {"open_ports", FIELD_PORTS, DESCRIPTION(options.open_ports), NULL},
    {"connect_ports", FIELD_PORTS, DESCRIPTION(options.connect_ports), NULL},
    {"allow_signing", FIELD_BOOL, DESCRIPTION(options.allow_signing), NULL},
    {"allow_ssh", FIELD_STRINGS, DESCRIPTION(options.allow_ssh), NULL},
    {"closed", FIELD_STRINGS, DESCRIPTION(options.closed), NULL},
    {"deny", FIELD_STRINGS, DESCRIPTION(options.deny), NULL},
    {"read_only", FIELD_STRINGS, DESCRIPTION(options.read_only), NULL},
    {"audit", FIELD_BYTES, DESCRIPTION(options.audit), NULL},
    {"isolation", FIELD_CHOICE, DESCRIPTION(options.isolation), isolation_names},
    {"unconfined", FIELD_BOOL, DESCRIPTION(options.unconfined), NULL},
    {"history", FIELD_BOOL, DESCRIPTION(options.history), NULL},
    {0},
};

struct exited {
    int code, signal;
    bool group_alive;
    const struct execd_result *result;
};

static const struct field_record result_record = {.fields = result_fields};
static const struct field exited_fields[] = {
    {"code", FIELD_INT, offsetof(struct exited, code), NULL},
    {"signal", FIELD_INT, offsetof(struct exited, signal), NULL},
    {"group_alive", FIELD_BOOL, offsetof(struct exited, group_alive), NULL},
    {"result", FIELD_RECORD, offsetof(struct exited, result), &result_record},
    {0},
};

void exited_append(struct buffer *out, const struct execd_result *result)
{
    struct execd_result sent = *result;
    struct exited exited = {result->status, result->signal, result->kept_job != NULL, &sent};

    if (message_append(out, CHANNEL_EXITED, exited_fields, &exited, 0))
        return;
    /* The status matters more than a list of stages that does not fit in a frame. */
    sent.stages = (const struct execd_stage *const[]){NULL};
    message_append(out, CHANNEL_EXITED, exited_fields, &exited, 0);
}

int exited_read(const struct buffer *payload, struct execd_result *result, struct arena *arena,
                struct execd_error *error)
{
    struct json_object *message;
    int rc = fields_parse(payload, &message, error);

    result->status = EXECD_STATUS_FAULT;
    if (rc == 0)
        rc = fields_from_json(result_fields, json_object_object_get(message, "result"), result, 0,
                              arena, error);
    json_object_put(message);
    return rc;
}
