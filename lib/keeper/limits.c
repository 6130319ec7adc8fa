#include "keeper/limits.h"

#include <signal.h>
#include <sys/shm.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "keeper/lifecycle.h"
#include "keeper/report.h"

/* Only a sandbox with namespaces has a /dev/shm, and a bound on processes, of its own. */
static bool has_namespaces(const struct keeper *keeper)
{
    return keeper->setup->policy->isolation == POLICY_NAMESPACES;
}

/* A System V segment is like a file in /dev/shm: it holds memory with no process attached. */
static uint64_t segment_bytes(const struct keeper *keeper)
{
    struct shm_info info;

    if (!has_namespaces(keeper) || shmctl(0, SHM_INFO, (void *)&info) < 0)
        return 0;
    return (info.shm_rss + info.shm_swp) * (uint64_t)getpagesize();
}

/* All that an ephemeral job writes to memory is its own. */
static uint64_t shm_used_bytes(const struct keeper *keeper)
{
    const struct job *job = &keeper->job;
    struct statfs system;

    if (job_is_ephemeral(job)
            ? !job->layer.views || fstatfs(job->layer.fds[LAYER_FILES], &system) < 0
            : statfs(sandbox_shm_path(keeper->setup->sandbox), &system) < 0)
        return 0;
    return (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize + segment_bytes(keeper);
}

void limits_begin(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct job_limits *limits = &job->limits;
    const struct execd_job_options *options = &job->spec.options;
    const struct policy_limits *ceiling = &keeper->setup->policy->grants[POLICY_FLOOR].limits;
    struct keeper_commons *commons = keeper->setup->commons;
    uint64_t *most = limits->meter.most;

    most[LIMIT_MEMORY] = limits_lower(options->max_memory_bytes, ceiling->memory_bytes);
    most[LIMIT_PROCESSES] = limits_on_processes(keeper->setup, &job->spec);
    most[LIMIT_CPU] = limits_lower(options->max_cpu_ms, ceiling->cpu_seconds * 1000);
    most[LIMIT_FILE_SIZE] = limits_lower(options->max_file_size_bytes, ceiling->file_size_bytes);
    most[LIMIT_OUTPUT] = options->on_max_output ? options->max_output_bytes : 0;
    /* The verdict must come before the kernel refuses a fork. */
    if (most[LIMIT_PROCESSES] && has_namespaces(keeper))
        most[LIMIT_PROCESSES] =
            MIN(most[LIMIT_PROCESSES], keeper->setup->limits[RLIMIT_NPROC].rlim_cur / 4 * 3);
    if (meter_has_limits(&limits->meter))
        job_cgroup_begin(&limits->cgroup, &job->fds[SLOT_CGROUP], most);

    limits->others_ran = commons->jobs_running++ > 0;
    limits->jobs_begun = ++commons->jobs_begun;
    limits->shm_used_bytes = shm_used_bytes(keeper);
    meter_start(&limits->meter);
}

/* Not before the first sample, which a short job never has. */
static void take_defaults(struct keeper *keeper)
{
    struct job_limits *limits = &keeper->job.limits;

    if (!keeper->capacity.memory_bytes)
        keeper->capacity = capacity_of_job();
    const uint64_t defaults[] = {[LIMIT_MEMORY] = keeper->capacity.memory_bytes,
                                 [LIMIT_PROCESSES] = keeper->capacity.processes};
    for (enum limit limit = LIMIT_MEMORY; limit < COUNT_OF(defaults); limit++) {
        if (!limits->meter.most[limit]) {
            limits->meter.most[limit] = defaults[limit];
            limits->by_default[limit] = true;
        }
    }
}

static struct meter_shm observe_shm(struct keeper *keeper)
{
    struct job_limits *limits = &keeper->job.limits;
    const struct keeper_commons *commons = keeper->setup->commons;
    uint64_t used = shm_used_bytes(keeper), begun = commons->jobs_begun;
    struct meter_shm shm = {
        (int64_t)(used - limits->shm_used_bytes),
        job_is_ephemeral(&keeper->job) ||
            (has_namespaces(keeper) && !limits->others_ran && begun == limits->jobs_begun)};

    limits->shm_used_bytes = used;
    limits->jobs_begun = begun;
    limits->others_ran = commons->jobs_running > 1;
    return shm;
}

static enum limit sample(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct job_limits *limits = &job->limits;
    struct meter *meter = &limits->meter;
    uint64_t added_bytes = meter->shm_bytes;

    take_defaults(keeper);
    enum limit passed = job_cgroup_verdict(&limits->cgroup, job->fds[SLOT_CGROUP], meter->most);
    /* Among hundreds of busy processes a sample takes seconds, which a deadline cannot wait for. */
    if (passed ||
        (passed = meter_sample(meter, getpid(), observe_shm(keeper), lifecycle_next_us(job))))
        return passed;
    /* Files there outlast their jobs, so all of a sandbox's own /dev/shm counts, but not against a
     * job that adds little to it. */
    uint64_t room = keeper->capacity.shm_bytes;
    limits->filled_shm =
        !job_is_ephemeral(job) && limits->by_default[LIMIT_MEMORY] &&
        meter->shm_bytes > MAX(added_bytes, room / 16) &&
        (has_namespaces(keeper) ? limits->shm_used_bytes : meter->shm_bytes) > room;
    if (limits->filled_shm)
        meter->most[LIMIT_MEMORY] = room;
    return limits->filled_shm ? LIMIT_MEMORY : LIMIT_NONE;
}

static bool is_sampled(const struct job *job)
{
    return job->alive && !job->limits.passed && job->state != JOB_KILLING;
}

void limits_watch(struct keeper *keeper)
{
    if (is_sampled(&keeper->job))
        poller_wake_at(&keeper->poller, keeper->job.limits.meter.due_us);
}

static bool output_passed(const struct job *job)
{
    uint64_t most = job->limits.meter.most[LIMIT_OUTPUT];

    return most && MAX(job->streams.out.relay.moved, job->streams.err.relay.moved) > most;
}

void limits_step(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (is_sampled(job) && output_passed(job))
        job->limits.passed = LIMIT_OUTPUT;
    else if (is_sampled(job) && clock_now_us() >= job->limits.meter.due_us)
        job->limits.passed = sample(keeper);
}

void limits_judge(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct job_limits *limits = &job->limits;
    const uint64_t *most = limits->meter.most;

    if (!limits->passed)
        limits->passed = job_cgroup_verdict(&limits->cgroup, job->fds[SLOT_CGROUP], most);
    if (limits->passed)
        return;
    if (most[LIMIT_CPU] && limits->meter.ended_cpu_us / 1000 > most[LIMIT_CPU])
        limits->passed = LIMIT_CPU;
    else if (most[LIMIT_FILE_SIZE] && job->result.status == EXECD_STATUS_SIGNAL + SIGXFSZ)
        limits->passed = LIMIT_FILE_SIZE;
    else if (output_passed(job))
        limits->passed = LIMIT_OUTPUT;
}

void limits_note(struct job *job)
{
    const struct job_limits *limits = &job->limits;
    enum limit limit = limits->passed;
    char text[METER_TEXT_BYTES];

    meter_describe(text, limit, limits->meter.most[limit]);
    if (limits->filled_shm)
        report_note(job,
                    "the job was ended: /dev/shm passed its default limit of %s; remove files "
                    "there, or give --max-memory",
                    text);
    else if (limits->by_default[limit])
        report_note(job,
                    "the job was ended: it passed the default limit of %s; --max-%s sets another",
                    text, meter_name(limit));
    else
        report_note(job, "the job was ended: it passed its limit of %s", text);
}

void limits_end(struct keeper *keeper)
{
    struct job *job = &keeper->job;

    if (job->limits.jobs_begun)
        keeper->setup->commons->jobs_running--;
    job_cgroup_end(&job->limits.cgroup, job->fds[SLOT_CGROUP]);
}
