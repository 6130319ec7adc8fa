/* The user's own proxy, as http_proxy, https_proxy, all_proxy and no_proxy describe it. */
#ifndef NET_UPSTREAM_H
#define NET_UPSTREAM_H

#include "policy/host.h"

struct upstream_hop {
    const char *variable; /* NULL if it is not set */
    const char *problem;  /* why its value cannot be used, or NULL */
    struct net_host host;
    bool socks;
    const char *fields; /* header lines that carry its credentials, or "" */
    const char *login;  /* the same for SOCKS, as a whole message, or NULL */
    size_t login_length;
};

struct upstream {
    struct upstream_hop plain, tunnel;
    const char **bypass; /* as entries of allow_domain */
    bool bypass_all;
};

/* Reads the environment. Returns false when memory runs out. */
bool upstream_load(struct upstream *upstream, struct arena *arena);

/* The proxy through which to reach `host`, or NULL. */
const struct upstream_hop *upstream_choose(const struct upstream *upstream,
                                           const struct net_host *host, bool tunnel);

#endif
