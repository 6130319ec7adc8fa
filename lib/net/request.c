/* A client of the proxy's port, from its request to the server's response.
 *
 * A connection carries one tunnel or one plain request. That request's body is measured and nothing
 * after it is passed on, since the user's own proxy would serve a second request unchecked. */
#include <errno.h>

#include "net/proxy.h"

/* Behind the user's own proxy, the host's resolver may never answer for outside names. */
enum {
    CHAINED_LOOKUP_SECONDS = 1
};

static const char bad_request[] = "400 Bad Request";
static const char unavailable[] = "503 Service Unavailable";

/* ---- A plain exchange ---- */

static void on_chunk_start(struct connection *connection);

static void expect_line(struct connection *connection, connection_fn *next)
{
    connection->on_up_text = next;
    flow_read(&connection->up, FLOW_LINE);
}

static void on_chunk_end(struct connection *connection)
{
    struct flow *up = &connection->up;

    if (!http_line_is_empty(up->text.data, up->text.length)) {
        connection_refuse(connection, bad_request, "a chunk is longer than it says");
        return;
    }
    buffer_append_string(&up->out, "\r\n");
    expect_line(connection, on_chunk_start);
}

static void on_chunk_start(struct connection *connection)
{
    struct flow *up = &connection->up;
    uint64_t size;

    if (!http_parse_chunk(up->text.data, up->text.length, &size)) {
        connection_refuse(connection, bad_request, "a chunk's size is malformed");
    } else if (size == 0) {
        buffer_append_string(&up->out, "0\r\n\r\n"); /* a proxy may drop trailers */
        flow_read(up, FLOW_DISCARD);
    } else {
        buffer_printf(&up->out, "%jx\r\n", (uintmax_t)size);
        up->raw = size;
        expect_line(connection, on_chunk_end);
    }
}

/* Whether the user's proxy gets the request itself, and not a tunnel that carries it. */
static bool is_relayed(const struct connection *connection)
{
    return connection->hop && !connection->hop->socks && !connection->request.connect &&
           !connection->request.secure;
}

static void on_response(struct connection *connection)
{
    struct flow *down = &connection->down;
    unsigned status = http_response_status(down->text.data, down->text.length);

    if (http_status_is_interim(status)) {
        if (connection->request.takes_interim)
            http_write_response(down->text.data, down->text.length, &down->out);
        flow_read(down, FLOW_HEAD);
    } else if (status < 200) {
        connection_refuse(connection, PROXY_BAD_GATEWAY, "%s did not answer in HTTP/1.1",
                          connection->request.host.name);
    } else if (status == HTTP_PROXY_LOGIN_REQUIRED && is_relayed(connection)) {
        hop_refuse(connection, status);
    } else {
        http_write_response(down->text.data, down->text.length, &down->out);
        connection->unanswered = false;
        down->raw = FLOW_ALL;
        flow_read(down, FLOW_NOTHING);
    }
}

static void start_exchange(struct connection *connection)
{
    const struct http_request *request = &connection->request;

    connection_clear_deadline(connection);
    connection->one_exchange = true;
    http_write_request(request, is_relayed(connection) ? connection->hop->fields : NULL,
                       &connection->up.out);
    connection->up.raw = request->content_length;
    if (request->chunked)
        expect_line(connection, on_chunk_start);
    else
        flow_read(&connection->up, FLOW_DISCARD);
    connection->on_down_text = on_response;
    flow_read(&connection->down, FLOW_HEAD);
}

static void on_handshake(struct connection *connection)
{
    const char *problem = tls_problem(connection->tls);

    if (problem) {
        connection_refuse(connection, PROXY_BAD_GATEWAY, "cannot reach %s securely: %s",
                          connection->request.host.name, problem);
        return;
    }
    connection->up.to_tls = connection->tls;
    start_exchange(connection);
}

static void start_tls(struct connection *connection)
{
    if (!(connection->tls = tls_create(&connection->request.host, connection->server))) {
        connection_refuse(connection, unavailable, "cannot set up TLS");
        return;
    }
    connection->down.from_tls = connection->tls;
    connection->on_down_text = on_handshake;
    flow_read(&connection->down, FLOW_HANDSHAKE);
}

/* ---- A tunnel ---- */

