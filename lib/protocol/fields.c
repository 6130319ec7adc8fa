#include "protocol/fields.h"

#include <inttypes.h>

#include "base/json_parse.h"

static const struct {
    size_t size;
    int64_t min, max;
} types[] = {
    [FIELD_TEXT] = {sizeof(void *), 0, 0},
    [FIELD_BYTES] = {sizeof(void *), 0, 0},
    [FIELD_STRINGS] = {sizeof(void *), 0, 0},
    [FIELD_PORTS] = {sizeof(void *), 0, 0},
    [FIELD_BOOL] = {sizeof(bool), 0, 0},
    [FIELD_U16] = {sizeof(uint16_t), 0, UINT16_MAX},
    [FIELD_INT] = {sizeof(int), INT32_MIN, INT32_MAX},
    [FIELD_I64] = {sizeof(int64_t), INT64_MIN, INT64_MAX},
    [FIELD_U64] = {sizeof(uint64_t), 0, INT64_MAX},
    [FIELD_CHOICE] = {sizeof(int), 0, 0},
    [FIELD_EITHER] = {sizeof(bool), 0, 0},
};

/* ---- Writing ---- */

static struct json_object *list_to_json(const char *const *strings, const uint16_t *ports)
{
    struct json_object *array = json_object_new_array();
    bool ok = true;

    while (ok && strings && *strings)
        ok = json_push(array, json_object_new_string(*strings++));
    while (ok && ports && *ports)
        ok = json_push(array, json_object_new_int(*ports++));
    if (ok)
        return array;
    json_object_put(array);
    return NULL;
}

static struct json_object *value_to_json(const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_TEXT:
        return json_text(*(const char *const *)value);
    case FIELD_BYTES:
        return json_object_new_string(*(const char *const *)value);
    case FIELD_STRINGS:
        return list_to_json(*(const char *const *const *)value, NULL);
    case FIELD_PORTS:
        return list_to_json(NULL, *(const uint16_t *const *)value);
    case FIELD_BOOL:
        return json_object_new_boolean(*(const bool *)value);
    case FIELD_U16:
        return json_object_new_int(*(const uint16_t *)value);
    case FIELD_INT:
        return json_object_new_int(*(const int *)value);
    case FIELD_I64:
        return json_object_new_int64(*(const int64_t *)value);
    case FIELD_U64:
        return json_object_new_uint64(*(const uint64_t *)value);
    case FIELD_EITHER:
        return json_object_new_string(field->choices[*(const bool *)value]);
    case FIELD_CHOICE:
        break;
    }
    for (int i = 0; field->choices[i]; i++) {
        if (i == *(const int *)value)
            return json_object_new_string(field->choices[i]);
    }
    return json_object_new_string("?"); /* which a reader refuses, naming the choices */
}

struct json_object *fields_to_json(const struct field *fields, const void *record, unsigned flags)
{
    struct json_object *object = json_object_new_object();

    for (const struct field *field = fields; field->name; field++) {
        const void *value = (const char *)record + field->offset;
        bool optional = flags & FIELDS_SPARSE || field->type <= FIELD_PORTS;

        if (optional && memcmp(value, &(uint64_t){0}, types[field->type].size) == 0)
            continue;
        if (!json_put(object, field->name, value_to_json(field, value))) {
            json_object_put(object);
            return NULL;
        }
    }
    return object;
}

void fields_append_json(struct buffer *out, struct json_object *object)
{
    size_t length;
    const char *text = object ? json_line(object, &length) : NULL;

    if (text)
        buffer_append(out, text, length);
    else
        out->failed = true;
    json_object_put(object);
}

/* ---- Reading ---- */

struct reader {
    const struct field *field;
    struct arena *arena;
    struct execd_error *error;
};

static int mistyped(const struct reader *reader, const char *wanted)
{
    return error_set(reader->error, EINVAL, "\"%s\" must be %s", reader->field->name, wanted);
}

static int read_string(const struct reader *reader, struct json_object *value, const char **string)
{
    if (!json_object_is_type(value, json_type_string))
        return mistyped(reader,
                        reader->field->type == FIELD_STRINGS ? "a list of strings" : "a string");
    const char *text = json_object_get_string(value);
    size_t length = (size_t)json_object_get_string_len(value);
    if (strlen(text) != length)
        return error_set(reader->error, EINVAL, "\"%s\" holds a NUL", reader->field->name);
    *string = arena_copy(reader->arena, text, length);
    return *string ? 0 : error_no_memory(reader->error);
}

