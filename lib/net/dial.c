#include "net/dial.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

static const struct timeval head_start = {.tv_usec = 250000};

struct dial {
    struct endpoint endpoints[DIAL_MAX_ENDPOINTS];
    struct event *attempts[DIAL_MAX_ENDPOINTS];
    size_t count, started, pending;
    struct event *timer;
    int failure;
    dial_done_fn *done;
    void *context;
};

static int take_socket(struct dial *dial, size_t index)
{
    int fd = event_get_fd(dial->attempts[index]);

    event_free(dial->attempts[index]);
    dial->attempts[index] = NULL;
    dial->pending--;
    return fd;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++) {
        if (dial->attempts[i])
            close(take_socket(dial, i));
    }
    event_free(dial->timer);
    free(dial);
}

static void finish(struct dial *dial, int result)
{
    dial_done_fn *done = dial->done;
    void *context = dial->context;

    dial_cancel(dial);
    done(context, result);
}

/* The first address is the preferred one, so its failure is the one to report. */
static void note_failure(struct dial *dial, int failure)
{
    if (!dial->failure)
        dial->failure = failure;
}

static void on_answer(evutil_socket_t fd, short what, void *context)
{
    struct dial *dial = context;
    size_t index = 0;
    int failure = 0;

    (void)what;
    while (!dial->attempts[index] || event_get_fd(dial->attempts[index]) != fd)
        index++;
    take_socket(dial, index);
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)}) < 0)
        failure = errno;
    if (!failure) {
        finish(dial, fd);
        return;
    }
    close(fd);
    note_failure(dial, -failure);
    event_active(dial->timer, EV_TIMEOUT, 0);
}

static int attempt(struct dial *dial, size_t index)
{
    int fd = endpoint_connect(&dial->endpoints[index]);

    if (fd < 0)
        return fd;
    struct event *event = event_new(event_get_base(dial->timer), fd, EV_WRITE, on_answer, dial);
    if (event && event_add(event, NULL) == 0) {
        dial->attempts[index] = event;
        dial->pending++;
        return 0;
    }
    if (event)
        event_free(event);
    close(fd);
    return -ENOMEM;
}

static void try_next(evutil_socket_t fd, short what, void *context)
{
    struct dial *dial = context;

    (void)fd, (void)what;
    while (dial->started < dial->count) {
        int rc = attempt(dial, dial->started++);

        if (rc == 0) {
            event_add(dial->timer, &head_start); /* if this fails, attempts follow one another */
            return;
        }
        note_failure(dial, rc);
    }
    if (dial->pending == 0)
        finish(dial, dial->failure ? dial->failure : -EHOSTUNREACH);
}

struct dial *dial_start(struct event_base *base, const struct endpoint *endpoints, size_t count,
                        dial_done_fn *done, void *context)
{
    struct dial *dial = calloc(1, sizeof(*dial));

    if (!dial || !(dial->timer = evtimer_new(base, try_next, dial))) {
        free(dial);
        return NULL;
    }
    dial->count = MIN(count, DIAL_MAX_ENDPOINTS);
    memcpy(dial->endpoints, endpoints, dial->count * sizeof(*endpoints));
    dial->done = done;
    dial->context = context;
    event_active(dial->timer, EV_TIMEOUT, 0);
    return dial;
}
