/* What the tests of jobs share. */
#ifndef TESTS_CORE_JOBS_H
#define TESTS_CORE_JOBS_H

#include <errno.h>
#include <execd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/support.h"
#include "base/clock.h"
#include "base/io.h"
#include "process/tree.h"

#define OPTIONS(...)                                                                               \
    (&(struct execd_job_options){.size = sizeof(struct execd_job_options), __VA_ARGS__})

/* A grace that only a wrong job uses up, however loaded the machine is. */
#define LONG_DRAIN "--drain-grace=60"
enum {
    LONG_GRACE_MS = 60000
};

static inline struct execd_sandbox *open_sandbox(bool unconfined)
{
    struct execd_sandbox_options options = {.size = sizeof(options), .unconfined = unconfined};
    struct execd_sandbox *sandbox;
    struct execd_error error;

    if (execd_sandbox_open(&options, &sandbox, &error) < 0)
        fail_msg("%s", error.message);
    return sandbox;
}

static inline struct execd_result *run_line(struct execd_sandbox *sandbox, const char *line,
                                            const struct execd_job_options *options)
{
    struct execd_result *result;
    struct execd_error error;

    if (execd_run(sandbox, line, options, &result, &error) < 0)
        fail_msg("%s: %s", line, error.message);
    return result;
}

static inline void expect_line(struct execd_sandbox *sandbox, const char *line, int status,
                               const char *out)
{
    struct execd_result *result = run_line(sandbox, line, OPTIONS(.drain_grace_ms = LONG_GRACE_MS));

    assert_string_equal(result->err.data, "");
    assert_string_equal(result->out.data, out);
    assert_int_equal(result->status, status);
    execd_result_free(result);
}

static inline struct execd_result *await_job(struct execd_job *job)
{
    struct execd_result *result;
    struct execd_error error;

    if (execd_job_wait(job, 60000, &result, &error) < 0)
        fail_msg("%s", error.message);
    return result;
}

/* A sleep that outlasts that grace, and that no other process has on its command line. */
static inline const char *marked_sleep(void)
{
    static int count;

    return format("sleep 99.%07d%03d", getpid(), ++count);
}

static inline void await_gone(const char *command)
{
    for (uint64_t deadline_us = clock_after_ms(SLACK_MS); process_exists(command); usleep(5000))
        assert_true(clock_now_us() < deadline_us);
}

/* One of this test's descendants with this name, once they have all started. */
static inline pid_t find_helper(const char *name)
{
    struct buffer found = {0};
    pid_t pid = 0;

    await_rest();
    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    for (size_t i = 0; i < found.length / sizeof(*processes) && !pid; i++) {
        const char *own = read_file(format("/proc/%d/comm", processes[i].pid));

        if (own && strcmp(own, format("%s\n", name)) == 0)
            pid = processes[i].pid;
    }
    buffer_free(&found);
    assert_true(pid > 0);
    return pid;
}

static inline void signal_helper(const char *name, int signal)
{
    kill(find_helper(name), signal);
}

#endif
