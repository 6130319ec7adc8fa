/* Loading a policy asks about the same few directories hundreds of times. */
#ifndef POLICY_PATH_MEMORY_H
#define POLICY_PATH_MEMORY_H

#include <sys/types.h>

#include "base/arena.h"

/* Starts zeroed. */
struct path_memory {
    struct arena arena;
    struct known *top;
    size_t count;
};

/* From now on this thread's path_type, path_exists and path_resolve ask about each name once, and
 * about none beneath one that is missing; so they miss changes. NULL ends that, and frees it. */
void path_remember(struct path_memory *given);

/* Whether the memory can tell that `path` is canonical. If so `type` is its file type, or 0 if it
 * is missing. */
bool path_recall(const char *path, mode_t *type);

#endif
