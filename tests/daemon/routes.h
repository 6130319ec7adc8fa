/* For tests that run once on an embedded sandbox, and once through a daemon. */
#ifndef TESTS_DAEMON_ROUTES_H
#define TESTS_DAEMON_ROUTES_H

#include "../core/jobs.h"
#include "fixture.h"

static struct execd_sandbox *sandbox;

static inline int embed(void **state)
{
    int rc = daemon_setup(state);

    sandbox = open_sandbox(false);
    return rc;
}

static inline int connect_to_daemon(void **state)
{
    int rc = daemon_setup(state);

    serve();
    sandbox = connect_daemon();
    return rc;
}

static inline int teardown(void **state)
{
    execd_sandbox_close(sandbox);
    return daemon_teardown(state);
}

static inline struct execd_job *start(const char *line, const struct execd_job_options *options)
{
    struct execd_job *job;
    struct execd_error error;

    if (execd_job_start(sandbox, line, options, &job, &error) < 0)
        fail_msg("%s", error.message);
    return job;
}

#endif
