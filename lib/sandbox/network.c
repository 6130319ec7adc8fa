#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ipv6.h>

#include "base/io.h"
#include "base/spawn.h"
#include "sandbox/state.h"

enum {
    LOOPBACK_INDEX = 1 /* in every namespace */
};

/* A process that shares our memory and descriptors: a thread would leave the C library taking
 * locks in every shell that is forked later. It shares errno too, but sets that only when it fails,
 * and the view then fails whatever the reason given. */
struct network_maker {
    _Alignas(16) char stack[16 * 1024];
    pid_t pid;
    int result, socket_fd;
};

/* Under AI_ADDRCONFIG, glibc finds names only in a family that has an address besides 127.0.0.1
 * or ::1. These lead nowhere else. The host may have IPv6 turned off. */
static void add_spare_addresses(int ipv4_handle)
{
    struct ifreq ipv4 = {.ifr_name = "lo:0"};
    struct in6_ifreq ipv6 = {{.s6_addr = {0xfe, 0x80, [15] = 1}}, 128, LOOPBACK_INDEX};
    int ipv6_handle = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    memcpy(&ipv4.ifr_addr, &(struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}},
           sizeof(struct sockaddr_in));
    ioctl(ipv4_handle, SIOCSIFADDR, &ipv4);
    if (ipv6_handle >= 0) {
        ioctl(ipv6_handle, SIOCSIFADDR, &ipv6);
        close(ipv6_handle);
    }
}

static int make_network(void *context)
{
    struct network_maker *maker = context;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    int handle = unshare(CLONE_NEWNET) < 0
                     ? -1
                     : socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int fd =
        handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0 ? -1 : ioctl(handle, SIOCGSKNS);

    maker->result = fd < 0 ? error_negative(errno) : fd;
    if (fd >= 0)
        add_spare_addresses(handle);
    maker->socket_fd = handle;
    return 0;
}

int network_begin(struct network_maker **maker, bool here)
{
    struct network_maker *made = malloc(sizeof(*made));

    if (!made)
        return -ENOMEM;
    made->result = -ECANCELED;
    made->socket_fd = -1;
    made->pid =
        clone(make_network, made->stack + sizeof(made->stack), CLONE_VM | CLONE_FILES, made);
    if (made->pid < 0) {
        int rc = -errno;

        free(made);
        return rc;
    }
    if (here)
        spawn_steer(made->pid, true);
    *maker = made;
    return 0;
}

int network_finish(struct network_maker **maker, int *socket_fd)
{
    int status;

    /* The supervisor blocks every signal, so this is not interrupted. */
    while (waitpid((*maker)->pid, &status, __WALL | WUNTRACED) > 0 && WIFSTOPPED(status))
        kill((*maker)->pid, SIGCONT);
    int result = (*maker)->result;
    if (socket_fd && result >= 0)
        *socket_fd = io_take(&(*maker)->socket_fd);
    io_close(&(*maker)->socket_fd);
    free(*maker);
    *maker = NULL;
    return result;
}
