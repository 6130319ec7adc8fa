#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/io.h"
#include "net/proxy.h"

enum {
    LINGER_SECONDS = 2,
    PROBE_SECONDS = 60,
};

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value)); /* each only tunes */
}

static void stop_setting_up(struct connection *connection)
{
    resolve_cancel(&connection->wait);
    dial_cancel(connection->dial);
    connection->dial = NULL;
}

static void connection_free(struct connection *connection)
{
    struct proxy *proxy = connection->proxy;

    stop_setting_up(connection);
    flow_free(&connection->up);
    flow_free(&connection->down);
    if (connection->timer)
        event_free(connection->timer);
    tls_free(connection->tls);
    io_close(&connection->client);
    io_close(&connection->server);
    buffer_free(&connection->denial);
    connection->listener->connection_count--;
    LIST_REMOVE(connection, link);
    free(connection);
    proxy_check_done(proxy);
}

void connection_abort(struct connection *connection)
{
    static const struct linger reset = {.l_onoff = 1};

    /* A side that has been sent its whole stream must still get to read it. */
    if (!connection->down_ended)
        setsockopt(connection->client, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    if (!connection->up_ended && connection->server >= 0)
        setsockopt(connection->server, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    connection_free(connection);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;

    (void)fd, (void)what;
    connection->on_timeout(connection);
}

bool connection_set_deadline(struct connection *connection, int seconds, connection_fn *expired)
{
    connection->on_timeout = expired;
    if (event_add(connection->timer, &(struct timeval){.tv_sec = seconds}) == 0)
        return true;
    connection_abort(connection);
    return false;
}

void connection_clear_deadline(struct connection *connection)
{
    event_del(connection->timer);
}

void connection_refuse(struct connection *connection, const char *status, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    if (!connection->unanswered) {
        connection_abort(connection);
        return;
    }
    buffer_append_string(&text, "agent-sandbox: ");
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    buffer_printf(&connection->down.out,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\n%s\n",
                  status, text.length + 1, buffer_string(&text));
    connection->down.out.failed |= text.failed;
    buffer_free(&text);

    stop_setting_up(connection);
    connection->unanswered = false;
    connection->one_exchange = true;
    flow_join(&connection->down, -1, connection->client);
    flow_join(&connection->up, connection->client, -1);
    io_close(&connection->server);
    flow_resume(&connection->down);
    flow_discard(&connection->up);
    connection_set_deadline(connection, LINGER_SECONDS, connection_free);
}

/* End of file does not say whether the sender still listens. Keep-alive probes find out. */
static void probe_half_closed(struct connection *connection)
{
    int fd = connection->up_ended ? connection->client : connection->server;
    struct tcp_info info = {0};

    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
        info.tcpi_state == TCP_CLOSE)
        connection_abort(connection);
    else
        connection_set_deadline(connection, PROBE_SECONDS, probe_half_closed);
}

static void end_flow(struct connection *connection, struct flow *flow)
{
    if (flow->to_tls)
        tls_end(flow->to_tls);
    if (flow->to >= 0)
        shutdown(flow->to, SHUT_WR);
    *(flow == &connection->up ? &connection->up_ended : &connection->down_ended) = true;
    proxy_check_done(connection->proxy);
    if (connection->up_ended && connection->down_ended)
        connection_free(connection);
    else if (connection->down_ended && connection->one_exchange)
        /* To close on unread input would reset the client, who may then never see the response. */
        connection_set_deadline(connection, LINGER_SECONDS, connection_free);
    else
        connection_set_deadline(connection, PROBE_SECONDS, probe_half_closed);
}

static void on_up(struct flow *flow, enum flow_news news)
{
    struct connection *connection = CONTAINER_OF(flow, struct connection, up);

    if (news == FLOW_TEXT)
        connection->on_up_text(connection);
    else if (news == FLOW_TOO_LONG)
        connection_refuse(connection, "431 Request Header Fields Too Large",
                          "a request's head may have at most %d bytes", HTTP_MAX_HEAD_BYTES);
    else if (news == FLOW_UNWANTED && connection->one_exchange)
        flow_discard(flow); /* the server may have answered early */
    else if (news == FLOW_FAILED || (connection->unanswered && connection->server < 0))
        connection_abort(connection);
    else
        end_flow(connection, flow);
}

static void on_down(struct flow *flow, enum flow_news news)
{
    struct connection *connection = CONTAINER_OF(flow, struct connection, down);

    if (news == FLOW_TEXT)
        connection->on_down_text(connection);
    else if (news == FLOW_TOO_LONG)
        connection_refuse(connection, PROXY_BAD_GATEWAY,
                          "a response's head may have at most %d bytes", HTTP_MAX_HEAD_BYTES);
    else if (news == FLOW_FAILED || connection->unanswered)
        connection_refuse(connection, PROXY_BAD_GATEWAY, "%s hung up without a response",
                          connection->hop ? "your proxy" : connection->request.host.name);
    else
        end_flow(connection, flow);
}

struct connection *connection_create(struct proxy_listener *listener, int fd)
{
    struct proxy *proxy = listener->proxy;
    struct connection *connection = malloc(sizeof(*connection));

    if (!connection) {
        io_close(&fd);
        return NULL;
    }
    *connection =
        (struct connection){.proxy = proxy, .listener = listener, .client = fd, .server = -1};
    LIST_INSERT_HEAD(&proxy->connections, connection, link);
    listener->connection_count++;
    connection->timer = evtimer_new(proxy->base, on_timer, connection);
    if (!connection->timer || !flow_init(&connection->up, proxy->base, &proxy->pipe, on_up) ||
        !flow_init(&connection->down, proxy->base, &proxy->pipe, on_down)) {
        connection_abort(connection);
        return NULL;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    flow_join(&connection->up, fd, -1);
    return connection;
}

static void on_dialled(void *context, int result)
{
    struct connection *connection = context;

    connection->dial = NULL;
    if (result >= 0) {
        connection->server = result;
        set_option(result, IPPROTO_TCP, TCP_NODELAY, 1);
        flow_join(&connection->up, connection->client, result);
        flow_join(&connection->down, result, connection->client);
    }
    connection->on_dialled(connection, MIN(result, 0));
}

void connection_dial(struct connection *connection, const struct endpoint *endpoints, size_t count,
                     void (*dialled)(struct connection *connection, int failure))
{
    connection->on_dialled = dialled;
    connection->dial =
        dial_start(connection->proxy->base, endpoints, count, on_dialled, connection);
    if (!connection->dial)
        dialled(connection, -ENOMEM);
}

void connection_tunnel(struct connection *connection)
{
    connection_clear_deadline(connection);
    connection->unanswered = false;
    connection->up.raw = connection->down.raw = FLOW_ALL;
    flow_resume(&connection->down);
    flow_resume(&connection->up);
}
