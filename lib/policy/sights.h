/* What a policy has found of the user's settings and tools, so that a sandbox that stays open can
 * tell when to load it again. */
#ifndef POLICY_SIGHTS_H
#define POLICY_SIGHTS_H

#include <stdint.h>

struct policy_sights {
    uint64_t found;            /* stands for the files, directories and links that are there */
    const char *const *places; /* for others to be found, one of these has to change */
    uint64_t stamp;            /* of those */
    uint64_t chosen;           /* stands for where the paths of the options and the profile lead */
};

/* STAMP_UNSURE if one has changed since `since_us`, which is a stamp_clock_us. */
uint64_t sights_stamp(const char *const *places, uint64_t since_us);

#endif
