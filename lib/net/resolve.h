/* Looks names up as every other program on the host does, by getaddrinfo, with a thread for each
 * name, so that a slow one delays nobody else. */
#ifndef NET_RESOLVE_H
#define NET_RESOLVE_H

#include <event2/event.h>
#include <sys/queue.h>

#include "policy/host.h"

enum {
    RESOLVE_MAX_NAMES = 256, /* being looked up at once */
    RESOLVE_MAX_ADDRESSES = 64,
};

struct resolve_answer {
    const char *problem; /* why there are no addresses */
    size_t count;
    struct in6_addr addresses[RESOLVE_MAX_ADDRESSES]; /* IPv4 is mapped; the families alternate */
};

/* Start it zeroed, with `done` set. */
struct resolve_wait {
    void (*done)(struct resolve_wait *wait, const struct resolve_answer *answer);
    LIST_ENTRY(resolve_wait) link;
    bool waiting;
};

struct resolver;

/* It lasts as long as the process. NULL on failure. */
struct resolver *resolver_create(struct event_base *base);

/* Returns 0, -EBUSY past RESOLVE_MAX_NAMES, or -errno. `done` is called from the event loop, or
 * at once if the host is an address or was looked up within the last second. */
int resolve_start(struct resolver *resolver, const struct net_host *host,
                  struct resolve_wait *wait);
void resolve_cancel(struct resolve_wait *wait);

#endif
