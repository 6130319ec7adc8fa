/* What others can change about a process without tracing it, and its children inherit. */
#ifndef KEEPER_TRAITS_H
#define KEEPER_TRAITS_H

#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

struct traits {
    struct rlimit limits[RLIM_NLIMITS];
    cpu_set_t cpus;
    long nice, policy, io_priority;
    char oom_score[8];
};

/* Both are about the calling process. */
void traits_read(struct traits *traits);
bool traits_are_kept(const struct traits *before);

#endif
