#include "policy/document.h"

#include <search.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/utf8.h"
#include "policy/list.h"

enum {
    MAX_DEPTH = 32
};

struct reader {
    struct arena *arena;
    struct json_tokener *tokener;
    const char *file, *next, *end;
    unsigned line, column;
    struct execd_error *error;
};

static int complain(const struct reader *reader, const char *text)
{
    return error_set(reader->error, EINVAL, "%s:%u:%u: %s", reader->file, reader->line,
                     reader->column, text);
}

static bool looking_at(const struct reader *reader, const char *text)
{
    size_t length = strlen(text);

    return (size_t)(reader->end - reader->next) >= length && !memcmp(reader->next, text, length);
}

static void advance(struct reader *reader, size_t count)
{
    for (; count; count--) {
        bool ends_line =
            looking_at(reader, "\n") || (looking_at(reader, "\r") && !looking_at(reader, "\r\n"));

        reader->line += ends_line;
        reader->column = ends_line ? 1 : reader->column + !utf8_continues(*reader->next);
        reader->next++;
    }
}

static bool take(struct reader *reader, const char *text)
{
    bool found = looking_at(reader, text);

    advance(reader, found ? strlen(text) : 0);
    return found;
}

static int skip_blanks(struct reader *reader)
{
    for (;;) {
        if (take(reader, "//")) {
            while (reader->next < reader->end && *reader->next != '\n' && *reader->next != '\r')
                advance(reader, 1);
        } else if (looking_at(reader, "/*")) {
            const char *body = reader->next + 2;
            const char *close = memmem(body, (size_t)(reader->end - body), "*/", 2);

            if (!close)
                return complain(reader, "this comment never ends");
            advance(reader, (size_t)(close + 2 - reader->next));
        } else if (!take(reader, " ") && !take(reader, "\n") && !take(reader, "\t") &&
                   !take(reader, "\r")) {
            return 0;
        }
    }
}

static int read_scalar(struct reader *reader, struct node *node)
{
    json_tokener_reset(reader->tokener);
    errno = 0;
    struct json_object *value =
        json_tokener_parse_ex(reader->tokener, reader->next, (int)(reader->end - reader->next));
    const char *fault = NULL;

    /* json-c before 0.17 has no error of its own for this, and may return a string cut short. */
    if (errno == ENOMEM) {
        json_object_put(value);
        return error_no_memory(reader->error);
    }
    if (json_object_is_type(value, json_type_string)) {
        size_t length = (size_t)json_object_get_string_len(value);

        node->type = NODE_STRING;
        node->text = text_copy(reader->arena, json_object_get_string(value), length);
        if (memchr(json_object_get_string(value), '\0', length))
            fault = "a string cannot hold a NUL";
    } else if (json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0) {
        node->type = NODE_NUMBER;
        node->number = json_object_get_uint64(value);
    } else {
        fault = *reader->next == '"' ? "this string never ends, has a bad escape, or is not UTF-8"
                                     : "a number must be whole, and not negative";
    }
    json_object_put(value);
    if (fault)
        return complain(reader, fault);
    advance(reader, json_tokener_get_parse_end(reader->tokener));
    return 0;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const struct node *)left)->key, ((const struct node *)right)->key);
}

static int read_key(struct reader *reader, struct node *member, void **seen)
{
    int rc = looking_at(reader, "\"") ? read_scalar(reader, member)
                                      : complain(reader, "expected a key in double quotes, or }");

    if (rc < 0 || (rc = skip_blanks(reader)) < 0)
        return rc;
    member->key = member->text;
    member->text = NULL;
    struct node **first = tsearch(member, seen, compare_keys);
    if (!first)
        return error_no_memory(reader->error);
    if (*first != member)
        return node_error(
            reader->arena, member,
            text_printf(reader->arena, "duplicate key; the first is on line %u", (*first)->line),
            reader->error);
    return take(reader, ":") ? skip_blanks(reader) : complain(reader, "expected : after the key");
}

static int read_value(struct reader *reader, struct node *node, int depth);

static int read_item(struct reader *reader, struct node *parent, struct node **slot, void **seen,
                     int depth)
{
    struct node *item = *slot = ARENA_NEW(reader->arena, struct node);

    if (!item)
        return error_no_memory(reader->error);
    *item = (struct node){
        .parent = parent, .file = reader->file, .line = reader->line, .column = reader->column};
    int rc = parent->type == NODE_OBJECT ? read_key(reader, item, seen) : 0;
    return rc < 0 ? rc : read_value(reader, item, depth + 1);
}

