#include "net/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "policy/host.h"

const struct in6_addr endpoint_loopbacks[2] = {
    {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}},
    IN6ADDR_LOOPBACK_INIT,
};

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* A file to open, or else a socket to create. */
struct errand {
    int net_fd;
    const char *path;
    int family;
    int fd;
};

static int make(const struct errand *errand)
{
    return io_own(errand->path
                      ? open(errand->path, O_RDONLY | O_CLOEXEC)
                      : socket(errand->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static int make_inside(void *context)
{
    struct errand *errand = context;

    if (setns(errand->net_fd, CLONE_NEWNET) < 0)
        return -errno;
    errand->fd = make(errand);
    _exit(0);
}

/* A descriptor stays in the network where it was made. Whoever enters a view's network has no
 * right to return to the host's, so a child that shares our descriptors goes instead. */
static int run_errand(struct errand errand)
{
    if (errand.net_fd < 0)
        return make(&errand);
    errand.fd = -EINTR;
    pid_t pid = spawn_child(make_inside, &errand, CLONE_FILES, NULL);
    if (pid < 0)
        return pid;
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return errand.fd;
}

int endpoint_open_table(int net_fd, const char *path)
{
    return run_errand((struct errand){.net_fd = net_fd, .path = path});
}

static int open_socket(const struct endpoint *endpoint, int fd, union address *address)
{
    if (IN6_IS_ADDR_V4MAPPED(&endpoint->address)) {
        address->ipv4 = (struct sockaddr_in){.sin_family = AF_INET,
                                             .sin_port = htons(endpoint->port),
                                             .sin_addr = {endpoint->address.s6_addr32[3]}};
    } else {
        address->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                              .sin6_port = htons(endpoint->port),
                                              .sin6_addr = endpoint->address};
    }
    if (fd < 0)
        fd = run_errand(
            (struct errand){.net_fd = endpoint->net_fd, .family = address->any.sa_family});

    /* A loopback has no congestion, and a host's default of BBR would pace it with timers. Every
     * kernel has Reno. */
    if (fd >= 0 && net_address_is_loopback(&endpoint->address))
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    return fd;
}

int endpoint_listen(const struct endpoint *endpoint, int socket_fd)
{
    union address address = {.ipv6 = {0}};
    int fd = open_socket(endpoint, socket_fd, &address);

    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
                    bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)) {
        io_close(&fd);
        return -errno;
    }
    return fd;
}

int endpoint_connect(const struct endpoint *endpoint)
{
    union address address = {.ipv6 = {0}};
    int fd = open_socket(endpoint, -1, &address);

    if (fd >= 0 && connect(fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS) {
        io_close(&fd);
        return -errno;
    }
    return fd;
}
