#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/spawn.h"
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

struct keeper_entry {
    TAILQ_ENTRY(keeper_entry) entry;
    struct watch watch;
    pid_t pid; /* 0 once reaped */
    int wait_status;
    /* A copy of the keeper's end. The host sees end of file only when this is closed too, which is
     * after the job's processes are dead. */
    int lane;
    bool permanent;
    int replacements;
    struct lent_layer lent;
    TAILQ_HEAD(, letter) outbox;
};

static void discard(struct keeper_entry *keeper, struct letter *letter)
{
    TAILQ_REMOVE(&keeper->outbox, letter, entry);
    buffer_free(&letter->body);
    io_close(&letter->fd);
    free(letter);
}

static void deliver(struct supervisor *supervisor, struct keeper_entry *keeper)
{
    struct letter *letter, *next;

    TAILQ_FOREACH_SAFE (letter, &keeper->outbox, entry, next) {
        struct message_out out = {.type = letter->type,
                                  .data = letter->body.data,
                                  .length = letter->body.length,
                                  .fds = &letter->fd,
                                  .fd_count = letter->fd >= 0,
                                  .flags = MSG_DONTWAIT};

        if (keeper->watch.fd >= 0 && message_post(keeper->watch.fd, &out) == -EAGAIN)
            break;
        discard(keeper, letter);
    }
    struct epoll_event event = {EPOLLIN | (TAILQ_EMPTY(&keeper->outbox) ? 0 : EPOLLOUT),
                                {.ptr = &keeper->watch}};
    epoll_ctl(supervisor->epoll, EPOLL_CTL_MOD, keeper->watch.fd, &event);
}

static bool post(struct supervisor *supervisor, struct keeper_entry *keeper, enum wire_type type,
                 struct buffer *body, int fd)
{
    struct letter *letter = keeper && !body->failed ? malloc(sizeof(*letter)) : NULL;

    if (!letter) {
        buffer_free(body);
        io_close(&fd);
        return false;
    }
    *letter = (struct letter){.type = type, .body = *body, .fd = fd};
    TAILQ_INSERT_TAIL(&keeper->outbox, letter, entry);
    deliver(supervisor, keeper);
    return true;
}

static struct keeper_entry *find(struct supervisor *supervisor, pid_t pid)
{
    struct keeper_entry *keeper;

    TAILQ_FOREACH (keeper, &supervisor->keepers, entry) {
        if (keeper->pid == pid)
            return keeper;
    }
    return NULL;
}

void keepers_tell_all(struct supervisor *supervisor, enum wire_type type)
{
    struct keeper_entry *keeper;

    TAILQ_FOREACH (keeper, &supervisor->keepers, entry) {
        if (keeper->pid && !post(supervisor, keeper, type, &(struct buffer){0}, -1))
            kill(keeper->pid, SIGKILL);
    }
}

void keepers_kill_all(struct supervisor *supervisor)
{
    struct keeper_entry *keeper;

    TAILQ_FOREACH (keeper, &supervisor->keepers, entry) {
        if (keeper->pid)
            kill(keeper->pid, SIGKILL);
    }
}

static struct keeper_entry *find_above(struct supervisor *supervisor, pid_t origin)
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

void keepers_tell_above(struct supervisor *supervisor, pid_t pid, enum wire_type type,
                        struct buffer *body, int fd)
{
    post(supervisor, find_above(supervisor, pid), type, body, fd);
}

static void report_after_job(struct supervisor *supervisor, uint64_t since_us, int reply)
{
    struct workdir_report report = {0};
    struct buffer body = {0};
    bool spared = workdir_conclude_job(supervisor->setup.workdir, since_us);

    pack_number(&body, !spared && files_after_job(supervisor, since_us, &report) == -ETIMEDOUT);
    pack_strings(&body, report.notes.items);
    pack_strings(&body, report.held.items);
    message_send(reply, WIRE_OK, &body, NULL, 0);
    buffer_free(&body);
}

