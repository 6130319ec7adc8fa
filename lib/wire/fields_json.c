/* A table's fields as JSON. */
#include "wire/fields.h"

#include <inttypes.h>

#include "base/json_parse.h"

static const struct {
    int64_t min, max;
} ranges[] = {
    [FIELD_U16] = {0, UINT16_MAX},        [FIELD_INT] = {INT32_MIN, INT32_MAX},
    [FIELD_I64] = {INT64_MIN, INT64_MAX}, [FIELD_U64] = {0, INT64_MAX},
    [FIELD_STATUS] = {0, UINT8_MAX},      [FIELD_UMASK] = {0, 0777},
};

static bool is_hidden(const struct field *field)
{
    return field->type & (FIELD_INTERNAL | FIELD_EMBEDDED);
}

/* ---- Writing ---- */

static struct json_object *item_to_json(const struct field *field, const void *item, unsigned flags)
{
    const struct field_record *kind = field->detail;

    if (kind)
        return fields_to_json(kind->fields, item, flags);
    if (flags & FIELDS_UTF8 || field_type(field) == FIELD_TEXT || field_type(field) == FIELD_TEXTS)
        return json_text(item);
    return json_object_new_string(item);
}

static struct json_object *list_to_json(const struct field *field, const void *list, unsigned flags)
{
    struct json_object *array = json_object_new_array();
    bool ok = true;

    if (field_type(field) == FIELD_PORTS) {
        for (const uint16_t *port = list; ok && *port; port++)
            ok = json_push(array, json_object_new_int(*port));
    } else if (field_type(field) == FIELD_INTS) {
        for (const int *number = list; ok && *number; number++)
            ok = json_push(array, json_object_new_int(*number));
    } else {
        for (const void *const *item = list; ok && *item; item++)
            ok = json_push(array, item_to_json(field, *item, flags));
    }
    if (ok)
        return array;
    json_object_put(array);
    return NULL;
}

static struct json_object *value_to_json(const struct field *field, const void *value,
                                         unsigned flags)
{
    const char *const *names = field->detail;

    switch (field_type(field)) {
    case FIELD_TEXT:
    case FIELD_BYTES:
    case FIELD_RECORD:
        return item_to_json(field, *(const void *const *)value, flags);
    case FIELD_BOOL:
        return json_object_new_boolean(*(const bool *)value);
    case FIELD_U16:
        return json_object_new_int(*(const uint16_t *)value);
    case FIELD_INT:
    case FIELD_STATUS:
        return json_object_new_int(*(const int *)value);
    case FIELD_I64:
        return json_object_new_int64(*(const int64_t *)value);
    case FIELD_U64:
        return json_object_new_uint64(*(const uint64_t *)value);
    case FIELD_UMASK:
        return json_object_new_uint64(*(const uint32_t *)value & 0777);
    case FIELD_EITHER:
        return json_object_new_string(names[*(const bool *)value]);
    case FIELD_CHOICE:
        for (int i = 0; names[i]; i++) {
            if (i == *(const int *)value)
                return json_object_new_string(names[i]);
        }
        return json_object_new_string("?"); /* which a reader refuses, naming the choices */
    default:
        return list_to_json(field, *(const void *const *)value, flags);
    }
}

struct json_object *fields_to_json(const struct field *fields, const void *record, unsigned flags)
{
    struct json_object *object = json_object_new_object();

