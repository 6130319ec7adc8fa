/* agent-sandbox mcp: the server's streams, and its start and end. */
#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/limit.h"
#include "cli/agent.h"
#include "control.h"
#include "jobs/overflow.h"
#include "policy/path.h"
#include "tools.h"

enum {
    PATIENCE_MS = 50000, /* clients usually give up after 60 s */
    READ_BYTES = 64 * 1024,
    BACKLOG_BYTES = 8 << 20, /* with this much unsent, no further request is taken */
    FLUSH_MS = 2000,
};

/* After end of input: for calls under way to finish, and then for jobs to die. */
static const struct timeval last_calls = {.tv_usec = 500000}, last_jobs = {.tv_sec = 3};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct server {
    struct rpc_server rpc;
    struct tools tools;
    struct evbuffer *unsent;
    struct buffer unread;
    size_t searched; /* how much of `unread` has no newline */
    bool skipping;   /* through a message that is too long */
    struct outline skipped;
    bool input_ended, stopping;
    int status;
    struct event *readable, *writable, *timer, *signals[COUNT_OF(ending_signals)];
};

static const char usage[] =
    "usage: agent-sandbox mcp [--detach-after DURATION] [sandbox options]\n\n"
    "Serves the Model Context Protocol on standard input and output.\n\n"
    "  --detach-after D   a call with no timeout returns a job id after this long (50s)\n";

/* ---- Ending ---- */

static void stop(struct server *server)
{
    struct jobs_table *jobs = &server->tools.jobs;
    struct jobs_entry *job;

    if (server->stopping || jobs->running_count == 0 || event_add(server->timer, &last_jobs) < 0)
        event_base_loopbreak(jobs->base);
    server->input_ended = server->stopping = true;
    event_del(server->readable);
    TAILQ_FOREACH (job, &jobs->all, in_all)
        jobs_stop(job, -1);
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    stop(context);
}

static void hear(struct jobs_entry *job, enum jobs_news news)
{
    struct server *server = CONTAINER_OF(job->table, struct server, tools.jobs);

    if (news == JOBS_LINE_ENDED || news == JOBS_ENDED)
        access_remember(&server->tools.access, job);
    if (news == JOBS_ENDED && server->input_ended && job->table->running_count == 0)
        event_base_loopbreak(job->table->base);
}

static void give_up(struct server *server, const char *step, int code)
{
    if (code != EPIPE && code != ECONNRESET && !server->status)
        server->status = cli_fail("%s: %s", step, strerror(code));
    if (!server->stopping)
        event_active(server->timer, EV_TIMEOUT, 0);
}

/* ---- Streams ---- */

static bool is_backed_up(const struct server *server)
{
    return evbuffer_get_length(server->unsent) >= BACKLOG_BYTES;
}

static void flush(struct server *server)
{
    if (evbuffer_write(server->unsent, STDOUT_FILENO) < 0 && errno != EAGAIN && errno != EINTR) {
        give_up(server, "cannot write to the client", errno);
        evbuffer_drain(server->unsent, evbuffer_get_length(server->unsent));
    }
    if (evbuffer_get_length(server->unsent) && event_add(server->writable, NULL) < 0)
        give_up(server, "cannot wait for the client", ENOMEM);
}

static void send_line(struct rpc_server *rpc, const char *line, size_t length)
{
    struct server *server = CONTAINER_OF(rpc, struct server, rpc);
    bool was_empty = evbuffer_get_length(server->unsent) == 0;

    if (!line || evbuffer_expand(server->unsent, length + 1) < 0) {
        give_up(server, "cannot answer the client", ENOMEM);
        return;
    }
    evbuffer_add(server->unsent, line, length);
    evbuffer_add(server->unsent, "\n", 1);
    if (was_empty)
        flush(server);
}

/* Only a line that is too long comes in parts, of which the last has `ended`. */
static void take_line(struct server *server, const char *line, size_t length, bool ended)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    if (!server->skipping && length >= 3 && memcmp(line, byte_order_mark, 3) == 0) {
        line += 3;
        length -= 3;
    }
    if (server->skipping || !ended || length > RPC_MAX_MESSAGE_BYTES) {
        outline_add(&server->skipped, line, length);
        server->skipping = !ended;
        if (ended)
            rpc_refuse_long_message(&server->rpc, &server->skipped);
    } else if (strspn(line, " \t\r") < length) {
        rpc_receive(&server->rpc, line, length);
    }
}

