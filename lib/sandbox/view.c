/* The life of mount namespaces: each is built, mended, retired, and dropped once it is empty. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/message.h"
#include "base/spawn.h"
#include "policy/path.h"
#include "sandbox/covers.h"
#include "sandbox/landlock.h"
#include "sandbox/lasting.h"
#include "sandbox/layout.h"
#include "sandbox/mounts.h"
#include "sandbox/stores.h"
#include "sandbox/watch.h"

enum {
    NUDGE_MS = 100
};

struct space {
    const struct policy *policy; /* that it was built by */
    size_t grants;
    int mount_fd;
    bool retired;
    struct space *next;
};

/* A builder's report, which comes with the view's root. */
struct outcome {
    int rc;
    unsigned staged;
    struct execd_error error;
};

/* The view's root is mounted on the host's. setns leads to the topmost, and no path leads beneath
 * it. But the kernel lets whoever may mount have a fresh /proc or /sys if the namespace has a whole
 * one, hidden or not. So for a wrapper the host's mounts are dropped, which takes long. */
static int drop_host_root(int root_fd)
{
    if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return -errno;
    return 0;
}

/* Runs in the new namespace. */
static _Noreturn void build(struct sandbox *sandbox, size_t grants, int channel)
{
    struct outcome outcome = {0};
    int rc, root_fd = layout_build(sandbox, grants, channel, &outcome.error);

    outcome.rc = MIN(root_fd, 0);
    outcome.staged = sandbox->staged;
    if (root_fd >= 0 && sandbox->policy->grants[grants].wrapped &&
        (rc = drop_host_root(root_fd)) < 0)
        outcome.rc = namespaces_refused(&outcome.error, rc, "change to the sandbox's root");
    _exit(message_post(channel, &(struct message_out){.data = &outcome,
                                                      .length = sizeof(outcome),
                                                      .fds = &root_fd,
                                                      .fd_count = root_fd >= 0}) < 0);
}

static int fork_builder(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct view *view = &sandbox->views[grants];
    int ends[2];

    if ((view->fds.mount_fd = io_own(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC))) < 0)
        return error_system(error, view->fds.mount_fd, "cannot open the view's namespace");
    /* That of a single job's floor is for its first keeper alone: see sandbox_finish. */
    if (!sandbox->policy->grants[grants].wrapped &&
        !(grants == POLICY_FLOOR && sandbox->policy->single_job && sandbox->ready) &&
        (view->fds.ruleset_fd = landlock_create(sandbox, grants)) < 0)
        return error_system(error, view->fds.ruleset_fd, "cannot make the Landlock ruleset");
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc == 0 && (view->builder = fork()) < 0)
        rc = -errno;
    if (rc == 0 && view->builder == 0) {
        close(ends[0]);
        build(sandbox, grants, ends[1]);
    }
    if (rc == 0)
        spawn_steer(view->builder, false);
    view->channel = ends[0];
    io_close(&ends[1]);
    return rc < 0 ? error_system(error, rc, "cannot start building a view") : 0;
}

/* The supervisor's loop reaps the builder. */
static void abandon(struct sandbox *sandbox, struct view *view)
{
    sandbox->staged += UINT16_MAX; /* past the names that it may have used */
    io_close(&view->fds.mount_fd);
    io_close(&view->fds.ruleset_fd);
    io_close(&view->channel);
}

void view_rejoin(int namespace_fd, int type)
{
    /* Left in a view, the supervisor would build the next from the wrong files. */
    while (setns(namespace_fd, type) < 0) {
        if (errno != ENOMEM)
            _exit(EXECD_STATUS_FAULT);
    }
}

void view_leave(const struct sandbox *sandbox)
{
    view_rejoin(sandbox->own_mount_fd, CLONE_NEWNS);
}

int view_attach(const struct sandbox *sandbox, int mount_fd, int copy_fd, int target_fd)
{
    int rc = setns(mount_fd, CLONE_NEWNS) < 0 ? -errno : mounts_attach(copy_fd, target_fd);

    view_leave(sandbox);
    return rc;
}

/* The project may have changed, or the lasting directory been deleted. That is made again only now,
 * so as not to race with whoever is deleting it. */
static int prepare_again(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = sandbox_prepare(sandbox->policy, error);

    if (rc < 0 || (rc = lasting_hold(sandbox->policy, error)) < 0)
        return rc;
    io_close(&sandbox->lasting_fd);
    sandbox->lasting_fd = rc;
    return 0;
}

int view_begin(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    int rc = sandbox->ready && !sandbox->outer ? prepare_again(sandbox, error) : 0;

    if (rc < 0)
        return rc;
    if (unshare(CLONE_NEWNS) < 0)
        return namespaces_refused(error, errno, "create a mount namespace");
    rc = fork_builder(sandbox, grants, error);
    view_leave(sandbox);
    if (rc == 0 && grants == POLICY_FLOOR)
        rc = stores_lend(sandbox, sandbox->views[grants].channel, error);
    if (rc < 0)
        abandon(sandbox, &sandbox->views[grants]);
    return rc;
}

