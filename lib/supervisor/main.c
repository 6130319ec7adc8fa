/* execd-supervisor: its set-up and its loop. libexecd starts it; it is of no use by hand. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/limit.h"
#include "base/spawn.h"
#include "process/tree.h"
#include "supervisor/supervisor.h"

enum {
    SWEEP_ROUND_MS = 2
};

int supervisor_watch(struct supervisor *supervisor, struct watch *watch, int fd)
{
    struct epoll_event event = {EPOLLIN, {.ptr = watch}};

    if (fd >= 0 && epoll_ctl(supervisor->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        return -errno;
    watch->fd = fd;
    return 0;
}

void supervisor_unwatch(struct supervisor *supervisor, struct watch *watch)
{
    if (watch->fd >= 0)
        epoll_ctl(supervisor->epoll, EPOLL_CTL_DEL, io_take(&watch->fd), NULL);
}

static void begin_closing(struct supervisor *supervisor, enum wire_type reason)
{
    supervisor->closing = true;
    supervisor_unwatch(supervisor, &supervisor->channel);
    supervisor_unwatch(supervisor, &supervisor->host);
    wards_tell_all(supervisor, reason);
}

static void channel_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct message message;
    int rc = message_receive(watch->fd, &supervisor->scratch, &message, MSG_DONTWAIT);

    (void)events;
    if (rc == -EPIPE)
        begin_closing(supervisor, WIRE_HOST_GONE);
    if (rc < 0)
        return;
    if (message.type == WIRE_CLOSE)
        begin_closing(supervisor, WIRE_CLOSE);
    else if (message.type == WIRE_NEW_KEEPER && message.fd_count == 1)
        wards_add(supervisor, io_take(&message.fds[0]));
    message_close(&message);
}

/* The channel alone would not tell: a child that the host has forked may hold it open. */
static void host_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    begin_closing(supervisor, WIRE_HOST_GONE);
}

static void signals_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct signalfd_siginfo info;

    (void)events;
    if (read(watch->fd, &info, sizeof(info)) > 0)
        wards_tend(supervisor);
}

/* A failure is met again by the next job, which it stops. */
static void files_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct sandbox *sandbox = supervisor->setup.sandbox;
    int old_fd = watch->fd;

    (void)events;
    if (sandbox_watch_closely(sandbox)) {
        supervisor_unwatch(supervisor, watch);
        close(old_fd);
        if (supervisor_watch(supervisor, watch, sandbox_watch_fd(sandbox)) < 0)
            _exit(EXECD_STATUS_FAULT);
    }
    sandbox_refresh(sandbox, NULL);
}

static int read_policy(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    struct message message;
    int rc = message_receive(SPAWN_CHANNEL_FD, &supervisor->scratch, &message, 0);

    if (rc < 0 || message.type != WIRE_OPEN)
        return error_system(error, rc < 0 ? rc : EPROTO, "the supervisor got no policy");
    struct unpack packed = message.body;
    setup->policy = policy_unpack(&message.body, &supervisor->arena, &supervisor->secrets);
    if (supervisor->arena.failed || supervisor->secrets.failed)
        return error_no_memory(error);
    if (!setup->policy)
        return error_set(error, EPROTO, "the supervisor cannot read the policy");
    if (setup->policy->command_count &&
        (setup->policy_fd = io_memfd("policy", packed.next, packed.left)) < 0)
        return error_system(error, setup->policy_fd, "cannot store the policy");
    return 0;
}

