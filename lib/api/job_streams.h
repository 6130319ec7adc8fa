/* The streams that the library itself serves: a buffer of input, and output for a callback. */
#ifndef API_JOB_STREAMS_H
#define API_JOB_STREAMS_H

#include "api/backend.h"

enum {
    JOB_STREAMS_OUTPUTS = 2
};

struct job_streams {
    int outputs[JOB_STREAMS_OUTPUTS]; /* read ends, or -1 */
    bool grown[JOB_STREAMS_OUTPUTS];
    void (*on_output)(void *context, int stream, const char *data, size_t length);
    void *context;
    bool calling;
    bool freed; /* by the callback, so whoever called that frees them */
};

/* Turns those streams of `options` into descriptors, which the caller closes through `given` once
 * the job has them. `*streams` is NULL unless there is a callback to serve. */
int job_streams_open(struct execd_job_options *options, int given[3], struct job_streams **streams,
                     struct execd_error *error);

/* Hands over some of what is waiting. An output that ends leaves `poll_fd`, an epoll set or -1.
 * Both return false if the callback has freed the job, and the streams with it. */
bool job_streams_pump(struct job_streams *streams, int poll_fd);

/* Hands over all that has been written, whoever may still hold the pipes, and frees them. */
bool job_streams_finish(struct job_streams *streams, int poll_fd);

/* NULL is ignored. */
void job_streams_free(struct job_streams *streams, int poll_fd);

#endif
