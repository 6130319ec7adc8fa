/* Asks the user's own proxy for a tunnel: by CONNECT, or by SOCKS 5 (RFC 1928 and RFC 1929). */
#include "net/proxy.h"

enum {
    SOCKS_VERSION = 5,
    SOCKS_NO_LOGIN = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_CONNECT = 1,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4,
    SOCKS_REPLY_START = 5, /* as far as the first byte of its address */
};

#define BYTES(...)                                                                                 \
    (const unsigned char[]){__VA_ARGS__}, sizeof((const unsigned char[]){__VA_ARGS__})

/* Sends what has been put in `up.out`, and reads the answer. */
static void await(struct connection *connection, enum flow_unit unit, size_t length,
                  connection_fn *next)
{
    flow_resume(&connection->up);
    connection->on_down_text = next;
    connection->down.wanted = length;
    flow_read(&connection->down, unit);
}

void hop_refuse(struct connection *connection, unsigned answer)
{
    connection_refuse(connection, PROXY_BAD_GATEWAY, "the proxy in %s answered %u for %s",
                      connection->hop->variable, answer, connection->request.host.name);
}

static void on_http_reply(struct connection *connection)
{
    const struct buffer *head = &connection->down.text;
    unsigned status = http_response_status(head->data, head->length);

    if (http_status_is_interim(status))
        await(connection, FLOW_HEAD, 0, on_http_reply);
    else if (status / 100 == 2)
        connection->on_tunnel(connection);
    else
        hop_refuse(connection, status);
}

static void on_socks_reply(struct connection *connection)
{
    const unsigned char *reply = (const unsigned char *)connection->down.text.data;
    size_t address = reply[3] == SOCKS_IPV4 ? 4 : reply[3] == SOCKS_IPV6 ? 16 : 1U + reply[4];

    if (reply[0] != SOCKS_VERSION || reply[1] != 0)
        hop_refuse(connection, reply[1]);
    else
        await(connection, FLOW_BYTES, address - 1 + sizeof(uint16_t), connection->on_tunnel);
}

static void ask_socks(struct connection *connection)
{
    const struct net_host *host = &connection->request.host;
    struct buffer *out = &connection->up.out;

    buffer_append(out, BYTES(SOCKS_VERSION, SOCKS_CONNECT, 0));
    if (!host->is_address) {
        buffer_printf(out, "%c%c%s", SOCKS_NAME, (int)strlen(host->name), host->name);
    } else if (IN6_IS_ADDR_V4MAPPED(&host->address)) {
        buffer_append_byte(out, SOCKS_IPV4);
        buffer_append(out, &host->address.s6_addr32[3], 4);
    } else {
        buffer_append_byte(out, SOCKS_IPV6);
        buffer_append(out, &host->address, sizeof(host->address));
    }
    buffer_append(out, &(uint16_t){htons(host->port)}, sizeof(uint16_t));
    await(connection, FLOW_BYTES, SOCKS_REPLY_START, on_socks_reply);
}

static void refuse_login(struct connection *connection)
{
    connection_refuse(connection, PROXY_BAD_GATEWAY,
                      "the proxy in %s refuses the login, or does not speak SOCKS 5",
                      connection->hop->variable);
}

static void on_socks_login(struct connection *connection)
{
    if (connection->down.text.data[1] == 0)
        ask_socks(connection);
    else
        refuse_login(connection);
}

static void on_socks_method(struct connection *connection)
{
    const char *reply = connection->down.text.data, *login = connection->hop->login;

    if (reply[0] == SOCKS_VERSION && reply[1] == SOCKS_NO_LOGIN) {
        ask_socks(connection);
    } else if (reply[0] == SOCKS_VERSION && reply[1] == SOCKS_PASSWORD && login) {
        buffer_append(&connection->up.out, login, connection->hop->login_length);
        await(connection, FLOW_BYTES, 2, on_socks_login);
    } else {
        refuse_login(connection);
    }
}

void hop_ask_for_tunnel(struct connection *connection, connection_fn *opened)
{
    const struct upstream_hop *hop = connection->hop;
    struct buffer *out = &connection->up.out;

    connection->on_tunnel = opened;
    if (!hop->socks) {
        http_write_connect(&connection->request.host, hop->fields, out);
        await(connection, FLOW_HEAD, 0, on_http_reply);
        return;
    }
    if (hop->login)
        buffer_append(out, BYTES(SOCKS_VERSION, 2, SOCKS_NO_LOGIN, SOCKS_PASSWORD));
    else
        buffer_append(out, BYTES(SOCKS_VERSION, 1, SOCKS_NO_LOGIN));
    await(connection, FLOW_BYTES, 2, on_socks_method);
}
