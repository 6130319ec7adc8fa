/* FNV-1a, for names and for noticing change. It does not resist a forger. */
#ifndef POLICY_HASH_H
#define POLICY_HASH_H

#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

/* The closing NUL counts, so that texts can be chained. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * HASH_PRIME;
    while (*text++);
    return hash;
}

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        hash = (hash ^ (number >> shift & 0xff)) * HASH_PRIME;
    return hash;
}

#endif