static void open_tunnel(struct connection *connection)
{
    buffer_free(&connection->up.text);
    buffer_free(&connection->down.text);
    buffer_append_string(&connection->down.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    connection_tunnel(connection);
}

/* ---- Finding the next hop ---- */

static void refuse_unreachable(struct connection *connection, const char *status, const char *cause)
{
    const struct upstream_hop *hop = connection->hop;
    char host[NET_HOST_TEXT_SIZE];

    if (hop)
        connection_refuse(connection, status, "cannot use the proxy in %s: %s", hop->variable,
                          cause);
    else
        connection_refuse(connection, status, "cannot reach %s: %s",
                          net_host_format(&connection->request.host, host), cause);
}

static void on_too_slow(struct connection *connection)
{
    refuse_unreachable(connection, "504 Gateway Timeout", strerror(ETIMEDOUT));
}

static void on_reached(struct connection *connection)
{
    if (connection->request.connect)
        open_tunnel(connection);
    else if (connection->request.secure)
        start_tls(connection);
    else
        start_exchange(connection);
}

static void on_dialled(struct connection *connection, int failure)
{
    if (failure)
        refuse_unreachable(connection, PROXY_BAD_GATEWAY, strerror(-failure));
    else if (connection->hop && !is_relayed(connection))
        hop_ask_for_tunnel(connection, on_reached);
    else
        on_reached(connection);
}

static void dial(struct connection *connection, const struct resolve_answer *answer, uint16_t port)
{
    struct endpoint endpoints[RESOLVE_MAX_ADDRESSES];

    for (size_t i = 0; i < answer->count; i++)
        endpoints[i] = (struct endpoint){-1, answer->addresses[i], port};
    if (answer->count)
        connection_dial(connection, endpoints, answer->count, on_dialled);
    else
        refuse_unreachable(connection, PROXY_BAD_GATEWAY, answer->problem);
}

static void look_up(struct connection *connection, const struct net_host *host,
                    void (*done)(struct resolve_wait *wait, const struct resolve_answer *answer))
{
    connection->wait.done = done;
    int rc = resolve_start(connection->proxy->resolver, host, &connection->wait);

    if (rc == -EBUSY)
        connection_refuse(connection, unavailable, "at most %d names are looked up at once",
                          RESOLVE_MAX_NAMES);
    else if (rc < 0)
        refuse_unreachable(connection, unavailable, strerror(-rc));
}

static void on_hop_resolved(struct resolve_wait *wait, const struct resolve_answer *answer)
{
    struct connection *connection = CONTAINER_OF(wait, struct connection, wait);

    dial(connection, answer, connection->hop->host.port);
}

/* ---- Deciding ---- */

/* `lacking` is the host itself, or the address that it resolved to. */
static void deny(struct connection *connection, const struct net_host *lacking)
{
    const struct net_host *host = &connection->request.host;
    const struct proxy_view *view = connection->listener->view;
    const char *denial = net_host_denial(&view->network, lacking);
    char text[NET_HOST_TEXT_SIZE];

    buffer_printf(&connection->denial, "connection to %s refused", net_host_format(host, text));
    if (denial) {
        buffer_printf(&connection->denial, " by the profile's deny_domain %s", denial);
    } else {
        if (lacking != host)
            buffer_printf(&connection->denial, ": it resolves to the %s address %s",
                          net_address_class(&lacking->address), lacking->name);
        buffer_append_string(&connection->denial, "; ");
        net_host_cure(lacking, view->command, view->grant_command, &connection->denial);
    }
    connection_clear_deadline(connection);
    proxy_deny(connection);
}

/* `answer` has the addresses to dial, unless there is a hop. */
static void admit(struct connection *connection, const struct resolve_answer *answer)
{
    int rc = proxy_audit(connection, true, connection->rule, 0);

    if (rc < 0)
        connection_refuse(connection, unavailable, "cannot write the audit file: %s",
                          strerror(-rc));
    else if (!connection->hop)
        dial(connection, answer, connection->request.host.port);
    else if (connection->hop->problem)
        refuse_unreachable(connection, PROXY_BAD_GATEWAY, connection->hop->problem);
    else if (connection_set_deadline(connection, PROXY_CONNECT_SECONDS, on_too_slow))
        look_up(connection, &connection->hop->host, on_hop_resolved);
}

static void leave_name_to_hop(struct connection *connection)
{
    resolve_cancel(&connection->wait);
    admit(connection, &(struct resolve_answer){0});
}

/* The addresses that are checked are the ones dialled, so a second answer cannot differ. */
static void on_resolved(struct resolve_wait *wait, const struct resolve_answer *answer)
{
    struct connection *connection = CONTAINER_OF(wait, struct connection, wait);
    const struct policy_network *network = &connection->listener->view->network;
    struct resolve_answer granted = {.problem = answer->problem};
    struct net_host address, lacking = {0};

    for (size_t i = 0; i < answer->count; i++) {
        net_host_from_address(&answer->addresses[i], connection->request.host.port, &address);
        bool special = net_address_class(&address.address);
        if (special ? !net_host_rule(network, &address) : !!net_host_denial(network, &address)) {
            lacking = lacking.is_address ? lacking : address;
            continue;
        }
        granted.addresses[granted.count++] = address.address;
        if (special)
            connection->special[connection->special_count++] = address.address;
    }
    /* Another proxy may pick any of the addresses. */
    if (lacking.is_address && (granted.count == 0 || connection->hop))
        deny(connection, &lacking);
    else
        admit(connection, &granted);
}

static void on_dialled_inside(struct connection *connection, int failure)
{
    if (failure)
        deny(connection, &connection->request.host);
    else
        on_dialled(connection, 0);
}

/* Clients read no_proxy in many ways, so some come here for a server in their own sandbox. They
 * could reach it without us. Where there is none, the host's was meant. */
static void try_inside(struct connection *connection)
{
    const struct net_host *host = &connection->request.host;
    int net_fd = connection->listener->view->net_fd;
    struct endpoint endpoints[] = {
        {net_fd, host->is_address ? host->address : endpoint_loopbacks[0], host->port},
        {net_fd, endpoint_loopbacks[1], host->port},
    };

    if (connection_set_deadline(connection, PROXY_CONNECT_SECONDS, on_too_slow))
        connection_dial(connection, endpoints, host->is_address ? 1 : 2, on_dialled_inside);
}

static void on_request(struct connection *connection)
{
    struct http_request *request = &connection->request;
    const struct buffer *head = &connection->up.text;

    if (http_head_is_empty(head->data, head->length)) {
        flow_read(&connection->up, FLOW_HEAD);
        return;
    }
    const char *problem = http_parse_request(head->data, head->length, request);
    if (problem) {
        connection_refuse(connection, bad_request, "%s", problem);
        return;
    }
    /* A refused name is never looked up: the query itself would carry data out. */
    connection->rule = net_host_rule(&connection->listener->view->network, &request->host);
    if (!connection->rule) {
        if (net_host_is_own(&request->host) && request->host.port != POLICY_PROXY_PORT)
            try_inside(connection);
        else
            deny(connection, &request->host);
        return;
    }
    connection->hop = upstream_choose(&connection->proxy->upstream, &request->host,
                                      request->connect || request->secure);
    if (connection->hop
            ? connection_set_deadline(connection, CHAINED_LOOKUP_SECONDS, leave_name_to_hop)
            : connection_set_deadline(connection, PROXY_CONNECT_SECONDS, on_too_slow))
        look_up(connection, &request->host, on_resolved);
}

static void on_silent(struct connection *connection)
{
    connection_refuse(connection, "408 Request Timeout", "a request's head must arrive within %ds",
                      PROXY_HEAD_SECONDS);
}

bool request_is_allowed(const struct connection *connection)
{
    const struct policy_network *network = &connection->listener->view->network;
    struct net_host address;

    if (!connection->rule || connection->denial.length)
        return true;
    for (size_t i = 0; i < connection->special_count; i++) {
        net_host_from_address(&connection->special[i], connection->request.host.port, &address);
        if (!net_host_rule(network, &address))
            return false;
    }
    return net_host_rule(network, &connection->request.host);
}

void request_serve(struct connection *connection)
{
    connection->unanswered = true;
    if (connection->listener->connection_count > PROXY_MAX_CONNECTIONS) {
        connection_refuse(connection, unavailable, "the proxy carries at most %d connections",
                          PROXY_MAX_CONNECTIONS);
    } else if (connection_set_deadline(connection, PROXY_HEAD_SECONDS, on_silent)) {
        connection->on_up_text = on_request;
        flow_read(&connection->up, FLOW_HEAD);
    }
}
