/* Encodes a struct by a table of its fields: packed between our own processes, and as JSON for the
 * daemon's clients and for reports. */
#ifndef WIRE_FIELDS_H
#define WIRE_FIELDS_H

#include "base/error.h"
#include "base/json.h"
#include "base/pack.h"

enum field_type {
    FIELD_TEXT,    /* const char *, written as valid UTF-8 */
    FIELD_BYTES,   /* const char *, written as it is: a path or a command */
    FIELD_TEXTS,   /* a list of the first, ending with NULL */
    FIELD_STRINGS, /* a list of the second */
    FIELD_RECORD,  /* a pointer to a struct; `detail` is its struct field_record */
    FIELD_RECORDS, /* a list of those */
    FIELD_INTS,    /* const int *, ending with 0 */
    FIELD_PORTS,   /* const uint16_t *, ending with 0; JSON only */
    FIELD_BOOL,
    FIELD_U16,
    FIELD_INT,
    FIELD_I64,
    FIELD_U64,
    FIELD_STATUS, /* an int, written as null if it is negative */
    FIELD_UMASK,  /* a uint32_t made by EXECD_UMASK, written as the bare mask */
    FIELD_CHOICE, /* an enum; `detail` has its names in order, "" for one that JSON lacks */
    FIELD_EITHER, /* a bool that is written as one of two such names */

    /* One of these may be added to a type. */
    FIELD_ALWAYS = 1 << 5,   /* written even if it is zero, since that is not its default */
    FIELD_INTERNAL = 1 << 6, /* packed, but never in JSON */
    FIELD_EMBEDDED = 1 << 7, /* the same, and refused by name on its way to a daemon */
};

/* A table ends with a row that has no name. If that has a `detail`, the table goes on there. */
struct field {
    const char *name;
    unsigned type;
    size_t offset;
    const void *detail;
};

struct field_record {
    const struct field *fields;
    size_t size;
    const void *blank; /* what one is before its fields are read */
};

/* The row at `at`, or NULL at the table's end. */
static inline const struct field *field_at(const struct field *at)
{
    return at->name ? at : at->detail;
}

#define FIELDS_EACH(field, fields)                                                                 \
    for (const struct field *(field) = field_at(fields); (field); (field) = field_at((field) + 1))

static inline enum field_type field_type(const struct field *field)
{
    return (enum field_type)(field->type & (FIELD_ALWAYS - 1));
}

static inline bool field_is_list(const struct field *field)
{
    enum field_type type = field_type(field);

    return type == FIELD_TEXTS || type == FIELD_STRINGS || type == FIELD_RECORDS;
}

/* Whether it is neither zero nor NULL. */
bool field_is_set(const struct field *field, const void *record);

/* Fails with -EINVAL for a choice that is out of range. */
int fields_check(const struct field *fields, const void *record, struct execd_error *error);

/* ---- Packed ---- */

void fields_pack(const struct field *fields, const void *record, struct buffer *out);

/* Strings point into the input, and lists come from `arena`. A failure marks the input. */
void fields_unpack(const struct field *fields, struct unpack *in, void *record,
                   struct arena *arena);

/* ---- JSON ---- */

enum {
    FIELDS_SPARSE = 1, /* writing leaves out zeros, as it always does NULL */
    FIELDS_STRICT = 2, /* reading refuses a key that is not in the table */
    FIELDS_UTF8 = 4,   /* writing makes every string valid UTF-8 */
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
