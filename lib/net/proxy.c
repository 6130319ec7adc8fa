/* execd-proxy. If it cannot go on it exits, and the supervisor starts another. */
#include "net/proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/json.h"
#include "base/limit.h"
#include "base/message.h"
#include "base/spawn.h"
#include "net/peer.h"
#include "sandbox/sandbox.h"

/* Clients beyond the limit that are being told so. Any more wait in the listener's backlog. */
enum {
    MAX_TURNED_AWAY = 64
};

static const struct timeval accept_pause = {.tv_usec = 50000};

static void require(bool condition)
{
    if (!condition)
        _exit(1);
}

int proxy_audit(const struct connection *connection, bool allowed, const char *reason, pid_t pid)
{
    const struct proxy_listener *listener = connection->listener;
    const char *command = listener->view->command;

    if (connection->proxy->audit_fd < 0)
        return 0;
    struct json_object *record = json_object_new_object();
    if (json_put(record, "host", json_text(connection->request.host.name)) &&
        json_put(record, "port", json_object_new_int(connection->request.host.port)) &&
        json_put(record, "policy", json_text(command ? command : "floor")) &&
        json_put(record, "allowed", json_object_new_boolean(allowed)) &&
        json_put(record, "reason", json_text(reason)) &&
        (!pid || json_put(record, "pid", json_object_new_int(pid))))
        return json_audit(connection->proxy->audit_fd,
                          listener->service == SERVICE_PROXY ? "domain" : "port", record);
    json_object_put(record);
    return -ENOMEM;
}

/* ---- Refusals. Until the supervisor has noted one, its connection waits for no event. ---- */

static void report_denial(struct connection *connection)
{
    const char *reason = buffer_string(&connection->denial);
    pid_t pid = peer_find(connection->listener->view->net_fd, connection->client);
    struct buffer body = {0};

    proxy_audit(connection, false, reason, pid); /* recorded or not, it is refused */
    pack_number(&body, (uint64_t)pid);
    pack_string(&body, connection->request.host.name);
    pack_string(&body, reason);
    require(message_send(SPAWN_CHANNEL_FD, CHANNEL_DENIED, &body, NULL, 0) == 0);
    buffer_free(&body);
}

void proxy_deny(struct connection *connection)
{
    struct proxy *proxy = connection->proxy;

    STAILQ_INSERT_TAIL(&proxy->denied, connection, denied_link);
    if (STAILQ_FIRST(&proxy->denied) == connection)
        report_denial(connection);
}

static void on_noted(struct proxy *proxy)
{
    struct connection *connection = STAILQ_FIRST(&proxy->denied);

    require(connection);
    STAILQ_REMOVE_HEAD(&proxy->denied, denied_link);
    /* With no network a fetch must fail, and `curl -O` would save a 403 and succeed. */
    if (connection->request.connect || *connection->listener->view->network.allow_domains)
        connection_refuse(connection, "403 Forbidden", "%s", buffer_string(&connection->denial));
    else
        connection_abort(connection);
    if (!STAILQ_EMPTY(&proxy->denied))
        report_denial(STAILQ_FIRST(&proxy->denied));
}

/* ---- Listeners ---- */