static void keep(void *node)
{
    (void)node;
}

static int read_items(struct reader *reader, struct node *node, const char *close, int depth)
{
    struct node **slot = &node->first;
    void *seen = NULL;
    int rc;

    if (depth >= MAX_DEPTH)
        return complain(reader, "nested deeper than the limit of 32 levels");
    while ((rc = skip_blanks(reader)) == 0 && !take(reader, close)) {
        if ((rc = read_item(reader, node, slot, &seen, depth)) < 0 ||
            (rc = skip_blanks(reader)) < 0)
            break;
        slot = &(*slot)->next;
        if (!take(reader, ",") && !looking_at(reader, close)) {
            rc = complain(reader, text_printf(reader->arena, "expected , or %s", close));
            break;
        }
    }
    tdestroy(seen, keep);
    return rc;
}

static int read_value(struct reader *reader, struct node *node, int depth)
{
    if (take(reader, "{")) {
        node->type = NODE_OBJECT;
        return read_items(reader, node, "}", depth);
    }
    if (take(reader, "[")) {
        node->type = NODE_ARRAY;
        return read_items(reader, node, "]", depth);
    }
    node->number = take(reader, "true");
    if (node->number || take(reader, "false"))
        node->type = NODE_BOOLEAN;
    else if (take(reader, "null"))
        node->type = NODE_NULL;
    else if (reader->next == reader->end)
        return complain(reader, "the file ends where a value should be");
    else if (*reader->next && strchr("\"-0123456789", *reader->next))
        return read_scalar(reader, node);
    else
        return complain(reader, "expected a value; a string needs straight double quotes");
    return 0;
}

int document_parse(struct arena *arena, const char *file, const char *text, size_t length,
                   struct node **root, struct execd_error *error)
{
    struct reader reader = {arena, NULL, file, text, text + length, 1, 1, error};

    if (memchr(text, '\0', length))
        return error_set(error, EINVAL, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8",
                         file);
    if (take(&reader, "\xef\xbb\xbf"))
        reader.column = 1;
    if (!(*root = ARENA_NEW(arena, struct node)) || !(reader.tokener = json_tokener_new()))
        return error_no_memory(error);
    json_tokener_set_flags(reader.tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8 |
                                               JSON_TOKENER_ALLOW_TRAILING_CHARS);
    int rc = skip_blanks(&reader);
    **root = (struct node){.file = file, .line = reader.line, .column = reader.column};
    if (rc == 0 && (rc = read_value(&reader, *root, 0)) == 0 && (rc = skip_blanks(&reader)) == 0 &&
        reader.next != reader.end)
        rc = complain(&reader, "text follows the end of the profile");
    json_tokener_free(reader.tokener);
    return rc;
}

struct node *node_first(const struct node *container)
{
    return container ? container->first : NULL;
}

struct node *node_get(const struct node *object, const char *key)
{
    for (struct node *member = node_first(object); member; member = member->next) {
        if (member->key && strcmp(member->key, key) == 0)
            return member->type == NODE_NULL ? NULL : member;
    }
    return NULL;
}

struct node *node_items(const struct node *object, const char *key)
{
    return node_first(node_get(object, key));
}

const char *node_text(const struct node *object, const char *key)
{
    const struct node *member = node_get(object, key);

    return member ? member->text : NULL;
}

uint64_t node_number(const struct node *object, const char *key)
{
    const struct node *member = node_get(object, key);

    return member ? member->number : 0;
}

const char *const *node_texts(struct arena *arena, const struct node *array)
{
    struct list texts = {0};

    for (struct node *item = node_first(array); item; item = item->next)
        list_add(arena, &texts, item->text);
    return list_texts(&texts);
}

const char *node_path(struct arena *arena, const struct node *node)
{
    if (!node || !node->parent)
        return "";
    const char *above = node_path(arena, node->parent);
    return node->key ? text_printf(arena, "%s%s%s", above, *above ? "." : "", node->key) : above;
}

int node_error(struct arena *arena, const struct node *node, const char *text,
               struct execd_error *error)
{
    const char *path = node_path(arena, node);

    return error_set(error, EINVAL, "%s:%u:%u: %.400s%s%s", node->file, node->line, node->column,
                     path, *path ? ": " : "", text);
}
