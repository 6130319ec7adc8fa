#include "keeper/job_cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/tree.h"
#include "process/usage.h"
#include "sandbox/cgroup.h"

#define NO_MAXIMUM UINT64_MAX

static const struct {
    const char *file;
    enum limit limit;
    bool is_maximum; /* which is only ever lowered */
    bool is_limit;   /* its value is the limit itself */
    uint64_t value;
} settings[JOB_CGROUP_SETTINGS] = {
    {"memory.max", LIMIT_MEMORY, true, true, 0},
    {"memory.swap.max", LIMIT_MEMORY, true, false, 0},
    {"memory.oom.group", LIMIT_MEMORY, false, false, 1},
    {"pids.max", LIMIT_PROCESSES, true, true, 0},
};

static uint64_t read_counter(int fd, enum limit limit)
{
    static const char *const places[][2] = {[LIMIT_MEMORY] = {"memory.events", "\noom "},
                                            [LIMIT_PROCESSES] = {"pids.events", "max "},
                                            [LIMIT_CPU] = {"cpu.stat", "usage_usec "}};

    return usage_read_number(fd, places[limit][0], places[limit][1], 0);
}

static bool write_setting(int fd, size_t index, uint64_t value)
{
    char text[24] = "max\n";

    if (value != NO_MAXIMUM)
        snprintf(text, sizeof(text), "%ju\n", (uintmax_t)value);
    return tree_write_cgroup(fd, settings[index].file, text) == 0;
}

static int make(struct job_cgroup *cgroup)
{
    char parent[PATH_MAX], *path;

    if (!cgroup_find_delegated(parent) ||
        asprintf(&path, "%s/job-%08x%08x", parent, arc4random(), arc4random()) < 0)
        return -1;
    cgroup_enable_controllers(parent);
    cgroup->made = path;
    return mkdir(path, 0755) < 0 ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void job_cgroup_begin(struct job_cgroup *cgroup, int *fd, const uint64_t most[LIMIT_COUNT])
{
    if (*fd < 0 && (*fd = make(cgroup)) < 0)
        return;
    cgroup->in_force = true;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        uint64_t limit = most[settings[i].limit];
        uint64_t value = settings[i].is_limit ? limit : settings[i].value;

        cgroup->former[i] = usage_read_number(*fd, settings[i].file, "", NO_MAXIMUM);
        if (limit && (!settings[i].is_maximum || value < cgroup->former[i]))
            cgroup->changed[i] = write_setting(*fd, i, value);
    }
    for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_CPU; limit++)
        cgroup->counters[limit] = read_counter(*fd, limit);
}

enum limit job_cgroup_verdict(const struct job_cgroup *cgroup, int fd,
                              const uint64_t most[LIMIT_COUNT])
{
    for (enum limit limit = LIMIT_MEMORY; cgroup->in_force && limit <= LIMIT_CPU; limit++) {
        uint64_t now = most[limit] ? read_counter(fd, limit) : 0;
        uint64_t added = now - MIN(now, cgroup->counters[limit]);

        if (limit == LIMIT_CPU ? added / 1000 > most[limit] : added > 0)
            return limit;
    }
    return LIMIT_NONE;
}

void job_cgroup_end(struct job_cgroup *cgroup, int fd)
{
    for (size_t i = 0; !cgroup->made && i < COUNT_OF(settings); i++) {
        if (cgroup->changed[i])
            write_setting(fd, i, cgroup->former[i]);
    }
    if (cgroup->made)
        rmdir(cgroup->made);
    free(cgroup->made);
    *cgroup = (struct job_cgroup){0};
}
