/* The JSON that passes between us and an agent's program. */
#ifndef CLI_PAYLOAD_H
#define CLI_PAYLOAD_H

#include "base/buffer.h"
#include "base/json.h"

/* The member, if `object` is an object and has one of that type; else NULL. */
struct json_object *payload_member(struct json_object *object, const char *key, json_type type);

/* The same for a string with no NUL in it. */
const char *payload_string(struct json_object *object, const char *key);

/* The member, after adding `empty` if there is none; NULL if it is of another type. */
struct json_object *payload_section(struct json_object *object, const char *key,
                                    struct json_object *empty);

/* These take over what they are given, and return NULL if memory ran out, now or earlier. */
struct json_object *payload_if(bool whole, struct json_object *value);
struct json_object *payload_pair(const char *key, struct json_object *value); /* {key: value} */
struct json_object *payload_single(struct json_object *value);                /* [value] */
struct json_object *payload_take_text(struct buffer *text);

#endif
