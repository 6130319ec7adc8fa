/* One round of a keeper's loop: everything says what it waits for, and then they wait together. */
#ifndef KEEPER_POLLER_H
#define KEEPER_POLLER_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct poller {
    struct buffer fds;     /* struct pollfd */
    struct buffer results; /* short *, for each */
    uint64_t deadline_us;
    bool brief; /* this round waits for about 0.1 ms at most */
};

void poller_begin(struct poller *poller);

/* `*revents` is cleared now and set by poller_wait. A negative `fd` is left out. */
void poller_add(struct poller *poller, int fd, short events, short *revents);
void poller_wake_at(struct poller *poller, uint64_t deadline_us);

/* What has been added since a mark, which rewinding takes back. */
size_t poller_mark(const struct poller *poller);
const struct pollfd *poller_since(const struct poller *poller, size_t mark, size_t *count);
void poller_rewind(struct poller *poller, size_t mark);

/* Returns 0 or -errno. */
int poller_wait(struct poller *poller);

#endif