    FIELDS_EACH (field, fields) {
        const void *value = (const char *)record + field->offset;
        bool optional = field_type(field) <= FIELD_PORTS ||
                        (flags & FIELDS_SPARSE && !(field->type & FIELD_ALWAYS));

        if (!object || is_hidden(field) || (optional && !field_is_set(field, record)))
            continue;
        if (field_type(field) == FIELD_STATUS && *(const int *)value < 0
                ? json_object_object_add(object, field->name, NULL) < 0
                : !json_put(object, field->name, value_to_json(field, value, flags))) {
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
    unsigned flags;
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
        return mistyped(reader, field_is_list(reader->field) ? "a list of strings" : "a string");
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

    if (!json_object_is_type(value, json_type_int) || number < ranges[type].min ||
        number > ranges[type].max)
        return error_set(reader->error, EINVAL,
                         "\"%s\" must be a whole number from %" PRId64 " to %" PRId64,
                         reader->field->name, ranges[type].min, ranges[type].max);
    if (type == FIELD_U16)
        *(uint16_t *)to = (uint16_t)number;
    else if (type == FIELD_INT || type == FIELD_STATUS)
        *(int *)to = (int)number;
    else if (type == FIELD_UMASK)
        *(uint32_t *)to = EXECD_UMASK(number);
    else if (type == FIELD_I64)
        *(int64_t *)to = number;
    else
        *(uint64_t *)to = json_object_get_uint64(value);
    return 0;
}

static int read_item(const struct reader *reader, struct json_object *value, void *to)
{
    const struct field_record *kind = reader->field->detail;

    if (!kind)
        return read_string(reader, value, to);
    void *item = *(void **)to = arena_copy(reader->arena, kind->blank, kind->size);
    return item ? fields_from_json(kind->fields, value, item, reader->flags, reader->arena,
                                   reader->error)
                : error_no_memory(reader->error);
}

static int read_list(const struct reader *reader, struct json_object *value, void *to)
{
    bool of_items = field_is_list(reader->field);

    if (!json_object_is_type(value, json_type_array))
        return mistyped(reader, "a list");
    size_t count = json_object_array_length(value);
    bool of_ints = field_type(reader->field) == FIELD_INTS;
    size_t size = of_items ? sizeof(char *) : of_ints ? sizeof(int) : sizeof(uint16_t);
    char *list = arena_array(reader->arena, count + 1, size);
    int rc = list ? 0 : error_no_memory(reader->error);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct json_object *item = json_object_array_get_idx(value, i);

        rc = of_items ? read_item(reader, item, list + i * size)
                      : read_number(reader, of_ints ? FIELD_INT : FIELD_U16, item, list + i * size);
        if (rc == 0 && !of_items && !json_object_get_int(item)) /* it would end the list */
            rc = mistyped(reader, "a list with no 0");
    }
    if (count || !of_ints)
        memcpy(to, &list, sizeof(list));
    return rc;
}

static int read_choice(const struct reader *reader, struct json_object *value, void *to)
{
    const char *const *choices = reader->field->detail;
    struct buffer wanted = {0};

    for (int i = 0; json_object_is_type(value, json_type_string) && choices[i]; i++) {
        if (!*choices[i] || strcmp(choices[i], json_object_get_string(value)) != 0)
            continue;
        if (field_type(reader->field) == FIELD_EITHER)
            *(bool *)to = i;
        else
            *(int *)to = i;
        return 0;
    }
    for (int i = 0; choices[i]; i++) {
        if (*choices[i])
            buffer_printf(&wanted, "%s \"%s\"", i ? "," : "one of", choices[i]);
    }
    int rc = mistyped(reader, buffer_string(&wanted));
    buffer_free(&wanted);
    return rc;
}

static int read_value(const struct reader *reader, struct json_object *value, void *to)
{
    switch (field_type(reader->field)) {
    case FIELD_TEXT:
    case FIELD_BYTES:
    case FIELD_RECORD:
        return read_item(reader, value, to);
    case FIELD_TEXTS:
    case FIELD_STRINGS:
    case FIELD_RECORDS:
    case FIELD_INTS:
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
        return read_number(reader, field_type(reader->field), value, to);
    }
}

static const struct field *find(const struct field *fields, const char *key)
{
    FIELDS_EACH (field, fields) {
        if (strcmp(field->name, key) == 0 && !is_hidden(field))
            return field;
    }
    return NULL;
}

int fields_from_json(const struct field *fields, struct json_object *object, void *record,
                     unsigned flags, struct arena *arena, struct execd_error *error)
{
    if (!json_object_is_type(object, json_type_object))
        return error_set(error, EINVAL, "a JSON object is missing");
    json_object_object_foreach (object, key, value) {
        struct reader reader = {find(fields, key), flags, arena, error};
        int rc = 0;

        if (reader.field && value)
            rc = read_value(&reader, value, (char *)record + reader.field->offset);
        else if (!reader.field && flags & FIELDS_STRICT)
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
