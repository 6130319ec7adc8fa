/* What a supervisor does once it has started. */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/spawn.h"
#include "supervisor/supervisor.h"

enum {
    SWEEP_ROUND_MS = 2
};

static void begin_closing(struct supervisor *supervisor, enum wire_type reason)
{
    supervisor->closing = true;
    supervisor_unwatch(supervisor, &supervisor->channel);
    supervisor_unwatch(supervisor, &supervisor->host);
    keepers_tell_all(supervisor, reason);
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
        keepers_add(supervisor, io_take(&message.fds[0]));
    else if (message.type == WIRE_AMEND && message.fd_count == 1)
        amend_serve(supervisor, &message);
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
    if (read(watch->fd, &info, sizeof(info)) <= 0)
        return;
    if (info.ssi_signo == SIGCONT)
        workdir_tick(supervisor->setup.workdir);
    keepers_tend(supervisor);
}

int loop_open(struct supervisor *supervisor, int host_fd)
{
    sigset_t wanted;
    int rc;

    supervisor->channel = (struct watch){channel_ready, -1};
    supervisor->host = (struct watch){host_ready, -1};
    supervisor->signals = (struct watch){signals_ready, -1};
    supervisor->proxy = (struct watch){grants_proxy_ready, -1};
    if ((supervisor->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return -errno;
    supervisor->spare_fd = io_duplicate(supervisor->epoll);

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGCONT); /* a timer is set again only once its signal is taken */
    int signals = io_own(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
    if ((rc = signals) < 0 ||
        (rc = supervisor_watch(supervisor, &supervisor->signals, signals)) < 0 ||
        (rc = supervisor_watch(supervisor, &supervisor->channel, SPAWN_CHANNEL_FD)) < 0)
        return rc;
    return supervisor_watch(supervisor, &supervisor->host, host_fd);
}

void loop_run(struct supervisor *supervisor)
{
    /* One event at a time, since handling one may free what another is about. */
    while (!supervisor->closing || !TAILQ_EMPTY(&supervisor->keepers)) {
        struct epoll_event event;

        arena_release(&supervisor->scratch, (struct arena_mark){0});
        if (epoll_wait(supervisor->epoll, &event, 1,
                       supervisor->sweep_ends_us ? SWEEP_ROUND_MS : -1) > 0) {
            struct watch *watch = event.data.ptr;

            watch->ready(supervisor, watch, event.events);
        }
        if (supervisor->sweep_ends_us)
            keepers_tend(supervisor);
    }
}