/* Returns 0 or -errno. */
static int accept_client(struct proxy_listener *listener)
{
    if (listener->connection_count >= PROXY_MAX_CONNECTIONS + MAX_TURNED_AWAY)
        return -EMFILE;
    int fd = accept4(event_get_fd(listener->event), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct connection *connection = connection_create(listener, fd);
    if (!connection)
        return -ENOMEM;
    if (listener->service == SERVICE_PROXY)
        request_serve(connection);
    else
        forward_serve(connection);
    return 0;
}

static void on_client(evutil_socket_t fd, short what, void *context)
{
    struct proxy_listener *listener = context;
    int rc = accept_client(listener);

    (void)fd, (void)what;
    if (rc < 0 && rc != -EAGAIN && rc != -ECONNABORTED)
        require(event_del(listener->event) == 0 && event_add(listener->pause, &accept_pause) == 0);
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
    struct proxy_listener *listener = context;

    (void)fd, (void)what;
    require(event_add(listener->event, NULL) == 0);
}

static void add_listener(struct proxy *proxy, struct unpack *in, int fd)
{
    struct proxy_view *view = SLIST_FIRST(&proxy->views);
    struct proxy_listener *listener = view ? ARENA_NEW(&view->arena, struct proxy_listener) : NULL;

    require(listener);
    listener->proxy = proxy;
    listener->view = view;
    listener->service = (enum channel_service)unpack_number(in);
    listener->port = (uint16_t)unpack_number(in);
    listener->event = event_new(proxy->base, fd, EV_READ | EV_PERSIST, on_client, listener);
    listener->pause = evtimer_new(proxy->base, on_pause_over, listener);
    require(listener->event && listener->pause && event_add(listener->event, NULL) == 0);
    SLIST_INSERT_HEAD(&proxy->listeners, listener, link);
}

/* ---- The supervisor ---- */

static const uint16_t *unpack_ports(struct unpack *in, struct arena *arena)
{
    size_t size;
    const char *bytes = unpack_bytes(in, &size);
    uint16_t *ports = arena_array(arena, size / sizeof(*ports) + 1, sizeof(*ports));

    require(ports);
    return memcpy(ports, bytes, size);
}

static void free_listener(struct proxy_listener *listener)
{
    int fd = event_get_fd(listener->event);

    event_free(listener->event);
    event_free(listener->pause);
    close(fd);
}

static bool is_wanted(const struct proxy_listener *listener)
{
    const struct proxy_view *view;
    bool wanted = listener->service == SERVICE_PROXY ||
                  (listener->service == SERVICE_CONNECT_PORT &&
                   net_port_listed(listener->view->network.connect_ports, listener->port));

    SLIST_FOREACH (view, &listener->proxy->views, link)
        wanted |= listener->service == SERVICE_OPEN_PORT &&
                  net_port_listed(view->network.open_ports, listener->port);
    return wanted;
}

static void cut_revoked(struct proxy *proxy)
{
    for (struct connection *each = LIST_FIRST(&proxy->connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!is_wanted(each->listener) || !request_is_allowed(each))
            connection_abort(each);
    }
    for (struct proxy_listener **at = &SLIST_FIRST(&proxy->listeners), *each; (each = *at);) {
        if (is_wanted(each)) {
            at = &SLIST_NEXT(each, link);
        } else {
            *at = SLIST_NEXT(each, link);
            free_listener(each);
        }
    }
}

/* Takes the view out of the list, if it is known. */
static struct proxy_view *take_view(struct proxy *proxy, uint64_t owner, size_t grants)
{
    struct proxy_view *view = SLIST_FIRST(&proxy->views);

    while (view && (view->owner != owner || view->grants != grants))
        view = SLIST_NEXT(view, link);
    if (view)
        SLIST_REMOVE(&proxy->views, view, proxy_view, link);
    return view;
}

static void add_view(struct proxy *proxy, const struct unpack *message, int net_fd)
{
    struct unpack in = *message;
    uint64_t owner = unpack_number(&in);
    size_t grants = (size_t)unpack_number(&in);
    struct proxy_view *known = take_view(proxy, owner, grants), *view = known;
    struct arena arena = {0};

    if (known) {
        close(net_fd);
    } else {
        require((view = ARENA_NEW(&arena, struct proxy_view)));
        *view =
            (struct proxy_view){.grants = grants, .net_fd = net_fd, .owner = owner, .arena = arena};
    }
    require((in.next = arena_copy(&view->arena, in.next, in.left)));
    view->command = unpack_optional(&in);
    view->grant_command = unpack_optional(&in);
    view->network.allow_domains = unpack_strings(&in, &view->arena);
    view->network.deny_domains = unpack_strings(&in, &view->arena);
    view->network.open_ports = unpack_ports(&in, &view->arena);
    view->network.connect_ports = unpack_ports(&in, &view->arena);
    require(!in.failed);
    SLIST_INSERT_HEAD(&proxy->views, view, link);
    if (known)
        cut_revoked(proxy);
}

/* What a job wrote before it died still belongs to whoever it was talking to. */
static bool owes_bytes(const struct connection *connection)
{
    if (connection->listener->service == SERVICE_OPEN_PORT)
        return connection->server >= 0 && !connection->down_ended;
    return !connection->up_ended &&
           (connection->server >= 0 || connection->listener->service == SERVICE_CONNECT_PORT);
}

void proxy_check_done(struct proxy *proxy)
{
    const struct connection *connection;

    if (!proxy->stopping)
        return;
    LIST_FOREACH (connection, &proxy->connections, link) {
        if (owes_bytes(connection))
            return;
    }
    _exit(0);
}

static void stop_listening(struct proxy_listener *listener)
{
    event_del(listener->event);
    event_del(listener->pause);
    while (listener->service == SERVICE_CONNECT_PORT && accept_client(listener) == 0)
        continue;
}

static void free_if_idle(struct proxy *proxy, struct proxy_view *view)
{
    bool idle = true;

    for (struct proxy_listener **at = &SLIST_FIRST(&proxy->listeners), *each; (each = *at);) {
        if (each->view != view || each->connection_count) {
            idle &= each->view != view;
            at = &SLIST_NEXT(each, link);
            continue;
        }
        *at = SLIST_NEXT(each, link);
        free_listener(each);
    }
    if (!idle)
        return;
    struct arena arena = view->arena;
    SLIST_REMOVE(&proxy->views, view, proxy_view, link);
    close(view->net_fd);
    arena_free(&arena);
}

static void detach(struct proxy *proxy, uint64_t owner)
{
    struct proxy_listener *listener;

    SLIST_FOREACH (listener, &proxy->listeners, link) {
        if (listener->view->owner == owner)
            stop_listening(listener);
    }
    for (struct proxy_view *view = SLIST_FIRST(&proxy->views), *next; view; view = next) {
        next = SLIST_NEXT(view, link);
        if ((view->detached |= view->owner == owner))
            free_if_idle(proxy, view);
    }
}

static void stop(struct proxy *proxy)
{
    struct proxy_listener *listener;

    SLIST_FOREACH (listener, &proxy->listeners, link)
        stop_listening(listener);
    proxy->stopping = true;
    proxy_check_done(proxy);
}

static void on_message(evutil_socket_t fd, short what, void *context)
{
    struct proxy *proxy = context;
    struct message message;
    struct arena arena = {0};
    int rc = message_receive(fd, &arena, &message, 0);

    (void)what;
    if (rc == -EPIPE) {
        event_del(event_base_get_running_event(proxy->base));
        arena_free(&arena);
        stop(proxy);
        return;
    }
    require(rc == 0 && message.fd_count == (message.type < CHANNEL_NOTED));
    if (message.type == CHANNEL_AUDIT)
        proxy->audit_fd = message.fds[0];
    else if (message.type == CHANNEL_VIEW)
        add_view(proxy, &message.body, message.fds[0]);
    else if (message.type == CHANNEL_LISTENER)
        add_listener(proxy, &message.body, message.fds[0]);
    else if (message.type == CHANNEL_DETACH)
        detach(proxy, unpack_number(&message.body));
    else
        on_noted(proxy);
    require(!message.body.failed);
    arena_free(&arena);
}

int main(void)
{
    static struct proxy proxy = {.audit_fd = -1};

    /* The environment may hold the password of the user's proxy. */
    require(prctl(PR_SET_DUMPABLE, 0) == 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    require(sandbox_filter_helper() == 0);
    limit_raise_descriptors();
    STAILQ_INIT(&proxy.denied);
    proxy.base = event_base_new();
    require(proxy.base && flow_pipe_open(&proxy.pipe) == 0 &&
            upstream_load(&proxy.upstream, &proxy.arena));
    proxy.resolver = resolver_create(proxy.base);
    struct event *channel =
        event_new(proxy.base, SPAWN_CHANNEL_FD, EV_READ | EV_PERSIST, on_message, &proxy);
    require(proxy.resolver && channel && event_add(channel, NULL) == 0 &&
            message_send(SPAWN_CHANNEL_FD, CHANNEL_READY, NULL, NULL, 0) == 0);
    event_base_dispatch(proxy.base);
    return 1;
}
