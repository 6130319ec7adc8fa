#include "logs.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

int logs_copy(struct log_reader *reader)
{
    static char bytes[256 * 1024];

    /* Up to where the log stood at first, since the job may write faster than we do. */
    for (uint64_t end = UINT64_MAX; reader->offset < end;) {
        struct execd_log_chunk chunk;
        int rc = execd_job_read_log(reader->job, reader->offset, bytes, sizeof(bytes), &chunk);

        if (rc < 0)
            return cli_fail("cannot read the log of job %s: %s", execd_job_name(reader->job),
                            strerror(-rc));
        if (chunk.offset > reader->offset)
            fprintf(stderr, "\nagent-sandbox: %" PRIu64 " bytes were dropped from the log here\n",
                    chunk.offset - reader->offset);
        rc = io_write_all(reader->fd, bytes, chunk.length);
        if (rc < 0)
            return cli_fail("cannot write to standard output: %s", strerror(-rc));
        reader->offset = MAX(reader->offset, chunk.offset + chunk.length);
        reader->behind = reader->offset < chunk.total;
        end = chunk.length ? MIN(end, chunk.total) : 0;
    }
    return 0;
}

static int print_log(struct command *command)
{
    int status = command_attach(command, 0);
    struct log_reader reader = {.job = command->job, .fd = STDOUT_FILENO};

    if (status == 0)
        status = logs_copy(&reader);
    while (status == 0 && !command->result) {
        status = command_await(command, 0); /* no log would tell of the executor's failure */
        if (status || !(command->given & OPTION_FOLLOW))
            break;
        status = logs_copy(&reader);
        if (status == 0 && !command->result && !reader.behind)
            io_wait(execd_job_fd(reader.job), POLLIN, CLOCK_NEVER);
    }
    return status;
}

int cli_logs(int argc, char **argv)
{
    static const char usage[] = "logs ID [--follow] [--socket PATH]\n"
                                "Prints what a background job has written to stdout and stderr.\n"
                                "\n"
                                "  -f, --follow   go on until the job has ended\n";

    return command_main(
        &(struct command){
            .usage = usage, .options = OPTION_FOLLOW, .operand_count = 1, .run = print_log},
        argc, argv);
}
