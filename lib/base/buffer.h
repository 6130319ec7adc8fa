/* A growing run of bytes. A zeroed struct is an empty buffer. Running out of memory sets `failed`
 * and makes later appends do nothing, so a writer checks once, at the end. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

struct arena;

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
    struct arena *arena; /* if set, the memory is this arena's, and not the heap's */
};

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` bytes and a NUL after `length`. */
static inline bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    return (!buffer->failed && buffer->capacity - buffer->length > extra) ||
           buffer_grow(buffer, extra);
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (length && buffer_reserve(buffer, length)) {
        memcpy(buffer->data + buffer->length, data, length);
        buffer->length += length;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    if (buffer_reserve(buffer, 1))
        buffer->data[buffer->length++] = byte;
}

static inline void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Returns the contents with a NUL after them, valid until the next append; "" after a failure. */
const char *buffer_string(struct buffer *buffer);

/* Hands the contents, with a NUL, to the caller and empties the buffer. NULL after a failure. */
char *buffer_take(struct buffer *buffer);

/* Appends what `fd` gives until end of file. Returns 0, -EFBIG past `limit` bytes, or -errno. */
int buffer_read_fd(struct buffer *buffer, int fd, size_t limit);
int buffer_read_file(struct buffer *buffer, int directory_fd, const char *path, size_t limit);

void buffer_free(struct buffer *buffer);

#endif
