#include "protocol/request.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "protocol/messages.h"

static const char *const operations[] = {
    "run",  "attach",   "status",      "log",   "input",  "jobs",   "lease",  "info",
    "down", "sessions", "end_session", "grant", "revoke", "grants", "accept", NULL};

/* clang-format off */
#define AT(member) offsetof(struct daemon_request, member)
#define HEAD_FIELDS                                      \
    {"version", FIELD_INT, AT(version), NULL},           \
    {"op", FIELD_CHOICE, AT(op), operations}
#define JOB_FIELDS                                       \
    HEAD_FIELDS,                                         \
    {"id", FIELD_TEXT, AT(id), NULL},                    \
    {"token", FIELD_TEXT, AT(token), NULL}
/* clang-format on */

static const struct field plain_fields[] = {
    {"version", FIELD_INT, AT(version), NULL},
    {"command", FIELD_BYTES, AT(job.command), NULL},
    {"cwd", FIELD_BYTES, AT(job.options.cwd), NULL},
    {"timeout_ms", FIELD_U64, AT(job.options.timeout_ms), NULL},
    {0},
};

static const struct field run_fields[] = {
    HEAD_FIELDS,
    {"lease", FIELD_TEXT, AT(lease), NULL},
    {"store_token", FIELD_BOOL, AT(store_token), NULL},
    {.detail = job_fields},
};

static const struct field attach_fields[] = {
    JOB_FIELDS,
    {"reclaim", FIELD_BOOL, AT(reclaim), NULL},
    {"even_lost", FIELD_BOOL, AT(even_lost), NULL},
    {"lease", FIELD_TEXT, AT(lease), NULL},
    {0},
};

static const struct field log_fields[] = {
    JOB_FIELDS,
    {"offset", FIELD_U64, AT(offset), NULL},
    {"size", FIELD_U64, AT(size), NULL},
    {0},
};

static const struct field revoke_fields[] = {
    HEAD_FIELDS, {"grants", FIELD_RECORDS, AT(change.grants), &grant_record}, {0}};

static const struct field grant_fields[] = {
    {"save", FIELD_BOOL, AT(change.save), NULL},
    {"check", FIELD_BOOL, AT(change.check), NULL},
    {"command", FIELD_TEXT, AT(change.command), NULL},
    {"reason", FIELD_TEXT, AT(change.reason), NULL},
    {.detail = revoke_fields},
};

static const struct field accept_fields[] = {
    HEAD_FIELDS, {"names", FIELD_STRINGS, AT(names), NULL}, {0}};
static const struct field down_fields[] = {
    HEAD_FIELDS, {"force", FIELD_BOOL, AT(force), NULL}, {0}};
static const struct field end_session_fields[] = {
    HEAD_FIELDS, {"session", FIELD_BYTES, AT(job.options.session), NULL}, {0}};
static const struct field about_job_fields[] = {JOB_FIELDS, {0}};
static const struct field head_fields[] = {HEAD_FIELDS, {0}};
static const struct field envelope_fields[] = {
    HEAD_FIELDS, {"in_file", FIELD_BOOL, AT(in_file), NULL}, {0}};

static const struct field *const fields_of[] = {
    [OP_RUN] = run_fields,
    [OP_ATTACH] = attach_fields,
    [OP_STATUS] = about_job_fields,
    [OP_LOG] = log_fields,
    [OP_INPUT] = about_job_fields,
    [OP_JOBS] = head_fields,
    [OP_LEASE] = head_fields,
    [OP_INFO] = head_fields,
    [OP_DOWN] = down_fields,
    [OP_SESSIONS] = head_fields,
    [OP_END_SESSION] = end_session_fields,
    [OP_GRANT] = grant_fields,
    [OP_REVOKE] = revoke_fields,
    [OP_GRANTS] = head_fields,
    [OP_ACCEPT] = accept_fields,
};

static int too_long(struct execd_error *error)
{
    return error_set(error, E2BIG, "a request to a daemon is limited to %d MiB of JSON",
                     REQUEST_MAX_FILE_BYTES >> 20);
}

static int append_in_file(struct buffer *out, const struct buffer *text, int *file_fd,
                          struct execd_error *error)
{
    if (text->length > REQUEST_MAX_FILE_BYTES)
        return too_long(error);
    int fd = io_memfd("execd-request", text->data, text->length);
    if (fd < 0)
        return error_system(error, fd, "cannot store a long request");
    *file_fd = fd;
    message_append(out, CHANNEL_REQUEST, envelope_fields,
                   &(struct daemon_request){.version = PROTOCOL_VERSION, .in_file = true},
                   FIELDS_SPARSE);
    return 0;
}

int request_append(struct buffer *out, const struct daemon_request *request, int *file_fd,
                   struct execd_error *error)
{
    struct buffer text = {0};
    int rc = 0;

    *file_fd = -1;
    fields_append_json(&text, fields_to_json(fields_of[request->op], request, FIELDS_SPARSE));
    if (text.failed)
        out->failed = true;
    else if (text.length > FRAME_MAX_BYTES)
        rc = append_in_file(out, &text, file_fd, error);
    else
        frame_append(out, CHANNEL_REQUEST, text.data, text.length);
    buffer_free(&text);
    return out->failed ? error_no_memory(error) : rc;
}

