/* Measures a tree of processes through /proc. What ends or moves meanwhile may be missed. */
#ifndef PROCESS_USAGE_H
#define PROCESS_USAGE_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

#define USAGE_PID_MAX_PATH "/proc/sys/kernel/pid_max"

/* Memory that nothing can take back. A file's cached pages and untouched mappings are not that. */
struct usage_memory {
    uint64_t private_bytes; /* resident or swapped, with page tables */
    uint64_t shared_bytes;
};

struct usage {
    uint64_t tasks;             /* processes, zombies and threads */
    uint64_t cpu_us;            /* with that of the children that they have waited for */
    struct usage_memory memory; /* a page counts once for each process that has it */
    uint64_t largest_bytes;     /* of one process */
    uint64_t until_us;
    struct buffer members;
};

/* Measures `root` and its descendants, or for the caller's own pid only the descendants. It stops
 * soon after it has seen more than `most_tasks`. At `until_us` it stops too, as do the calls that
 * take its result, with figures that are too low. Release the result with usage_free. */
void usage_take(pid_t root, uint64_t most_tasks, uint64_t until_us, struct usage *usage);
void usage_free(struct usage *usage);

/* Counts the newest other tasks of the caller's session, up to one more than `most`, a hundred
 * times as fast. Gives 0 if the whole machine has no more than `most`. */
uint64_t usage_count_session(uint64_t most);

/* The measured processes' memory with each page counted once. This reads all their page tables. */
struct usage_memory usage_apportion(const struct usage *usage);

/* The size of the memfds and the files in /dev/shm that they have open for writing. */
uint64_t usage_open_files(const struct usage *usage, bool *writes_shm);

/* Makes them, and their later children, the first that the kernel kills when memory runs out. */
void usage_offer_to_oom_killer(const struct usage *usage);

/* The number after `key` in a small file of the kernel's, or `otherwise`. */
uint64_t usage_read_number(int directory_fd, const char *path, const char *key, uint64_t otherwise);

#endif
