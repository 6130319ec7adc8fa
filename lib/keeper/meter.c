#include "keeper/meter.h"

#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "keeper/report.h"
#include "process/usage.h"

enum {
    SHORTEST_US = 2000, /* between samples */
    FIRST_US = 20000,   /* the longest, until the tree is older than four times this */
    LONGEST_US = 1000000,
    REST_FACTOR = 20, /* times a sample's own CPU time */
    OFFERS = 2,       /* the second is for what was forked during the first */
    STORM_TASKS = 16,
    STORM_US = 200000, /* the longest that a walk is put off */
    SHARED_STEP_BYTES = 256 * 1024,
};

static const struct {
    const char *name, *phrase;
    uint64_t each_ms; /* about the most by which a tree can grow, on each CPU */
} limits[] = {
    [LIMIT_MEMORY] = {"memory", "of memory", 4 << 20},
    [LIMIT_PROCESSES] = {"processes", "processes and threads", 16},
    [LIMIT_CPU] = {"cpu", "of CPU time", 1},
    [LIMIT_FILE_SIZE] = {"file_size", "for a file", 0},
    [LIMIT_OUTPUT] = {"output", "of output", 0},
};

const char *meter_name(enum limit limit)
{
    return limits[limit].name;
}

const char *meter_describe(char text[METER_TEXT_BYTES], enum limit limit, uint64_t amount)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    char figure[REPORT_DURATION_BYTES];
    double scaled = (double)amount;
    size_t unit = 0;

    for (; scaled >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        scaled /= 1024;
    if (limit == LIMIT_CPU)
        report_duration(figure, amount);
    else if (limit == LIMIT_PROCESSES)
        snprintf(figure, sizeof(figure), "%ju", (uintmax_t)amount);
    else
        snprintf(figure, sizeof(figure), "%.4g %s", scaled, units[unit]);
    snprintf(text, METER_TEXT_BYTES, "%s %s", figure, limits[limit].phrase);
    return text;
}

/* The next sample comes before the tree could reach a limit, and sooner while the tree is young,
 * for the sake of its peak. */
static uint64_t interval_us(const struct meter *meter, const uint64_t used[LIMIT_COUNT],
                            uint64_t cpus)
{
    uint64_t us = MIN(MAX((clock_now_us() - meter->started_us) / 4, FIRST_US), LONGEST_US);

    for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_CPU; limit++) {
        uint64_t most = meter->most[limit], left = most - MIN(most, used[limit]);

        if (most)
            us = MIN(us, MIN(left / limits[limit].each_ms / cpus, LONGEST_US) * 1000);
    }
    return MAX(us, SHORTEST_US);
}

/* A large tree is slow to sample, and so is left alone for longer, but for no more than a quarter
 * of the time in which it would reach a limit as it now grows. */
static uint64_t rest_us(const struct meter *meter, const uint64_t used[LIMIT_COUNT],
                        uint64_t cost_us)
{
    double us = (double)MIN(cost_us * REST_FACTOR, LONGEST_US);
    double since_us = (double)(clock_now_us() - meter->sampled_us);

    for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_CPU; limit++) {
        if (meter->most[limit] >= used[limit] && used[limit] > meter->used[limit])
            us = MIN(us, since_us * (double)(meter->most[limit] - used[limit]) /
                             (double)(used[limit] - meter->used[limit]) / 4);
    }
    return (uint64_t)us;
}

void meter_start(struct meter *meter)
{
    meter->started_us = meter->sampled_us = clock_now_us();
    meter->due_us = meter->started_us + interval_us(meter, (uint64_t[LIMIT_COUNT]){0}, 2);
}

static void count_files(struct meter *meter, const struct usage *usage, struct meter_shm shm)
{
    struct sysinfo system;
    bool wrote_shm = meter->writes_shm;

    sysinfo(&system);
    uint64_t now = (uint64_t)system.sharedram * system.mem_unit, last = meter->machine_shared_bytes;
    if (MAX(now, last) - MIN(now, last) >= SHARED_STEP_BYTES) {
        meter->machine_shared_bytes = now;
        meter->open_bytes = usage_open_files(usage, &meter->writes_shm);
    }
    if (shm.growth_bytes < 0)
        meter->shm_bytes -= MIN(meter->shm_bytes, (uint64_t)-shm.growth_bytes);
    else if (shm.alone || wrote_shm || meter->writes_shm)
        meter->shm_bytes += (uint64_t)shm.growth_bytes;
}

