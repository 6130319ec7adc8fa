/* Input that waits for a job to read it. */
#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/io.h"
#include "jobs/jobs.h"

struct jobs_input {
    struct evbuffer *queue;
    struct event room;
    bool closing;
};

void jobs_close_input(struct jobs_entry *job)
{
    if (job->input) {
        event_del(&job->input->room);
        evbuffer_free(job->input->queue);
        free(job->input);
    }
    job->input = NULL;
    io_close(&job->input_fd);
}

/* Returns 0, or -errno after closing the input. */
static int feed(struct jobs_entry *job)
{
    struct jobs_input *input = job->input;
    int rc = 0;

    if (evbuffer_get_length(input->queue) && evbuffer_write(input->queue, job->input_fd) < 0 &&
        errno != EAGAIN)
        rc = -errno;
    bool more = evbuffer_get_length(input->queue) > 0;
    if (rc == 0 && more && event_add(&input->room, NULL) < 0)
        rc = -ENOMEM;
    if (rc < 0 || (!more && input->closing))
        jobs_close_input(job);
    return rc;
}

static void on_room(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    feed(context);
}

static bool open_queue(struct jobs_entry *job)
{
    struct jobs_input *input = calloc(1, sizeof(*input));

    if (!input || fcntl(job->input_fd, F_SETFL, O_NONBLOCK) < 0 ||
        !(input->queue = evbuffer_new())) {
        free(input);
        return false;
    }
    event_assign(&input->room, job->table->base, job->input_fd, EV_WRITE, on_room, job);
    job->input = input;
    return true;
}

int jobs_write(struct jobs_entry *job, const char *data, size_t length, bool last)
{
    if (job->input_fd < 0 || (job->input && job->input->closing))
        return -EPIPE;
    if (!job->input && !open_queue(job))
        return -ENOMEM;
    if (evbuffer_get_length(job->input->queue) + length > JOBS_MAX_INPUT_BYTES)
        return -ENOBUFS;
    if (length && evbuffer_add(job->input->queue, data, length) < 0)
        return -ENOMEM;
    job->input->closing = last;
    return feed(job);
}
