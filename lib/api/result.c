#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "api/backend.h"
#include "base/json.h"

struct result_storage *result_create(void)
{
    static const void *const nothing[] = {NULL};
    struct result_storage *storage = malloc(sizeof(*storage));

    if (storage)
        *storage = (struct result_storage){.result = {.out.data = "",
                                                      .err.data = "",
                                                      .cwd = "",
                                                      .notes = (const void *)nothing,
                                                      .denials = (const void *)nothing,
                                                      .leftovers = (const void *)nothing,
                                                      .stages = (const void *)nothing}};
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
    static const char *const names[] = {
        [EXECD_EXITED] = "exited",       [EXECD_SIGNALED] = "signaled",
        [EXECD_TIMED_OUT] = "timed_out", [EXECD_SYNTAX_ERROR] = "syntax_error",
        [EXECD_CANCELLED] = "cancelled",
    };

    return (size_t)outcome < COUNT_OF(names) ? names[outcome] : "unknown";
}

static bool put_count(struct json_object *object, const char *key, uint64_t value)
{
    return json_put(object, key, json_object_new_uint64(value));
}

static bool fill_stage(struct json_object *object, const void *item)
{
    const struct execd_stage *stage = item;

    return json_put(object, "argv", json_texts(stage->argv)) &&
           (stage->status < 0 ? json_object_object_add(object, "status", NULL) == 0
                              : json_put(object, "status", json_object_new_int(stage->status))) &&
           put_count(object, "duration_us", stage->duration_us) &&
           json_put(object, "policy", json_text(stage->policy)) &&
           json_put(object, "wiring", json_text(stage->interposed ? "interpose" : "pass"));
}

static bool fill_denial(struct json_object *object, const void *item)
{
    const struct execd_denial *denial = item;

    return json_put(object, "kind", json_text(denial->kind)) &&
           json_put(object, "subject", json_text(denial->subject)) &&
           json_put(object, "reason", json_text(denial->reason));
}

static bool fill_leftover(struct json_object *object, const void *item)
{
    const struct execd_leftover *leftover = item;

    return json_put(object, "pid", json_object_new_int(leftover->pid)) &&
           json_put(object, "command", json_text(leftover->command));
}

static bool put_list(struct json_object *object, const char *key, const void *list,
                     bool (*fill)(struct json_object *object, const void *item))
{
    struct json_object *array = json_object_new_array();
    bool whole = json_put(object, key, array);

    for (const void *const *item = list; whole && *item; item++) {
        struct json_object *entry = json_object_new_object();

        whole = json_push(array, entry) && fill(entry, *item);
    }
    return whole;
}

char *execd_result_json(const struct execd_result *result)
{
    struct json_object *object = json_object_new_object();
    bool whole = json_put(object, "status", json_object_new_int(result->status)) &&
                 json_put(object, "outcome", json_text(execd_outcome_name(result->outcome))) &&
                 json_put(object, "signal", json_object_new_int(result->signal)) &&
                 json_put(object, "truncated", json_object_new_boolean(result->truncated)) &&
                 json_put(object, "notes", json_texts(result->notes)) &&
                 put_list(object, "denials", result->denials, fill_denial) &&
                 put_list(object, "leftovers", result->leftovers, fill_leftover) &&
                 (!result->kept_job || json_put(object, "kept_job", json_text(result->kept_job))) &&
                 json_put(object, "cwd", json_text(result->cwd)) &&
                 put_count(object, "started_us", result->started_us) &&
                 put_count(object, "duration_us", result->duration_us) &&
                 put_count(object, "user_us", result->user_us) &&
                 put_count(object, "system_us", result->system_us) &&
                 put_count(object, "peak_memory_bytes", result->peak_memory_bytes) &&
                 put_count(object, "stage_count", result->stage_count) &&
                 put_list(object, "stages", result->stages, fill_stage);
    const char *line = whole ? json_line(object, NULL) : NULL;
    char *copy = line ? strdup(line) : NULL;

    json_object_put(object);
    return copy;
}
