/* A number that changes when what is at a path does. */
#ifndef POLICY_STAMP_H
#define POLICY_STAMP_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "policy/hash.h"

#define STAMP_ABSENT UINT64_C(0)
#define STAMP_UNSURE UINT64_C(2) /* no file has it */

/* With `content`, any change to the file counts; without, only another file in its place. */
static inline uint64_t stamp_of(const struct stat *status, bool content)
{
    uint64_t hash = hash_number(hash_number(HASH_START, status->st_dev), status->st_ino);

    hash = hash_number(hash, status->st_mode & S_IFMT);
    if (content) {
        hash = hash_number(hash, (uint64_t)status->st_ctim.tv_sec);
        hash = hash_number(hash, (uint64_t)status->st_ctim.tv_nsec);
        hash = hash_number(hash, (uint64_t)status->st_size);
    }
    return hash | 1;
}

static inline uint64_t stamp_clock_us(void)
{
    return clock_read_us(CLOCK_REALTIME_COARSE);
}

/* Whether another change could fall in the same tick of the file system's clock, and so leave no
 * trace. `now_us` is stamp_clock_us from before the file's content is read. */
static inline bool stamp_is_fresh(const struct stat *status, uint64_t now_us)
{
    uint64_t within_us =
        status->st_ctim.tv_nsec ? (uint64_t)status->st_ctim.tv_nsec / 1000 : 2000000;

    return (uint64_t)status->st_ctim.tv_sec * 1000000 + within_us >= now_us;
}

/* With content, or STAMP_UNSURE while it is fresh. */
static inline uint64_t stamp_settled(const struct stat *status)
{
    return stamp_is_fresh(status, stamp_clock_us()) ? STAMP_UNSURE : stamp_of(status, true);
}

static inline uint64_t stamp_path(const char *path, bool content)
{
    struct stat status;

    return lstat(path, &status) < 0 ? STAMP_ABSENT : stamp_of(&status, content);
}

#endif