static int amend(struct sandbox *sandbox, const struct space *space, int root_fd, bool rules,
                 struct execd_error *error)
{
    int rc = covers_apply(sandbox, space->grants, space->mount_fd, root_fd, error);

    return rc == 0 && (rules || covers_hide_rules(sandbox))
               ? layout_mend(sandbox, space->grants, space->mount_fd, root_fd, error)
               : rc;
}

static int mend(struct sandbox *sandbox, const struct space *space, bool rules,
                struct execd_error *error)
{
    if (!rules && !sandbox->covers.count)
        return 0;
    int root_fd =
        setns(space->mount_fd, CLONE_NEWNS) < 0 ? -errno : path_open(AT_FDCWD, "/", O_PATH);

    view_leave(sandbox);
    int rc = root_fd < 0 ? error_system(error, root_fd, "cannot enter a view")
                         : amend(sandbox, space, root_fd, rules, error);
    io_close(&root_fd);
    return rc;
}

static int await_builder(struct view *view, struct outcome *outcome, int *root_fd,
                         struct execd_error *error)
{
    struct arena arena = {0};
    struct message report;

    while (io_wait(view->channel, POLLIN, clock_after_ms(NUDGE_MS)) == 0)
        kill(view->builder, SIGCONT);
    int rc = message_receive(view->channel, &arena, &report, 0);
    if (rc == 0) {
        memcpy(outcome, report.body.next, sizeof(*outcome));
        if (report.fd_count)
            *root_fd = report.fds[0];
    }
    arena_free(&arena);
    if (rc == -EPIPE)
        return error_set(error, ECHILD, "the process that builds a view has died");
    if (rc < 0)
        return error_system(error, rc, "cannot hear from the process that builds a view");
    if (outcome->rc < 0 && error)
        *error = outcome->error;
    return outcome->rc;
}

static int complete(struct sandbox *sandbox, const struct space *space, struct execd_error *error)
{
    struct view *view = &sandbox->views[space->grants];
    struct outcome outcome = {.staged = sandbox->staged};
    int root_fd = -1, ruleset_fd = view->fds.ruleset_fd;
    int rc = await_builder(view, &outcome, &root_fd, error);

    sandbox->staged = outcome.staged;
    if (rc == 0 && ruleset_fd >= 0 &&
        (rc = landlock_fill(sandbox, space->grants, root_fd, ruleset_fd)) < 0)
        rc = error_system(error, rc, "cannot fill the Landlock ruleset");
    if (rc == 0)
        rc = amend(sandbox, space, root_fd, false, error);
    io_close(&root_fd);
    return rc;
}

int view_finish(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct view *view = &sandbox->views[grants];

    if (view->channel < 0)
        return 0;
    struct space space = {sandbox->policy, grants, view->fds.mount_fd, false, sandbox->spaces};
    int rc = complete(sandbox, &space, error);
    struct space *made = rc < 0 ? NULL : malloc(sizeof(*made));
    if (!sandbox->outer)
        watch_accept_mount_points(sandbox->watch);
    if (!made) {
        abandon(sandbox, view);
        return rc < 0 ? rc : error_no_memory(error);
    }
    io_close(&view->channel);
    *made = space;
    sandbox->spaces = made;
    return 0;
}

int view_mend_all(struct sandbox *sandbox, bool rules, struct execd_error *error)
{
    const struct policy *latest = sandbox->policy;
    int rc = 0;

    for (struct space *each = sandbox->spaces; each && rc == 0; each = each->next) {
        sandbox->policy = each->policy;
        rc = mend(sandbox, each, rules, error);
    }
    sandbox->policy = latest;
    return rc;
}

static bool is_inhabited(const struct space *old)
{
    struct arena arena = {0};
    struct list names = {0};
    struct stat wanted, status;
    bool found = fstat(old->mount_fd, &wanted) < 0 || path_list(&arena, "/proc", &names) < 0;

    for (size_t i = 0; !found && i < names.count; i++)
        found = stat(text_printf(&arena, "/proc/%s/ns/mnt", names.items[i]), &status) == 0 &&
                status.st_ino == wanted.st_ino;
    found |= arena.failed;
    arena_free(&arena);
    return found;
}

void view_retire_all(struct sandbox *sandbox)
{
    for (struct space **link = &sandbox->spaces, *each; (each = *link);) {
        /* One that is retired only now may have a process on its way in. */
        if (each->retired && !is_inhabited(each)) {
            *link = each->next;
            io_close(&each->mount_fd);
            free(each);
        } else {
            each->retired = true;
            link = &each->next;
        }
    }
    for (size_t i = 0; i < sandbox->policy->grants_count; i++) {
        sandbox->views[i].fds.mount_fd = -1;
        io_close(&sandbox->views[i].fds.ruleset_fd);
    }
}

void view_drop_all(struct sandbox *sandbox)
{
    for (struct space *each; (each = sandbox->spaces); free(each)) {
        sandbox->spaces = each->next;
        io_close(&each->mount_fd);
    }
    for (size_t i = 0; i < sandbox->policy->grants_count; i++) {
        io_close(&sandbox->views[i].fds.net_fd);
        io_close(&sandbox->views[i].fds.ruleset_fd);
    }
}
