/* What a process does to itself before it runs a job's code. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/message.h"
#include "policy/path.h"
#include "sandbox/filter.h"
#include "sandbox/host.h"
#include "sandbox/landlock.h"
#include "sandbox/watch.h"

enum {
    BACKSTOP_MARGIN = 16
};

static int install(const struct sock_fprog *filter)
{
    return prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, filter) < 0 ? -errno : 0;
}

int sandbox_filter(const struct sandbox *sandbox)
{
    if (sandbox->policy->isolation == POLICY_UNCONFINED)
        return 0;
    return install(&filter_common[sandbox->has_wrapper ? FILTER_OWN_MOUNTS : FILTER_VIEW_ONLY]);
}

int sandbox_filter_helper(void)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0
               ? -errno
               : install(&filter_common[FILTER_VIEW_ONLY]);
}

/* libcap's capset, since its cap_t lives on the heap. With none inheritable, none stay ambient. */
static int drop_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[2], wanted[2] = {{0}};

    if (capget(&header, held) < 0)
        return -errno;
    wanted[0].effective = wanted[0].permitted = held[0].permitted & kept;
    return capset(&header, wanted) < 0 ? -errno : 0;
}

/* A wrapper must be able to mount, which Landlock forbids. In a user namespace of its own it can
 * neither undo the view's mounts nor trace another process of the sandbox. */
static int enter_own_user_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();

    return unshare(CLONE_NEWUSER) < 0 ? -errno : host_map_ids(0, uid, gid);
}

static int enter_view(const struct sandbox *sandbox, size_t grants, const struct sandbox_view *view)
{
    enum policy_isolation isolation = sandbox->policy->isolation;

    if (isolation == POLICY_UNCONFINED)
        return 0;
    if (isolation == POLICY_NAMESPACES) {
        watch_await_ready(sandbox->watch);
        if (setns(view->mount_fd, CLONE_NEWNS) < 0 ||
            (view->net_fd >= 0 && setns(view->net_fd, CLONE_NEWNET) < 0))
            return -errno;
        if (sandbox->policy->grants[grants].wrapped)
            return enter_own_user_namespace();
    }
    return drop_capabilities(sandbox->kept_capabilities);
}

/* Takes over `ruleset_fd`, which may be an error, or -ENOMSG for none. */
static int apply_and_close(int ruleset_fd)
{
    int rc = ruleset_fd == -ENOMSG ? 0 : ruleset_fd < 0 ? ruleset_fd : landlock_apply(ruleset_fd);

    io_close(&ruleset_fd);
    return rc;
}

/* A rule that is added to the view's own ruleset lasts for every later job of its keeper's. */
static int apply_own_ruleset(const struct sandbox *sandbox, const struct sandbox_process *process)
{
    const struct policy *policy = sandbox->policy;
    const int *fds = process->fds;
    size_t grants = process->grants, fd_count = process->fd_count;
    bool last = process->is_shell && policy->single_job && policy->isolation == POLICY_NAMESPACES &&
                process->view->ruleset_fd >= 0;
    int ruleset_fd =
        last ? io_duplicate(process->view->ruleset_fd) : landlock_ruleset(sandbox, grants);

    if (sandbox->policy->grants[grants].wrapped)
        return apply_and_close(ruleset_fd);
    int rc =
        ruleset_fd < 0 ? ruleset_fd : landlock_allow_passed(sandbox, ruleset_fd, fds, fd_count);
    if (rc == 0)
        rc = landlock_apply(ruleset_fd);
    io_close(&ruleset_fd);
    if (rc == 0 && sandbox->policy->isolation == POLICY_NAMESPACES)
        rc = apply_and_close(landlock_view_only(sandbox, fds, fd_count));
    return rc;
}

static int apply_narrow_filter(const struct sandbox *sandbox, size_t grants)
{
    const struct policy_network *granted = &sandbox->policy->grants[grants].network;
    enum filter_network network = granted->allow_all            ? FILTER_ANY_NETWORK
                                  : *granted->tcp_connect_ports ? FILTER_TCP_ONLY
                                                                : FILTER_NO_NETWORK;
    enum filter_stand_in reach = FILTER_NOTHING;

    if (sandbox->policy->isolation == POLICY_LANDLOCK)
        reach = sandbox->abi < ABI_TRUNCATE ? FILTER_TRUNCATION
                : sandbox->abi < ABI_UNIX   ? FILTER_UNIX_SOCKETS
                                            : FILTER_IPC;
    else if (network != FILTER_TCP_ONLY)
        return 0;
    return install(&filter_narrow[network][reach]);
}

/* The RLIMIT_NPROC of a job or a launch with a limit on processes, or 0. It leaves room for a
 * sample to find the limit passed. The kernel exempts root. */
