#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "process/tree.h"
#include "supervisor/supervisor.h"

enum {
    SWEEP_PATIENCE_MS = 5000,
    MAX_ANCESTORS = 100000,
    MAX_REPLACEMENTS = 3,
};

/* A message that the keeper's socket had no room for. */
struct letter {
    TAILQ_ENTRY(letter) entry;
    enum wire_type type;
    struct buffer body;
    int fd;
};

struct ward {
    TAILQ_ENTRY(ward) entry;
    struct watch watch;
    pid_t pid; /* 0 once reaped */
    int wait_status;
    /* A copy of the keeper's end. The host sees end of file only when this is closed too, which is
     * after the job's processes are dead. */
    int lane;
    bool permanent;
    int replacements;
    struct sandbox_guard *guard;
    TAILQ_HEAD(, letter) outbox;
};

static void discard(struct ward *ward, struct letter *letter)
{
    TAILQ_REMOVE(&ward->outbox, letter, entry);
    buffer_free(&letter->body);
    io_close(&letter->fd);
    free(letter);
}

static void deliver(struct supervisor *supervisor, struct ward *ward)
{
    struct letter *letter, *next;

    TAILQ_FOREACH_SAFE (letter, &ward->outbox, entry, next) {
        struct message_out out = {.type = letter->type,
                                  .data = letter->body.data,
                                  .length = letter->body.length,
                                  .fds = &letter->fd,
                                  .fd_count = letter->fd >= 0,
                                  .flags = MSG_DONTWAIT};

        if (ward->watch.fd >= 0 && message_post(ward->watch.fd, &out) == -EAGAIN)
            break;
        discard(ward, letter);
    }
    struct epoll_event event = {EPOLLIN | (TAILQ_EMPTY(&ward->outbox) ? 0 : EPOLLOUT),
                                {.ptr = &ward->watch}};
    epoll_ctl(supervisor->epoll, EPOLL_CTL_MOD, ward->watch.fd, &event);
}

static bool post(struct supervisor *supervisor, struct ward *ward, enum wire_type type,
                 struct buffer *body, int fd)
{
    struct letter *letter = ward && !body->failed ? malloc(sizeof(*letter)) : NULL;

    if (!letter) {
        buffer_free(body);
        io_close(&fd);
        return false;
    }
    *letter = (struct letter){.type = type, .body = *body, .fd = fd};
    TAILQ_INSERT_TAIL(&ward->outbox, letter, entry);
    deliver(supervisor, ward);
    return true;
}

static struct ward *find(struct supervisor *supervisor, pid_t pid)
{
    struct ward *ward;

    TAILQ_FOREACH (ward, &supervisor->wards, entry) {
        if (ward->pid == pid)
            return ward;
    }
    return NULL;
}

void wards_tell_all(struct supervisor *supervisor, enum wire_type type)
{
    struct ward *ward;

    TAILQ_FOREACH (ward, &supervisor->wards, entry) {
        if (ward->pid && !post(supervisor, ward, type, &(struct buffer){0}, -1))
            kill(ward->pid, SIGKILL);
    }
}

void wards_kill_all(struct supervisor *supervisor)
{
    struct ward *ward;

    TAILQ_FOREACH (ward, &supervisor->wards, entry) {
        if (ward->pid)
            kill(ward->pid, SIGKILL);
    }
}

static struct ward *find_above(struct supervisor *supervisor, pid_t origin)
{
    pid_t self = getpid(), pid = origin;

    for (int steps = 0; pid > 0 && pid != self && steps < MAX_ANCESTORS; steps++) {
        struct tree_process process;

        /* An ancestor that has just died has passed its children upward. */
        if (tree_describe(pid, &process) < 0)
            pid = pid == origin ? 0 : origin;
        else if (process.parent == self)
            return find(supervisor, pid);
        else
            pid = process.parent;
    }
    return NULL;
}

void wards_tell_above(struct supervisor *supervisor, pid_t pid, enum wire_type type,
                      struct buffer *body, int fd)
{
    post(supervisor, find_above(supervisor, pid), type, body, fd);
}

static void serve(struct supervisor *supervisor, struct message *request)
{
    struct sandbox_view view = {-1, -1, -1};
    struct execd_error error;
    uint64_t grants = unpack_number(&request->body);

    if (request->fd_count != 1 || grants >= supervisor->setup.policy->grants_count)
        return;
    int rc = request->type == WIRE_REFRESH ? sandbox_refresh(supervisor->setup.sandbox, &error)
                                           : grants_view(supervisor, (size_t)grants, &view, &error);
    if (rc < 0)
        wire_send_fault(request->fds[0], &error);
    else
        wire_send_slots(request->fds[0], WIRE_OK, NULL, 0,
                        (int[]){view.mount_fd, view.net_fd, view.ruleset_fd}, 3);
}

static void hang_up(struct supervisor *supervisor, struct ward *ward)
{
    int fd = ward->watch.fd;

    supervisor_unwatch(supervisor, &ward->watch);
    io_close(&fd);
    deliver(supervisor, ward);
}

static void ward_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct ward *ward = CONTAINER_OF(watch, struct ward, watch);
    struct message request;

    if (events & EPOLLOUT)
        deliver(supervisor, ward);
    int rc = message_receive(watch->fd, &supervisor->scratch, &request, MSG_DONTWAIT);
    if (rc == 0) {
        serve(supervisor, &request);
        message_close(&request);
    } else if (rc == -EPIPE) {
        hang_up(supervisor, ward);
    }
}

