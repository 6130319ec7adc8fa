/* A listening socket, and who may use it. */
#ifndef DAEMON_LISTENER_H
#define DAEMON_LISTENER_H

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

struct listener {
    int fd;
    char path[PATH_MAX]; /* canonical */
    struct stat file;
    bool created;           /* by us, so it is ours to remove */
    bool in_user_namespace; /* of our own making, where root has no id */
};

/* Sets `path` from a socket's name, which need not exist yet. */
int listener_name(struct listener *listener, const char *name, struct execd_error *error);

/* Listens at `name` with mode 0600, in place of a stale socket but of nothing else. */
int listener_create(struct listener *listener, const char *name, struct execd_error *error);

/* Takes the socket that systemd passed, and clears its variables. `fd` stays -1 without one. */
int listener_inherit(struct listener *listener, struct execd_error *error);

/* Whether its path still names it. */
bool listener_is_reachable(const struct listener *listener);

/* Whether the peer is our user or root. */
bool listener_admits(const struct listener *listener, int peer_fd);

void listener_close(struct listener *listener);

#endif
