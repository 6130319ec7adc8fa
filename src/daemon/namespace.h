/* The mount namespace that `serve --private-mount-ns` takes and hands out. */
#ifndef DAEMON_NAMESPACE_H
#define DAEMON_NAMESPACE_H

#include "server.h"

/* Moves this process into a recursively private mount namespace, inside a user namespace if it
 * lacks the privilege, and fills in `namespace_fds`. */
int namespace_take(struct server *server, struct execd_error *error);

/* The event callback of the namespace's listener. */
void namespace_serve(evutil_socket_t fd, short events, void *context);

#endif
