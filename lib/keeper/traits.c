#include "keeper/traits.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int traits_open(pid_t pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/oom_score_adj", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void traits_read(pid_t pid, int fd, bool with_limits, struct traits *traits)
{
    *traits = (struct traits){.nice = getpriority(PRIO_PROCESS, (id_t)pid),
                              .policy = sched_getscheduler(pid),
                              .io_priority = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, pid)};
    for (__rlimit_resource_t resource = 0; with_limits && resource < RLIM_NLIMITS; resource++)
        prlimit(pid, resource, NULL, &traits->limits[resource]);
    sched_getaffinity(pid, sizeof(traits->cpus), &traits->cpus);
    (void)!pread(fd, traits->oom_score, sizeof(traits->oom_score), 0);
}
