#include "keeper/traits.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"

void traits_read(struct traits *traits)
{
    int fd = open("/proc/self/oom_score_adj", O_RDONLY | O_CLOEXEC);

    *traits = (struct traits){.nice = getpriority(PRIO_PROCESS, 0),
                              .policy = sched_getscheduler(0),
                              .io_priority = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0)};
    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &traits->limits[resource]);
    sched_getaffinity(0, sizeof(traits->cpus), &traits->cpus);
    (void)!read(fd, traits->oom_score, sizeof(traits->oom_score));
    io_close(&fd);
}

bool traits_are_kept(const struct traits *before)
{
    struct traits now;

    traits_read(&now);
    return memcmp(&now, before, sizeof(now)) == 0;
}
