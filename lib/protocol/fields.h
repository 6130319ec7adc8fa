/* Moves a struct to and from a JSON object, by a table of its fields. */
#ifndef PROTOCOL_FIELDS_H
#define PROTOCOL_FIELDS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"

enum field_type {
    FIELD_TEXT,    /* const char *, written as valid UTF-8 */
    FIELD_BYTES,   /* const char *, written as it is: a path or a command */
    FIELD_STRINGS, /* of the same, ending with NULL */
    FIELD_PORTS,   /* const uint16_t *, ending with 0 */
    FIELD_BOOL,
    FIELD_U16,
    FIELD_INT,
    FIELD_I64,
    FIELD_U64,
    FIELD_CHOICE, /* an enum */
    FIELD_EITHER, /* a bool that is written as one of two choices */
};

/* A table ends with a field that has no name. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    const char *const *choices; /* the enum's names in order, ending with NULL */
};

enum {
    FIELDS_SPARSE = 1, /* writing leaves out zeros, as it always does NULL */
    FIELDS_STRICT = 2, /* reading refuses a key that is not in the table */
};

/* Returns a new object, or NULL when memory runs out. */
struct json_object *fields_to_json(const struct field *fields, const void *record, unsigned flags);

/* Appends the object's text and releases it. NULL marks the buffer as failed. */
void fields_append_json(struct buffer *out, struct json_object *object);

/* The text must be one JSON object. The caller releases it. */
int fields_parse(const struct buffer *text, struct json_object **object, struct execd_error *error);

/* Sets the fields that the object has, with strings and lists from `arena`, which may be NULL if
 * the table has none. A null counts as absent. Returns 0, -EINVAL or -ENOMEM. */
int fields_from_json(const struct field *fields, struct json_object *object, void *record,
                     unsigned flags, struct arena *arena, struct execd_error *error);

/* fields_parse and then fields_from_json, which skips unknown keys. */
int fields_read(const struct field *fields, const struct buffer *text, void *record,
                struct arena *arena, struct execd_error *error);

#endif
