/* A job's limits: where they come from, and the verdict. */
#ifndef KEEPER_LIMITS_H
#define KEEPER_LIMITS_H

#include "keeper/state.h"

/* Call before the job's shell joins its cgroup, which this may make. */
void limits_begin(struct keeper *keeper);

/* Samples the job if that is due. Sets the job's `limits.passed`, as does limits_judge. */
void limits_watch(struct keeper *keeper);
void limits_step(struct keeper *keeper);

/* For a job with no process left: what its totals and its status say. */
void limits_judge(struct keeper *keeper);

/* Writes the note on the limit that was passed. */
void limits_note(struct job *job);

void limits_end(struct keeper *keeper);

/* The lower of two limits, where 0 is none. */
static inline uint64_t limits_lower(uint64_t one, uint64_t other)
{
    return one && other ? MIN(one, other) : MAX(one, other);
}

/* The request's or the profile's, or 0. */
static inline uint64_t limits_on_processes(const struct keeper_setup *setup,
                                           const struct job_spec *spec)
{
    return limits_lower((uint64_t)spec->options.max_processes,
                        setup->policy->grants[POLICY_FLOOR].limits.processes);
}

/* Lowers a resource limit of a process to `most`, unless that is 0. */
static inline struct rlimit limits_lower_resource(struct rlimit limit, uint64_t most)
{
    return most ? (struct rlimit){MIN(limit.rlim_cur, most), MIN(limit.rlim_max, most)} : limit;
}

#endif
