/* The listening sockets are made and kept here, and the proxy is started by the first connection
 * to one. So a job that uses no network pays for no proxy, and a proxy that dies loses no port. */
#include "net/net.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/message.h"
#include "base/spawn.h"
#include "net/channel.h"
#include "net/endpoint.h"
#include "policy/host.h"

struct listener {
    enum channel_service service;
    uint16_t port;
    int fd;
};

struct view {
    STAILQ_ENTRY(view) link;
    size_t grants;
    uint64_t owner;
    int net_fd;
    int socket_fd; /* unused, in that network, for the proxy's port; or -1 */
    size_t listener_count;
    struct listener *listeners;
};

struct net {
    const struct policy *policy;
    char *proxy_path;
    int audit_fd;
    int program_fd;
    int epoll_fd; /* holds the channel while there is one, and else the listeners */
    int channel_fd;
    pid_t pid;
    bool ready; /* the proxy has spoken */
    STAILQ_HEAD(, view) views;
};

struct net *net_create(const struct policy *policy, const char *proxy_path, int audit_fd)
{
    struct net *net = malloc(sizeof(*net));

    if (!net)
        return NULL;
    *net = (struct net){.policy = policy,
                        .proxy_path = strdup(proxy_path),
                        .audit_fd = audit_fd,
                        .program_fd = -1,
                        .epoll_fd = -1,
                        .channel_fd = -1};
    STAILQ_INIT(&net->views);
    if (net->proxy_path)
        return net;
    free(net);
    return NULL;
}

static size_t port_count(const uint16_t *ports)
{
    size_t count = 0;

    while (ports[count])
        count++;
    return count;
}

static int watch(const struct net *net, int operation, int fd, bool wanted)
{
    struct epoll_event event = {.events = wanted ? EPOLLIN : 0, .data.fd = fd};

    return epoll_ctl(net->epoll_fd, operation, fd, &event) < 0 ? -errno : 0;
}

/* Changing a registration allocates nothing, so it cannot fail. */
static void watch_listeners(const struct net *net, bool wanted)
{
    struct view *view;

    STAILQ_FOREACH (view, &net->views, link) {
        for (size_t i = 0; i < view->listener_count; i++)
            watch(net, EPOLL_CTL_MOD, view->listeners[i].fd, wanted);
    }
}

/* ---- The proxy process ---- */

static const struct policy_network *network_of(const struct net *net, const struct view *view)
{
    return &net->policy->grants[view->grants].network;
}

/* The proxy has the listeners before the `first`. */
static int send_view(const struct net *net, const struct view *view, size_t first)
{
    const struct policy_network *network = network_of(net, view);
    struct buffer body = {0};

    pack_number(&body, view->owner);
    pack_number(&body, view->grants);
    pack_string(&body, net->policy->grants[view->grants].command);
    pack_string(&body, net->policy->grant_command);
    pack_strings(&body, network->allow_domains);
    pack_strings(&body, network->deny_domains);
    pack_bytes(&body, network->open_ports,
               view->owner ? 0 : port_count(network->open_ports) * sizeof(uint16_t));
    pack_bytes(&body, network->connect_ports,
               port_count(network->connect_ports) * sizeof(uint16_t));
    int rc = message_send(net->channel_fd, CHANNEL_VIEW, &body, &view->net_fd, 1);
    for (size_t i = first; rc == 0 && i < view->listener_count; i++) {
        body.length = 0;
        pack_number(&body, view->listeners[i].service);
        pack_number(&body, view->listeners[i].port);
        rc = message_send(net->channel_fd, CHANNEL_LISTENER, &body, &view->listeners[i].fd, 1);
    }
    buffer_free(&body);
    return rc;
}

/* Hangs up on waiting clients, who would otherwise have us start a broken proxy for ever. */
static void turn_away(const struct net *net)
{
    struct view *view;

    STAILQ_FOREACH (view, &net->views, link) {
        for (size_t i = 0; i < view->listener_count; i++) {
            int fd = accept4(view->listeners[i].fd, NULL, NULL, SOCK_CLOEXEC);

            io_close(&fd);
        }
    }
}

