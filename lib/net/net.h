/* The supervisor's side of execd-proxy, the process that carries all traffic between a view's
 * loopback and the outside. */
#ifndef NET_NET_H
#define NET_NET_H

#include "policy/policy.h"

struct net;

/* Starts nothing. `audit_fd`, or -1, stays the caller's. NULL when memory runs out. */
struct net *net_create(const struct policy *policy, const char *proxy_path, int audit_fd);

/* Serves the network grants of a view, if it has any and a network of its own. It returns when
 * every port listens. A repeated call does nothing. `net_fd` stays the caller's. It may take
 * `*socket_fd`: -1, or an unused TCP socket for IPv4 in that network, which saves making one.
 *
 * With an `owner` other than 0 the view lasts only until net_detach names that, and the host's
 * ports do not lead there. */
int net_attach(struct net *net, uint64_t owner, size_t grants, int net_fd, int *socket_fd,
               struct execd_error *error);
void net_detach(struct net *net, uint64_t owner);

/* Takes a policy whose floor has other grants, for running jobs too. After a failure some ports may
 * be missing until a later call succeeds. */
int net_amend(struct net *net, const struct policy *policy, struct execd_error *error);

/* The supervisor kills every child that it does not know, and reaps them all. It asks which are the
 * proxy's, and reports each that it has reaped, so that a dead proxy is started again. */
bool net_owns(const struct net *net, pid_t pid);
void net_reaped(struct net *net, pid_t pid);

/* Readable when net_dispatch has work to do, or -1. It may change with any of these calls. */
int net_fd(const struct net *net);

struct net_denial {
    pid_t pid; /* the process that asked, or 0 if it is gone */
    const char *host;
    const char *reason; /* the note, with the flag that would allow it */
};

/* Starts the proxy when a client waits for it, and reports refusals. A client hears of its refusal
 * only after `denied` has returned. */
void net_dispatch(struct net *net, void (*denied)(void *context, const struct net_denial *denial),
                  void *context);

/* Lets the proxy deliver what jobs have sent, stops it and waits for it. Call it once the jobs are
 * dead. NULL is ignored. */
void net_destroy(struct net *net);

#endif
