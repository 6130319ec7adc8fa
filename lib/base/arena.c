#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* a block each, for ASan to guard */
    FIRST_BLOCK_BYTES = 0,
    LARGEST_STEP_BYTES = 0,
#else
    FIRST_BLOCK_BYTES = 2048,
    LARGEST_STEP_BYTES = 1024 * 1024,
#endif
    SECRET_BLOCK_BYTES = 256 * 1024, /* only the pages that are touched cost anything */
};

struct arena_block {
    struct arena_block *previous;
    size_t size;
};

static struct arena_block *block_create(const struct arena *arena, size_t size)
{
    if (!arena->secret)
        return malloc(size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (madvise(memory, size, MADV_DONTFORK) < 0) {
        munmap(memory, size);
        return NULL;
    }
    return memory;
}

static void block_destroy(const struct arena *arena, struct arena_block *block)
{
    if (!arena->secret)
        free(block);
    else if (block)
        munmap(block, block->size);
}

static struct arena_block *block_obtain(struct arena *arena, size_t needed)
{
    struct arena_block *block = arena->spare;

    if (block && block->size >= needed) {
        arena->spare = NULL;
        return block;
    }
    size_t step = arena->block ? MIN(arena->block->size * 2, LARGEST_STEP_BYTES) : 0;
    size_t size = MAX(MAX(needed, step), arena->secret ? SECRET_BLOCK_BYTES : FIRST_BLOCK_BYTES);
    block = block_create(arena, size);
    if (block)
        block->size = size;
    return block;
}

void *arena_extend(struct arena *arena, size_t size)
{
    size_t rounded = (size + ARENA_ALIGNMENT) & ~(size_t)(ARENA_ALIGNMENT - 1);
    struct arena_block *block =
        size < SIZE_MAX / 4 ? block_obtain(arena, sizeof(*block) + rounded) : NULL;

    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->previous = arena->block;
    arena->block = block;
    arena->next = (char *)(block + 1) + rounded;
    arena->end = (char *)block + block->size;
    return block + 1;
}

void arena_unwind(struct arena *arena, struct arena_mark mark)
{
    while (arena->block != mark.block) {
        struct arena_block *block = arena->block;

        arena->block = block->previous;
        if (block->size > LARGEST_STEP_BYTES) {
            block_destroy(arena, block);
        } else {
            block_destroy(arena, arena->spare);
            arena->spare = block;
        }
    }
    arena->next = mark.next;
    arena->end = mark.block ? (char *)mark.block + mark.block->size : NULL;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    void *memory = arena_alloc(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

char *arena_copy(struct arena *arena, const void *data, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);

    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, data, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    size_t room = (size_t)(arena->end - arena->next);
    va_list args;

    va_start(args, format);
    int length = vsnprintf(arena->next, room, format, args);
    va_end(args);
    if ((size_t)length + 1 < room && length >= 0)
        return arena_alloc(arena, (size_t)length + 1);
    char *text = arena_alloc(arena, length < 0 ? SIZE_MAX : (size_t)length + 1);
    if (text) {
        va_start(args, format);
        vsnprintf(text, (size_t)length + 1, format, args);
        va_end(args);
    }
    return text;
}

void arena_free(struct arena *arena)
{
    arena_unwind(arena, (struct arena_mark){0});
    block_destroy(arena, arena->spare);
    *arena = (struct arena){.secret = arena->secret};
}
