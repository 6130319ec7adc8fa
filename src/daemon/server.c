/* The daemon from start to end. */
#include <execd/policy.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/limit.h"
#include "base/spawn.h"
#include "cgroup.h"
#include "cli/cli.h"
#include "namespace.h"
#include "server.h"

enum {
    SHUTDOWN_GRACE_MS = 5000, /* the most that a job gets of its own terminate grace */
    SHUTDOWN_PATIENCE_S = 10,
};

void server_shut_down(struct server *server)
{
    struct jobs_entry *job;

    server->description.closing = true;
    TAILQ_FOREACH (job, &server->jobs.all, in_all) {
        /* Of several stops, the earliest deadline holds. */
        jobs_stop(job, -1);
        jobs_stop(job, SHUTDOWN_GRACE_MS);
    }
}

static void on_stop(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    server_shut_down(context);
}

/* ---- Opening ---- */

static int open_sockets(struct server *server, const struct server_options *options,
                        struct execd_error *error)
{
    const char *second = options->namespace_socket_path;
    int rc = listener_inherit(&server->listener, error);
    bool inherited = server->listener.fd >= 0;

    if (rc == 0 && !inherited && !options->socket_path)
        rc = error_set(error, EINVAL, "serve needs --socket PATH, or a socket from systemd");
    if (rc == 0 && !inherited)
        rc = listener_name(&server->listener, options->socket_path, error);
    /* The lock comes first: two daemons must not both find one socket stale. */
    if (rc == 0)
        rc = store_open(&server->store, server->listener.path, error);
    if (rc == 0 && options->private_mount_namespace)
        rc = namespace_take(server, error);
    if (rc == 0 && second)
        rc = listener_name(&server->namespace_listener, second, error);
    if (rc == 0 && second)
        rc = listener_create(&server->namespace_listener, second, error);
    if (rc == 0 && !inherited)
        rc = listener_create(&server->listener, options->socket_path, error);
    return rc;
}

/* Clients load the same options from other directories, and must get the same policy. */
static const char *absolute(struct arena *arena, const char *directory, const char *path)
{
    return !path || path[0] == '/' || (path[0] == '~' && (!path[1] || path[1] == '/'))
               ? path
               : arena_printf(arena, "%s/%s", directory, path);
}

static const char *const *all_absolute(struct arena *arena, const char *directory,
                                       const char *const *paths)
{
    size_t count = 0;

    while (paths && paths[count])
        count++;
    const char **list = arena_array(arena, count + 1, sizeof(*list));
    for (size_t i = 0; list && i < count; i++)
        list[i] = absolute(arena, directory, paths[i]);
    return list;
}

bool server_profile_is_file(const char *profile)
{
    return profile && strcmp(profile, "workspace") != 0 && strcmp(profile, "default") != 0;
}

static int settle_options(struct server *server, const struct server_options *given,
                          struct arena *arena, struct execd_error *error)
{
    struct execd_sandbox_options *options = &server->description.options;
    const char *second = given->namespace_socket_path ? server->namespace_listener.path : NULL;
    const char *closed[] = {server->store.root, server->listener.path, second, NULL};
    char here[PATH_MAX];

    if (!getcwd(here, sizeof(here)))
        return error_system(error, errno, "cannot name the current directory");
    *options = given->sandbox;
    options->size = sizeof(*options);
    if (server_profile_is_file(options->profile))
        options->profile = absolute(arena, here, options->profile);
    options->workdir = absolute(arena, here, options->workdir);
    options->audit = absolute(arena, here, options->audit);
    options->allow = all_absolute(arena, here, options->allow);
    options->read = all_absolute(arena, here, options->read);
    options->closed = options->unconfined ? NULL : all_absolute(arena, here, closed);
    server->description.info = (struct execd_daemon_info){.directory = arena_strdup(arena, here),
                                                          .state_directory = server->store.path,
                                                          .pid = getpid(),
                                                          .max_jobs = given->max_jobs};
    return arena->failed ? error_no_memory(error) : 0;
}

int server_load_policy(const struct server *server, struct execd_policy **policy,
                       struct execd_error *error)
{
    return grants_load_policy(server->description.info.directory, &server->description.options,
                              policy, error);
}

void server_renew_digest(struct server *server)
{
    struct execd_policy *policy;

    if (server_load_policy(server, &policy, NULL) == 0)
        snprintf(server->digest, sizeof(server->digest), "%s", execd_policy_digest(policy));
    execd_policy_free(policy);
}

