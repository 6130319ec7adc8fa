#ifndef NET_PEER_H
#define NET_PEER_H

#include <sys/types.h>

/* Returns a process that holds the other end of `fd`, a connection to the proxy's port in that
 * network, or 0. It reads all of /proc. */
pid_t peer_find(int net_fd, int fd);

#endif