static int set_up_process(struct supervisor *supervisor, int host_fd)
{
    struct keeper_setup *setup = &supervisor->setup;
    sigset_t wanted;
    int rc;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGCONT); /* a timer is set again only once its signal is taken */
    setup->commons = mmap(NULL, sizeof(*setup->commons), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (setup->commons == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        spawn_keep_awake() < 0 || (supervisor->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return -errno;
    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &setup->limits[resource]);
    limit_raise_descriptors();
    supervisor->spare_fd = fcntl(supervisor->epoll, F_DUPFD_CLOEXEC, 0);

    int signals = io_own(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
    if ((rc = signals) < 0 ||
        (rc = supervisor_watch(supervisor, &supervisor->signals, signals)) < 0 ||
        (rc = supervisor_watch(supervisor, &supervisor->channel, SPAWN_CHANNEL_FD)) < 0)
        return rc;
    return supervisor_watch(supervisor, &supervisor->host, host_fd);
}

static int set_up_sandbox(struct supervisor *supervisor, const char *helper_dir,
                          struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    const char *shim = arena_printf(&supervisor->arena, "%s/execd-shim", helper_dir);
    const char *proxy = arena_printf(&supervisor->arena, "%s/execd-proxy", helper_dir);

    supervisor->listeners =
        arena_array(&supervisor->arena, setup->policy->grants_count, sizeof(struct listener));
    if (supervisor->arena.failed ||
        !(supervisor->net = net_create(setup->policy, proxy, setup->audit_fd)))
        return error_no_memory(error);
    if (setup->policy->command_count && stat(shim, &setup->shim) < 0)
        return error_system(error, errno, "cannot find %s", shim);

    int rc = sandbox_open(setup->sandbox, setup->policy, shim, error);
    if (rc < 0 || (rc = tree_check(error)) < 0 ||
        (rc = grants_view(supervisor, POLICY_FLOOR, &setup->floor, error)) < 0)
        return rc;
    rc = chdir("/") < 0
             ? -errno
             : supervisor_watch(supervisor, &supervisor->files, sandbox_watch_fd(setup->sandbox));
    return rc < 0 ? error_system(error, rc, "cannot watch the protected files") : 0;
}

static int set_up(struct supervisor *supervisor, struct execd_error *error)
{
    struct message message;
    int fds[2];
    int rc = message_receive(SPAWN_CHANNEL_FD, &supervisor->scratch, &message, 0);

    if (rc < 0)
        return error_system(error, rc, "the supervisor cannot read its request");
    wire_take_slots(&message, fds, COUNT_OF(fds));
    supervisor->setup.audit_fd = fds[1];

    const char *version = unpack_string(&message.body);
    const char *helper_dir = unpack_string(&message.body);
    enum policy_isolation isolation = (enum policy_isolation)unpack_number(&message.body);
    if (strcmp(version, WIRE_VERSION) != 0)
        return error_set(error, EPROTO, "libexecd is version %s, but the helpers in %s are %s",
                         version, helper_dir, WIRE_VERSION);
    if ((rc = set_up_process(supervisor, fds[0])) < 0)
        return error_system(error, rc, "cannot set up the supervisor");
    /* The host is still loading the policy, so what needs none comes first. */
    if ((rc = sandbox_create(isolation, &supervisor->setup.sandbox, error)) < 0 ||
        (rc = read_policy(supervisor, error)) < 0 ||
        (rc = set_up_sandbox(supervisor, helper_dir, error)) < 0)
        return rc;
    /* The first keeper and its shell get ready while the floor's view is built. */
    channel_ready(supervisor, &supervisor->channel, EPOLLIN);
    /* A single job is wired meanwhile too. Its shell waits for the view. */
    bool single_job = supervisor->setup.policy->single_job;
    if (single_job)
        message_send(SPAWN_CHANNEL_FD, WIRE_OK, NULL, NULL, 0);
    if ((rc = sandbox_finish(supervisor->setup.sandbox, error)) == 0 && !single_job)
        message_send(SPAWN_CHANNEL_FD, WIRE_OK, NULL, NULL, 0);
    return rc;
}

int main(void)
{
    struct supervisor supervisor = {.setup.policy_fd = -1,
                                    .secrets.secret = true,
                                    .scratch.secret = true,
                                    .channel = {channel_ready, -1},
                                    .host = {host_ready, -1},
                                    .signals = {signals_ready, -1},
                                    .files = {files_ready, -1},
                                    .proxy = {grants_proxy_ready, -1},
                                    .wards = TAILQ_HEAD_INITIALIZER(supervisor.wards)};
    struct execd_error error;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "execd-superv");
    if (fcntl(SPAWN_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("execd-supervisor is started by libexecd; see agent-sandbox(1)\n", stderr);
        return EXECD_STATUS_FAULT;
    }
    if (set_up(&supervisor, &error) < 0) {
        wire_send_fault(SPAWN_CHANNEL_FD, &error);
        wards_kill_all(&supervisor); /* or a keeper would report our exit as the cause */
        _exit(EXECD_STATUS_FAULT);
    }

    /* One event at a time, since handling one may free what another is about. */
    while (!supervisor.closing || !TAILQ_EMPTY(&supervisor.wards)) {
        struct epoll_event event;

        arena_release(&supervisor.scratch, (struct arena_mark){0});
        if (epoll_wait(supervisor.epoll, &event, 1,
                       supervisor.sweep_ends_us ? SWEEP_ROUND_MS : -1) > 0) {
            struct watch *watch = event.data.ptr;

            watch->ready(&supervisor, watch, event.events);
        }
        if (supervisor.sweep_ends_us)
            wards_tend(&supervisor);
    }
    net_destroy(supervisor.net);
    sandbox_close(supervisor.setup.sandbox);
    _exit(0);
}
