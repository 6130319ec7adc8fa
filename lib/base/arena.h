/* Allocations that are released together, or back to a mark. A zeroed struct is an empty arena.
 * Allocating returns NULL when memory runs out, and sets `failed`. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

#define ARENA_ALIGNMENT 8

struct arena_block;

struct arena {
    char *next, *end;
    struct arena_block *block;
    struct arena_block *spare; /* so that a loop across a block's edge does not call malloc */
    bool failed;
    bool secret; /* set before first use: a forked child does not get this memory */
};

struct arena_mark {
    struct arena_block *block;
    char *next;
};

void *arena_extend(struct arena *arena, size_t size);
void arena_unwind(struct arena *arena, struct arena_mark mark);

/* The memory is not cleared. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    if (size >= (size_t)(arena->end - arena->next))
        return arena_extend(arena, size);
    char *memory = arena->next;
    arena->next += (size + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    return memory;
}

/* Gives back all but the first `size` bytes of the latest allocation. */
static inline void arena_shrink(struct arena *arena, void *memory, size_t size)
{
    arena->next = (char *)memory + ((size + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1));
}

/* Cleared memory for `count` objects. */
void *arena_array(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))

/* Copies get a NUL after them. */
char *arena_copy(struct arena *arena, const void *data, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

static inline struct arena_mark arena_mark(const struct arena *arena)
{
    return (struct arena_mark){arena->block, arena->next};
}

static inline void arena_release(struct arena *arena, struct arena_mark mark)
{
    if (arena->block == mark.block)
        arena->next = mark.next;
    else
        arena_unwind(arena, mark);
}

void arena_free(struct arena *arena);

#endif
