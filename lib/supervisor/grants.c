#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "supervisor/supervisor.h"

/* The listener says whose grants the caller has. Its pid only says which job to count it to, and
 * the keeper ignores a caller that has hung up, as one whose pid was recycled has. */
static void listener_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    const struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
    int connection = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = {0};
    struct buffer body = {0};

    (void)events;
    if (connection < 0 && (errno == EMFILE || errno == ENFILE)) {
        io_close(&supervisor->spare_fd);
        connection = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
        io_close(&connection);
        supervisor->spare_fd = fcntl(supervisor->epoll, F_DUPFD_CLOEXEC, 0);
    }
    if (connection < 0)
        return;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    pack_number(&body, listener->grants);
    keepers_tell_above(supervisor, peer.pid, WIRE_CALLER, &body, connection);
}

static void denied(void *supervisor, const struct net_denial *denial)
{
    struct buffer body = {0};

    pack_string(&body, denial->host);
    pack_string(&body, denial->reason);
    keepers_tell_above(supervisor, denial->pid, WIRE_DENIAL, &body, -1);
}

void grants_proxy_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    net_dispatch(supervisor->net, denied, supervisor);
}

int grants_view(struct supervisor *supervisor, size_t grants, struct sandbox_view *view,
                struct execd_error *error)
{
    struct listener *listener = &supervisor->listeners[grants];
    int broker_fd = -1;
    int rc = sandbox_view(supervisor->setup.sandbox, grants, view, &broker_fd, error);
    int socket_fd = rc < 0 ? -1 : sandbox_take_socket(supervisor->setup.sandbox, grants);

    if (rc == 0)
        rc = net_attach(supervisor->net, 0, grants, view->net_fd, &socket_fd, error);
    io_close(&socket_fd);
    if (rc < 0)
        return rc;
    if (!listener->watch.ready)
        *listener = (struct listener){{listener_ready, -1}, grants};
    if (listener->watch.fd < 0)
        rc = supervisor_watch(supervisor, &listener->watch, broker_fd);
    if (rc == 0 && supervisor->proxy.fd < 0)
        rc = supervisor_watch(supervisor, &supervisor->proxy, net_fd(supervisor->net));
    return rc < 0 ? error_system(error, rc, "cannot watch a view's sockets") : 0;
}

/* The floor's own view comes first, for the stores and the lasting directory that it prepares. */
int grants_open_layer(struct supervisor *supervisor, struct lent_layer *lent,
                      struct execd_error *error)
{
    int rc = grants_view(supervisor, POLICY_FLOOR, &(struct sandbox_view){0}, error);

    grants_close_layer(supervisor, lent);
    lent->number = ++supervisor->layer_count;
    return rc < 0 ? rc : layer_open(supervisor->setup.sandbox, &lent->layer, error);
}

int grants_layer_view(struct supervisor *supervisor, const struct lent_layer *lent, size_t grants,
                      struct sandbox_view *view, struct execd_error *error)
{
    int rc = grants_view(supervisor, grants, view, error);

    if (rc < 0 || (rc = layer_view(lent->layer, grants, view, error)) < 0)
        return rc;
    return net_attach(supervisor->net, lent->number, grants, view->net_fd, &(int){-1}, error);
}

void grants_close_layer(struct supervisor *supervisor, struct lent_layer *lent)
{
    if (lent->layer)
        net_detach(supervisor->net, lent->number);
    layer_close(lent->layer);
    lent->layer = NULL;
}