/* Call once the sandbox is open, since that creates files which the policy names. */
static int describe_policy(struct server *server, struct arena *arena, struct execd_error *error)
{
    struct description *description = &server->description;
    struct execd_policy *policy;
    int rc = server_load_policy(server, &policy, error);

    if (rc < 0)
        return rc;
    if (execd_policy_workdir(policy))
        description->options.workdir = arena_strdup(arena, execd_policy_workdir(policy));
    snprintf(server->digest, sizeof(server->digest), "%s", execd_policy_digest(policy));
    description->info.digest = server->digest;
    execd_policy_free(policy);
    return arena->failed ? error_no_memory(error) : 0;
}

/* Call once the sandbox is open, so that jobs keep the limit that they would have had. The shares
 * leave most descriptors to running jobs; an idle connection may hold FRAME_MAX_FDS more. */
static void share_out_descriptors(struct server *server)
{
    size_t share = MAX(limit_raise_descriptors() / 4, FRAME_MAX_FDS + 1);

    server->max_idle = MIN(SERVER_MAX_IDLE_CONNECTIONS, share / (FRAME_MAX_FDS + 1));
    server->max_watchers = MIN(SERVER_MAX_WATCHERS, share);
    server->jobs.max_finished = MIN(SERVER_MAX_FINISHED_JOBS, share / 4);
    server->reserve_fd = open("/", O_PATH | O_CLOEXEC);
}

static bool watch(struct server *server, struct event *event, int fd, short events,
                  event_callback_fn callback)
{
    return fd < 0 || (event_assign(event, server->base, fd, events, callback, server) == 0 &&
                      event_add(event, NULL) == 0);
}

static bool is_gone(const char *path)
{
    return path && access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* Nobody would think to stop a daemon whose workdir has been removed. Logging out removes the
 * sockets of `up`, and nobody could then stop one. */
static void on_check(evutil_socket_t fd, short events, void *context)
{
    struct server *server = context;
    const struct description *ours = &server->description;
    const char *workdir = ours->options.workdir;

    (void)fd, (void)events;
    if (ours->closing || server->jobs.running_count || server->busy_count > server->watcher_count)
        return;
    if (is_gone(workdir || !server->detached ? workdir : ours->info.directory) ||
        (server->detached && server->busy_count == 0 && !listener_is_reachable(&server->listener)))
        server_shut_down(server);
}

/* Has on_check come each second. Clients would wait for a stopped daemon for ever, so that is by a
 * SIGCONT, except on a terminal, where Ctrl-Z is meant. */
static bool check_each_second(struct server *server)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (terminal < 0) {
        server->has_waker =
            watch(server, &server->check, SIGCONT, EV_SIGNAL | EV_PERSIST, on_check) &&
            spawn_keep_awake(&server->waker) == 0;
        return server->has_waker;
    }
    close(terminal);
    event_assign(&server->check, server->base, -1, EV_PERSIST, on_check, server);
    return event_add(&server->check, &(struct timeval){.tv_sec = 1}) == 0;
}

static int open_loop(struct server *server, int parent_fd, struct execd_error *error)
{
    static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
    struct sigaction hangup = {0};

    sigaction(SIGHUP, NULL, &hangup);
    server->base = event_base_new();
    bool ok = server->base && watch(server, &server->parent_gone, parent_fd, EV_READ, on_stop) &&
              check_each_second(server);
    /* Under nohup, a hangup stays ignored. */
    for (size_t i = 0; ok && i < COUNT_OF(stop_signals) - (hangup.sa_handler == SIG_IGN); i++)
        ok = watch(server, &server->stop_signals[i], stop_signals[i], EV_SIGNAL | EV_PERSIST,
                   on_stop);
    return ok ? 0 : error_system(error, errno, "cannot set up the event loop");
}

static int open_server(struct server *server, const struct server_options *options,
                       struct arena *arena, struct execd_error *error)
{
    int rc = options->cgroup ? cgroup_locate(options->cgroup, arena, &server->cgroup, error) : 0;