/* The supervisor reaps it, as a child that nobody owns. */
static void drop_proxy(struct net *net)
{
    if (net->pid > 0)
        kill(net->pid, SIGKILL);
    net->pid = 0;
    if (net->channel_fd >= 0)
        watch(net, EPOLL_CTL_DEL, net->channel_fd, false);
    io_close(&net->channel_fd);
    if (!net->ready)
        turn_away(net);
    watch_listeners(net, true);
}

struct launch {
    const struct net *net;
    int channel_fd;
};

static int exec_proxy(void *context)
{
    const struct launch *launch = context;

    return spawn_exec_helper(launch->net->program_fd, "execd-proxy", launch->channel_fd,
                             launch->net->policy->upstream_proxy);
}

static int spawn_proxy(struct net *net)
{
    const struct timeval patience = {.tv_sec = CHANNEL_PATIENCE_MS / 1000};
    int pair[2];
    int rc = io_socket_pair(SOCK_SEQPACKET, pair);

    if (rc < 0)
        return rc;
    net->channel_fd = pair[0];
    pid_t pid = setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0
                    ? -errno
                    : spawn_child(exec_proxy, &(struct launch){net, pair[1]}, 0, NULL);
    close(pair[1]);
    if (pid < 0)
        return pid;
    net->pid = pid;
    return watch(net, EPOLL_CTL_ADD, net->channel_fd, true);
}

static void start_proxy(struct net *net)
{
    struct view *view;

    net->ready = false;
    int rc = spawn_proxy(net);
    if (rc == 0 && net->audit_fd >= 0)
        rc = message_send(net->channel_fd, CHANNEL_AUDIT, NULL, &net->audit_fd, 1);
    STAILQ_FOREACH (view, &net->views, link) {
        if (rc == 0)
            rc = send_view(net, view, 0);
    }
    if (rc == 0)
        watch_listeners(net, false);
    else
        drop_proxy(net);
}

bool net_owns(const struct net *net, pid_t pid)
{
    return pid > 0 && pid == net->pid;
}

void net_reaped(struct net *net, pid_t pid)
{
    if (net_owns(net, pid)) {
        net->pid = 0;
        drop_proxy(net);
    }
}

int net_fd(const struct net *net)
{
    return net->epoll_fd;
}

static bool has_work(const struct net *net)
{
    return net->epoll_fd >= 0 && epoll_wait(net->epoll_fd, &(struct epoll_event){0}, 1, 0) > 0;
}

void net_dispatch(struct net *net, void (*denied)(void *context, const struct net_denial *denial),
                  void *context)
{
    struct arena arena = {0};
    struct message message;

    if (net->channel_fd < 0) {
        if (has_work(net))
            start_proxy(net);
        return;
    }
    int rc = message_receive(net->channel_fd, &arena, &message, MSG_DONTWAIT);
    if (rc == 0) {
        message_close(&message);
        net->ready = true;
    }
    if (rc == 0 && message.type == CHANNEL_DENIED) {
        struct net_denial denial = {.pid = (pid_t)unpack_number(&message.body)};

        denial.host = unpack_string(&message.body);
        denial.reason = unpack_string(&message.body);
        denied(context, &denial);
        rc = message_send(net->channel_fd, CHANNEL_NOTED, NULL, NULL, 0);
    }
    if (rc < 0 && rc != -EAGAIN)
        drop_proxy(net);
    arena_free(&arena);
}

/* ---- Views ---- */

static void view_free(const struct net *net, struct view *view)
{
    for (size_t i = 0; i < view->listener_count; i++) {
        watch(net, EPOLL_CTL_DEL, view->listeners[i].fd, false);
        close(view->listeners[i].fd);
    }
    io_close(&view->net_fd);
    io_close(&view->socket_fd);
    free(view->listeners);
    free(view);
}

