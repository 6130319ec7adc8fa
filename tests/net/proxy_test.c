#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/proxy.h"
#include "rig.h"

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"
#define CLOSING "Connection: close\r\n\r\n"

static void allow(const char *const *names)
{
    rig.grants[0].network.allow_domains = names;
    rig_start();
}

static int ask_for_tunnel(int view, const char *host)
{
    return rig_ask(view, format("CONNECT %s HTTP/1.1\r\n\r\n", host));
}

static void assert_joined(int a, int b)
{
    rig_send(a, "ping");
    rig_expect(b, "ping");
    rig_send(b, "pong");
    rig_expect(a, "pong");
}

static void assert_reaches(int view, const char *host, int listener)
{
    int client = ask_for_tunnel(view, host);

    rig_expect(client, ESTABLISHED);
    assert_joined(client, rig_accept(listener));
}

static void assert_refused(int view, const char *host, const char *reason)
{
    int before = rig.denial_count;
    const char *response = rig_read_to_end(ask_for_tunnel(view, host));

    assert_contains(response, "HTTP/1.1 403 ");
    assert_contains(response, reason);
    assert_int_equal(rig.denial_count, before + 1);
    assert_contains(rig.denied_reason, reason);
    assert_int_equal(rig.denied_pid, getpid());
}

static void a_tunnel_carries_early_bytes_and_each_end(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    allow(NAMES("site.test"));
    assert_int_equal(rig_proxy(), 0);
    int client = rig_ask(0, "CONNECT Site.Test.:443 HTTP/1.1\r\nHost: x\r\n\r\nearly");
    shutdown(client, SHUT_WR);
    int server = rig_accept(listener);
    assert_string_equal(rig_read_to_end(server), "early");
    rig_send(server, "late");
    rig_close(server);
    assert_string_equal(rig_read_to_end(client), ESTABLISHED "late");
    assert_contains(read_file("audit"), "{\"host\":\"site.test\",\"port\":443,\"policy\":\"floor\","
                                        "\"allowed\":true,\"reason\":\"site.test\"");
}

