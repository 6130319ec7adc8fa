/* The supervisor's side. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "base/message.h"
#include "policy/rules.h"
#include "sandbox/capacity.h"
#include "sandbox/covers.h"
#include "sandbox/host.h"
#include "sandbox/landlock.h"
#include "sandbox/lasting.h"
#include "sandbox/layer.h"
#include "sandbox/watch.h"

enum {
    RESERVED_FDS = 512
};

static int begin_network(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = sandbox->maker ? 0 : network_begin(&sandbox->maker, !sandbox->policy);

    return rc < 0 ? error_system(error, rc, "cannot start making a network namespace") : 0;
}

int stage_furnish(int stage_fd)
{
    if (mkdirat(stage_fd, "shm", 0700) < 0 || fchmodat(stage_fd, "shm", 01777, 0) < 0 ||
        mkdirat(stage_fd, "mqueue", 0755) < 0 ||
        /* Landlock can grant message queues only through a mount. A kernel may have none. */
        (mount("mqueue", STAGE_PATH "/mqueue", "mqueue", MS_NOSUID | MS_NODEV, NULL) < 0 &&
         errno != ENODEV))
        return -errno;
    return 0;
}

static int mount_own_systems(struct sandbox *sandbox, struct execd_error *error)
{
    if (unshare(HOST_LATER_NAMESPACES) < 0)
        return namespaces_refused(error, errno, "create the sandbox's namespaces");
    if ((sandbox->host_proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_system(error, errno, "cannot open /proc");
    int rc = host_mount_proc(NULL);
    if (rc < 0)
        return namespaces_refused(error, rc, "mount a fresh /proc");
    if (mount("agent-sandbox", STAGE_PATH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return namespaces_refused(error, errno, "mount a tmpfs");
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "newinstance,ptmxmode=0666,mode=0620") < 0)
        return namespaces_refused(error, errno, "mount a fresh /dev/pts");
    if ((sandbox->stage_fd = open(STAGE_PATH, O_PATH | O_CLOEXEC)) < 0 ||
        stage_furnish(sandbox->stage_fd) < 0 ||
        (sandbox->own_mount_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return error_system(error, errno, "cannot prepare the sandbox's mounts");
    return 0;
}

/* The bounding set is narrowed once, here, and inherited. It takes nothing that we hold away. */
static int limit_capabilities(struct sandbox *sandbox, struct execd_error *error)
{
    if (geteuid() == 0)
        sandbox->kept_capabilities = 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_CHOWN;
    for (cap_value_t bit = 0; bit < cap_max_bits(); bit++) {
        if ((bit >= 32 || !(sandbox->kept_capabilities >> bit & 1)) && cap_drop_bound(bit) < 0) {
            /* With no namespace that may not be allowed, and no_new_privs does as much. */
            if (sandbox->policy->isolation == POLICY_LANDLOCK)
                break;
            return namespaces_refused(error, errno, "drop capabilities");
        }
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
        return error_system(error, errno, "cannot set no_new_privs");
    return 0;
}

static int open_broker(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int *fd = &sandbox->views[grants].broker_fd;

    if (!sandbox->policy->command_count || sandbox->outer || *fd >= 0)
        return 0;
    snprintf(address.sun_path, sizeof(address.sun_path), STAGE_PATH "/" BROKER_NAME_FORMAT, grants);
    unlink(address.sun_path);
    if ((*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) >= 0 &&
        bind(*fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        chmod(address.sun_path, 0600) == 0 && listen(*fd, SOMAXCONN) == 0)
        return 0;
    io_close(fd);
    return error_system(error, errno, "cannot open the broker's socket");
}

static int begin_mounts(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    int rc = open_broker(sandbox, grants, error);

    return rc < 0 || sandbox->views[grants].fds.mount_fd >= 0 ? rc
                                                              : view_begin(sandbox, grants, error);
}

/* The mounts and the network are made side by side. While the sandbox opens, the mounts are not
 * waited for either. */
static int complete_view(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct view *view = &sandbox->views[grants];
    bool wants_network =
        view->fds.net_fd < 0 && !policy_shares_network(&sandbox->policy->grants[grants].network);
    int rc = wants_network ? begin_network(sandbox, error) : 0;

    if (rc == 0 && (rc = begin_mounts(sandbox, grants, error)) == 0 && sandbox->ready)
        rc = view_finish(sandbox, grants, error);
    if (!sandbox->maker)
        return rc;
    int net_fd =
        network_finish(&sandbox->maker, wants_network && !sandbox->outer ? &view->socket_fd : NULL);
    if (!wants_network)
        io_close(&net_fd);
    else if (net_fd >= 0)
        view->fds.net_fd = net_fd;
    else if (rc == 0)
        rc = namespaces_refused(error, net_fd, "create a network namespace");
    return rc;
}

int sandbox_create(enum policy_isolation isolation, struct sandbox **made,
                   struct execd_error *error)
{
    struct sandbox *sandbox = *made = malloc(sizeof(*sandbox));

    if (!sandbox)
        return error_no_memory(error);
    *sandbox =
        (struct sandbox){.own_mount_fd = -1, .host_proc_fd = -1, .stage_fd = -1, .lasting_fd = -1};
    if (isolation != POLICY_NAMESPACES)
        return 0;
    /* To grow a descriptor table while the network's maker shares it takes milliseconds. */
    int high = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, RESERVED_FDS - 1);
    io_close(&high);
    int rc = mount_own_systems(sandbox, error);
    /* Nearly every floor has a network, and the host is still busy with the policy. */
    return rc < 0 ? rc : begin_network(sandbox, error);
}

static int begin_floor(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = watch_create(sandbox->policy, &sandbox->watch);

    rc = rc < 0 ? error_system(error, rc, "cannot watch the protected paths")
                : begin_mounts(sandbox, POLICY_FLOOR, error);
    capacity_set_up_pids(sandbox->policy->grants[POLICY_FLOOR].limits.processes);
    return rc;
}

static int confine(struct sandbox *sandbox, struct execd_error *error)
{
    sandbox->abi = landlock_abi();
    int rc = landlock_check(sandbox->policy, sandbox->abi, error);

    /* Keepers install the filter. Without one in the kernel, that would fail every job. */
    if (rc == 0 && prctl(PR_GET_SECCOMP) < 0)
        rc = error_system(error, errno, "this kernel offers no seccomp, which the sandbox needs");
    if (rc == 0 && (sandbox->lasting_fd = lasting_hold(sandbox->policy, error)) < 0)
        rc = sandbox->lasting_fd;
    if (rc == 0 && sandbox->policy->isolation == POLICY_NAMESPACES)
        rc = begin_floor(sandbox, error);
    return rc < 0 ? rc : limit_capabilities(sandbox, error);
}

int sandbox_open(struct sandbox *sandbox, const struct policy *policy, const char *shim_path,
                 struct execd_error *error)
{
    sandbox->policy = policy;
    if (!(sandbox->views = calloc(policy->grants_count, sizeof(*sandbox->views))))
        return error_no_memory(error);
    for (size_t i = 0; i < policy->grants_count; i++) {
        sandbox->views[i] = VIEW_NONE;
        sandbox->has_wrapper |= policy->grants[i].wrapped;
    }
    if (policy->command_count && !(sandbox->shim_path = realpath(shim_path, NULL)))
        return error_system(error, errno, "cannot find %s", shim_path);
    return policy->isolation == POLICY_UNCONFINED ? 0 : confine(sandbox, error);
}

int sandbox_finish(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = view_finish(sandbox, POLICY_FLOOR, error);

    /* A single job's shell adds its streams to the ruleset, so no later keeper may have that. */
    if (sandbox->policy->single_job && sandbox->policy->isolation == POLICY_NAMESPACES)
        io_close(&sandbox->views[POLICY_FLOOR].fds.ruleset_fd);
    sandbox->ready = rc == 0;
    if (sandbox->ready && sandbox->watch)
        watch_announce_ready(sandbox->watch);
    return rc;
}

int sandbox_amend(struct sandbox *sandbox, const struct policy *policy, struct execd_error *error)
{
    int rc = sandbox->watch ? watch_amend(sandbox->watch, policy) : 0;

    if (rc < 0)
        return error_system(error, rc, "cannot watch the protected paths");
    sandbox->policy = policy;
    view_retire_all(sandbox);
    return 0;
}

const char *sandbox_shm_path(const struct sandbox *sandbox)
{
    return sandbox->policy->isolation == POLICY_NAMESPACES ? STAGE_PATH : "/dev/shm";
}

int sandbox_view(struct sandbox *sandbox, size_t grants, struct sandbox_view *fds, int *broker_fd,
                 struct execd_error *error)
{
    if (grants >= sandbox->policy->grants_count)
        return error_set(error, EINVAL, "no such set of grants");
    struct view *view = &sandbox->views[grants];
    int rc = 0;

    if (sandbox->policy->isolation == POLICY_NAMESPACES)
        rc = complete_view(sandbox, grants, error);
    else if (sandbox->policy->isolation == POLICY_LANDLOCK && view->fds.ruleset_fd < 0 &&
             (view->fds.ruleset_fd = landlock_ruleset(sandbox, grants)) < 0)
        rc = error_system(error, view->fds.ruleset_fd, "cannot make the Landlock ruleset");
    *fds = view->fds;
    if (broker_fd)
        *broker_fd = view->broker_fd;
    return rc;
}

int sandbox_take_socket(struct sandbox *sandbox, size_t grants)
{
    return io_take(&sandbox->views[grants].socket_fd);
}

/* Whoever drops the last reference to a mount namespace, or to inotify, waits for it to be taken
 * down. */
void sandbox_close(const struct sandbox *sandbox, int slow_fd)
{
    bool notified = watch_is_notified(sandbox->watch);
    int ticket = notified || slow_fd >= 0 ? lasting_take_ticket(sandbox->policy->state_dir) : -1;
    int slow[] = {sandbox->own_mount_fd, sandbox->views[POLICY_FLOOR].fds.mount_fd, ticket,
                  notified ? watch_fd(sandbox->watch) : -1, slow_fd};

    if (sandbox->littered)
        lasting_tidy(sandbox->policy, 0);
    if (sandbox->lasting_fd >= 0)
        futimens(sandbox->lasting_fd, NULL); /* its last use */
    message_close_later(slow, ticket < 0 ? 2 : COUNT_OF(slow));
}

int sandbox_host_proc_fd(const struct sandbox *sandbox)
{
    return sandbox->host_proc_fd;
}

int sandbox_watch_fd(const struct sandbox *sandbox)
{
    return watch_fd(sandbox->watch);
}

bool sandbox_watch_closely(struct sandbox *sandbox)
{
    return watch_closely(sandbox->watch);
}

bool sandbox_dismiss_events(struct sandbox *sandbox)
{
    return watch_dismiss_events(sandbox->watch);
}

int sandbox_refresh(struct sandbox *sandbox, sandbox_owner_fn *is_users, void *context,
                    struct execd_error *error)
{
    struct watch_news news;

    if (!sandbox->watch)
        return 0;
    int rc = watch_look(sandbox->watch, is_users, context, &news);
    if (rc < 0)
        return error_system(error, rc, "cannot look at the protected paths");
    if (news.changed && ((rc = view_mend_all(sandbox, true, error)) < 0 ||
                         (rc = layer_mend_all(sandbox, error)) < 0))
        return rc;
    if (news.rebuild)
        view_retire_all(sandbox);
    watch_commit(sandbox->watch, news.rebuild);
    return 0;
}

int sandbox_cover(struct sandbox *sandbox, struct policy_covers covers, struct execd_error *error)
{
    bool applied = sandbox->covers.known;

    if (!sandbox->watch || !covers.known)
        return 0;
    int change = covers_replace(sandbox, covers), rc = 0;
    if (change < 0)
        return error_no_memory(error);
    if (change || !applied || covers_hide_rules(sandbox))
        rc = view_mend_all(sandbox, false, error);
    sandbox->covers.known = rc == 0;
    if (change == COVERS_REMOVED && sandbox->ready) {
        view_retire_all(sandbox);
        watch_announce_views(sandbox->watch);
    }
    return rc;
}

bool sandbox_is_stale(const struct sandbox *sandbox)
{
    return watch_is_stale(sandbox->watch);
}

uint64_t sandbox_generation(const struct sandbox *sandbox)
{
    return watch_generation(sandbox->watch);
}

int sandbox_open_terminal(const struct sandbox *sandbox)
{
    const char *path =
        sandbox->policy->isolation == POLICY_NAMESPACES ? "/dev/pts/ptmx" : "/dev/ptmx";
    int fd = io_own(open(path, O_RDWR | O_NOCTTY | O_CLOEXEC));

    if (fd < 0 || unlockpt(fd) == 0)
        return fd;
    io_close(&fd);
    return -errno;
}