static int read_number(const struct reader *reader, enum field_type type, struct json_object *value,
                       void *to)
{
    int64_t number = json_object_get_int64(value);

    if (!json_object_is_type(value, json_type_int) || number < types[type].min ||
        number > types[type].max)
        return error_set(reader->error, EINVAL,
                         "\"%s\" must be a whole number from %" PRId64 " to %" PRId64,
                         reader->field->name, types[type].min, types[type].max);
    if (type == FIELD_U16)
        *(uint16_t *)to = (uint16_t)number;
    else if (type == FIELD_INT)
        *(int *)to = (int)number;
    else if (type == FIELD_I64)
        *(int64_t *)to = number;
    else
        *(uint64_t *)to = json_object_get_uint64(value);
    return 0;
}

static int read_list(const struct reader *reader, struct json_object *value, void *to)
{
    bool of_strings = reader->field->type == FIELD_STRINGS;

    if (!json_object_is_type(value, json_type_array))
        return mistyped(reader, "a list");
    size_t count = json_object_array_length(value);
    void *list =
        arena_array(reader->arena, count + 1, of_strings ? sizeof(char *) : sizeof(uint16_t));
    int rc = list ? 0 : error_no_memory(reader->error);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct json_object *item = json_object_array_get_idx(value, i);

        rc = of_strings ? read_string(reader, item, (const char **)list + i)
                        : read_number(reader, FIELD_U16, item, (uint16_t *)list + i);
    }
    memcpy(to, &list, sizeof(list));
    return rc;
}

static int read_choice(const struct reader *reader, struct json_object *value, void *to)
{
    const char *const *choices = reader->field->choices;
    struct buffer wanted = {0};

    for (int i = 0; json_object_is_type(value, json_type_string) && choices[i]; i++) {
        if (strcmp(choices[i], json_object_get_string(value)) != 0)
            continue;
        if (reader->field->type == FIELD_EITHER)
            *(bool *)to = i;
        else
            *(int *)to = i;
        return 0;
    }
    for (int i = 0; choices[i]; i++)
        buffer_printf(&wanted, "%s \"%s\"", i ? "," : "one of", choices[i]);
    int rc = mistyped(reader, buffer_string(&wanted));
    buffer_free(&wanted);
    return rc;
}

static int read_value(const struct reader *reader, struct json_object *value, void *to)
{
    switch (reader->field->type) {
    case FIELD_TEXT:
    case FIELD_BYTES:
        return read_string(reader, value, to);
    case FIELD_STRINGS:
    case FIELD_PORTS:
        return read_list(reader, value, to);
    case FIELD_CHOICE:
    case FIELD_EITHER:
        return read_choice(reader, value, to);
    case FIELD_BOOL:
        if (!json_object_is_type(value, json_type_boolean))
            return mistyped(reader, "true or false");
        *(bool *)to = json_object_get_boolean(value);
        return 0;
    default:
        return read_number(reader, reader->field->type, value, to);
    }
}

int fields_from_json(const struct field *fields, struct json_object *object, void *record,
                     unsigned flags, struct arena *arena, struct execd_error *error)
{
    if (!json_object_is_type(object, json_type_object))
        return error_set(error, EINVAL, "a JSON object is missing");
    json_object_object_foreach (object, key, value) {
        struct reader reader = {fields, arena, error};
        int rc = 0;

        while (reader.field->name && strcmp(reader.field->name, key) != 0)
            reader.field++;
        if (reader.field->name && value)
            rc = read_value(&reader, value, (char *)record + reader.field->offset);
        else if (!reader.field->name && flags & FIELDS_STRICT)
            rc = error_set(error, EINVAL, "this request cannot carry \"%.80s\"", key);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int fields_parse(const struct buffer *text, struct json_object **object, struct execd_error *error)
{
    const char *fault =
        json_parse(text->length ? text->data : "", text->length, JSON_BYTES, object);

    if (!fault && !json_object_is_type(*object, json_type_object))
        fault = "expected one whole object";
    if (!fault)
        return 0;
    json_object_put(*object);
    *object = NULL;
    return error_set(error, EINVAL, "malformed JSON: %s", fault);
}

int fields_read(const struct field *fields, const struct buffer *text, void *record,
                struct arena *arena, struct execd_error *error)
{
    struct json_object *object;
    int rc = fields_parse(text, &object, error);

    if (rc == 0)
        rc = fields_from_json(fields, object, record, 0, arena, error);
    json_object_put(object);
    return rc;
}
