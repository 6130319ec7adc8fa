#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    if (!buffer->failed && extra < SIZE_MAX / 4 - buffer->length) {
        size_t capacity = MAX(MAX(buffer->capacity * 2, buffer->length + extra + 1), 120);
        char *data =
            buffer->arena ? arena_alloc(buffer->arena, capacity) : realloc(buffer->data, capacity);

        if (data) {
            if (buffer->arena && buffer->length)
                memcpy(data, buffer->data, buffer->length);
            buffer->data = data;
            buffer->capacity = capacity;
            return true;
        }
    }
    buffer->failed = true;
    return false;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    size_t needed = 64;

    while (buffer_reserve(buffer, needed)) {
        size_t room = buffer->capacity - buffer->length;
        va_list copy;

        va_copy(copy, args);
        int length = vsnprintf(buffer->data + buffer->length, room, format, copy);
        va_end(copy);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        needed = (size_t)length;
        if (needed < room) {
            buffer->length += needed;
            return;
        }
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *buffer_string(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        return "";
    buffer->data[buffer->length] = '\0';
    return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
    char *data = NULL;

    if (buffer_reserve(buffer, 0)) {
        data = buffer->data;
        data[buffer->length] = '\0';
        buffer->data = NULL;
    }
    buffer_free(buffer);
    return data;
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t limit)
{
    size_t start = buffer->length;

    while (buffer_reserve(buffer, 4000)) {
        ssize_t got =
            read(fd, buffer->data + buffer->length, buffer->capacity - buffer->length - 1);

        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -errno;
        if (got > 0)
            buffer->length += (size_t)got;
        if (buffer->length - start > limit)
            return -EFBIG;
    }
    return -ENOMEM;
}

int buffer_read_file(struct buffer *buffer, int directory_fd, const char *path, size_t limit)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return -errno;
    int rc = buffer_read_fd(buffer, fd, limit);
    close(fd);
    return rc;
}

void buffer_free(struct buffer *buffer)
{
    if (!buffer->arena)
        free(buffer->data);
    *buffer = (struct buffer){.arena = buffer->arena};
}