static int check_job(const struct daemon_request *request, struct execd_error *error)
{
    const struct execd_job_options *options = &request->job.options;
    const char *command = request->job.command;
    bool captures =
        options->out.kind == EXECD_STREAM_DEFAULT || options->err.kind == EXECD_STREAM_DEFAULT;

    /* Only the plain protocol forbids a blank line: elsewhere it succeeds, as when embedded. */
    if (request->version < PROTOCOL_VERSION &&
        (!command || !command[strspn(command, " \t\n\v\f\r")]))
        return error_set(error, EINVAL, "\"command\" is blank");
    int rc = job_spec_check(&request->job, error);
    if (rc < 0)
        return rc;
    if (!options->cwd || options->cwd[0] != '/')
        return error_set(error, EINVAL, "\"cwd\" must be an absolute path");
    if (captures && options->max_output_bytes > EXECD_DAEMON_CAPTURE_BYTES)
        return error_set(error, E2BIG,
                         "a daemon captures at most %d MiB of a stream; pass it a descriptor",
                         (int)(EXECD_DAEMON_CAPTURE_BYTES >> 20));
    return 0;
}

static int take_descriptors(const struct frame *frame, struct daemon_request *request,
                            struct execd_error *error)
{
    struct job_spec *job = &request->job;
    struct execd_stream *streams[] = {&job->options.in, &job->options.out, &job->options.err};
    size_t count = 0;

    for (size_t i = 0; request->op == OP_RUN && i < COUNT_OF(streams); i++)
        streams[i]->fd = streams[i]->kind == EXECD_STREAM_FD ? frame->fds[count++] : -1;
    for (size_t i = 0; i < job_passed_count(job); i++)
        job->passed[i] = frame->fds[count++];
    job->script_fd = job->script ? frame->fds[count++] : -1;
    job->save_fd = job->has_save_fd ? frame->fds[count++] : -1;
    count += request->in_file;
    if (count != frame->fd_count)
        return error_set(error, EINVAL, "this request takes %zu descriptors, and %zu came with it",
                         count, frame->fd_count);
    return 0;
}

/* Replaces `object` with the request that it stands for. */
static int open_envelope(const struct frame *frame, struct json_object **object,
                         struct daemon_request *request, struct execd_error *error)
{
    int fd = frame->fd_count ? frame->fds[frame->fd_count - 1] : -1;
    struct buffer text = {0};
    int rc = fields_from_json(envelope_fields, *object, request, FIELDS_STRICT, NULL, error);

    if (rc < 0)
        return rc;
    /* Only a file in memory has seals to ask for, and reading any other could block the daemon. */
    if (fcntl(fd, F_GET_SEALS) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_set(error, EINVAL, "\"in_file\" needs a memfd as the last descriptor");
    rc = buffer_read_fd(&text, fd, REQUEST_MAX_FILE_BYTES);
    if (rc < 0) {
        rc = rc == -EFBIG ? too_long(error) : error_system(error, rc, "cannot read the request");
    } else {
        json_object_put(*object);
        rc = fields_parse(&text, object, error);
    }
    buffer_free(&text);
    return rc < 0 ? rc : fields_from_json(head_fields, *object, request, 0, NULL, error);
}

int request_read(const struct frame *frame, struct arena *arena, struct daemon_request *request,
                 struct execd_error *error)
{
    struct json_object *object;

    *request = (struct daemon_request){.job.options = {.size = sizeof(request->job.options),
                                                       .in.kind = EXECD_STREAM_FD,
                                                       .out.kind = EXECD_STREAM_FD,
                                                       .err.kind = EXECD_STREAM_FD}};
    int rc = fields_parse(&frame->payload, &object, error);
    if (rc == 0)
        rc = fields_from_json(envelope_fields, object, request, 0, arena, error);
    if (rc == 0 && request->in_file && request->version == PROTOCOL_VERSION)
        rc = open_envelope(frame, &object, request, error);
    if (rc == 0 && (request->version < 0 || request->version > PROTOCOL_VERSION))
        rc = error_set(error, EPROTONOSUPPORT,
                       "this daemon speaks protocol versions 1 and %d, not %d", PROTOCOL_VERSION,
                       request->version);
    if (rc == 0) {
        const struct field *fields =
            request->version == PROTOCOL_VERSION ? fields_of[request->op] : plain_fields;

        rc = fields_from_json(fields, object, request, FIELDS_STRICT, arena, error);
    }
    json_object_put(object);
    if (rc == 0 && request->op == OP_RUN)
        rc = check_job(request, error);
    request->change.revoke = request->op == OP_REVOKE;
    if (rc == 0 && (request->op == OP_GRANT || request->op == OP_REVOKE) &&
        !(request->change.grants && *request->change.grants))
        rc = error_set(error, EINVAL, "this request needs \"grants\"");
    return rc < 0 ? rc : take_descriptors(frame, request, error);
}
