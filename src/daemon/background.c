/* Starting a job that nobody will wait for. */
#include <execd/syntax.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"
#include "client.h"
#include "server.h"

/* execd_check follows no alias and looks inside backquotes, so it rejects some lines that run. The
 * shell reads all of a text before it runs any, and so can be asked without harm. */
static bool shell_rejects(struct execd_sandbox *sandbox, const char *line)
{
    struct execd_result *result = NULL;
    struct buffer text = {0};

    buffer_printf(&text, "exit\n%s", line);
    bool rejects = strlen(line) > EXECD_MAX_LINE_BYTES ||
                   (!text.failed && text.length <= EXECD_MAX_LINE_BYTES &&
                    execd_run(sandbox, buffer_string(&text), NULL, &result, NULL) == 0 &&
                    result->outcome == EXECD_SYNTAX_ERROR);
    execd_result_free(result);
    buffer_free(&text);
    return rejects;
}

int daemon_try_out(struct execd_sandbox *sandbox, const char *line, const char *cwd,
                   struct execd_result **result, struct execd_error *error)
{
    struct execd_job_options options = {.size = sizeof(options), .cwd = cwd};
    struct execd_listing *listing;
    int rc = execd_check(line ? line : "", &listing, error);

    *result = NULL;
    if (rc < 0)
        return rc;
    bool malformed = line && listing->syntax_error && shell_rejects(sandbox, line);
    execd_listing_free(listing);
    return execd_run(sandbox, malformed ? line : "", &options, result, error);
}

int daemon_check_start(struct execd_sandbox *sandbox, const char *line, const char *cwd)
{
    struct execd_result *result;
    struct execd_error error;

    if (daemon_try_out(sandbox, line, cwd, &result, &error) < 0)
        return cli_fail("%s", error.message);
    int status = result->status;
    fputs(result->err.data, stderr);
    execd_result_free(result);
    return status;
}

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
    execd_result_free(result);
    if (rc == 0 || execd_job_started(job, &(struct execd_started){0}) == 0) {
        char line[JOB_ID_BYTES + 1];

        snprintf(line, sizeof(line), "%s\n", execd_job_name(job));
        rc = io_write_all(STDOUT_FILENO, line, strlen(line));
        if (rc == 0)
            return 0;
        error_system(&error, rc, "the job is cancelled, since its id cannot be printed");
    }
    execd_job_cancel(job);
    return cli_fail("%s", error.message);
}