/* Serves each whole line, and goes on reading unless the client has stopped doing so. */
static void take_lines(struct server *server)
{
    struct buffer *unread = &server->unread;
    size_t start = 0;

    while (server->searched < unread->length && !is_backed_up(server)) {
        char *end =
            memchr(unread->data + server->searched, '\n', unread->length - server->searched);

        server->searched = end ? (size_t)(end - unread->data) + 1 : unread->length;
        if (end) {
            take_line(server, unread->data + start, server->searched - start - 1, true);
            start = server->searched;
        }
    }
    if (server->searched - start > RPC_MAX_MESSAGE_BYTES) {
        take_line(server, unread->data + start, server->searched - start, false);
        start = server->searched;
    }
    if (start)
        memmove(unread->data, unread->data + start, unread->length - start);
    unread->length -= start;
    server->searched -= start;
    if (is_backed_up(server) || server->input_ended)
        event_del(server->readable);
    else if (event_add(server->readable, NULL) < 0)
        give_up(server, "cannot wait for the client", ENOMEM);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;

    (void)fd, (void)what;
    flush(server);
    if (!server->stopping)
        take_lines(server);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;
    struct buffer *unread = &server->unread;
    ssize_t got = buffer_reserve(unread, READ_BYTES)
                      ? read(fd, unread->data + unread->length, READ_BYTES)
                      : -1;

    (void)what;
    if (got < 0) {
        if (errno != EAGAIN && errno != EINTR)
            give_up(server, "cannot read from the client", errno);
        return;
    }
    unread->length += (size_t)got;
    if (got == 0) {
        buffer_append_byte(unread, '\n');
        server->input_ended = true;
    }
    unread->data[unread->length] = '\0';
    take_lines(server);
    if (got == 0 && (server->tools.waiting == 0 || event_add(server->timer, &last_calls) < 0))
        stop(server);
}

static void flush_at_exit(struct server *server)
{
    while (evbuffer_get_length(server->unsent) &&
           io_wait(STDOUT_FILENO, POLLOUT, clock_after_ms(FLUSH_MS)) > 0)
        flush(server);
}

/* ---- Setting up ---- */

/* poll, unlike epoll, takes a file as standard input, and no system call to watch a job. */
static struct event_base *open_base(void)
{
    struct event_config *config = event_config_new();
    struct event_base *base = NULL;

    if (config && event_config_require_features(config, EV_FEATURE_FDS) == 0 &&
        event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV) == 0)
        base = event_base_new_with_config(config);
    if (config)
        event_config_free(config);
    return base;
}

static bool open_events(struct server *server, struct event_base *base)
{
    server->unsent = evbuffer_new();
    server->readable = event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST, on_readable, server);
    server->writable = event_new(base, STDOUT_FILENO, EV_WRITE, on_writable, server);
    server->timer = evtimer_new(base, on_stop, server);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        server->signals[i] = evsignal_new(base, ending_signals[i], on_stop, server);
        if (!server->signals[i] || event_add(server->signals[i], NULL) < 0)
            return false;
    }
    return server->unsent && server->readable && server->writable && server->timer &&
           event_add(server->readable, NULL) == 0;
}

static void free_event(struct event *event)
{
    if (event)
        event_free(event);
}

static void close_events(struct server *server)
{
    free_event(server->readable);
    free_event(server->writable);
    free_event(server->timer);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        free_event(server->signals[i]);
    if (server->unsent)
        evbuffer_free(server->unsent);
    buffer_free(&server->unread);
    buffer_free(&server->skipped.text);
}

/* A client that writes requests without reading must not stall the jobs that it has started. */
static void run_loop(struct server *server)
{
    int flags = fcntl(STDOUT_FILENO, F_GETFL);

    if (flags < 0 || fcntl(STDIN_FILENO, F_GETFL) < 0 ||
        (!isatty(STDOUT_FILENO) && fcntl(STDOUT_FILENO, F_SETFL, flags | O_NONBLOCK) < 0)) {
        server->status = cli_fail("mcp needs its standard input and output: %s", strerror(errno));
        return;
    }
    if (event_base_dispatch(server->tools.jobs.base) < 0)
        server->status = cli_fail("the event loop failed");
    rpc_abandon(&server->rpc);
    access_close(&server->tools.access);
    stop(server);
    jobs_free_all(&server->tools.jobs);
    flush_at_exit(server);
    fcntl(STDOUT_FILENO, F_SETFL, flags);
}

