#include "wire/result.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "wire/job.h"

const char *const result_outcome_names[] = {"exited",    "signaled", "timed_out", "syntax_error",
                                            "cancelled", "limit",    NULL};
const char *const result_change_names[] = {"added", "modified", "deleted", NULL};
static const char *const no_words[] = {NULL};

static const struct field denial_fields[] = {
    {"kind", FIELD_TEXT, offsetof(struct execd_denial, kind), NULL},
    {"subject", FIELD_TEXT, offsetof(struct execd_denial, subject), NULL},
    {"reason", FIELD_TEXT, offsetof(struct execd_denial, reason), NULL},
    {0},
};
static const struct execd_denial blank_denial = {"", "", ""};
static const struct field_record denial = {denial_fields, sizeof(blank_denial), &blank_denial};

static const struct field leftover_fields[] = {
    {"pid", FIELD_INT, offsetof(struct execd_leftover, pid), NULL},
    {"command", FIELD_TEXT, offsetof(struct execd_leftover, command), NULL},
    {0},
};
static const struct execd_leftover blank_leftover = {.command = ""};
static const struct field_record leftover = {leftover_fields, sizeof(blank_leftover),
                                             &blank_leftover};

static const struct field stage_fields[] = {
    {"argv", FIELD_TEXTS, offsetof(struct execd_stage, argv), NULL},
    {"status", FIELD_STATUS, offsetof(struct execd_stage, status), NULL},
    {"signal", FIELD_INT, offsetof(struct execd_stage, signal), NULL},
    {"duration_us", FIELD_U64, offsetof(struct execd_stage, duration_us), NULL},
    {"policy", FIELD_TEXT, offsetof(struct execd_stage, policy), NULL},
    {"wiring", FIELD_EITHER, offsetof(struct execd_stage, interposed), job_wiring_names},
    {0},
};
static const struct execd_stage blank_stage = {.argv = no_words, .policy = "", .status = -1};
static const struct field_record stage = {stage_fields, sizeof(blank_stage), &blank_stage};

static const struct field change_fields[] = {
    {"path", FIELD_BYTES, offsetof(struct execd_change, path), NULL},
    {"change", FIELD_CHOICE | FIELD_ALWAYS, offsetof(struct execd_change, change),
     result_change_names},
    {"left_out", FIELD_BOOL, offsetof(struct execd_change, left_out), NULL},
    {0},
};
static const struct execd_change blank_change = {.path = ""};
static const struct field_record change = {change_fields, sizeof(blank_change), &blank_change};

#define RESULT(member) offsetof(struct execd_result, member)

const struct field result_fields[] = {
    {"status", FIELD_INT, RESULT(status), NULL},
    {"outcome", FIELD_CHOICE, RESULT(outcome), result_outcome_names},
    {"limit", FIELD_TEXT, RESULT(limit), NULL},
    {"signal", FIELD_INT, RESULT(signal), NULL},
    {"truncated", FIELD_BOOL, RESULT(truncated), NULL},
    {"notes", FIELD_TEXTS, RESULT(notes), NULL},
    {"denials", FIELD_RECORDS, RESULT(denials), &denial},
    {"leftovers", FIELD_RECORDS, RESULT(leftovers), &leftover},
    {"held", FIELD_STRINGS, RESULT(held), NULL},
    {"change_count", FIELD_U64, RESULT(change_count), NULL},
    {"changes", FIELD_RECORDS, RESULT(changes), &change},
    {"history_id", FIELD_U64, RESULT(history_id), NULL},
    {"changes_unsure", FIELD_TEXT, RESULT(changes_unsure), NULL},
    {"kept_job", FIELD_TEXT, RESULT(kept_job), NULL},
    {"cwd", FIELD_BYTES, RESULT(cwd), NULL},
    {"started_us", FIELD_U64, RESULT(started_us), NULL},
    {"duration_us", FIELD_U64, RESULT(duration_us), NULL},
    {"user_us", FIELD_U64, RESULT(user_us), NULL},
    {"system_us", FIELD_U64, RESULT(system_us), NULL},
    {"peak_memory_bytes", FIELD_U64, RESULT(peak_memory_bytes), NULL},
    {"stage_count", FIELD_U64, RESULT(stage_count), NULL},
    {"stages", FIELD_RECORDS, RESULT(stages), &stage},
    {0},
};

struct result_storage *result_create(void)
{
    struct result_storage *storage = calloc(1, sizeof(*storage));

    if (!storage)
        return NULL;
    storage->result = (struct execd_result){.out.data = "", .err.data = "", .cwd = ""};
    FIELDS_EACH (field, result_fields) {
        if (field_is_list(field))
            *(const void **)((char *)&storage->result + field->offset) = no_words;
    }
    return storage;
}

void execd_result_free(struct execd_result *result)
{
    struct result_storage *storage = (struct result_storage *)result;

    if (!result)
        return;
    for (size_t i = 0; i < COUNT_OF(storage->mappings); i++) {
        if (storage->mappings[i].address)
            munmap(storage->mappings[i].address, storage->mappings[i].size);
    }
    arena_free(&storage->arena);
    free(storage);
}

const char *execd_outcome_name(enum execd_outcome outcome)
{
    return outcome < COUNT_OF(result_outcome_names) - 1 ? result_outcome_names[outcome] : "unknown";
}

char *execd_result_json(const struct execd_result *result)
{
    struct buffer text = {0};

    fields_append_json(&text, fields_to_json(result_fields, result, FIELDS_UTF8));
    return buffer_take(&text);
}