static void open_layer(struct supervisor *supervisor, struct lent_layer *lent, int reply)
{
    struct execd_error error;
    struct buffer body = {0};
    int rc = grants_open_layer(supervisor, lent, &error);

    if (rc == 0)
        pack_strings(&body, layer_places(lent->layer));
    if (body.failed)
        rc = error_no_memory(&error);
    if (rc < 0)
        wire_send_fault(reply, &error);
    else
        wire_send_slots(reply, WIRE_OK, body.data, body.length, layer_fds(lent->layer),
                        LAYER_SLOTS);
    buffer_free(&body);
}

static void serve(struct supervisor *supervisor, struct lent_layer *lent, struct message *request)
{
    struct sandbox_view view = {-1, -1, -1};
    struct execd_error error;
    uint64_t number = unpack_number(&request->body);
    int rc = 0;

    if (request->fd_count != 1 ||
        ((request->type == WIRE_GET_VIEW || request->type == WIRE_GET_LAYER_VIEW) &&
         number >= supervisor->setup.policy->grants_count))
        return;
    if (request->type == WIRE_OPEN_LAYER) {
        open_layer(supervisor, lent, request->fds[0]);
        return;
    }
    if (request->type == WIRE_AFTER_JOB) {
        report_after_job(supervisor, number, request->fds[0]);
        return;
    }
    if (request->type == WIRE_REFRESH)
        rc = files_refresh(supervisor, number && !workdir_is_prepared(supervisor->setup.workdir),
                           &error);
    else if (request->type == WIRE_CLOSE_LAYER)
        grants_close_layer(supervisor, lent);
    else if (request->type == WIRE_GET_LAYER_VIEW)
        rc = grants_layer_view(supervisor, lent, (size_t)number, &view, &error);
    else
        rc = grants_view(supervisor, (size_t)number, &view, &error);
    if (rc < 0)
        wire_send_fault(request->fds[0], &error);
    else
        wire_send_slots(request->fds[0], WIRE_OK, NULL, 0,
                        (int[]){view.mount_fd, view.net_fd, view.ruleset_fd}, 3);
}

static void hang_up(struct supervisor *supervisor, struct keeper_entry *keeper)
{
    int fd = keeper->watch.fd;

    supervisor_unwatch(supervisor, &keeper->watch);
    io_close(&fd);
    deliver(supervisor, keeper);
}

static void keeper_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct keeper_entry *keeper = CONTAINER_OF(watch, struct keeper_entry, watch);
    struct message request;

    if (events & EPOLLOUT)
        deliver(supervisor, keeper);
    int rc = message_receive(watch->fd, &supervisor->scratch, &request, MSG_DONTWAIT);
    if (rc == 0) {
        serve(supervisor, &keeper->lent, &request);
        message_close(&request);
    } else if (rc == -EPIPE) {
        hang_up(supervisor, keeper);
    }
}

static int fork_keeper(struct supervisor *supervisor, struct keeper_entry *keeper,
                       struct execd_error *error)
{
    struct keeper_setup setup = supervisor->setup;
    int ends[2] = {-1, -1};

    setup.generation = sandbox_generation(setup.sandbox);
    int rc = grants_view(supervisor, POLICY_FLOOR, &setup.floor, error);
    if (rc < 0)
        return rc;
    rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc == 0)
        rc = supervisor_watch(supervisor, &keeper->watch, ends[0]);
    if (rc < 0)
        io_close(&ends[0]);
    /* A single job's first keeper gets ready while we scan the workdir. It waits for the steering,
     * so it must be one that dies with us. */
    bool steer = setup.policy->single_job && keeper->permanent &&
                 setup.policy->isolation == POLICY_NAMESPACES;
    setup.commons->steering = steer;
    pid_t pid = rc < 0 ? -1 : fork();
    if (pid == 0) {
        setup.permanent = keeper->permanent;
        setup.lane = keeper->lane;
        setup.supervisor = ends[1];
        keeper_main(&setup);
    }
    if (pid > 0 && steer)
        spawn_steer(pid, false);
    setup.commons->steering = false;
    io_close(&ends[1]);
    if (pid < 0)
        return error_system(error, rc < 0 ? rc : errno, "cannot start a keeper");
    keeper->pid = pid;
    return 0;
}

