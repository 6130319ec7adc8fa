/* The seccomp filters. The build compiles them, by make_filters.c: that takes longer than to load
 * one, and libseccomp does not survive a failed allocation. */
#ifndef SANDBOX_FILTER_H
#define SANDBOX_FILTER_H

#include <linux/filter.h>

/* Which of the host's network sockets can be made. */
enum filter_network {
    FILTER_ANY_NETWORK,
    FILTER_TCP_ONLY,
    FILTER_NO_NETWORK,
    FILTER_NETWORKS,
};

/* What a filter must close for want of namespaces. Each takes in those before it. */
enum filter_stand_in {
    FILTER_NOTHING,
    FILTER_IPC,
    FILTER_UNIX_SOCKETS,
    FILTER_TRUNCATION,
    FILTER_STAND_INS,
};

/* Whether a mount namespace can be made, as a wrapper needs to. */
enum filter_mounts {
    FILTER_VIEW_ONLY,
    FILTER_OWN_MOUNTS,
};

/* Every process of a job inherits one of these from its keeper. */
extern const struct sock_fprog filter_common[FILTER_OWN_MOUNTS + 1];

/* These go on top, for a set of grants that Landlock alone would not hold to. */
extern const struct sock_fprog filter_narrow[FILTER_NETWORKS][FILTER_STAND_INS];

#endif
