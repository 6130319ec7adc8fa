/* What the caller has of this machine, and the shares of it that bound a sandbox and a job. */
#ifndef SANDBOX_CAPACITY_H
#define SANDBOX_CAPACITY_H

#include "policy/policy.h"

/* What a job gets unless it or the profile says otherwise. Threads count as processes. */
struct capacity {
    uint64_t memory_bytes;
    uint64_t shm_bytes; /* for all of /dev/shm */
    uint64_t processes;
};

/* This reads several files. */
struct capacity capacity_of_job(void);

/* How many processes the kernel allows all the jobs of a sandbox with namespaces, by RLIMIT_NPROC.
 * `ceiling` is the profile's for one job, or 0. */
uint64_t capacity_of_sandbox(uint64_t ceiling);

/* Whether a PID namespace has a pid_max of its own. */
bool capacity_has_own_pid_max(void);

/* For the first process of a new PID namespace, with its /proc mounted. */
void capacity_set_up_pids(uint64_t ceiling);

#endif
