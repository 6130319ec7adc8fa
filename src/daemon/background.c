/* Starting a job that nobody will wait for. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "jobs/jobs.h"
#include "logs.h"

int daemon_hand_over(struct execd_job *job)
{
    struct execd_result *result = NULL;
    struct execd_error error;
    int fd = execd_job_fd(job);
    int rc = fd < 0 ? error_system(&error, fd, "cannot wait for the job") : -EAGAIN;

    while (rc == -EAGAIN && execd_job_started(job, &(struct execd_started){0}) < 0) {
        io_wait(fd, POLLIN, CLOCK_NEVER);
        rc = execd_job_wait(job, 0, &result, &error);
    }
    bool started = execd_job_started(job, &(struct execd_started){0}) == 0;
    int status = result ? result->status : 0;
    execd_result_free(result);
    /* It ended before it could start, as with a syntax error, and its log says why. */
    if (rc == 0 && !started)
        return logs_copy(&(struct log_reader){.job = job, .fd = STDERR_FILENO}) ? EXECD_STATUS_FAULT
                                                                                : status;
    if (started) {
        char line[JOBS_ID_BYTES + 1];

        snprintf(line, sizeof(line), "%s\n", execd_job_name(job));
        rc = io_write_all(STDOUT_FILENO, line, strlen(line));
        if (rc == 0)
            return 0;
        error_system(&error, rc, "the job is cancelled, since its id cannot be printed");
    }
    execd_job_cancel(job);
    return cli_fail("%s", error.message);
}
