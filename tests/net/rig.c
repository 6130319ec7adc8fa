#include "rig.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/limit.h"
#include "net/endpoint.h"
#include "policy/host.h"

enum {
    MAX_FDS = 4096,
};

struct rig rig;
static bool owned[MAX_FDS];
static int audit_fd = -1;

static void put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    assert_true(fd >= 0);
    assert_int_equal(io_write_all(fd, text, strlen(text)), 0);
    close(fd);
}

int rig_enter(void **state)
{
    char uid_map[32], gid_map[32];

    (void)state;
    snprintf(uid_map, sizeof(uid_map), "0 %u 1", getuid());
    snprintf(gid_map, sizeof(gid_map), "0 %u 1", getgid());
    assert_int_equal(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET), 0);
    put("/proc/self/setgroups", "deny");
    put("/proc/self/uid_map", uid_map);
    put("/proc/self/gid_map", gid_map);
    limit_raise_descriptors();
    signal(SIGPIPE, SIG_IGN);
    return 0;
}

static void configure(unsigned long request, struct ifreq *interface)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    assert_int_equal(ioctl(fd, request, interface), 0);
    close(fd);
}

static void add_address(const char *alias, const char *address)
{
    struct ifreq interface = {0};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_addr = {inet_addr(address)}};

    snprintf(interface.ifr_name, sizeof(interface.ifr_name), "%s", alias);
    memcpy(&interface.ifr_addr, &ipv4, sizeof(ipv4));
    configure(SIOCSIFADDR, &interface);
}

static void enter_new_network(void)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    configure(SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

static const char *const system_files[][2] = {
    {"/etc/hosts",
     "127.0.0.1 localhost local.test\n" RIG_PUBLIC
     " site.test www.site.test mixed.test\n" RIG_PRIVATE " intranet.test mixed.test\n"},
    {"/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30\n"},
    {"/etc/nsswitch.conf", "hosts: files dns\n"},
};

int rig_setup(void **state)
{
    static const char *const no_names[] = {NULL};
    static const uint16_t no_ports[] = {0};

    assert_int_equal(scratch_setup(state), 0);
    rig = (struct rig){.policy = {.upstream_proxy = no_names,
                                  .optional_ports = no_ports,
                                  .grants = rig.grants,
                                  .grants_count = RIG_VIEWS}};
    for (size_t i = 0; i < RIG_VIEWS; i++) {
        rig.grants[i] = (struct policy_grants){.command = i ? "git" : NULL,
                                               .network = {.proxied = true,
                                                           .allow_domains = no_names,
                                                           .tcp_connect_ports = no_ports,
                                                           .open_ports = no_ports,
                                                           .connect_ports = no_ports}};
        enter_new_network();
        rig.net_fds[i] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    }
    enter_new_network();
    add_address("lo:1", RIG_PUBLIC);
    add_address("lo:2", RIG_PRIVATE);
    for (size_t i = 0; i < COUNT_OF(system_files); i++) {
        const char *name = strrchr(system_files[i][0], '/') + 1;

        write_file(name, system_files[i][1]);
        assert_int_equal(mount(name, system_files[i][0], NULL, MS_BIND, NULL), 0);
    }
    audit_fd = open("audit", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const char *program = program_path();
    rig.net = net_create(&rig.policy,
                         format("%.*s/../libexec/agent-sandbox/execd-proxy",
                                (int)(strrchr(program, '/') - program), program),
                         audit_fd);
    return rig.net ? 0 : -1;
}

int rig_teardown(void **state)
{
    for (int fd = 0; fd < MAX_FDS; fd++) {
        if (owned[fd])
            rig_close(fd);
    }
    net_destroy(rig.net);
    io_close(&audit_fd);
    io_close_all(rig.net_fds, RIG_VIEWS);
    for (size_t i = 0; i < COUNT_OF(system_files); i++)
        umount2(system_files[i][0], MNT_DETACH);
    return scratch_teardown(state);
}

void rig_start(void)
{
    struct execd_error error;

    for (size_t i = 0; i < RIG_VIEWS; i++) {
        if (net_attach(rig.net, 0, i, rig.net_fds[i], &(int){-1}, &error) < 0)
            fail_msg("%s", error.message);
    }
}

static void on_denied(void *context, const struct net_denial *denial)
{
    (void)context;
    rig.denial_count++;
    rig.denied_pid = denial->pid;
    snprintf(rig.denied_reason, sizeof(rig.denied_reason), "%s", denial->reason);
}

bool rig_ready(int fd, short events, int timeout_ms)
{
    uint64_t deadline_us = clock_after_ms((uint64_t)timeout_ms);

    for (;;) {
        struct pollfd fds[] = {{fd, events, 0}, {rig.net ? net_fd(rig.net) : -1, POLLIN, 0}};

        if (poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_us)) <= 0)
            return false;
        if (fds[0].revents)
            return true;
        net_dispatch(rig.net, on_denied, NULL);
    }
}

static int own(int fd)
{
    assert_in_range(fd, 0, MAX_FDS - 1);
    if (fd >= 0 && fd < MAX_FDS)
        owned[fd] = true;
    return fd;
}

void rig_close(int fd)
{
    owned[fd] = false;
    close(fd);
}

static struct endpoint endpoint_at(int view, const char *text)
{
    struct net_host host;

    assert_null(net_host_parse(text, strlen(text), &host));
    return (struct endpoint){view == RIG_HOST ? -1 : rig.net_fds[view], host.address, host.port};
}

int rig_listen(int view, const char *host)
{
    struct endpoint endpoint = endpoint_at(view, host);

    return own(endpoint_listen(&endpoint, -1));
}

int rig_connect(int view, const char *host)
{
    struct endpoint endpoint = endpoint_at(view, host);

    return own(endpoint_connect(&endpoint));
}

int rig_accept(int listener)
{
    assert_true(rig_ready(listener, POLLIN, RIG_PATIENCE_MS));
    return own(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

void rig_send(int fd, const char *text)
{
    for (size_t left = strlen(text); left;) {
        assert_true(rig_ready(fd, POLLOUT, RIG_PATIENCE_MS));
        ssize_t sent = write(fd, text, left);
        assert_true(sent > 0);
        text += sent;
        left -= (size_t)sent;
    }
}

int rig_ask(int view, const char *text)
{
    int fd = rig_connect(view, format("127.0.0.1:%d", POLICY_PROXY_PORT));

    rig_send(fd, text);
    return fd;
}

static char *receive(int fd, size_t limit)
{
    char text[4096];
    size_t length = 0;

    for (ssize_t got = 1; got > 0 && length < limit; length += (size_t)got) {
        assert_true(rig_ready(fd, POLLIN, RIG_PATIENCE_MS));
        got = read(fd, text + length, MIN(limit, sizeof(text)) - length);
        if (got < 0)
            return format("%.*s<%s>", (int)length, text, strerrorname_np(errno));
    }
    return format("%.*s", (int)length, text);
}

void rig_expect(int fd, const char *text)
{
    assert_string_equal(receive(fd, strlen(text)), text);
}

char *rig_read_to_end(int fd)
{
    return receive(fd, SIZE_MAX);
}

pid_t rig_proxy(void)
{
    struct run children = RUN("pgrep", "-P", format("%d", getpid()));

    for (char *next = children.out; *next; next++) {
        pid_t pid = (pid_t)strtol(next, &next, 10);

        if (net_owns(rig.net, pid))
            return pid;
    }
    return 0;
}
