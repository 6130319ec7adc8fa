/* What a policy has found of the user's settings and tools, so that a sandbox that stays open can
 * tell when to load it again. */
#ifndef POLICY_SIGHTS_H
#define POLICY_SIGHTS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum {
    SIGHTS_FEW, /* the files, and the directories in which something could appear */
    SIGHTS_ALL, /* every path that was asked for */
    SIGHTS_LOOKS
};

struct policy_sights {
    uint64_t found;  /* stands for the files, directories and links that are there */
    uint64_t chosen; /* and for where the paths of the options and the profile lead */
    struct sights_look {
        const char *const *paths; /* what is in a directory counts only as DIRECTORY/. */
        uint64_t stamp;
    } looks[SIGHTS_LOOKS];
};

struct policy_sights sights_copy(struct arena *arena, const struct policy_sights *sights);

/* Whether a load could find anything else than at the last call. */
bool sights_are_stale(struct policy_sights *sights);

#endif
