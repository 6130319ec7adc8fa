#include "keeper/poller.h"

#include <errno.h>

#include "base/clock.h"

void poller_begin(struct poller *poller)
{
    poller->fds.length = poller->results.length = 0;
    poller->deadline_us = CLOCK_NEVER;
    poller->brief = false;
}

void poller_add(struct poller *poller, int fd, short events, short *revents)
{
    *revents = 0;
    if (fd < 0)
        return;
    buffer_append(&poller->fds, &(struct pollfd){.fd = fd, .events = events},
                  sizeof(struct pollfd));
    buffer_append(&poller->results, &revents, sizeof(revents));
}

void poller_wake_at(struct poller *poller, uint64_t deadline_us)
{
    poller->deadline_us = MIN(poller->deadline_us, deadline_us);
}

size_t poller_mark(const struct poller *poller)
{
    return poller->fds.length / sizeof(struct pollfd);
}

const struct pollfd *poller_since(const struct poller *poller, size_t mark, size_t *count)
{
    *count = poller_mark(poller) - mark;
    return (const struct pollfd *)poller->fds.data + mark;
}

void poller_rewind(struct poller *poller, size_t mark)
{
    poller->fds.length = mark * sizeof(struct pollfd);
    poller->results.length = mark * sizeof(short *);
}

int poller_wait(struct poller *poller)
{
    static const struct timespec brief = {.tv_nsec = 80000}; /* the kernel adds up to 50 µs */
    struct pollfd *fds = (void *)poller->fds.data;
    short **results = (void *)poller->results.data;
    size_t count = poller->fds.length / sizeof(*fds);
    int timeout_ms = clock_timeout_ms(poller->deadline_us);

    if (poller->fds.failed || poller->results.failed)
        return -ENOMEM;
    /* The kernel may let a timeout run over by a thousandth of itself, so come up short. */
    if (timeout_ms > 1000)
        timeout_ms -= timeout_ms / 200;
    if ((poller->brief ? ppoll(fds, count, &brief, NULL) : poll(fds, count, timeout_ms)) < 0)
        return errno == EINTR ? 0 : -errno;
    for (size_t i = 0; i < count; i++)
        *results[i] = fds[i].revents;
    return 0;
}
