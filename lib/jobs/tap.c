#include "jobs/tap.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"

enum {
    STREAMS = 2
};

struct tap {
    int pipes[STREAMS][2];
    struct event readable[STREAMS];
    bool grown[STREAMS];
};

static int open_tap(struct tap **opened)
{
    struct tap *tap = malloc(sizeof(*tap));
    int rc = 0;

    if (!tap)
        return -ENOMEM;
    *tap = (struct tap){.pipes = {{-1, -1}, {-1, -1}}};
    for (size_t i = 0; rc == 0 && i < STREAMS; i++) {
        rc = io_pipe(tap->pipes[i]);
        if (rc == 0 && fcntl(tap->pipes[i][0], F_SETFL, O_NONBLOCK) < 0)
            rc = -errno;
    }
    if (rc == 0)
        *opened = tap;
    else
        tap_close(tap);
    return rc;
}

int tap_connect(struct tap **tap, struct event_base *base, struct execd_job_options *options,
                event_callback_fn ready, void *context)
{
    struct execd_stream *streams[] = {&options->out, &options->err};
    int rc = *tap ? 0 : open_tap(tap);

    for (size_t i = 0; rc == 0 && i < STREAMS; i++) {
        struct event *readable = &(*tap)->readable[i];

        *streams[i] = (struct execd_stream){EXECD_STREAM_FD, (*tap)->pipes[i][1]};
        event_assign(readable, base, (*tap)->pipes[i][0], EV_READ | EV_PERSIST, ready, context);
        rc = event_add(readable, NULL) == 0 ? 0 : -ENOMEM;
    }
    return rc;
}

void tap_disconnect(struct tap *tap)
{
    for (size_t i = 0; i < STREAMS; i++) {
        if (event_initialized(&tap->readable[i]))
            event_del(&tap->readable[i]);
    }
}

bool tap_read(struct tap *tap, pump_fn *take, void *context)
{
    bool emptied = true;

    for (int i = 0; i < STREAMS; i++)
        emptied &= pump(tap->pipes[i][0], &tap->grown[i], PUMP_TURN_BYTES, take, context,
                        STDOUT_FILENO + i) != PUMP_MORE;
    return emptied;
}

void tap_close(struct tap *tap)
{
    if (!tap)
        return;
    tap_disconnect(tap);
    for (size_t i = 0; i < STREAMS; i++)
        io_close_all(tap->pipes[i], 2);
    free(tap);
}
