#include "sandbox/capacity.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io.h"
#include "process/usage.h"
#include "sandbox/cgroup.h"

enum {
    /* The kernel's default for pid_max. A namespace cannot read its parent's. */
    LEAST_PIDS = 32768,
    PIDS_FOR_EACH_CPU = 1024,
    RESERVED_PIDS = 300, /* which are not used again once the numbers have wrapped */
};

static uint64_t soft_limit(__rlimit_resource_t resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static uint64_t machine_pids(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? CPU_SETSIZE : CPU_COUNT(&cpus);

    return (uint64_t)MAX(LEAST_PIDS, count * PIDS_FOR_EACH_CPU);
}

struct capacity capacity_of_job(void)
{
    struct sysinfo system;

    sysinfo(&system);
    uint64_t memory = MIN((uint64_t)system.totalram * system.mem_unit, soft_limit(RLIMIT_RSS));
    uint64_t processes = MIN(machine_pids() / 2, soft_limit(RLIMIT_NPROC));
    cgroup_lower_to_own(&memory, &processes);
    return (struct capacity){memory / 4 * 3, memory / 3, processes / 2};
}

uint64_t capacity_of_sandbox(uint64_t ceiling)
{
    return MAX(MIN(machine_pids() / 2, soft_limit(RLIMIT_NPROC) / 4 * 3), 2 * ceiling);
}

bool capacity_has_own_pid_max(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "6.14") >= 0;
}

static void set_kernel_number(const char *path, uint64_t value)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        dprintf(fd, "%ju", (uintmax_t)value);
    io_close(&fd);
}

void capacity_set_up_pids(uint64_t ceiling)
{
    /* RLIMIT_NPROC does not bind root. On an older kernel this would set the whole machine's. */
    if (getuid() == 0 && capacity_has_own_pid_max())
        set_kernel_number(USAGE_PID_MAX_PATH, RESERVED_PIDS + capacity_of_sandbox(ceiling));

    /* Sandboxes share the workdir and /tmp, where programs make names from their pids. So these
     * start at random, but not near the end, from where all would go on at the same number. A
     * kernel without checkpoint and restore has no such setting, and counts from 2. */
    uint32_t limit = (uint32_t)usage_read_number(AT_FDCWD, USAGE_PID_MAX_PATH, "", 0);
    uint32_t chance = 0;
    (void)!getrandom(&chance, sizeof(chance), GRND_INSECURE);
    set_kernel_number("/proc/sys/kernel/ns_last_pid",
                      limit / 16 + ((uint64_t)chance * (limit / 8) * 7 >> 32));
}
