#include "process/clues.h"

#include <limits.h>
#include <string.h>

#include "base/macros.h"

static size_t used_bytes(const struct clues *clues)
{
    size_t used = clues->used;

    return MIN(used, CLUES_BYTES);
}

uint16_t clues_add(struct clues *clues, enum clue_kind kind, const char *directory,
                   const char *text)
{
    char clue[PATH_MAX];
    size_t size = (directory ? strlen(directory) + 1 : 0) + strlen(text) + 2;
    size_t used = used_bytes(clues);

    if (size > sizeof(clue))
        return CLUES_FULL;
    *clue = (char)kind;
    memcpy(directory ? stpcpy(stpcpy(clue + 1, directory), "/") : clue + 1, text, strlen(text) + 1);
    for (size_t at = 0; at + size <= used; at += strnlen(clues->bytes + at, used - at) + 1) {
        if (memcmp(clues->bytes + at, clue, size) == 0)
            return (uint16_t)(at + 1);
    }
    if (used + size > CLUES_BYTES ||
        (used = atomic_fetch_add(&clues->used, (uint32_t)size)) + size > CLUES_BYTES)
        return CLUES_FULL;
    memcpy(clues->bytes + used, clue, size);
    return (uint16_t)(used + 1);
}

void clues_wipe(struct clues *clues)
{
    memset(clues->bytes, 0, used_bytes(clues));
    clues->used = 0;
}

const char *clues_copy(const struct clues *clues, struct arena *arena, size_t *length)
{
    const char *copy =
        (*length = used_bytes(clues)) ? arena_copy(arena, clues->bytes, *length) : NULL;

    *length = copy ? *length : 0;
    return copy;
}