static void a_reset_is_not_passed_on_as_a_clean_end(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    allow(NAMES("site.test"));
    int client = ask_for_tunnel(0, "site.test:443"), server = rig_accept(listener);
    rig_expect(client, ESTABLISHED);
    assert_int_equal(send(server, "a!", 2, MSG_OOB), 2);
    rig_send(server, "b");
    rig_expect(client, "ab");
    setsockopt(server, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    rig_close(server);
    assert_string_equal(rig_read_to_end(client), "<ECONNRESET>");
}

static size_t send_pattern(int fd, size_t from)
{
    unsigned char bytes[32 * 1024];

    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (unsigned char)((from + i) % 251);
    ssize_t sent = write(fd, bytes, sizeof(bytes));
    assert_true(sent > 0);
    return (size_t)sent;
}

static void a_stalled_reader_loses_nothing_and_delays_nobody(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");
    unsigned char bytes[7001];
    size_t sent = 0, received = 0;

    (void)state;
    allow(NAMES("site.test"));
    int client = ask_for_tunnel(0, "site.test:443"), server = rig_accept(listener);
    rig_expect(client, ESTABLISHED);
    while (rig_ready(server, POLLOUT, 200)) {
        sent += send_pattern(server, sent);
        assert_true(sent < (size_t)256 << 20);
    }
    assert_reaches(0, "site.test:443", listener);
    rig_close(server);
    for (ssize_t got = 1; got > 0 && rig_ready(client, POLLIN, RIG_PATIENCE_MS);) {
        got = read(client, bytes, sizeof(bytes));
        for (ssize_t i = 0; i < got; i++) {
            if (bytes[i] != received++ % 251)
                fail_msg("byte %zu is wrong", received);
        }
    }
    assert_int_equal(received, sent);
}

static void a_server_in_the_clients_own_view_needs_no_grant(void **state)
{
    int inside = rig_listen(0, "127.0.0.2:8000"), named = rig_listen(0, "[::1]:8001");

    (void)state;
    rig_listen(RIG_HOST, "127.0.0.1:8002");
    rig_start();
    assert_reaches(0, "127.0.0.2:8000", inside);
    assert_reaches(0, "[::1]:8001", named);
    assert_reaches(0, "app.localhost:8001", named);
    assert_refused(1, "127.0.0.2:8000", "network.allow_domain of git");
    assert_refused(0, "localhost:8002", "--connect-port 8002");
    assert_refused(0, "localhost:3128", "refused");
    assert_refused(0, "site.test:8001", "--allow-domain site.test");
}

static void each_view_has_its_own_list(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    rig.grants[0].network.allow_domains = NAMES("site.test:443");
    assert_int_equal(net_attach(rig.net, 0, 0, rig.net_fds[0], &(int){-1}, NULL), 0);
    assert_refused(0, "www.site.test:443", "allow it with --allow-domain www.site.test");
    assert_refused(0, "site.test:22", "connection to site.test:22 refused");
    assert_refused(0, RIG_PUBLIC ":443", "--allow-domain " RIG_PUBLIC);
    rig.grants[1].network.allow_domains = NAMES("*.site.test");
    rig_start();
    assert_refused(1, "site.test:443", "add \"site.test\" to network.allow_domain of git");
    assert_false(rig_ready(listener, POLLIN, 0));
    assert_reaches(0, "site.test:443", listener);
    assert_reaches(1, "www.site.test:443", listener);
    assert_contains(read_file("audit"), "\"policy\":\"git\",\"allowed\":false");
}

static void inner_addresses_need_a_grant_of_their_own(void **state)
{
    int local = rig_listen(RIG_HOST, "127.0.0.1:80"),
        inner = rig_listen(RIG_HOST, RIG_PRIVATE ":80");
    int outer = rig_listen(RIG_HOST, RIG_PUBLIC ":80");

    (void)state;
    rig.grants[1].network.allow_domains = NAMES("*.test", "10.0.0.0/8");
    rig.grants[1].network.connect_ports = PORTS(80);
    allow(NAMES("*"));
    assert_refused(0, "intranet.test:80",
                   "it resolves to the private address " RIG_PRIVATE
                   "; allow it with --allow-domain " RIG_PRIVATE ":80");
    assert_refused(0, "local.test:80",
                   "loopback address 127.0.0.1; allow it with --connect-port 80");
    assert_refused(0, "[::ffff:127.0.0.1]:80", "--connect-port 80");
    assert_reaches(0, "mixed.test:80", outer);
    assert_false(rig_ready(local, POLLIN, 0) || rig_ready(inner, POLLIN, 0));
    assert_reaches(1, "intranet.test:80", inner);
    assert_reaches(1, "local.test:80", local);
    assert_refused(1, "local.test:81", "add 81 to network.connect_port of git");
}

static int silent_name_server(void)
{
    struct sockaddr_in address = {AF_INET, htons(53), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}

static void only_allowed_names_are_looked_up_and_none_blocks(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443"), names = silent_name_server();

    (void)state;
    allow(NAMES("site.test", "slow.test"));
    assert_refused(0, "secret.other.test:443", "refused");
    assert_false(rig_ready(names, POLLIN, 0));
    int waiting = ask_for_tunnel(0, "slow.test:443");
    assert_true(rig_ready(names, POLLIN, RIG_PATIENCE_MS));
    assert_reaches(0, "site.test:443", listener);
    assert_false(rig_ready(waiting, POLLIN, 0));
    close(names);
}

static void a_name_that_moves_inward_is_checked_again(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    allow(NAMES("site.test"));
    assert_reaches(0, "site.test:443", listener);
    assert_reaches(0, "site.test:443", listener);
    write_file("hosts", RIG_PRIVATE " site.test\n"); /* the rig has it mounted */
    usleep(1100000);
    assert_refused(0, "site.test:443", "private address");
    assert_refused(0, "site.test:443", "private address");
}

static void a_plain_request_is_one_exchange(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":80");

    (void)state;
    allow(NAMES("site.test"));
    int client = rig_ask(0, "POST http://site.test?q HTTP/1.1\r\nhost: other.test\r\nA: b\n"
                            "Proxy-Connection: keep-alive\r\nContent-Length: 4\r\n\r\n");
    int server = rig_accept(listener);
    rig_expect(server,
               "POST /?q HTTP/1.1\r\nHost: site.test\r\nA: b\r\nContent-Length: 4\r\n" CLOSING);
    rig_send(server, "HTTP/1.1 100 Continue\r\n\r\n");
    rig_expect(client, "HTTP/1.1 100 Continue\r\n\r\n");
    rig_send(client, "bodyGET http://other.test/ HTTP/1.1\r\n\r\n");
    rig_send(server, "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok");
    rig_expect(client, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n" CLOSING "ok");
    shutdown(client, SHUT_WR);
    assert_string_equal(rig_read_to_end(server), "body");
}

static void fields_for_one_connection_go_no_further(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":80");

    (void)state;
    allow(NAMES("site.test"));
    int client =
        rig_ask(0, "\r\n\r\n\r\nOPTIONS http://site.test HTTP/1.1\r\nA: 1\r\nB: 2\r\nC: 3\r\n"
                   "Connection: a, ,Content-Length\r\nTE: trailers\r\nconnection: c\r\n"
                   "Content-Length: 1\r\n\r\nx");
    int server = rig_accept(listener);
    rig_expect(server,
               "OPTIONS * HTTP/1.1\r\nHost: site.test\r\nB: 2\r\nContent-Length: 1\r\n" CLOSING
               "x");
    rig_send(server, "HTTP/1.1 103 Hints\r\nConnection: a\r\nA: 1\r\nLink: </s>\r\n\r\n"
                     "HTTP/1.1 200 OK\r\nConnection: b\r\nB: 1\r\n 2\r\nC : 3\r\n 4\r\n"
                     "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n");
    rig_close(server);
    assert_string_equal(rig_read_to_end(client),
                        "HTTP/1.1 103 Hints\r\nLink: </s>\r\n\r\nHTTP/1.1 200 OK\r\nC: 3 4\r\n"
                        "Transfer-Encoding: chunked\r\n" CLOSING "0\r\n\r\n");
}

static void only_responses_that_the_client_can_take_reach_it(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":80");

    (void)state;
    allow(NAMES("site.test"));
    int client = rig_ask(0, "GET http://site.test/ HTTP/1.0\r\n\r\n");
    rig_send(rig_accept(listener), "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\n\r\n");
    rig_expect(client, "HTTP/1.1 204 None\r\n" CLOSING);
    client = rig_ask(0, "GET http://site.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n");
    rig_send(rig_accept(listener), "HTTP/1.1 101 Switching Protocols\r\n\r\n");
    rig_expect(client, "HTTP/1.1 502 ");
}

