#include "api/job_streams.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/pump.h"

static int open_input(struct execd_job_options *options, int *fd)
{
    if (options->in.kind != EXECD_STREAM_DEFAULT || options->input_length == 0)
        return 0;
    *fd = io_memfd("input", options->input, options->input_length);
    if (*fd < 0)
        return *fd;
    options->in = (struct execd_stream){EXECD_STREAM_FD, *fd};
    return fcntl(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ? -errno : 0;
}

static int open_output(struct execd_stream *stream, int *read_fd, int *write_fd)
{
    int ends[2];

    if (stream->kind != EXECD_STREAM_CALLBACK)
        return 0;
    int rc = io_pipe(ends);
    *read_fd = ends[0];
    *write_fd = ends[1];
    *stream = (struct execd_stream){EXECD_STREAM_FD, ends[1]};
    return rc == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ? -errno : rc;
}

int job_streams_open(struct execd_job_options *options, int given[3], struct job_streams **streams,
                     struct execd_error *error)
{
    int rc = open_input(options, &given[0]);

    if (rc < 0)
        return error_system(error, rc, "cannot store the input");
    if (options->out.kind != EXECD_STREAM_CALLBACK && options->err.kind != EXECD_STREAM_CALLBACK)
        return 0;
    *streams = malloc(sizeof(**streams));
    if (!*streams)
        return error_no_memory(error);
    **streams = (struct job_streams){
        .outputs = {-1, -1}, .on_output = options->on_output, .context = options->context};
    rc = open_output(&options->out, &(*streams)->outputs[0], &given[1]);
    if (rc == 0)
        rc = open_output(&options->err, &(*streams)->outputs[1], &given[2]);
    return rc < 0 ? error_system(error, rc, "cannot make a pipe for the output") : 0;
}

/* A child that the host has forked may share the pipe, which would keep it in the epoll set. */
static void close_output(int *fd, int poll_fd)
{
    if (*fd >= 0 && poll_fd >= 0)
        epoll_ctl(poll_fd, EPOLL_CTL_DEL, *fd, NULL);
    io_close(fd);
}

static void call_back(void *context, int stream, const char *data, size_t length)
{
    struct job_streams *streams = context;

    streams->calling = true;
    if (!streams->freed)
        streams->on_output(streams->context, stream, data, length);
    streams->calling = false;
}

static bool hand_over(struct job_streams *streams, bool last, int poll_fd)
{
    for (size_t i = 0; i < JOB_STREAMS_OUTPUTS; i++) {
        int *fd = &streams->outputs[i], limit = PUMP_TURN_BYTES;

        if (*fd < 0 || (last && ioctl(*fd, FIONREAD, &limit) < 0))
            continue;
        enum pump_state state = pump(*fd, &streams->grown[i], (size_t)limit, call_back, streams,
                                     STDOUT_FILENO + (int)i);
        if (streams->freed) {
            job_streams_free(streams, -1);
            return false;
        }
        if (state == PUMP_ENDED)
            close_output(fd, poll_fd);
    }
    return true;
}

bool job_streams_pump(struct job_streams *streams, int poll_fd)
{
    return hand_over(streams, false, poll_fd);
}

bool job_streams_finish(struct job_streams *streams, int poll_fd)
{
    if (!hand_over(streams, true, poll_fd))
        return false;
    job_streams_free(streams, poll_fd);
    return true;
}

void job_streams_free(struct job_streams *streams, int poll_fd)
{
    if (streams && streams->calling) {
        streams->freed = true;
        return;
    }
    for (size_t i = 0; streams && i < JOB_STREAMS_OUTPUTS; i++)
        close_output(&streams->outputs[i], poll_fd);
    free(streams);
}
