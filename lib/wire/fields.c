/* A table's fields as they lie in memory, and their packed form. */
#include "wire/fields.h"

static size_t size_of(const struct field *field)
{
    static const unsigned char sizes[] = {
        [FIELD_BOOL] = sizeof(bool),      [FIELD_U16] = sizeof(uint16_t),
        [FIELD_INT] = sizeof(int),        [FIELD_I64] = sizeof(int64_t),
        [FIELD_U64] = sizeof(uint64_t),   [FIELD_STATUS] = sizeof(int),
        [FIELD_UMASK] = sizeof(uint32_t), [FIELD_CHOICE] = sizeof(int),
        [FIELD_EITHER] = sizeof(bool),
    };

    return field_type(field) <= FIELD_PORTS ? sizeof(void *) : sizes[field_type(field)];
}

bool field_is_set(const struct field *field, const void *record)
{
    return memcmp((const char *)record + field->offset, &(uint64_t){0}, size_of(field)) != 0;
}

int fields_check(const struct field *fields, const void *record, struct execd_error *error)
{
    FIELDS_EACH (field, fields) {
        const char *const *names = field->detail;
        const int *value = (const void *)((const char *)record + field->offset);

        for (int i = 0; field_type(field) == FIELD_CHOICE && i != *value;) {
            if (!names[++i])
                return error_set(error, EINVAL, "%s cannot be %d", field->name, *value);
        }
    }
    return 0;
}

/* An item is a string or a record, and may be NULL. */
static void pack_item(const struct field *field, const void *item, struct buffer *out)
{
    const struct field_record *kind = field->detail;

    if (!kind) {
        pack_string(out, item);
        return;
    }
    pack_number(out, item != NULL);
    if (item)
        fields_pack(kind->fields, item, out);
}

static const void *unpack_item(const struct field *field, struct unpack *in, struct arena *arena)
{
    const struct field_record *kind = field->detail;

    if (!kind)
        return unpack_optional(in);
    if (!unpack_number(in))
        return NULL;
    void *item = arena_copy(arena, kind->blank, kind->size);
    if (item)
        fields_unpack(kind->fields, in, item, arena);
    in->failed |= !item;
    return item;
}

/* The count includes the list's closing NULL, which leaves 0 to stand for no list. */
static void pack_list(const struct field *field, const void *const *list, struct buffer *out)
{
    size_t count = 0;

    while (list && list[count++])
        continue;
    pack_number(out, count);
    for (size_t i = 0; i < count; i++)
        pack_item(field, list[i], out);
}

/* Where there was no list, the record keeps its own. */
static void unpack_list(const struct field *field, struct unpack *in, const void **to,
                        struct arena *arena)
{
    size_t count = unpack_count(in);
    const void **list = count ? arena_array(arena, count + 1, sizeof(*list)) : NULL;

    for (size_t i = 0; list && i < count; i++)
        list[i] = unpack_item(field, in, arena);
    in->failed |= count && !list;
    if (list)
        *to = (const void *)list;
}

static void pack_ints(const int *list, struct buffer *out)
{
    size_t count = 0;

    while (list && list[count])
        count++;
    pack_number(out, count);
    for (size_t i = 0; i < count; i++)
        pack_number(out, (unsigned)list[i]);
}

static const int *unpack_ints(struct unpack *in, struct arena *arena)
{
    size_t count = unpack_count(in);
    int *list = count ? arena_array(arena, count + 1, sizeof(*list)) : NULL;

    for (size_t i = 0; list && i < count; i++)
        list[i] = (int)unpack_number(in);
    in->failed |= count && !list;
    return list;
}

void fields_pack(const struct field *fields, const void *record, struct buffer *out)
{
    FIELDS_EACH (field, fields) {
        const void *value = (const char *)record + field->offset;

        if (field_type(field) > FIELD_PORTS)
            pack_bytes(out, value, size_of(field));
        else if (field_type(field) == FIELD_INTS)
            pack_ints(*(const int *const *)value, out);
        else if (field_is_list(field))
            pack_list(field, *(const void *const *)value, out);
        else
            pack_item(field, *(const void *const *)value, out);
    }
}

void fields_unpack(const struct field *fields, struct unpack *in, void *record, struct arena *arena)
{
    FIELDS_EACH (field, fields) {
        void *value = (char *)record + field->offset;

        if (field_type(field) > FIELD_PORTS)
            unpack_struct(in, value, size_of(field));
        else if (field_type(field) == FIELD_INTS)
            *(const int **)value = unpack_ints(in, arena);
        else if (field_is_list(field))
            unpack_list(field, in, (const void **)value, arena);
        else
            *(const void **)value = unpack_item(field, in, arena);
        if (size_of(field) == sizeof(bool))
            *(bool *)value = field_is_set(field, record);
    }
}