    if (rc == 0)
        rc = open_sockets(server, options, error);
    if (rc == 0)
        rc = open_loop(server, options->parent_fd, error);
    if (rc == 0)
        rc = settle_options(server, options, arena, error);
    if (rc == 0)
        rc = grants_open_sandbox(&server->description.options, &server->sandbox, error);
    if (rc == 0 && server->cgroup)
        rc = cgroup_try(server->cgroup, server->sandbox, error);
    if (rc == 0)
        rc = describe_policy(server, arena, error);
    if (rc < 0)
        return rc;
    if (server->ask_fd >= 0)
        execd_sandbox_set_asker(server->sandbox, consent_pass_on, server);
    server->jobs.base = server->base;
    server->jobs.sandbox = server->sandbox;
    server->jobs.list_call = options->sandbox.unconfined ? NULL : "agent-sandbox jobs";
    server->jobs.stop_port_call = "agent-sandbox stop --port";
    share_out_descriptors(server);
    record_load_lost(server);
    /* A working directory would keep its mount busy. */
    if (chdir("/") < 0 ||
        !watch(server, &server->accepting, server->listener.fd, EV_READ | EV_PERSIST,
               connection_accept) ||
        !watch(server, &server->serving_namespace, server->namespace_listener.fd,
               EV_READ | EV_PERSIST, namespace_serve))
        return error_system(error, errno, "cannot start serving");
    return 0;
}

static void announce(const struct server *server, int ready_fd)
{
    if (ready_fd < 0) {
        fprintf(stderr, "agent-sandbox: serving on %s\n", server->listener.path);
        return;
    }
    int null_fd = io_own(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    io_close(&null_fd);
    io_write_all(ready_fd, "", 1);
    close(ready_fd);
}

/* ---- Closing ---- */

/* Not by event_base_loopexit, which needs memory. The check of each second ends any wait. */
static int serve_until_closed(struct server *server, struct execd_error *error)
{
    uint64_t patience_ends_us = CLOCK_NEVER;

    while (!server->description.closing || server->jobs.running_count) {
        if (server->description.closing)
            patience_ends_us = MIN(patience_ends_us, clock_after_ms(SHUTDOWN_PATIENCE_S * 1000UL));
        if (clock_now_us() >= patience_ends_us)
            return error_set(error, ETIMEDOUT, "%zu jobs did not end within %d s",
                             server->jobs.running_count, SHUTDOWN_PATIENCE_S);
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0)
            return error_system(error, errno, "the event loop failed");
    }
    return 0;
}

/* `up` starts a successor once the socket has gone, and `down` returns when its connection closes,
 * so those go last. */
static void close_server(struct server *server, bool served)
{
    struct event *listening[] = {&server->accepting, &server->serving_namespace};

    for (size_t i = 0; i < COUNT_OF(listening); i++) {
        if (event_initialized(listening[i]))
            event_del(listening[i]);
    }
    /* Jobs that outlast our patience are left to the supervisor, and to the next daemon as lost. */
    if (server->jobs.running_count == 0) {
        jobs_free_all(&server->jobs);
        execd_sandbox_close(server->sandbox);
    }
    store_close(&server->store, served && server->jobs.running_count == 0);
    listener_close(&server->namespace_listener);
    listener_close(&server->listener);
    if (server->jobs.running_count)
        return;
    while (server->idle_count)
        connection_close(TAILQ_FIRST(&server->idle));
    while (server->busy_count)
        connection_close(TAILQ_FIRST(&server->busy));
    if (server->base)
        event_base_free(server->base);
    io_close_all(server->namespace_fds, COUNT_OF(server->namespace_fds));
    io_close(&server->reserve_fd);
    arena_free(&server->scratch);
}

int server_run(const struct server_options *options)
{
    struct server server = {.store.fd = -1,
                            .listener.fd = -1,
                            .namespace_listener.fd = -1,
                            .namespace_fds = {-1, -1},
                            .reserve_fd = -1,
                            .ask_fd = options->ask_fd,
                            .detached = options->ready_fd >= 0,
                            .idle = TAILQ_HEAD_INITIALIZER(server.idle),
                            .busy = TAILQ_HEAD_INITIALIZER(server.busy),
                            .jobs = {.entry_bytes = sizeof(struct job), .hear = job_hear}};
    struct arena arena = {0};
    struct execd_error error;

    jobs_init(&server.jobs);
    signal(SIGPIPE, SIG_IGN);
    unsetenv(CLI_SOCKET_VARIABLE);
    int rc = open_server(&server, options, &arena, &error);
    if (rc == 0) {
        announce(&server, options->ready_fd);
        rc = serve_until_closed(&server, &error);
    }
    close_server(&server, rc == 0);
    arena_free(&arena);
    /* A SIGCONT would cancel the stop that LeakSanitizer asks for at exit, and so hang it. */
    if (server.has_waker)
        timer_delete(server.waker);
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}
