/* A connection through the proxy, from its client's first byte to its server's last. The server is
 * a socket pair, and no name is looked up. The parts are $all_proxy, $no_proxy, and what the client
 * and the server send. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "net/proxy.h"

enum {
    MAX_INPUT_BYTES = 64 * 1024, /* a socket takes this much without a reader */
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK,
};

static struct dial {
    dial_done_fn *done;
    void *context;
} pending;

struct dial *dial_start(struct event_base *base, const struct endpoint *endpoints, size_t count,
                        dial_done_fn *done, void *context)
{
    (void)base, (void)endpoints, (void)count;
    pending = (struct dial){done, context};
    return &pending;
}

void dial_cancel(struct dial *dial)
{
    if (dial)
        dial->done = NULL;
}

int resolve_start(struct resolver *resolver, const struct net_host *host, struct resolve_wait *wait)
{
    (void)resolver, (void)host;
    wait->done(wait, &(struct resolve_answer){.count = 1, .addresses = {IN6ADDR_LOOPBACK_INIT}});
    return 0;
}

void resolve_cancel(struct resolve_wait *wait)
{
    (void)wait;
}

void proxy_check_done(struct proxy *proxy)
{
    (void)proxy;
}

void proxy_deny(struct connection *connection)
{
    connection_refuse(connection, "403 Forbidden", "%s", buffer_string(&connection->denial));
}

int proxy_audit(const struct connection *connection, bool allowed, const char *reason, pid_t pid)
{
    (void)connection, (void)allowed, (void)reason, (void)pid;
    return 0;
}

static void open_peer(struct content bytes, int ends[2])
{
    assert(io_socket_pair(SOCKET_TYPE, ends) == 0);
    assert(io_write_all(ends[0], bytes.data, bytes.length) == 0 && shutdown(ends[0], SHUT_WR) == 0);
}

static void drain(int fd, struct buffer *into)
{
    char bytes[4096];

    for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
        buffer_append(into, bytes, (size_t)got);
}

/* The connection must end by itself, and the client get nothing but a response. */
void fuzz_exchange(struct fuzz *in)
{
    static struct proxy proxy;
    static const uint16_t no_ports[1];
    struct proxy_view view = {.network = {false, true, WORDS("*", "[::1]"), WORDS("*.denied"),
                                          no_ports, no_ports, no_ports}};
    struct proxy_listener listener = {.proxy = &proxy, .view = &view};
    struct buffer answer = {.arena = in->arena}, asked = {.arena = in->arena};
    int client[2], server[2];

    if (in->size > MAX_INPUT_BYTES)
        return;
    if (!proxy.base)
        assert((proxy.base = event_base_new()) && flow_pipe_open(&proxy.pipe) == 0);
    signal(SIGPIPE, SIG_IGN);
    setenv("all_proxy", fuzz_part(in).data, 1);
    setenv("no_proxy", fuzz_part(in).data, 1);
    assert(upstream_load(&proxy.upstream, in->arena));
    open_peer(fuzz_part(in), client);
    open_peer(fuzz_part(in), server);
    request_serve(connection_create(&listener, client[1]));
    for (size_t turn = 0; listener.connection_count; turn++) {
        assert(turn < MAX_INPUT_BYTES);
        event_base_loop(proxy.base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
        struct dial dial = pending;
        pending.done = NULL;
        if (dial.done)
            dial.done(dial.context, io_take(&server[1]));
        drain(client[0], &answer);
        drain(server[0], &asked);
    }
    assert(!answer.length || text_after(buffer_string(&answer), "HTTP/1."));
    close(client[0]);
    close(server[0]);
    io_close(&server[1]);
}