static bool listens(const struct view *view, enum channel_service service, uint16_t port)
{
    for (size_t i = 0; i < view->listener_count; i++) {
        if (view->listeners[i].service == service && view->listeners[i].port == port)
            return true;
    }
    return false;
}

static int add_listeners(const struct net *net, struct view *view, enum channel_service service,
                         uint16_t port, struct execd_error *error)
{
    bool outside = service == SERVICE_OPEN_PORT;
    const struct view *other;

    if (listens(view, service, port))
        return 0;
    if (listens(view, SERVICE_PROXY, port))
        return error_set(error, EINVAL, "port %u cannot be forwarded: the sandbox's proxy has it",
                         port);
    if (listens(view, SERVICE_CONNECT_PORT, port))
        return error_set(error, EINVAL, "port %u cannot be both an open_port and a connect_port",
                         port);
    STAILQ_FOREACH (other, &net->views, link) {
        if (outside && listens(other, service, port))
            return 0;
    }
    struct listener *longer = reallocarray(
        view->listeners, view->listener_count + COUNT_OF(endpoint_loopbacks), sizeof(*longer));
    if (!longer)
        return error_no_memory(error);
    view->listeners = longer;
    for (size_t i = 0; i < (service == SERVICE_PROXY ? 1 : COUNT_OF(endpoint_loopbacks)); i++) {
        int fd = endpoint_listen(
            &(struct endpoint){outside ? -1 : view->net_fd, endpoint_loopbacks[i], port},
            service == SERVICE_PROXY ? io_take(&view->socket_fd) : -1);

        if (i > 0 && (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL))
            break; /* IPv6 is turned off */
        if (fd < 0 && outside && net_port_listed(net->policy->optional_ports, port))
            break;
        if (fd >= 0)
            view->listeners[view->listener_count++] = (struct listener){service, port, fd};
        int rc = fd < 0 ? fd : watch(net, EPOLL_CTL_ADD, fd, net->channel_fd < 0);
        if (rc < 0)
            return error_system(error, rc, "cannot listen on port %u of the %s loopback", port,
                                outside ? "host's" : "sandbox's");
    }
    return 0;
}

