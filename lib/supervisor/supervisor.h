/* The supervisor: one a sandbox, and PID 1 of it when confined. It builds views, forks keepers, and
 * cleans up after one that dies. It touches no descriptor of a job's. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include <bsd/sys/queue.h>

#include "keeper/keeper.h"
#include "net/net.h"

struct supervisor;

/* Something in the epoll set. */
struct watch {
    void (*ready)(struct supervisor *supervisor, struct watch *watch, uint32_t events);
    int fd;
};

/* A view's broker socket. */
struct listener {
    struct watch watch;
    size_t grants;
};

TAILQ_HEAD(ward_list, ward);

struct supervisor {
    struct keeper_setup setup; /* what all keepers have in common */
    struct arena arena, secrets, scratch;
    struct net *net;
    int epoll;
    int spare_fd; /* given up to refuse a connection when descriptors have run out */
    struct watch channel, host, signals, files, proxy;
    struct listener *listeners; /* by grants */
    struct ward_list wards;
    bool has_permanent_keeper;
    bool closing;           /* exit after the last keeper */
    uint64_t sweep_ends_us; /* while strays are being killed; else 0 */
};

/* Returns 0 or -errno. A negative `fd` is not watched. */
int supervisor_watch(struct supervisor *supervisor, struct watch *watch, int fd);
void supervisor_unwatch(struct supervisor *supervisor, struct watch *watch);

/* ---- grants.c: views, and the requests that come out of them ---- */

/* Builds the view on first use, with its broker socket and its way to the network. */
int grants_view(struct supervisor *supervisor, size_t grants, struct sandbox_view *view,
                struct execd_error *error);
void grants_proxy_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events);

/* ---- wards.c: the keepers ---- */

/* Takes over `lane`. A failure is sent down it. */
void wards_add(struct supervisor *supervisor, int lane);

/* Tells every keeper WIRE_CLOSE or WIRE_HOST_GONE. */
void wards_tell_all(struct supervisor *supervisor, enum wire_type type);

void wards_kill_all(struct supervisor *supervisor);

/* Sends a message to the keeper that `pid` descends from, taking over `fd` and `body`. */
void wards_tell_above(struct supervisor *supervisor, pid_t pid, enum wire_type type,
                      struct buffer *body, int fd);

/* Reaps children, kills those that have no keeper, and then closes the lanes of dead keepers. */
void wards_tend(struct supervisor *supervisor);

#endif