static int serve(struct server *server, const struct execd_policy *policy)
{
    struct jobs_table *jobs = &server->tools.jobs;
    const char *workdir = execd_policy_workdir(policy);
    char *here = getcwd(NULL, 0);

    server->rpc = (struct rpc_server){.summary = execd_policy_summary(policy),
                                      .send = send_line,
                                      .invoke = tools_invoke,
                                      .context = &server->tools};
    server->tools.policy = policy;
    server->tools.directory = here && workdir && path_within(here, workdir) ? here : workdir;
    jobs->list_call = workdir ? "list_jobs" : NULL; /* an unconfined sandbox has none */
    jobs->stop_port_call = "stop_job port";
    jobs_init(jobs);
    jobs->overflow = overflow_create(execd_policy_tmp(policy), execd_policy_tmp_inside(policy));
    jobs->base = open_base();
    struct control *control =
        jobs->base && !server->tools.remote ? control_open(jobs, workdir) : NULL;
    server->tools.access = (struct access){
        &server->rpc, jobs,
        .socket_path = server->tools.remote ? cli_daemon_socket() : control_path(control)};
    execd_sandbox_set_asker(jobs->sandbox, access_approve, &server->tools.access);
    if (jobs->overflow && jobs->base && open_events(server, jobs->base))
        run_loop(server);
    else
        server->status = cli_fail("cannot start the server: %s", strerror(errno));
    control_close(control);
    close_events(server);
    if (jobs->base)
        event_base_free(jobs->base);
    overflow_destroy(jobs->overflow);
    free(here);
    return server->status;
}

static int open_and_serve(struct server *server, struct cli_sandbox *options)
{
    struct jobs_table *jobs = &server->tools.jobs;
    struct execd_policy *policy = NULL;
    struct execd_error error;

    server->tools.remote = getenv(CLI_SOCKET_VARIABLE);
    if (!server->tools.remote && !agent_set_unattended(options))
        return cli_fail("out of memory");
    options->options = cli_sandbox_with_history(options);
    int status = 0;
    if (server->tools.remote)
        status = cli_sandbox_open(options, false, &jobs->sandbox);
    else if (grants_open_sandbox(&options->options, &jobs->sandbox, &error) < 0)
        status = cli_fail("%s", error.message);
    if (status)
        return status;
    int rc = server->tools.remote ? agent_daemon_policy(jobs->sandbox, &policy, &error)
                                  : execd_policy_load(&options->options, &policy, &error);
    signal(SIGPIPE, SIG_IGN);
    limit_raise_descriptors(); /* only now, so that jobs keep the limit that they would have had */
    status = rc < 0 ? cli_fail("%s", error.message) : serve(server, policy);
    execd_sandbox_close(jobs->sandbox);
    execd_policy_free(policy);
    return status;
}

int cli_mcp(int argc, char **argv)
{
    static const struct option options[] = {
        {"detach-after", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        CLI_SANDBOX_OPTIONS,
        {0},
    };
    struct server server = {.tools = {.jobs = {.entry_bytes = sizeof(struct jobs_entry),
                                               .max_finished = TOOLS_MAX_FINISHED,
                                               .hear = hear},
                                      .patience_ms = PATIENCE_MS}};
    struct cli_sandbox sandbox = {0};
    bool help = false;
    int status = 0;

    for (int code; !status && (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h')
            help = true;
        else if (code != 'd')
            status = cli_sandbox_option(&sandbox, code, argv);
        else if (!cli_duration("--detach-after", optarg, &server.tools.patience_ms))
            status = EXECD_STATUS_FAULT;
    }
    if (!status && help)
        printf("%s\n%s", usage, cli_sandbox_help);
    else if (!status && optind < argc)
        status = cli_fail("mcp takes no operand, and got '%s'", argv[optind]);
    else if (!status)
        status = open_and_serve(&server, &sandbox);
    cli_sandbox_free(&sandbox);
    return status;
}
