#include "routes.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"

void bench_die(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(1);
}

const char *bench_required(const char *variable)
{
    const char *value = getenv(variable);

    if (!value)
        bench_die("%s is not set", variable);
    return value;
}

void bench_enter(const char *name)
{
    static char home[PATH_MAX], path[PATH_MAX], first[PATH_MAX];
    char value[4 * PATH_MAX];

    if (!*first && getcwd(first, sizeof(first))) {
        snprintf(home, sizeof(home), "%s", bench_required("HOME"));
        snprintf(path, sizeof(path), "%s", bench_required("PATH"));
    }
    snprintf(value, sizeof(value), "%s-%s", home, name ? name : "");
    setenv("HOME", name ? value : home, 1);
    snprintf(value, sizeof(value), "%1$s/.local/bin:%1$s/.cargo/bin:%2$s", bench_required("HOME"),
             path);
    setenv("PATH", name ? value : path, 1);
    snprintf(value, sizeof(value), "%s%s%s", first, name ? "-" : "", name ? name : "");
    mkdir(value, 0755);
    if (chdir(value) < 0)
        bench_die("cannot enter %s", value);
}

static int null_device(void)
{
    static int fd = -1;

    if (fd < 0)
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    return fd;
}

/* vfork, because posix_spawn's own work would flatter us. */
pid_t routes_start(const char *const *argv, int in, int out)
{
    const int streams[] = {in < 0 ? null_device() : in, out < 0 ? null_device() : out,
                           null_device()};
    /* NOLINTBEGIN(clang-analyzer-*fork) */
    pid_t pid = vfork();

    if (pid == 0) {
        for (int fd = 0; fd < 3; fd++)
            dup2(streams[fd], fd);
        execvp(argv[0], (char *const *)argv);
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    if (pid < 0)
        bench_die("cannot start %s", argv[0]);
    return pid;
}

void routes_finish(pid_t pid, const char *name)
{
    int status;

    if (waitpid(pid, &status, 0) < 0 || status != 0)
        bench_die("%s failed", name);
}

void route_program(const struct route *route)
{
    routes_finish(routes_start(route->argv, -1, -1), route->line ? route->line : route->argv[0]);
}

void route_bare_pipeline(const struct route *route)
{
    pid_t pids[3];
    int in = -1;

    for (size_t i = 0; i < COUNT_OF(pids); i++) {
        int ends[] = {-1, -1};

        if (i + 1 < COUNT_OF(pids) && io_pipe(ends) < 0)
            bench_die("no pipe");
        pids[i] = routes_start(route->argv, in, ends[1]);
        io_close(&in);
        io_close(&ends[1]);
        in = ends[0];
    }
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        routes_finish(pids[i], route->argv[0]);
}

void route_bare_count(const struct route *route)
{
    int ends[2];

    if (io_pipe(ends) < 0 || fcntl(ends[0], F_SETPIPE_SZ, 1 << 20) < 0)
        bench_die("no pipe of 1 MiB");
    pid_t writer = routes_start(WORDS("cat", route->line), -1, ends[1]);
    pid_t reader = routes_start(WORDS("wc", "-l"), ends[0], -1);
    io_close_all(ends, 2);
    routes_finish(writer, "cat");
    routes_finish(reader, "wc");
}

static struct execd_result *run_line(const struct route *route)
{
    struct execd_job_options options = route->options;
    struct execd_result *result;
    struct execd_error error;

    options.size = sizeof(options);
    options.timeout_ms = 60000;
    if (execd_run(route->sandbox, route->line, &options, &result, &error) < 0)
        bench_die("%s: %s", route->line, error.message);
    if (result->status != 0)
        bench_die("%s: status %d: %s", route->line, result->status, result->err.data);
    return result;
}

void route_library(const struct route *route)
{
    execd_result_free(run_line(route));
}

static void look_at_pages(const volatile char *data, size_t length)
{
    for (size_t at = 0; at < length; at += 4096)
        (void)data[at];
}

void route_library_read(const struct route *route)
{
    struct execd_result *result = run_line(route);

    look_at_pages(result->out.data, result->out.length);
    execd_result_free(result);
}

void route_popen(const struct route *route)
{
    enum {
        CHUNK_BYTES = 65536
    };
    FILE *stream = popen(route->line, "r"); /* NOLINT(cert-env33-c) */
    struct buffer text = {0};

    for (size_t got = 1; stream && got && buffer_reserve(&text, CHUNK_BYTES);) {
        got = fread(text.data + text.length, 1, CHUNK_BYTES, stream);
        text.length += got;
        if (text.length >= route->options.max_output_bytes)
            text.length = route->options.max_output_bytes / 2;
    }
    if (!stream || pclose(stream) != 0 || text.failed)
        bench_die("popen failed");
    look_at_pages(text.data, text.length);
    buffer_free(&text);
}

void route_socket(const struct route *route)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int streams[] = {null_device(), null_device(), null_device()};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(streams))];
    } control = {.header = {CMSG_LEN(sizeof(streams)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr hello = {.msg_iov = &(struct iovec){"\1", 1},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof(control)};
    char request[512], reply[9];
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int length = snprintf(request + 4, sizeof(request) - 4,
                          "{\"command\":\"%s\",\"cwd\":\"/\",\"timeout_ms\":60000}", route->line);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", route->socket_path);
    memcpy(CMSG_DATA(&control.header), streams, sizeof(streams));
    memcpy(request, &(uint32_t){htonl((uint32_t)length)}, 4);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        sendmsg(fd, &hello, 0) != 1 || io_write_all(fd, request, (size_t)length + 4) < 0 ||
        recv(fd, reply, sizeof(reply), MSG_WAITALL) != sizeof(reply) ||
        memcmp(reply, "\4\0\0\0\4\0\0\0\0", sizeof(reply)) != 0)
        bench_die("the daemon failed to run %s", route->line);
    close(fd);
}

void routes_mcp_exchange(const struct route *route, const char *request, const char *expected)
{
    char reply[16384] = "";

    fprintf(route->requests, "%s\n", request);
    if (fflush(route->requests) != 0 ||
        (expected && (!fgets(reply, sizeof(reply), route->replies) || !strstr(reply, expected))))
        bench_die("the MCP server answered: %s", reply);
}

void route_mcp(const struct route *route)
{
    static _Atomic unsigned id = 1;
    char request[512];

    snprintf(request, sizeof(request),
             "{\"jsonrpc\":\"2.0\",\"id\":%u,\"method\":\"tools/call\",\"params\":{\"name\":"
             "\"run_command\",\"arguments\":{\"command\":\"%s\"%s}}}",
             ++id, route->line, route->arguments ? route->arguments : "");
    routes_mcp_exchange(route, request, "\"exit_code\":0");
}

pid_t routes_start_daemon(const char *program, const char *option)
{
    pid_t pid = routes_start(WORDS(program, "serve", "--socket", SOCKET_PATH, option), -1, -1);

    for (int tries = 0; access(SOCKET_PATH, F_OK) < 0 && tries < 500; tries++)
        usleep(10000);
    usleep(100000);
    return pid;
}

pid_t routes_start_mcp(const char *program, const char *option, struct route *route)
{
    int in[2], out[2];

    if (io_pipe(in) < 0 || io_pipe(out) < 0)
        bench_die("no pipe");
    pid_t pid = routes_start(WORDS(program, "mcp", option), in[0], out[1]);
    io_close_all((int[]){in[0], out[1]}, 2);
    route->requests = fdopen(in[1], "w");
    route->replies = fdopen(out[0], "r");
    routes_mcp_exchange(route,
                        "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{"
                        "\"protocolVersion\":\"2025-11-25\",\"capabilities\":{},\"clientInfo\":{"
                        "\"name\":\"bench\",\"version\":\"1\"}}}",
                        "serverInfo");
    routes_mcp_exchange(route, "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}",
                        NULL);
    return pid;
}

void routes_stop(pid_t pid)
{
    kill(pid, SIGTERM);
    waitpid(pid, NULL, 0);
}

struct caller {
    const struct route *route;
    size_t jobs;
};

static void *call_many(void *context)
{
    const struct caller *caller = context;

    for (size_t i = 0; i < caller->jobs; i++)
        caller->route->run(caller->route);
    return NULL;
}

double routes_time_callers(const struct route *route, size_t jobs_each)
{
    struct caller caller = {route, jobs_each};
    pthread_t threads[CALLERS];
    uint64_t started_us = clock_now_us();

    for (size_t i = 0; i < CALLERS; i++)
        pthread_create(&threads[i], NULL, call_many, &caller);
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    return (double)(clock_now_us() - started_us) / (double)(CALLERS * jobs_each);
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

double routes_median(double *samples, size_t count)
{
    qsort(samples, count, sizeof(*samples), compare);
    return samples[count / 2];
}

void routes_measure(struct route *const *routes, size_t rounds, size_t burst)
{
    size_t count = 1, each = rounds * burst;

    while (routes[count])
        count++;
    double *samples = calloc(count * each, sizeof(*samples));
    if (!samples)
        bench_die("out of memory");
    for (size_t first = 0; first < each; first += burst) {
        for (size_t i = 0; i < count; i++) {
            /* Let the kernel finish the last route's deferred work, such as freeing namespaces. */
            usleep(20000);
            for (size_t run = first; run < first + burst; run++) {
                if (routes[i]->pause_ms)
                    usleep(routes[i]->pause_ms * 1000);
                uint64_t started_us = clock_now_us();

                routes[i]->run(routes[i]);
                samples[i * each + run] = (double)(clock_now_us() - started_us);
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        routes[i]->median_us = routes_median(samples + i * each, each);
    free(samples);
}