/* The three figures for shared memory may all be of the same pages. */
static uint64_t total_bytes(const struct meter *meter, struct usage_memory memory)
{
    return memory.private_bytes +
           MAX(memory.shared_bytes, MAX(meter->open_bytes, meter->shm_bytes));
}

/* Forks share pages, so the quick sum is too high. The exact one is slow, and is taken only where
 * it could give a verdict or a much higher peak. */
static uint64_t memory_in_use(struct meter *meter, const struct usage *usage)
{
    uint64_t most = meter->most[LIMIT_MEMORY] ? meter->most[LIMIT_MEMORY] : UINT64_MAX;
    uint64_t rough = total_bytes(meter, usage->memory);
    uint64_t sure = MAX(usage->largest_bytes, total_bytes(meter, (struct usage_memory){0}));
    bool grown = rough - rough / 16 > MAX(sure, meter->apportioned_at_bytes);

    if (sure <= most && (rough > most || grown)) {
        uint64_t exact = total_bytes(meter, usage_apportion(usage));

        /* A process that ends meanwhile leaves its share to others, and it is counted twice. */
        if (exact > most) {
            uint64_t again = total_bytes(meter, usage_apportion(usage));

            exact = MIN(exact, again);
        }
        sure = MAX(sure, exact);
        meter->apportioned_at_bytes = rough;
    }
    meter->peak_bytes = MAX(meter->peak_bytes, sure);
    return rough > most ? sure : rough;
}

/* The scheduler gives the keeper no more time than each process of a fork storm, so a walk would
 * let the storm run on. While the quick count climbs to new heights, walks are put off. */
static bool is_storm(struct meter *meter)
{
    uint64_t count = usage_count_session(meter->most[LIMIT_PROCESSES]);
    bool climbs = count > MAX(STORM_TASKS, meter->session_tasks) &&
                  clock_now_us() < meter->sampled_us + STORM_US;

    meter->session_tasks = MAX(count, meter->session_tasks);
    return climbs || count > meter->most[LIMIT_PROCESSES];
}

enum limit meter_sample(struct meter *meter, pid_t root, struct meter_shm shm, uint64_t until_us)
{
    uint64_t own_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID), used[LIMIT_COUNT] = {0};
    uint64_t most_tasks = meter->most[LIMIT_PROCESSES] ? meter->most[LIMIT_PROCESSES] : UINT32_MAX;
    struct usage usage;

    if (root == getpid() && is_storm(meter)) {
        meter->due_us = clock_now_us() + SHORTEST_US;
        return meter->session_tasks > most_tasks ? LIMIT_PROCESSES : LIMIT_NONE;
    }
    usage_take(root, most_tasks, until_us, &usage);
    used[LIMIT_PROCESSES] = usage.tasks;
    used[LIMIT_CPU] = (meter->ended_cpu_us + usage.cpu_us) / 1000;
    if (usage.tasks <= most_tasks) {
        if (meter->offers < OFFERS) {
            meter->offers++;
            usage_offer_to_oom_killer(&usage);
        }
        count_files(meter, &usage, shm);
        used[LIMIT_MEMORY] = memory_in_use(meter, &usage);
    }
    uint64_t cpus = MIN(MAX(usage.tasks, 2), (uint64_t)get_nprocs());
    usage_free(&usage);

    uint64_t cost_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - own_us;
    uint64_t wait_us = MAX(interval_us(meter, used, cpus), rest_us(meter, used, cost_us));
    meter->sampled_us = clock_now_us();
    meter->due_us = meter->sampled_us + wait_us;
    memcpy(meter->used, used, sizeof(used));
    for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_CPU; limit++) {
        if (meter->most[limit] && used[limit] > meter->most[limit])
            return limit;
    }
    return LIMIT_NONE;
}