static int fork_keeper(struct supervisor *supervisor, struct ward *ward, struct execd_error *error)
{
    struct keeper_setup setup = supervisor->setup;
    int ends[2] = {-1, -1};

    setup.generation = sandbox_generation(setup.sandbox);
    int rc = grants_view(supervisor, POLICY_FLOOR, &setup.floor, error);
    if (rc < 0)
        return rc;
    rc = sandbox_guard_create(setup.sandbox, &ward->guard);
    if (rc == 0)
        rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc == 0)
        rc = supervisor_watch(supervisor, &ward->watch, ends[0]);
    if (rc < 0)
        io_close(&ends[0]);
    pid_t pid = rc < 0 ? -1 : fork();
    if (pid == 0) {
        setup.guard = ward->guard;
        setup.permanent = ward->permanent;
        setup.lane = ward->lane;
        setup.supervisor = ends[1];
        keeper_main(&setup);
    }
    io_close(&ends[1]);
    if (pid < 0)
        return error_system(error, rc < 0 ? rc : errno, "cannot start a keeper");
    ward->pid = pid;
    return 0;
}

static void release(struct supervisor *supervisor, struct ward *ward)
{
    hang_up(supervisor, ward);
    if (ward->guard)
        sandbox_guard_destroy(ward->guard);
    io_close(&ward->lane);
    if (ward->permanent)
        supervisor->has_permanent_keeper = false;
    TAILQ_REMOVE(&supervisor->wards, ward, entry);
    free(ward);
}

static void add(struct supervisor *supervisor, int lane, int replacements)
{
    struct ward *ward = malloc(sizeof(*ward));
    struct execd_error error;

    if (!ward) {
        error_no_memory(&error);
        wire_send_fault(lane, &error);
        close(lane);
        return;
    }
    *ward = (struct ward){.watch = {ward_ready, -1},
                          .lane = lane,
                          .permanent = !supervisor->has_permanent_keeper,
                          .replacements = replacements};
    supervisor->has_permanent_keeper = true;
    TAILQ_INIT(&ward->outbox);
    TAILQ_INSERT_HEAD(&supervisor->wards, ward, entry);
    if (fork_keeper(supervisor, ward, &error) < 0) {
        wire_send_fault(lane, &error);
        release(supervisor, ward);
    }
}

void wards_add(struct supervisor *supervisor, int lane)
{
    add(supervisor, lane, 0);
}

/* A keeper that died before it read its request has run nothing, so another can take its place. */
static void bury(struct supervisor *supervisor, struct ward *ward)
{
    struct buffer text = {0};
    struct execd_error error;
    uint32_t type = 0;

    recv(ward->lane, &type, sizeof(type), MSG_PEEK | MSG_DONTWAIT);
    if (wire_type(type) == WIRE_START && ward->replacements < MAX_REPLACEMENTS &&
        !supervisor->closing) {
        add(supervisor, io_take(&ward->lane), ward->replacements + 1);
    } else {
        shutdown(ward->lane, SHUT_RD);
        if (WIFSIGNALED(ward->wait_status))
            buffer_printf(&text, "the job's keeper was killed by signal %d",
                          WTERMSIG(ward->wait_status));
        else
            buffer_append_string(&text, "the job's keeper failed");
        buffer_append_string(&text, ", so its processes were killed");
        sandbox_guard_end(ward->guard, sandbox_append_note, &text);
        error_set(&error, ECHILD, "%s", buffer_string(&text));
        wire_send_fault(ward->lane, &error);
        buffer_free(&text);
    }
    release(supervisor, ward);
}

static void reap(struct supervisor *supervisor)
{
    int wait_status;

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        struct ward *ward = find(supervisor, pid);

        if (WIFSTOPPED(wait_status)) {
            kill(pid, SIGCONT);
        } else if (!ward) {
            net_reaped(supervisor->net, pid);
        } else if (wait_status == 0) {
            release(supervisor, ward);
        } else {
            ward->pid = 0;
            ward->wait_status = wait_status;
            supervisor->sweep_ends_us = clock_after_ms(SWEEP_PATIENCE_MS);
        }
    }
}

/* Returns whether there were any. */
static bool kill_strays(struct supervisor *supervisor)
{
    struct buffer pids = {0};
    bool found = tree_children(&pids) < 0;

    for (size_t i = 0; i < pids.length / sizeof(pid_t); i++) {
        pid_t pid = ((const pid_t *)pids.data)[i];

        if (!find(supervisor, pid) && !net_owns(supervisor->net, pid)) {
            tree_kill_child(pid);
            found = true;
        }
    }
    buffer_free(&pids);
    return found;
}

void wards_tend(struct supervisor *supervisor)
{
    struct ward *ward, *next;

    reap(supervisor);
    if (!supervisor->sweep_ends_us ||
        (kill_strays(supervisor) && clock_now_us() < supervisor->sweep_ends_us))
        return;
    supervisor->sweep_ends_us = 0;
    TAILQ_FOREACH_SAFE (ward, &supervisor->wards, entry, next) {
        if (!ward->pid)
            bury(supervisor, ward);
    }
}