static void all_proxy_serves_where_no_other_is_set(void **state)
{
    int general = rig_listen(RIG_HOST, "127.0.0.1:8080"),
        plain = rig_listen(RIG_HOST, "127.0.0.1:8081");

    (void)state;
    rig.policy.upstream_proxy = NAMES("ALL_PROXY=127.0.0.1:8080", "http_proxy=127.0.0.1:8081");
    allow(NAMES("site.test"));
    ask_for_tunnel(0, "site.test:443");
    rig_expect(rig_accept(general), "CONNECT site.test:443 ");
    rig_ask(0, "GET https://site.test/ HTTP/1.1\r\n\r\n");
    rig_expect(rig_accept(general), "CONNECT site.test:443 ");
    rig_ask(0, "GET http://site.test/ HTTP/1.1\r\n\r\n");
    rig_expect(rig_accept(plain), "GET http://site.test/ ");
}

static void bad_requests_and_dead_servers_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"GET / HTTP/1.1\r\n\r\n", "this is a proxy"},
        {"GET ftp://site.test/ HTTP/1.1\r\n\r\n", "use CONNECT"},
        {"GET https://site.test/ HTTP/1.1\r\n\r\n", "cannot reach site.test:443"},
        {"GET http://site.test/ HTTP/1.1\r\nConnection: a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a\r\n"
         "Connection: a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a\r\n\r\n",
         "too many options"},
        {"GET http://site.test@other.test/ HTTP/1.1\r\n\r\n", "only letters"},
        {"CONNECT site.test HTTP/1.1\r\n\r\n", "needs a port"},
        {"\x16\x03\x01\r\n\r\n", "not an HTTP request"},
        {"GET http://site.test/ HTTP/1.1\r\nA : b\r\n\r\n", "name is malformed"},
        {"GET http://site.test/ HTTP/1.1\r\nA: b\rc\r\n\r\n", "line is malformed"},
        {"PUT http://site.test/ HTTP/1.1\r\nContent-Length: +1\r\n\r\n", "not a number"},
        {"PUT http://site.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: "
         "chunked\r\n\r\n",
         "given twice"},
        {"PUT http://site.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n",
         "longer than it says"},
        {"CONNECT site.test:81 HTTP/1.1\r\n\r\n", "cannot reach site.test:81: Connection refused"},
        {"CONNECT no.site.test:80 HTTP/1.1\r\n\r\n", "cannot reach no.site.test:80: "},
    };
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":80");

    (void)state;
    allow(NAMES("site.test", "no.site.test"));
    int client = rig_ask(0, "GET http://site.test/ HTTP/1.1\r\n\r\n");
    rig_close(rig_accept(listener));
    assert_contains(rig_read_to_end(client), "site.test hung up without a response");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(rig_read_to_end(rig_ask(0, cases[i][0])), cases[i][1]);
    assert_contains(rig_read_to_end(rig_ask(0, format("GET %0*d", HTTP_MAX_HEAD_BYTES, 0))),
                    "at most 65536 bytes");
    assert_int_equal(rig.denial_count, 0);
}

