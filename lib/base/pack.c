#include "base/pack.h"

void pack_number(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(out, (char)(value | 0x80));
    buffer_append_byte(out, (char)value);
}

/* The count includes a closing NUL, which leaves 0 to stand for NULL. */
void pack_bytes(struct buffer *out, const void *data, size_t length)
{
    pack_number(out, length + 1);
    buffer_append(out, data, length);
    buffer_append_byte(out, '\0');
}

void pack_string(struct buffer *out, const char *text)
{
    if (text)
        pack_bytes(out, text, strlen(text));
    else
        pack_number(out, 0);
}

void pack_strings(struct buffer *out, const char *const *list)
{
    size_t count = 0;

    while (list && list[count])
        count++;
    pack_number(out, count);
    for (size_t i = 0; i < count; i++)
        pack_string(out, list[i]);
}

static void fail(struct unpack *in)
{
    in->failed = true;
    in->left = 0;
}

uint64_t unpack_number(struct unpack *in)
{
    uint64_t value = 0;

    for (unsigned shift = 0; in->left && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*in->next++;

        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail(in);
    return 0;
}

size_t unpack_count(struct unpack *in)
{
    uint64_t count = unpack_number(in);

    if (count <= in->left)
        return (size_t)count;
    fail(in);
    return 0;
}

static const char *take(struct unpack *in, size_t *length)
{
    size_t size = unpack_count(in);
    const char *data = in->next;

    *length = 0;
    if (size == 0)
        return NULL;
    if (data[size - 1] != '\0') {
        fail(in);
        return NULL;
    }
    in->next += size;
    in->left -= size;
    *length = size - 1;
    return data;
}

const char *unpack_bytes(struct unpack *in, size_t *length)
{
    const char *data = take(in, length);

    return data ? data : "";
}

const char *unpack_string(struct unpack *in)
{
    size_t length;

    return unpack_bytes(in, &length);
}

const char *unpack_optional(struct unpack *in)
{
    size_t length;

    return take(in, &length);
}

const char *const *unpack_strings(struct unpack *in, struct arena *arena)
{
    static const char *const empty[] = {NULL};
    size_t count = unpack_count(in);
    const char **list = arena_array(arena, count + 1, sizeof(*list));

    if (!list) {
        fail(in);
        return empty;
    }
    for (size_t i = 0; i < count; i++)
        list[i] = unpack_string(in);
    return list;
}

void unpack_struct(struct unpack *in, void *object, size_t size)
{
    size_t length;
    const char *data = unpack_bytes(in, &length);

    if (length == size) {
        memcpy(object, data, size);
    } else {
        memset(object, 0, size);
        fail(in);
    }
}