static rlim_t process_backstop(const struct sandbox *sandbox, const struct sandbox_process *process)
{
    uint64_t limit = process->most_processes;

    return limit && sandbox->policy->isolation == POLICY_NAMESPACES && getuid() != 0
               ? 2 * limit + BACKSTOP_MARGIN
               : 0;
}

/* The kernel counts processes by user namespace, so in a new one it counts only these. */
static int count_apart(void)
{
    int rc = enter_own_user_namespace();

    return rc < 0 ? rc : drop_capabilities(0);
}

static int restrict_access(const struct sandbox *sandbox, const struct sandbox_process *process)
{
    const struct sandbox_view *view = process->view;
    size_t grants = process->grants;
    bool confined = sandbox->policy->isolation != POLICY_UNCONFINED, extra = false;
    int rc = 0;

    for (size_t i = 0; confined && i < process->fd_count; i++) {
        if ((rc = landlock_needs_rule(process->fds[i])) < 0)
            return rc;
        extra |= rc;
    }
    if (!confined)
        return 0;
    rc = extra || view->ruleset_fd < 0 ? apply_own_ruleset(sandbox, process)
                                       : landlock_apply(view->ruleset_fd);
    if (rc == 0 && sandbox->has_wrapper && !sandbox->policy->grants[grants].wrapped)
        rc = install(&filter_common[FILTER_VIEW_ONLY]);
    return rc < 0 ? rc : apply_narrow_filter(sandbox, grants);
}

static bool is_target(const struct sandbox_process *process, int fd)
{
    for (size_t i = 0; i < process->fd_count; i++) {
        if (process->targets[i] == fd)
            return true;
    }
    return false;
}

/* A source may sit on another's target, so they are all moved out of the way first. Everything else
 * that the keeper has open is close-on-exec. */
static int place_descriptors(const struct sandbox_process *process)
{
    int moved[MESSAGE_MAX_FDS];

    for (size_t i = 0; i < process->fd_count; i++) {
        moved[i] = process->fds[i];
        while (is_target(process, moved[i])) {
            moved[i] = fcntl(moved[i], F_DUPFD_CLOEXEC, moved[i] + 1);
            if (moved[i] < 0)
                return -errno;
        }
    }
    for (size_t i = 0; i < process->fd_count; i++) {
        if (dup2(moved[i], process->targets[i]) < 0)
            return -errno;
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!is_target(process, fd))
            close(fd);
    }
    return 0;
}

/* A link under /proc could lead through one of the keeper's descriptors, out of the view. */
static int enter_directory(const char *path)
{
    int directory = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);

    return fchdir(directory) < 0 && chdir(SANDBOX_NOWHERE_PATH) < 0 ? -errno : 0;
}

static int apply_limits(const struct sandbox *sandbox, const struct sandbox_process *process)
{
    size_t grants = process->grants;
    const struct policy_limits *limits = &sandbox->policy->grants[grants].limits;
    /* An orphan leaves the tree that is sampled for a command, though not the job's. */
    bool bounds_cpu = grants != POLICY_FLOOR && limits->cpu_seconds;
    const rlim_t granted[RLIM_NLIMITS] = {[RLIMIT_CPU] = bounds_cpu ? limits->cpu_seconds + 1 : 0,
                                          [RLIMIT_FSIZE] = limits->file_size_bytes,
                                          [RLIMIT_NPROC] = process_backstop(sandbox, process)};

    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit own, limit = process->limits[resource];
        rlim_t most = granted[resource] ? granted[resource] : RLIM_INFINITY;

        if (getrlimit(resource, &own) < 0)
            return -errno;
        limit.rlim_max = MIN(limit.rlim_max, MIN(own.rlim_max, most));
        limit.rlim_cur = MIN(limit.rlim_cur, limit.rlim_max);
        if (memcmp(&limit, &own, sizeof(limit)) != 0 && setrlimit(resource, &limit) < 0)
            return -errno;
    }
    return 0;
}

int sandbox_confine(const struct sandbox *sandbox, const struct sandbox_process *process,
                    const char **step)
{
    size_t grants = process->grants;
    int rc;

    *step = "cannot enter its sandbox";
    if ((rc = enter_view(sandbox, grants, process->view)) < 0)
        return rc;
    *step = "cannot count its processes apart";
    if (process_backstop(sandbox, process) && (rc = count_apart()) < 0)
        return rc;
    *step = process->fd_count ? "cannot pass it a descriptor" : "cannot restrict it";
    if ((rc = restrict_access(sandbox, process)) < 0 || (rc = place_descriptors(process)) < 0)
        return rc;
    *step = "cannot enter a directory";
    if (process->cwd && (rc = enter_directory(process->cwd)) < 0)
        return rc;
    /* Last, since the steps above need descriptors. */
    *step = "cannot set its limits";
    return apply_limits(sandbox, process);
}