static void release(struct supervisor *supervisor, struct keeper_entry *keeper)
{
    hang_up(supervisor, keeper);
    grants_close_layer(supervisor, &keeper->lent);
    io_close(&keeper->lane);
    if (keeper->permanent)
        supervisor->has_permanent_keeper = false;
    TAILQ_REMOVE(&supervisor->keepers, keeper, entry);
    free(keeper);
}

static void add(struct supervisor *supervisor, int lane, int replacements)
{
    struct keeper_entry *keeper = malloc(sizeof(*keeper));
    struct execd_error error;

    if (!keeper) {
        error_no_memory(&error);
        wire_send_fault(lane, &error);
        close(lane);
        return;
    }
    *keeper = (struct keeper_entry){.watch = {keeper_ready, -1},
                                    .lane = lane,
                                    .permanent = !supervisor->has_permanent_keeper,
                                    .replacements = replacements};
    supervisor->has_permanent_keeper = true;
    TAILQ_INIT(&keeper->outbox);
    TAILQ_INSERT_HEAD(&supervisor->keepers, keeper, entry);
    if (fork_keeper(supervisor, keeper, &error) < 0) {
        wire_send_fault(lane, &error);
        release(supervisor, keeper);
    }
}

void keepers_add(struct supervisor *supervisor, int lane)
{
    add(supervisor, lane, 0);
}

/* A keeper that died before it read its request has run nothing, so another can take its place. */
static void bury(struct supervisor *supervisor, struct keeper_entry *keeper)
{
    struct workdir_report report = {0};
    struct buffer text = {0};
    struct execd_error error;
    uint32_t type = 0;

    recv(keeper->lane, &type, sizeof(type), MSG_PEEK | MSG_DONTWAIT);
    if (wire_type(type) == WIRE_START && keeper->replacements < MAX_REPLACEMENTS &&
        !supervisor->closing) {
        add(supervisor, io_take(&keeper->lane), keeper->replacements + 1);
    } else {
        shutdown(keeper->lane, SHUT_RD);
        if (WIFSIGNALED(keeper->wait_status))
            buffer_printf(&text, "the job's keeper was killed by signal %d",
                          WTERMSIG(keeper->wait_status));
        else
            buffer_append_string(&text, "the job's keeper failed");
        buffer_append_string(&text, ", so its processes were killed");
        files_after_job(supervisor, CLOCK_NEVER, &report);
        for (size_t i = 0; i < report.notes.count; i++)
            buffer_printf(&text, "; %s", report.notes.items[i]);
        error_set(&error, ECHILD, "%s", buffer_string(&text));
        wire_send_fault(keeper->lane, &error);
        buffer_free(&text);
    }
    release(supervisor, keeper);
}

static void reap(struct supervisor *supervisor)
{
    int wait_status;

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        struct keeper_entry *keeper = find(supervisor, pid);

        if (WIFSTOPPED(wait_status)) {
            kill(pid, SIGCONT);
        } else if (!keeper) {
            net_reaped(supervisor->net, pid);
            history_reaped(supervisor, pid);
        } else if (wait_status == 0) {
            release(supervisor, keeper);
        } else {
            keeper->pid = 0;
            keeper->wait_status = wait_status;
            workdir_count_orphans(supervisor->setup.workdir, true);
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

        if (!find(supervisor, pid) && !net_owns(supervisor->net, pid) &&
            pid != supervisor->recorder) {
            tree_kill_child(pid);
            found = true;
        }
    }
    buffer_free(&pids);
    return found;
}

void keepers_tend(struct supervisor *supervisor)
{
    struct keeper_entry *keeper, *next;

    reap(supervisor);
    if (!supervisor->sweep_ends_us ||
        (kill_strays(supervisor) && clock_now_us() < supervisor->sweep_ends_us))
        return;
    supervisor->sweep_ends_us = 0;
    workdir_count_orphans(supervisor->setup.workdir, false);
    TAILQ_FOREACH_SAFE (keeper, &supervisor->keepers, entry, next) {
        if (!keeper->pid)
            bury(supervisor, keeper);
    }
}
