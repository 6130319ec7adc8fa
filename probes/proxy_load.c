/* Times the proxy against socat as a relay, and against no relay at all, and then with ten times
 * the work. The servers are this program's own, on the loopback.
 *
 *   proxy_load                          run it in an empty directory, with HOME elsewhere
 *   proxy_load WAY PORT COUNT BYTES     the client; prints the microseconds that it took
 */
#include <arpa/inet.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "bench/routes.h"
#include "bench/table.h"
#include "policy/policy.h"

enum {
    ROUNDS = 5,
    GROWTH = 10,
};

enum way {
    WAY_DIRECT,
    WAY_TUNNEL,
    WAY_PLAIN,
};

struct load {
    const char *title;
    size_t count, bytes;
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int listen_anywhere(uint16_t *port)
{
    struct sockaddr_in address = loopback(0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        bench_die("cannot listen");
    *port = ntohs(address.sin_port);
    return fd;
}

static int connect_to(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        io_close(&fd);
    return fd;
}

/* Answers "GET /N" with N bytes, the head among them, and hangs up. */
static void *serve(void *listener)
{
    static char response[1 << 20] = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n";

    for (int fd; (fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        char request[512] = "";
        size_t left = read(fd, request, sizeof(request) - 1) > 0
                          ? strtoul(request + strlen("GET /"), NULL, 10)
                          : 0;

        while (left && io_write_all(fd, response, MIN(left, sizeof(response))) == 0)
            left -= MIN(left, sizeof(response));
    }
    return NULL;
}

static void fetch(enum way way, uint16_t port, size_t bytes)
{
    static char data[1 << 20];
    int fd = connect_to(way == WAY_DIRECT ? port : POLICY_PROXY_PORT);
    char origin[32] = "";
    size_t total = 0;

    if (way == WAY_TUNNEL && (dprintf(fd, "CONNECT localhost:%u HTTP/1.1\r\n\r\n", port) < 0 ||
                              read(fd, data, sizeof(data)) <= 0))
        bench_die("no tunnel");
    if (way == WAY_PLAIN)
        snprintf(origin, sizeof(origin), "http://localhost:%u", port);
    dprintf(fd, "GET %s/%zu HTTP/1.1\r\nHost: localhost\r\n\r\n", origin, bytes);
    for (ssize_t got; (got = read(fd, data, sizeof(data))) > 0;)
        total += (size_t)got;
    if (total != bytes)
        bench_die("got %zu bytes of %zu: %.200s", total, bytes, data);
    close(fd);
}

static double time_here(enum way way, uint16_t port, const struct load *load)
{
    uint64_t start_us = clock_now_us();

    for (size_t i = 0; i < load->count; i++)
        fetch(way, port, load->bytes);
    return (double)(clock_now_us() - start_us);
}

static double time_inside(struct execd_sandbox *sandbox, enum way way, uint16_t port,
                          const struct load *load)
{
    struct execd_result *result;
    struct execd_error error;
    char line[128];

    snprintf(line, sizeof(line), "\"$CLIENT\" %d %u %zu %zu", way, port, load->count, load->bytes);
    if (execd_run(sandbox, line, NULL, &result, &error) < 0)
        bench_die("%s", error.message);
    if (result->status)
        bench_die("%s", result->err.data);
    double us = strtod(result->out.data, NULL);
    execd_result_free(result);
    return us;
}

static struct execd_sandbox *open_sandbox(uint16_t port)
{
    struct execd_sandbox *sandbox;
    struct execd_error error;
    char self[PATH_MAX], name[32];

    snprintf(name, sizeof(name), "localhost:%u", port);
    if (!realpath("/proc/self/exe", self) || setenv("CLIENT", self, true) < 0)
        bench_die("cannot find this program");
    struct execd_sandbox_options options = {.size = sizeof(options),
                                            .read = WORDS(self),
                                            .env = WORDS("CLIENT"),
                                            .allow_domains = WORDS(name),
                                            .connect_ports = (const uint16_t[]){port, 0}};
    if (execd_sandbox_open(&options, &sandbox, &error) < 0)
        bench_die("%s", error.message);
    return sandbox;
}

/* With a buffer as large as the proxy's, in place of its default of 8 KiB. */
static pid_t start_socat(uint16_t target, uint16_t *port)
{
    char from[96], to[64];
    int fd = -1;

    close(listen_anywhere(port));
    snprintf(from, sizeof(from), "TCP4-LISTEN:%u,bind=127.0.0.1,reuseaddr,fork,nodelay", *port);
    snprintf(to, sizeof(to), "TCP4:127.0.0.1:%u,nodelay", target);
    pid_t pid = routes_start(WORDS("socat", "-b", "262144", from, to), -1, -1);
    for (int tries = 0; tries < 500 && (fd = connect_to(*port)) < 0; tries++)
        usleep(10000);
    if (fd < 0)
        bench_die("socat did not start");
    close(fd);
    return pid;
}

static void compare(struct execd_sandbox *sandbox, uint16_t port, uint16_t socat_port,
                    const struct load *load)
{
    static const char *const titles[] = {
        [WAY_DIRECT] = "`connect_port`", [WAY_TUNNEL] = "CONNECT", [WAY_PLAIN] = "plain HTTP"};
    double ours[COUNT_OF(titles)][ROUNDS], larger[ROUNDS];
    double socat[ROUNDS], direct[ROUNDS];
    struct load more = *load;

    *(load->count > 1 ? &more.count : &more.bytes) *= GROWTH;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t way = 0; way < COUNT_OF(titles); way++)
            ours[way][round] = time_inside(sandbox, (enum way)way, port, load);
        larger[round] = time_inside(sandbox, WAY_TUNNEL, port, &more);
        socat[round] = time_here(WAY_DIRECT, socat_port, load);
        direct[round] = time_here(WAY_DIRECT, port, load);
    }
    for (size_t way = 0; way < COUNT_OF(titles); way++)
        table_row(load->title, titles[way], routes_median(ours[way], ROUNDS), "socat",
                  routes_median(socat, ROUNDS), "");
    double tunnel_us = routes_median(ours[WAY_TUNNEL], ROUNDS);
    table_row("the same", "CONNECT", tunnel_us, "no relay", routes_median(direct, ROUNDS), "");
    table_growth_row("ten times that", "CONNECT", routes_median(larger, ROUNDS), tunnel_us);
}

int main(int argc, char **argv)
{
    static const struct load loads[] = {
        {"a download of 256 MiB", 1, (size_t)256 << 20},
        {"200 connections of 1 KiB", 200, 1024},
    };
    static int listener;
    uint16_t port, socat_port;
    pthread_t server;

    if (argc == 5) {
        struct load load = {"", strtoul(argv[3], NULL, 10), strtoul(argv[4], NULL, 10)};

        printf("%.0f\n", time_here((enum way)strtoul(argv[1], NULL, 10),
                                   (uint16_t)strtoul(argv[2], NULL, 10), &load));
        return 0;
    }
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);
    listener = listen_anywhere(&port);
    if (pthread_create(&server, NULL, serve, &listener) != 0)
        bench_die("cannot start the server");
    struct execd_sandbox *sandbox = open_sandbox(port);
    pid_t socat = start_socat(port, &socat_port);
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        compare(sandbox, port, socat_port, &loads[i]);
    kill(socat, SIGTERM);
    waitpid(socat, NULL, 0);
    execd_sandbox_close(sandbox);
    return 0;
}
