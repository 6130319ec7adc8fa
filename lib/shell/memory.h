/* The interpreter owns its process, so running out of memory ends it: a message, and status 1. */
#ifndef SHELL_MEMORY_H
#define SHELL_MEMORY_H

#include <stdlib.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "syntax/tree.h"

_Noreturn void memory_exhausted(void);

static inline void *memory_checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

static inline void *memory_take(struct arena *arena, size_t size)
{
    return memory_checked(arena_alloc(arena, size));
}

#define MEMORY_NEW(arena, type) ((type *)memory_checked(ARENA_NEW(arena, type)))

static inline char *memory_fill(char *to, struct slice text)
{
    if (text.length)
        memcpy(to, text.data, text.length);
    to[text.length] = '\0';
    return to;
}

/* Both put a NUL after the copy. */
static inline char *memory_copy(struct arena *arena, struct slice text)
{
    return memory_fill(memory_take(arena, text.length + 1), text);
}

static inline char *memory_duplicate(struct slice text)
{
    return memory_fill(memory_checked(malloc(text.length + 1)), text);
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_from(struct slice text, size_t start)
{
    return (struct slice){text.data + start, text.length - start};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* The buffer's contents, with a NUL after them. */
static inline struct slice memory_contents(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        memory_exhausted();
    buffer->data[buffer->length] = '\0';
    return (struct slice){buffer->data, buffer->length};
}

/* Moves the buffer's contents to the arena, and frees it. */
static inline struct slice memory_keep(struct arena *arena, struct buffer *buffer)
{
    struct slice text = {memory_copy(arena, memory_contents(buffer)), buffer->length};

    buffer_free(buffer);
    return text;
}

/* For a buffer that is an array of objects: adds one, not cleared. */
static inline void *memory_push(struct buffer *buffer, size_t size)
{
    if (!buffer_reserve(buffer, size))
        memory_exhausted();
    buffer->length += size;
    return buffer->data + buffer->length - size;
}

#define MEMORY_PUSH(buffer, type) (*(type *)memory_push(buffer, sizeof(type)))

#endif
