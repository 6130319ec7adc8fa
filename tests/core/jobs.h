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

#define OPTIONS(...)                                                                               \
    (&(struct execd_job_options){.size = sizeof(struct execd_job_options), __VA_ARGS__})

/* Leeway for a loaded machine, in every upper bound on time. */
enum {
    SLACK_MS = 2500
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
    struct execd_result *result = run_line(sandbox, line, NULL);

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

/* A sleep of about a minute that no other process has on its command line. */
static inline const char *marked_sleep(void)
{
    static int count;

    return format("sleep 60.%d0%d9", getpid(), ++count);
}

static inline void await_file(const char *path)
{
    for (uint64_t deadline_us = clock_after_ms(20000); access(path, F_OK) < 0; usleep(2000))
        assert_true(clock_now_us() < deadline_us);
}

static inline void await_gone(const char *command, uint64_t within_ms)
{
    for (uint64_t deadline_us = clock_after_ms(within_ms); process_exists(command); usleep(5000))
        assert_true(clock_now_us() < deadline_us);
}

/* The newest child of `parent` with this name. */
static inline pid_t child_named(pid_t parent, const char *name)
{
    struct run found = RUN("pgrep", "-n", "-x", "-P", format("%d", parent), name);

    assert_int_equal(found.status, 0);
    return (pid_t)strtol(found.out, NULL, 10);
}

#endif
