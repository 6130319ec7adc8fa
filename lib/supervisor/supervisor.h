/* The supervisor: one a sandbox, and PID 1 of it when confined. It builds views, forks keepers, and
 * cleans up after one that dies. It touches no descriptor of a job's. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include <bsd/sys/queue.h>
#include <errno.h>
#include <sys/epoll.h>

#include "base/io.h"
#include "keeper/keeper.h"
#include "net/net.h"
#include "sandbox/layer.h"

struct supervisor;

/* Something in the epoll set. */
struct watch {
    void (*ready)(struct supervisor *supervisor, struct watch *watch, uint32_t events);
    int fd;
};

/* A view's broker socket. */
struct listener {
    struct watch watch;
    size_t grants;
};

TAILQ_HEAD(keeper_list, keeper_entry);

struct supervisor {
    struct keeper_setup setup; /* what all keepers have in common */
    struct arena arena, secrets, scratch;
    struct policy vetted; /* the workdir's: see files_amend */
    struct net *net;
    int epoll;
    int spare_fd; /* given up to refuse a connection when descriptors have run out */
    struct watch channel, host, signals, protected, workdir, proxy;
    struct listener *listeners; /* by grants */
    struct keeper_list keepers;
    pid_t recorder; /* or 0 */
    int recorders_end, recorder_count;
    bool has_permanent_keeper;
    bool closing;           /* exit after the last keeper */
    uint64_t layer_count;   /* opened so far */
    uint64_t sweep_ends_us; /* while strays are being killed; else 0 */
};

/* Returns 0 or -errno. A negative `fd` is not watched. */
static inline int supervisor_watch(struct supervisor *supervisor, struct watch *watch, int fd)
{
    struct epoll_event event = {EPOLLIN, {.ptr = watch}};

    if (fd >= 0 && epoll_ctl(supervisor->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        return -errno;
    watch->fd = fd;
    return 0;
}

static inline void supervisor_unwatch(struct supervisor *supervisor, struct watch *watch)
{
    if (watch->fd >= 0)
        epoll_ctl(supervisor->epoll, EPOLL_CTL_DEL, io_take(&watch->fd), NULL);
}

/* ---- loop.c ---- */

/* Watches the host, its channel and the supervisor's children. Returns 0 or -errno. */
int loop_open(struct supervisor *supervisor, int host_fd);

/* Returns when the sandbox is closed, and the last keeper has gone. */
void loop_run(struct supervisor *supervisor);

/* ---- amend.c ---- */

/* Sets `policy_fd` from the packed form of the setup's policy. */
int amend_store_policy(struct keeper_setup *setup, struct unpack packed, struct execd_error *error);

/* Answers a WIRE_AMEND that has its socket. */
void amend_serve(struct supervisor *supervisor, struct message *request);

/* ---- grants.c: views, and the requests that come out of them ---- */

/* Builds the view on first use, with its broker socket and its way to the network. */
int grants_view(struct supervisor *supervisor, size_t grants, struct sandbox_view *view,
                struct execd_error *error);

/* The layer of a keeper's ephemeral job. A zeroed struct is none. */
struct lent_layer {
    struct layer *layer;
    uint64_t number;
};

int grants_open_layer(struct supervisor *supervisor, struct lent_layer *lent,
                      struct execd_error *error);
int grants_layer_view(struct supervisor *supervisor, const struct lent_layer *lent, size_t grants,
                      struct sandbox_view *view, struct execd_error *error);
void grants_close_layer(struct supervisor *supervisor, struct lent_layer *lent);

void grants_proxy_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events);

/* ---- files.c: the host's files beneath the views ---- */

int files_start(struct supervisor *supervisor, struct execd_error *error);
int files_amend(struct supervisor *supervisor, struct execd_error *error);

/* Does what a job would ask for before it starts. */
int files_look_ahead(struct supervisor *supervisor, struct execd_error *error);

int files_refresh(struct supervisor *supervisor, bool before_job, struct execd_error *error);

/* The report is in the supervisor's scratch. Returns as workdir_after_job does. */
int files_after_job(struct supervisor *supervisor, uint64_t since_us,
                    struct workdir_report *report);

/* ---- history.c: the recorder ---- */

int history_start(struct supervisor *supervisor, struct execd_error *error);
void history_reaped(struct supervisor *supervisor, pid_t pid);

/* Waits until it has saved what it knows. */
void history_stop(struct supervisor *supervisor);

/* ---- keepers.c: what it knows of each keeper ---- */

/* Takes over `lane`. A failure is sent down it. */
void keepers_add(struct supervisor *supervisor, int lane);

/* Tells every keeper WIRE_CLOSE or WIRE_HOST_GONE. */
void keepers_tell_all(struct supervisor *supervisor, enum wire_type type);

void keepers_kill_all(struct supervisor *supervisor);

/* Sends a message to the keeper that `pid` descends from, taking over `fd` and `body`. */
void keepers_tell_above(struct supervisor *supervisor, pid_t pid, enum wire_type type,
                        struct buffer *body, int fd);

/* Reaps children, kills those that have no keeper, and then closes the lanes of dead keepers. */
void keepers_tend(struct supervisor *supervisor);

#endif
