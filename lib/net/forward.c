/* open_port and connect_port: the same port, on the other side's loopback. */
#include "net/proxy.h"

static void on_dialled(struct connection *connection, int failure)
{
    if (failure)
        connection_abort(connection);
    else
        connection_tunnel(connection);
}

static size_t add_loopbacks(struct endpoint *endpoints, size_t count, int net_fd, uint16_t port)
{
    for (size_t i = 0; i < COUNT_OF(endpoint_loopbacks) && count < DIAL_MAX_ENDPOINTS; i++)
        endpoints[count++] = (struct endpoint){net_fd, endpoint_loopbacks[i], port};
    return count;
}

void forward_serve(struct connection *connection)
{
    const struct proxy_listener *listener = connection->listener;
    bool inward = listener->service == SERVICE_OPEN_PORT;
    struct endpoint endpoints[DIAL_MAX_ENDPOINTS];
    size_t count = inward ? 0 : add_loopbacks(endpoints, 0, -1, listener->port);
    const struct proxy_view *view;

    SLIST_FOREACH (view, &connection->proxy->views, link) {
        if (inward && net_port_listed(view->network.open_ports, listener->port))
            count = add_loopbacks(endpoints, count, view->net_fd, listener->port);
    }
    net_host_from_address(&endpoint_loopbacks[0], listener->port, &connection->request.host);
    if (listener->connection_count > PROXY_MAX_CONNECTIONS ||
        proxy_audit(connection, true, inward ? "open_port" : "connect_port", 0) < 0)
        connection_abort(connection);
    else if (connection_set_deadline(connection, PROXY_CONNECT_SECONDS, connection_abort))
        connection_dial(connection, endpoints, count, on_dialled);
}
