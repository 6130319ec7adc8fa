/* Loading a policy asks about the same few directories hundreds of times. */
#ifndef POLICY_PATH_MEMORY_H
#define POLICY_PATH_MEMORY_H

#include <sys/types.h>

#include "policy/list.h"

/* Starts zeroed. */
struct path_memory {
    struct arena arena;
    struct known *top;
    struct list *asked; /* or NULL */
};

/* From now on this thread's path_type, path_exists and path_resolve ask about each name once, and
 * about none beneath one that is missing; so they miss changes. NULL ends that, and frees it. */
void path_remember(struct path_memory *given);

/* While the memory is on, adds each path that it is asked about to `asked`, once; until that is
 * NULL. The list lasts as long as the memory. */
void path_list_asked(struct list *asked);

/* Whether the memory can tell that `path` is canonical. If so `type` is its file type, or 0 if it
 * is missing. */
bool path_recall(const char *path, mode_t *type);

#endif