/* Adds the listeners that the view lacks. */
static int open_view(struct net *net, struct view *view, int net_fd, struct execd_error *error)
{
    const struct policy_network *network = network_of(net, view);
    int rc = 0;

    if (net->program_fd < 0)
        net->program_fd = io_own(open(net->proxy_path, O_PATH | O_CLOEXEC));
    /* Where nothing is granted, clients are turned away with or without it. */
    if (net->program_fd < 0 &&
        (*network->allow_domains || *network->open_ports || *network->connect_ports))
        return error_system(error, net->program_fd, "cannot open %s", net->proxy_path);
    if ((net->epoll_fd < 0 && (net->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0) ||
        (view->net_fd < 0 &&
         (view->net_fd = fcntl(net_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0))
        return error_system(error, errno, "cannot set up the sandbox's network");
    if (network->proxied)
        rc = add_listeners(net, view, SERVICE_PROXY, POLICY_PROXY_PORT, error);
    for (const uint16_t *port = network->connect_ports; rc == 0 && *port; port++)
        rc = add_listeners(net, view, SERVICE_CONNECT_PORT, *port, error);
    for (const uint16_t *port = network->open_ports; rc == 0 && !view->owner && *port; port++)
        rc = add_listeners(net, view, SERVICE_OPEN_PORT, *port, error);
    return rc;
}

int net_attach(struct net *net, uint64_t owner, size_t grants, int net_fd, int *socket_fd,
               struct execd_error *error)
{
    const struct policy_network *network = &net->policy->grants[grants].network;
    struct view *view;

    if (!(*network->open_ports || *network->connect_ports || network->proxied) || net_fd < 0)
        return 0;
    STAILQ_FOREACH (view, &net->views, link) {
        if (view->grants == grants && view->owner == owner)
            return 0;
    }
    view = malloc(sizeof(*view));
    if (!view)
        return error_no_memory(error);
    *view = (struct view){
        .grants = grants, .owner = owner, .net_fd = -1, .socket_fd = io_take(socket_fd)};
    int rc = open_view(net, view, net_fd, error);
    if (rc < 0) {
        view_free(net, view);
        return rc;
    }
    STAILQ_INSERT_TAIL(&net->views, view, link);
    if (net->channel_fd >= 0 && send_view(net, view, 0) < 0)
        drop_proxy(net);
    return 0;
}

static bool is_wanted(const struct net *net, const struct view *view,
                      const struct listener *listener)
{
    bool wanted = listener->service == SERVICE_PROXY ||
                  (listener->service == SERVICE_CONNECT_PORT &&
                   net_port_listed(network_of(net, view)->connect_ports, listener->port));

    STAILQ_FOREACH (view, &net->views, link)
        wanted |= listener->service == SERVICE_OPEN_PORT && !view->owner &&
                  net_port_listed(network_of(net, view)->open_ports, listener->port);
    return wanted;
}

static void close_unwanted(const struct net *net, struct view *view)
{
    size_t kept = 0;

    for (size_t i = 0; i < view->listener_count; i++) {
        struct listener listener = view->listeners[i];

        if (is_wanted(net, view, &listener)) {
            view->listeners[kept++] = listener;
            continue;
        }
        watch(net, EPOLL_CTL_DEL, listener.fd, false);
        shutdown(listener.fd, SHUT_RD); /* frees the port, though the proxy has a copy */
        close(listener.fd);
    }
    view->listener_count = kept;
}

int net_amend(struct net *net, const struct policy *policy, struct execd_error *error)
{
    struct view *view;
    int rc = 0;

    net->policy = policy;
    STAILQ_FOREACH (view, &net->views, link) {
        if (view->grants != POLICY_FLOOR)
            continue;
        close_unwanted(net, view);
        size_t first = view->listener_count;
        if (rc == 0)
            rc = open_view(net, view, view->net_fd, error);
        if (net->channel_fd >= 0 && send_view(net, view, first) < 0)
            drop_proxy(net);
    }
    return rc;
}

/* A job may have written to a forwarded port and ended before anything was accepted. */
static void serve_latecomers(struct net *net)
{
    if (net->channel_fd < 0 && has_work(net))
        start_proxy(net);
}

void net_detach(struct net *net, uint64_t owner)
{
    struct buffer body = {0};

    serve_latecomers(net);
    for (struct view *view = STAILQ_FIRST(&net->views), *next; view; view = next) {
        next = STAILQ_NEXT(view, link);
        if (view->owner == owner) {
            STAILQ_REMOVE(&net->views, view, view, link);
            view_free(net, view);
        }
    }
    pack_number(&body, owner);
    if (net->channel_fd >= 0 && message_send(net->channel_fd, CHANNEL_DETACH, &body, NULL, 0) < 0)
        drop_proxy(net);
    buffer_free(&body);
}

void net_destroy(struct net *net)
{
    if (!net)
        return;
    serve_latecomers(net);
    if (net->pid > 0) {
        if (!net->ready)
            io_wait(net->channel_fd, POLLIN, clock_after_ms(CHANNEL_START_MS));
        shutdown(net->channel_fd, SHUT_WR);
        io_wait(net->channel_fd, POLLRDHUP, clock_after_ms(CHANNEL_PATIENCE_MS));
        kill(net->pid, SIGKILL);
        while (waitpid(net->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    for (struct view *view = STAILQ_FIRST(&net->views), *next; view; view = next) {
        next = STAILQ_NEXT(view, link);
        view_free(net, view);
    }
    io_close_all((int[]){net->channel_fd, net->epoll_fd, net->program_fd}, 3);
    free(net->proxy_path);
    free(net);
}
