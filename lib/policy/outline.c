#include "policy/outline.h"

#include "base/buffer.h"

enum {
    INDENT = 2,
    MAX_COLUMN_WIDTH = 44
};

struct json_object *outline_put(bool *failed, struct json_object *object, const char *key,
                                struct json_object *value)
{
    bool added = json_put(object, key, value);

    *failed |= !added;
    return added ? value : NULL;
}

struct json_object *outline_push(bool *failed, struct json_object *array, struct json_object *value)
{
    bool added = json_push(array, value);

    *failed |= !added;
    return added ? value : NULL;
}

static bool is_container(struct json_object *value)
{
    return json_object_is_type(value, json_type_object) ||
           json_object_is_type(value, json_type_array);
}

static const char *scalar_text(struct json_object *value, struct buffer *out)
{
    const char *text = json_object_get_string(value);

    if (json_object_is_type(value, json_type_boolean))
        return json_object_get_boolean(value) ? "yes" : "no";
    out->failed |= !text;
    return text ? text : "";
}

static bool is_flat(struct json_object *object)
{
    json_object_object_foreach (object, key, value) {
        (void)key;
        if (is_container(value))
            return false;
    }
    return true;
}

static int column_width(struct json_object *rows, const char *key, struct buffer *out)
{
    size_t width = 0;

    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        struct json_object *cell = json_object_object_get(json_object_array_get_idx(rows, i), key);
        size_t length = cell ? strlen(scalar_text(cell, out)) : 0;

        width = length <= MAX_COLUMN_WIDTH ? MAX(width, length) : width;
    }
    return (int)width;
}

static void print_table(struct json_object *rows, int indent, struct buffer *out)
{
    int widths[4] = {0};

    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        struct json_object *row = json_object_array_get_idx(rows, i);
        int column = 0, last = json_object_object_length(row) - 1;

        json_object_object_foreach (row, key, cell) {
            int *width = &widths[MIN(column, (int)COUNT_OF(widths) - 1)];

            if (i == 0)
                *width = column_width(rows, key, out);
            buffer_printf(out, "%*s%-*s", column ? INDENT : indent, "", column == last ? 0 : *width,
                          scalar_text(cell, out));
            column++;
        }
        buffer_append_byte(out, '\n');
    }
}

static void print_object(struct json_object *object, int indent, struct buffer *out);

static void print_array(struct json_object *array, int indent, struct buffer *out)
{
    struct json_object *first = json_object_array_get_idx(array, 0);
    size_t count = json_object_array_length(array);

    for (size_t i = 0; !is_container(first) && i < count; i++)
        buffer_printf(out, " %s", scalar_text(json_object_array_get_idx(array, i), out));
    buffer_append_string(out, count ? "\n" : " none\n");
    if (is_container(first) && is_flat(first)) {
        print_table(array, indent, out);
        return;
    }
    for (size_t i = 0; is_container(first) && i < count; i++) {
        buffer_append_string(out, i ? "\n" : "");
        print_object(json_object_array_get_idx(array, i), indent, out);
    }
}

static void print_object(struct json_object *object, int indent, struct buffer *out)
{
    json_object_object_foreach (object, key, value) {
        buffer_printf(out, "%*s%s:", indent, "", key);
        if (json_object_is_type(value, json_type_array)) {
            print_array(value, indent + INDENT, out);
        } else if (!is_container(value)) {
            buffer_printf(out, " %s\n", scalar_text(value, out));
        } else {
            buffer_append_string(out, json_object_object_length(value) ? "\n" : " none\n");
            print_object(value, indent + INDENT, out);
        }
    }
}

char *outline_finish(struct json_object *report, bool failed, enum execd_format format)
{
    struct buffer out = {.failed = failed || !report};

    if (!out.failed && format == EXECD_FORMAT_JSON) {
        const char *line = json_line(report, &(size_t){0});

        out.failed = !line;
        buffer_printf(&out, "%s\n", line ? line : "");
    } else if (!out.failed) {
        print_object(report, 0, &out);
    }
    json_object_put(report);
    return buffer_take(&out);
}
