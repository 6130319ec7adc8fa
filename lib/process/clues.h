/* Texts that a shell leaves for its keeper, in their shared memory, in case a failure has to be
 * explained. Adding one costs no system call. */
#ifndef PROCESS_CLUES_H
#define PROCESS_CLUES_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/arena.h"

enum clue_kind {
    CLUE_DIRECTORY = 'd', /* that a shell has entered */
    CLUE_VARIABLE = 'v',  /* withheld, and expanded */
    CLUE_READ = 'r',      /* an absolute path that a redirection or [[ ]] did not find */
    CLUE_WRITE = 'w',
};

enum {
    CLUES_BYTES = 8192,
    CLUES_FULL = UINT16_MAX,
};

/* Each is a kind and a text with its NUL. */
struct clues {
    _Atomic uint32_t used;
    char bytes[CLUES_BYTES];
};

/* Adds `text`, after `directory` and a slash unless that is NULL. A repeat takes no room. Returns
 * the place of the text, which is not 0, or CLUES_FULL. */
uint16_t clues_add(struct clues *clues, enum clue_kind kind, const char *directory,
                   const char *text);

void clues_wipe(struct clues *clues);

/* A copy that no job can change, with a NUL after its `length` bytes; NULL if there are none. */
const char *clues_copy(const struct clues *clues, struct arena *arena, size_t *length);

#endif
