#include "payload.h"

#include <string.h>

#include "base/utf8.h"

/* json-c spends up to a kilobyte on a value. */
#define MAX_VALUES 65536
#define MAX_DEPTH 64
#define QUOTED(number) #number
#define SPELLED(number) QUOTED(number)

/* Finds what json-c would let through. It cuts a key at a NUL, so that two readers could take
 * different members for the same one. */
static const char *screen(const char *text, size_t length)
{
    bool quoted = false, escaped = false, nul = false;
    size_t values = 0;

    for (size_t at = 0, size; at < length; at += size) {
        char byte = text[at];

        size = byte ? utf8_length(text + at, length - at) : 0;
        if (size == 0)
            return "it is not UTF-8 text";
        if (escaped) {
            nul |= length - at > 4 && memcmp(text + at, "u0000", 5) == 0;
            escaped = false;
        } else if (quoted) {
            escaped = byte == '\\';
            quoted = byte != '"';
        } else if (byte == '"') {
            quoted = true;
            nul = false;
        } else if (byte == '\'' || byte == 'N' || byte == 'I') {
            return "unexpected character";
        } else if (byte == ':' && nul) {
            return "a key holds a NUL";
        } else if ((byte == ',' || byte == '[' || byte == '{') && ++values > MAX_VALUES) {
            return "it holds more than " SPELLED(MAX_VALUES) " values";
        }
    }
    return NULL;
}

const char *payload_parse(const char *text, size_t length, struct json_object **value)
{
    const char *problem = length > INT32_MAX ? "it is too long" : screen(text, length);
    struct json_tokener *tokener = problem ? NULL : json_tokener_new_ex(MAX_DEPTH);

    *value = NULL;
    if (!tokener)
        return problem ? problem : "out of memory";
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *value = json_tokener_parse_ex(tokener, text, (int)length);
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        *value = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error failure = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (failure == json_tokener_error_depth)
        return "it is nested more than " SPELLED(MAX_DEPTH) " deep";
    return failure == json_tokener_success ? NULL : json_tokener_error_desc(failure);
}

struct json_object *payload_member(struct json_object *object, const char *key, json_type type)
{
    struct json_object *member = json_object_object_get(object, key);

    return json_object_is_type(member, type) ? member : NULL;
}

const char *payload_string(struct json_object *object, const char *key)
{
    struct json_object *member = payload_member(object, key, json_type_string);
    const char *text = json_object_get_string(member);

    return text && strlen(text) == (size_t)json_object_get_string_len(member) ? text : NULL;
}

struct json_object *payload_section(struct json_object *object, const char *key,
                                    struct json_object *empty)
{
    json_type type = json_object_get_type(empty);

    if (json_object_object_get(object, key))
        json_object_put(empty);
    else
        json_put(object, key, empty);
    return payload_member(object, key, type);
}

struct json_object *payload_if(bool whole, struct json_object *value)
{
    if (whole)
        return value;
    json_object_put(value);
    return NULL;
}

struct json_object *payload_pair(const char *key, struct json_object *value)
{
    struct json_object *object = json_object_new_object();

    return payload_if(json_put(object, key, value), object);
}

struct json_object *payload_single(struct json_object *value)
{
    struct json_object *array = json_object_new_array();

    return payload_if(json_push(array, value), array);
}

struct json_object *payload_take_text(struct buffer *text)
{
    const char *data = buffer_string(text);
    struct json_object *value = text->failed ? NULL : json_text_sized(data, text->length);

    buffer_free(text);
    return value;
}
