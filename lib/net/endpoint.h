/* TCP endpoints, on the host or in a view's network namespace. */
#ifndef NET_ENDPOINT_H
#define NET_ENDPOINT_H

#include <netinet/in.h>

struct endpoint {
    int net_fd;              /* -1 is the host's network */
    struct in6_addr address; /* IPv4 is mapped */
    uint16_t port;
};

/* 127.0.0.1, then ::1. */
extern const struct in6_addr endpoint_loopbacks[2];

/* Each returns a non-blocking socket, or -errno. The connection may still be under way.
 * `socket_fd` is -1, or an unused socket of that network and family, which is taken over. */
int endpoint_listen(const struct endpoint *endpoint, int socket_fd);
int endpoint_connect(const struct endpoint *endpoint);

/* Opens a file of /proc/self/net as that network has it. Returns it, or -errno. */
int endpoint_open_table(int net_fd, const char *path);

#endif
