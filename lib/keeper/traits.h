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

/* Returns the descriptor that traits_read needs for this process, or -1. */
int traits_open(pid_t pid);

/* Whatever cannot be read is left 0 or -1. The limits are left 0 unless they are asked for. */
void traits_read(pid_t pid, int fd, bool with_limits, struct traits *traits);

#endif
