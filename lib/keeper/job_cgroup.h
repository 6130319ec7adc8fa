/* Has the kernel enforce a job's limits too, as far as the job's cgroup has controllers for them.
 * Sampling goes on regardless, so nothing here can fail the job. */
#ifndef KEEPER_JOB_CGROUP_H
#define KEEPER_JOB_CGROUP_H

#include "keeper/meter.h"

enum {
    JOB_CGROUP_SETTINGS = 4
};

struct job_cgroup {
    bool in_force;
    char *made; /* its path, unless it is the caller's */
    bool changed[JOB_CGROUP_SETTINGS];
    uint64_t former[JOB_CGROUP_SETTINGS];
    uint64_t counters[LIMIT_COUNT]; /* at the start */
};

/* If `*fd` is -1 and a cgroup is delegated to us, makes one beneath that and opens it there. */
void job_cgroup_begin(struct job_cgroup *cgroup, int *fd, const uint64_t most[LIMIT_COUNT]);

enum limit job_cgroup_verdict(const struct job_cgroup *cgroup, int fd,
                              const uint64_t most[LIMIT_COUNT]);

/* Removes a cgroup that was made, and restores the settings of the caller's. */
void job_cgroup_end(struct job_cgroup *cgroup, int fd);

#endif
