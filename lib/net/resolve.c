#include "net/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

/* getaddrinfo gives no time to live, so an answer serves only the burst that it is part of. */
enum {
    RECENT_ANSWERS = 16,
    RECENT_MS = 1000,
};

struct recent {
    struct net_host host;
    struct resolve_answer answer;
    uint64_t until_us;
};

struct lookup {
    LIST_ENTRY(lookup) link;
    LIST_HEAD(, resolve_wait) waits;
    pthread_t thread;
    int done_fd;
    struct net_host host;
    struct resolve_answer answer; /* the thread's, until it is joined */
};

struct resolver {
    LIST_HEAD(, lookup) lookups;
    size_t count;
    int done_fds[2]; /* carries the address of each finished lookup */
    struct event *event;
    struct recent recent[RECENT_ANSWERS];
    size_t answered;
};

static const struct addrinfo *next_of(const struct addrinfo *item, int family)
{
    while (item && item->ai_family != family)
        item = item->ai_next;
    return item;
}

static void collect(const struct addrinfo *list, struct resolve_answer *answer)
{
    const struct addrinfo *ipv4 = next_of(list, AF_INET), *ipv6 = next_of(list, AF_INET6);

    for (bool six = list == ipv6; (ipv4 || ipv6) && answer->count < RESOLVE_MAX_ADDRESSES;
         six = !six) {
        if (six && ipv6) {
            answer->addresses[answer->count++] = ((struct sockaddr_in6 *)ipv6->ai_addr)->sin6_addr;
            ipv6 = next_of(ipv6->ai_next, AF_INET6);
        } else if (!six && ipv4) {
            answer->addresses[answer->count++] =
                net_address_mapped(&((struct sockaddr_in *)ipv4->ai_addr)->sin_addr);
            ipv4 = next_of(ipv4->ai_next, AF_INET);
        }
    }
}

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    struct addrinfo *list;
    int rc =
        getaddrinfo(lookup->host.name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);

    if (rc == 0) {
        collect(list, &lookup->answer);
        freeaddrinfo(list);
    }
    lookup->answer.problem = gai_strerror(rc ? rc : EAI_NODATA);
    io_write_all(lookup->done_fd, &context, sizeof(context));
    return NULL;
}

static void on_done(evutil_socket_t fd, short what, void *context)
{
    struct resolver *resolver = context;
    void *finished;

    (void)what;
    if (read(fd, &finished, sizeof(finished)) != sizeof(finished))
        return;
    struct lookup *lookup = finished;
    pthread_join(lookup->thread, NULL);
    LIST_REMOVE(lookup, link);
    resolver->count--;
    if (lookup->answer.count)
        resolver->recent[resolver->answered++ % RECENT_ANSWERS] =
            (struct recent){lookup->host, lookup->answer, clock_after_ms(RECENT_MS)};
    for (struct resolve_wait *wait; (wait = LIST_FIRST(&lookup->waits));) {
        resolve_cancel(wait);
        wait->done(wait, &lookup->answer);
    }
    free(lookup);
}

struct resolver *resolver_create(struct event_base *base)
{
    struct resolver *resolver = calloc(1, sizeof(*resolver));

    if (resolver && io_pipe(resolver->done_fds) == 0) {
        resolver->event =
            event_new(base, resolver->done_fds[0], EV_READ | EV_PERSIST, on_done, resolver);
        if (resolver->event && event_add(resolver->event, NULL) == 0)
            return resolver;
        if (resolver->event)
            event_free(resolver->event);
        io_close_all(resolver->done_fds, 2);
    }
    free(resolver);
    return NULL;
}

static int start_lookup(struct resolver *resolver, const struct net_host *host,
                        struct lookup **started)
{
    if (resolver->count == RESOLVE_MAX_NAMES)
        return -EBUSY;
    struct lookup *lookup = calloc(1, sizeof(*lookup));
    if (!lookup)
        return -ENOMEM;
    lookup->host = *host;
    lookup->done_fd = resolver->done_fds[1];
    int failure = pthread_create(&lookup->thread, NULL, look_up, lookup);
    if (failure) {
        free(lookup);
        return -failure;
    }
    LIST_INSERT_HEAD(&resolver->lookups, lookup, link);
    resolver->count++;
    *started = lookup;
    return 0;
}

static const struct resolve_answer *find_recent(const struct resolver *resolver, const char *name)
{
    uint64_t now_us = clock_now_us();

    for (size_t i = 0; i < RECENT_ANSWERS; i++) {
        const struct recent *recent = &resolver->recent[i];

        if (now_us < recent->until_us && strcmp(recent->host.name, name) == 0)
            return &recent->answer;
    }
    return NULL;
}

int resolve_start(struct resolver *resolver, const struct net_host *host, struct resolve_wait *wait)
{
    const struct resolve_answer itself = {.count = 1, .addresses = {host->address}};
    const struct resolve_answer *known =
        host->is_address ? &itself : find_recent(resolver, host->name);
    struct lookup *lookup;

    if (known) {
        wait->done(wait, known);
        return 0;
    }
    LIST_FOREACH (lookup, &resolver->lookups, link) {
        if (strcmp(lookup->host.name, host->name) == 0)
            break;
    }
    int rc = lookup ? 0 : start_lookup(resolver, host, &lookup);
    if (lookup) {
        LIST_INSERT_HEAD(&lookup->waits, wait, link);
        wait->waiting = true;
    }
    return rc;
}

void resolve_cancel(struct resolve_wait *wait)
{
    if (wait->waiting)
        LIST_REMOVE(wait, link);
    wait->waiting = false;
}
