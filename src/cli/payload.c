#include "payload.h"

#include <string.h>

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
