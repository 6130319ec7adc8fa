/* Holds a tree of processes to its limits by sampling it: a job, or a policy-controlled command. */
#ifndef KEEPER_METER_H
#define KEEPER_METER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum limit {
    LIMIT_NONE,
    LIMIT_MEMORY,    /* bytes */
    LIMIT_PROCESSES, /* with threads */
    LIMIT_CPU,       /* milliseconds */
    LIMIT_FILE_SIZE, /* bytes; this and the next are not sampled */
    LIMIT_OUTPUT,
    LIMIT_COUNT,
};

struct meter {
    uint64_t most[LIMIT_COUNT]; /* 0 is no limit */
    uint64_t started_us, sampled_us, due_us;
    uint64_t used[LIMIT_COUNT]; /* at the last sample */
    uint64_t ended_cpu_us;      /* of the processes that the keeper has reaped */
    uint64_t peak_bytes;
    uint64_t apportioned_at_bytes; /* the rough size at which `peak_bytes` was last made exact */
    uint64_t session_tasks;        /* the highest quick count */
    unsigned offers;               /* to the OOM killer */

    /* Files in memory. They are looked for when the machine's shared memory has changed. */
    uint64_t machine_shared_bytes;
    uint64_t open_bytes;
    uint64_t shm_bytes; /* what it has added to /dev/shm */
    bool writes_shm;
};

/* What only the keeper knows of /dev/shm since the last sample. */
struct meter_shm {
    int64_t growth_bytes;
    bool alone; /* nobody else could have written there */
};

static inline bool meter_has_limits(const struct meter *meter)
{
    return meter->most[LIMIT_MEMORY] || meter->most[LIMIT_PROCESSES] || meter->most[LIMIT_CPU];
}

/* Call once `most` is set. Makes no system call. */
void meter_start(struct meter *meter);

/* Samples `root` as usage_take does, and sets `due_us`. Returns the limit that is passed. */
enum limit meter_sample(struct meter *meter, pid_t root, struct meter_shm shm, uint64_t until_us);

/* The limit's name in a result. */
const char *meter_name(enum limit limit);

/* "64 MiB of memory", say. */
enum {
    METER_TEXT_BYTES = 64
};
const char *meter_describe(char text[METER_TEXT_BYTES], enum limit limit, uint64_t amount);

#endif