static void idle_clients_fill_only_their_own_view(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443"), idle = -1;

    (void)state;
    rig.grants[1].network.allow_domains = NAMES("site.test");
    allow(NAMES("site.test"));
    for (int i = 0; i < PROXY_MAX_CONNECTIONS; i++)
        idle = rig_ask(0, "CONNECT site.test:443 HT");
    assert_contains(rig_read_to_end(ask_for_tunnel(0, "site.test:443")),
                    "at most 1024 connections");
    assert_reaches(1, "site.test:443", listener);
    rig_send(idle, "TP/1.1\r\n\r\n");
    rig_expect(idle, ESTABLISHED);
}

static void the_users_proxy_gets_only_what_is_allowed(void **state)
{
    int upstream = rig_listen(RIG_HOST, "127.0.0.1:8080");
    int direct = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    rig.policy.upstream_proxy = NAMES("HTTPS_PROXY=http://me:p%40ss@localhost:8080/",
                                      "http_proxy=127.0.0.1:8080", "no_proxy=x, .site.test");
    allow(NAMES("*.test"));
    assert_refused(0, "other.example:443", "--allow-domain other.example");
    /* The first look-up loads the resolver, and only this one has no short deadline. */
    assert_reaches(0, "www.site.test:443", direct);
    assert_refused(0, "mixed.test:443", "private address");
    assert_false(rig_ready(upstream, POLLIN, 0));

    int client = ask_for_tunnel(0, "far.test:443"), hop = rig_accept(upstream);
    rig_expect(hop, "CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\n"
                    "Proxy-Authorization: Basic bWU6cEBzcw==\r\n\r\n");
    rig_send(hop, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nVia: x\r\n\r\nhello");
    rig_expect(client, ESTABLISHED "hello");
    assert_joined(client, hop);

    client = ask_for_tunnel(0, "far.test:443");
    rig_send(rig_accept(upstream), "HTTP/1.1 407 Who\r\n\r\n");
    assert_contains(rig_read_to_end(client), "the proxy in HTTPS_PROXY answered 407 for far.test");
    client = rig_ask(0, "GET http://far.test/ HTTP/1.1\r\n\r\n");
    rig_send(rig_accept(upstream), "HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\n\r\n");
    assert_contains(rig_read_to_end(client), "the proxy in http_proxy answered 407 for far.test");

    client =
        rig_ask(0, "PUT http://far.test/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                   "A;x=y\r\n0123456789\r\n0\r\n\r\nGET http://other.example/ HTTP/1.1\r\n\r\n");
    shutdown(client, SHUT_WR);
    assert_string_equal(rig_read_to_end(rig_accept(upstream)),
                        "PUT http://far.test/a HTTP/1.1\r\nHost: far.test\r\n"
                        "Transfer-Encoding: chunked\r\n" CLOSING "a\r\n0123456789\r\n0\r\n\r\n");
}

static void a_proxy_that_cannot_be_used_is_not_bypassed(void **state)
{
    int direct = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    rig.policy.upstream_proxy = NAMES("https_proxy=socks4://me:secret@127.0.0.1:1080");
    allow(NAMES("site.test"));
    const char *response = rig_read_to_end(ask_for_tunnel(0, "site.test:443"));
    assert_contains(response, "cannot use the proxy in https_proxy: only an http://");
    assert_null(strstr(response, "secret"));
    assert_false(rig_ready(direct, POLLIN, 0));
}

static void ports_are_forwarded_both_ways(void **state)
{
    int database = rig_listen(RIG_HOST, "127.0.0.1:5432"), site = rig_listen(0, "127.0.0.1:3000");

    (void)state;
    rig.grants[0].network.connect_ports = PORTS(5432, 5432, 5433);
    rig.grants[0].network.open_ports = rig.grants[1].network.open_ports = PORTS(3000);
    rig_start();
    int client = rig_connect(0, "127.0.0.1:5432");
    assert_joined(client, rig_accept(database));
    client = rig_connect(RIG_HOST, "127.0.0.1:3000");
    assert_joined(client, rig_accept(site));
    assert_string_equal(rig_read_to_end(rig_connect(0, "127.0.0.1:5433")), "<ECONNRESET>");
    assert_string_equal(rig_read_to_end(rig_connect(1, "127.0.0.1:5432")), "<ECONNREFUSED>");
    assert_string_equal(rig_read_to_end(rig_connect(RIG_HOST, RIG_PUBLIC ":3000")),
                        "<ECONNREFUSED>");
    assert_contains(read_file("audit"), "\"reason\":\"open_port\",\"event\":\"port\"");
}

static void ports_that_cannot_be_served_are_named(void **state)
{
    struct policy_network *network = &rig.grants[0].network;
    struct execd_error error;

    (void)state;
    rig_listen(RIG_HOST, "127.0.0.1:3000");
    network->open_ports = PORTS(3001, 3000);
    assert_int_equal(net_attach(rig.net, 0, 0, rig.net_fds[0], &(int){-1}, &error), -EADDRINUSE);
    assert_contains(error.message, "port 3000 of the host's loopback");
    rig_listen(RIG_HOST, "127.0.0.1:3001");
    network->open_ports = network->connect_ports = PORTS(POLICY_PROXY_PORT);
    network->proxied = false;
    assert_int_equal(net_attach(rig.net, 0, 0, rig.net_fds[0], &(int){-1}, &error), -EINVAL);
    assert_contains(error.message, "both an open_port and a connect_port");
    network->proxied = true;
    assert_int_equal(net_attach(rig.net, 0, 0, rig.net_fds[0], &(int){-1}, &error), -EINVAL);
    assert_contains(error.message, "the sandbox's proxy has it");
}

static void a_killed_proxy_is_replaced(void **state)
{
    int listener = rig_listen(RIG_HOST, RIG_PUBLIC ":443");

    (void)state;
    allow(NAMES("site.test"));
    assert_reaches(0, "site.test:443", listener);
    pid_t pid = rig_proxy();
    assert_true(pid > 0 && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
    net_reaped(rig.net, pid);
    assert_reaches(0, "site.test:443", listener);
    assert_refused(0, "other.test:443", "refused");
}

static void what_a_job_sent_last_is_delivered(void **state)
{
    int listener = rig_listen(RIG_HOST, "127.0.0.1:5432");

    (void)state;
    rig.grants[0].network.connect_ports = PORTS(5432);
    rig_start();
    int client = rig_connect(0, "127.0.0.1:5432");
    rig_send(client, "last words");
    rig_close(client);
    net_destroy(rig.net);
    rig.net = NULL;
    assert_string_equal(rig_read_to_end(rig_accept(listener)), "last words");
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_tunnel_carries_early_bytes_and_each_end),
        RIG_TEST(a_reset_is_not_passed_on_as_a_clean_end),
        RIG_TEST(a_stalled_reader_loses_nothing_and_delays_nobody),
        RIG_TEST(a_server_in_the_clients_own_view_needs_no_grant),
        RIG_TEST(each_view_has_its_own_list),
        RIG_TEST(inner_addresses_need_a_grant_of_their_own),
        RIG_TEST(only_allowed_names_are_looked_up_and_none_blocks),
        RIG_TEST(a_name_that_moves_inward_is_checked_again),
        RIG_TEST(a_plain_request_is_one_exchange),
        RIG_TEST(fields_for_one_connection_go_no_further),
        RIG_TEST(only_responses_that_the_client_can_take_reach_it),
        RIG_TEST(all_proxy_serves_where_no_other_is_set),
        RIG_TEST(bad_requests_and_dead_servers_are_explained),
        RIG_TEST(idle_clients_fill_only_their_own_view),
        RIG_TEST(the_users_proxy_gets_only_what_is_allowed),
        RIG_TEST(a_proxy_that_cannot_be_used_is_not_bypassed),
        RIG_TEST(ports_are_forwarded_both_ways),
        RIG_TEST(ports_that_cannot_be_served_are_named),
        RIG_TEST(a_killed_proxy_is_replaced),
        RIG_TEST(what_a_job_sent_last_is_delivered),
    };

    return cmocka_run_group_tests(tests, rig_enter, NULL);
}
