/* The Exited message. Its "result" is what execd_result_json writes, and is read back here. */
#include <stdlib.h>

#include "protocol/messages.h"

static bool append_whole(struct buffer *out, const struct execd_result *result)
{
    size_t start = frame_begin(out, CHANNEL_EXITED);
    char *json = execd_result_json(result);

    if (json)
        buffer_printf(out, "{\"code\":%d,\"signal\":%d,\"group_alive\":%s,\"result\":%s}",
                      result->status, result->signal, result->kept_job ? "true" : "false", json);
    else
        out->failed = true;
    free(json);
    return frame_end(out, start);
}

void exited_append(struct buffer *out, const struct execd_result *result)
{
    struct execd_result brief = *result;

    /* The status matters more than a list of stages that does not fit in a frame. */
    brief.stages = (const struct execd_stage *const[]){NULL};
    if (!append_whole(out, result))
        append_whole(out, &brief);
}

#define RESULT(member) offsetof(struct execd_result, member)

static const struct field result_fields[] = {
    {"status", FIELD_INT, RESULT(status), NULL},
    {"signal", FIELD_INT, RESULT(signal), NULL},
    {"outcome", FIELD_CHOICE, RESULT(outcome), outcome_names},
    {"truncated", FIELD_BOOL, RESULT(truncated), NULL},
    {"notes", FIELD_STRINGS, RESULT(notes), NULL},
    {"kept_job", FIELD_TEXT, RESULT(kept_job), NULL},
    {"cwd", FIELD_BYTES, RESULT(cwd), NULL},
    {"started_us", FIELD_U64, RESULT(started_us), NULL},
    {"duration_us", FIELD_U64, RESULT(duration_us), NULL},
    {"user_us", FIELD_U64, RESULT(user_us), NULL},
    {"system_us", FIELD_U64, RESULT(system_us), NULL},
    {"peak_memory_bytes", FIELD_U64, RESULT(peak_memory_bytes), NULL},
    {"stage_count", FIELD_U64, RESULT(stage_count), NULL},
    {0},
};

static const struct field denial_fields[] = {
    {"kind", FIELD_TEXT, offsetof(struct execd_denial, kind), NULL},
    {"subject", FIELD_TEXT, offsetof(struct execd_denial, subject), NULL},
    {"reason", FIELD_TEXT, offsetof(struct execd_denial, reason), NULL},
    {0},
};

static const struct field leftover_fields[] = {
    {"command", FIELD_TEXT, offsetof(struct execd_leftover, command), NULL},
    {"pid", FIELD_INT, offsetof(struct execd_leftover, pid), NULL},
    {0},
};

static const struct field stage_fields[] = {
    {"argv", FIELD_STRINGS, offsetof(struct execd_stage, argv), NULL},
    {"policy", FIELD_TEXT, offsetof(struct execd_stage, policy), NULL},
    {"status", FIELD_INT, offsetof(struct execd_stage, status), NULL},
    {"wiring", FIELD_EITHER, offsetof(struct execd_stage, interposed), wiring_names},
    {"duration_us", FIELD_U64, offsetof(struct execd_stage, duration_us), NULL},
    {0},
};

static const char *const no_words[] = {NULL};
static const struct execd_denial blank_denial = {"", "", ""};
static const struct execd_leftover blank_leftover = {.command = ""};
static const struct execd_stage blank_stage = {.argv = no_words, .policy = "", .status = -1};

static const struct list {
    const char *key;
    size_t offset;
    const struct field *fields;
    const void *blank;
    size_t size;
} lists[] = {
    {"denials", RESULT(denials), denial_fields, &blank_denial, sizeof(blank_denial)},
    {"leftovers", RESULT(leftovers), leftover_fields, &blank_leftover, sizeof(blank_leftover)},
    {"stages", RESULT(stages), stage_fields, &blank_stage, sizeof(blank_stage)},
};

static int read_list(const struct list *list, struct json_object *object,
                     struct execd_result *result, struct arena *arena, struct execd_error *error)
{
    struct json_object *array = json_object_object_get(object, list->key);
    size_t count =
        json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
    void **items = arena_array(arena, count + 1, sizeof(*items));
    int rc = items ? 0 : error_no_memory(error);

    for (size_t i = 0; rc == 0 && i < count; i++) {
        items[i] = arena_copy(arena, list->blank, list->size);
        rc = items[i] ? fields_from_json(list->fields, json_object_array_get_idx(array, i),
                                         items[i], 0, arena, error)
                      : error_no_memory(error);
    }
    memcpy((char *)result + list->offset, &items, sizeof(items));
    return rc;
}

int exited_read(const struct buffer *payload, struct execd_result *result, struct arena *arena,
                struct execd_error *error)
{
    struct json_object *message;
    int rc = fields_parse(payload, &message, error);
    struct json_object *object = json_object_object_get(message, "result");

    result->status = EXECD_STATUS_FAULT;
    if (rc == 0)
        rc = fields_from_json(result_fields, object, result, 0, arena, error);
    for (size_t i = 0; rc == 0 && i < COUNT_OF(lists); i++)
        rc = read_list(&lists[i], object, result, arena, error);
    json_object_put(message);
    return rc;
}
