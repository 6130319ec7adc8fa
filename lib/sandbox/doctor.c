/* Tries what the sandbox needs from the kernel. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "policy/handle.h"
#include "policy/list.h"
#include "policy/outline.h"
#include "process/tree.h"
#include "sandbox/capacity.h"
#include "sandbox/cgroup.h"
#include "sandbox/host.h"
#include "sandbox/landlock.h"

enum step {
    STEP_NAMESPACES,
    STEP_MOUNTS,
    STEP_PROC,
    STEP_NETWORK,
    STEP_OVERLAY, /* the default sandbox works without it and the next */
    STEP_ATTRIBUTES,
    STEP_COUNT,
};

static const struct {
    const char *name, *use, *gap;
} steps[] = {
    [STEP_NAMESPACES] = {"user namespaces", "other processes are out of reach",
                         "needs CONFIG_USER_NS, CONFIG_PID_NS and CONFIG_IPC_NS"},
    [STEP_MOUNTS] = {"mounts",
                     "only granted files are there; read-only paths, denials and the shim hold",
                     "needs CONFIG_TMPFS, CONFIG_UNIX98_PTYS, and the calls setns, open_tree, "
                     "move_mount and mount_setattr"},
    [STEP_PROC] = {"a fresh /proc", "jobs see only the sandbox's processes",
                   "needs CONFIG_PROC_FS"},
    [STEP_NETWORK] = {"network namespaces",
                      "jobs have a loopback of their own, and the proxy is the only way out",
                      "needs CONFIG_NET_NS and CONFIG_INET"},
    [STEP_OVERLAY] = {"overlayfs", "ephemeral jobs run, and jobs see what you have downloaded",
                      "needs CONFIG_OVERLAY_FS, loaded"},
    [STEP_ATTRIBUTES] = {"attributes on tmpfs", "ephemeral jobs and previews write to memory",
                         "ephemeral jobs and previews write to the cache's disk; memory needs "
                         "Linux 6.6 with CONFIG_TMPFS_XATTR"},
};

/* What a kernel with Landlock can be built without, or a container can filter. */
static const struct {
    long number;
    const char *name;
} calls[] = {
    {SYS_epoll_create1, "epoll (CONFIG_EPOLL)"},
    {SYS_signalfd4, "signalfd (CONFIG_SIGNALFD)"},
    {SYS_timerfd_create, "timerfd (CONFIG_TIMERFD)"},
    {SYS_timer_create, "timer_create (CONFIG_POSIX_TIMERS)"},
    {SYS_memfd_create, "memfd_create (CONFIG_MEMFD_CREATE)"},
    {SYS_flock, "flock (CONFIG_FILE_LOCKING)"},
    {SYS_madvise, "madvise (CONFIG_ADVISE_SYSCALLS)"},
    {SYS_futex, "futex (CONFIG_FUTEX)"},
    {SYS_execveat, "execveat"},
    {SYS_capset, "capset"},
    {SYS_pidfd_open, "pidfd_open"},
    {SYS_pidfd_send_signal, "pidfd_send_signal"},
    {SYS_close_range, "close_range"},
    {SYS_openat2, "openat2"},
};

static const struct {
    int abi;
    const char *name, *use, *gap;
} landlock_features[] = {
    {1, "Landlock", "jobs can neither trace a command nor execute beyond their grants",
     "nothing runs confined; needs Linux 5.13, with landlock in the lsm= boot parameter"},
    {ABI_REFER, "Landlock: renames", "files move between writable directories",
     "a rename or link into another directory fails; needs Linux 5.19"},
    {ABI_TRUNCATE, "Landlock: truncation", "a file that is passed for reading cannot be emptied",
     "a file that is passed for reading can be emptied through /dev/fd; needs Linux 6.2"},
    {ABI_TCP, "Landlock: TCP ports", "tcp_connect_ports is available",
     "tcp_connect_ports is refused; needs Linux 6.7"},
    {ABI_SCOPES, "Landlock: scopes", "abstract sockets stay closed under allow_all",
     "allow_all also reaches the host's abstract sockets, and under isolation landlock jobs can "
     "signal the user's other processes; needs Linux 6.12"},
    {ABI_UNIX, "Landlock: unix sockets", "a socket in a read-only grant cannot be reached",
     "a socket in a read-only grant can be reached, and isolation landlock allows no unix sockets; "
     "needs Linux 7.1"},
};

/* Each call that is asked for refuses these arguments, and does nothing. */
static bool has_call(long number)
{
    return syscall(number, -1L, 0L, 0L, 0L, 0L) >= 0 || (errno != ENOSYS && errno != EPERM);
}

struct trial {
    uid_t uid;
    gid_t gid;
    enum step step;
};

static int try_steps(void *context)
{
    struct trial *trial = context;
    int rc = host_map_ids(0, trial->uid, trial->gid);

    if (rc < 0)
        return rc;
    trial->step = STEP_MOUNTS;
    if (mount_setattr(AT_FDCWD, "/", 0, &(struct mount_attr){.propagation = MS_PRIVATE},
                      sizeof(struct mount_attr)) < 0 ||
        mount("devpts", "/dev/pts", "devpts", 0, "newinstance") < 0 ||
        mount("tmpfs", "/dev/pts", "tmpfs", 0, NULL) < 0)
        return -errno;
    if (!has_call(SYS_setns) || !has_call(SYS_open_tree) || !has_call(SYS_move_mount))
        return -ENOSYS;
    trial->step = STEP_PROC;
    if ((rc = host_mount_proc(NULL)) < 0)
        return rc;
    trial->step = STEP_NETWORK;
    if (unshare(CLONE_NEWNET) < 0 || socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) < 0)
        return -errno;
    trial->step = STEP_OVERLAY;
    if (mkdir("/dev/pts/a", 0700) < 0 || mkdir("/dev/pts/b", 0700) < 0 ||
        mount("overlay", "/dev/pts/a", "overlay", 0, "lowerdir=/dev/pts/a:/dev/pts/b,userxattr") <
            0)
        return -errno;
    trial->step = STEP_ATTRIBUTES;
    if (setxattr("/dev/pts/b", "user.trial", "y", 1, 0) < 0)
        return -errno;
    trial->step = STEP_COUNT;
    return -ECANCELED; /* so that it is reaped */
}

static void add_check(bool *failed, struct json_object *checks, const char *name, bool works,
                      const char *detail)
{
    struct json_object *row = outline_push(failed, checks, json_object_new_object());

    outline_put(failed, row, "available", json_object_new_boolean(works));
    outline_put(failed, row, "feature", json_text(name));
    outline_put(failed, row, "detail", json_text(detail));
}

static bool check_namespaces(struct arena *arena, bool *failed, struct json_object *checks)
{
    struct trial trial = {geteuid(), getegid(), STEP_NAMESPACES};
    int rc = spawn_child(try_steps, &trial, HOST_NAMESPACES, NULL);
    bool lacks = rc == -EINVAL || rc == -ENODEV || rc == -EAFNOSUPPORT ||
                 (rc == -ENOSYS && trial.step > STEP_NAMESPACES);

    for (enum step step = STEP_NAMESPACES; step < STEP_COUNT && step <= trial.step; step++)
        add_check(failed, checks, steps[step].name, step < trial.step,
                  step < trial.step
                      ? steps[step].use
                      : text_printf(arena, "%s; %s", strerrordesc_np(-rc),
                                    step >= STEP_OVERLAY || lacks ? steps[step].gap : host_cure()));
    return trial.step >= STEP_OVERLAY;
}

/* This and the next return whether any job can run. */
static bool check_calls(struct arena *arena, bool *failed, struct json_object *checks)
{
    struct list missing = {0};
    int ends[2] = {-1, -1};

    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!has_call(calls[i].number))
            list_add(arena, &missing, calls[i].name);
    }
    if (io_socket_pair(SOCK_SEQPACKET, ends) < 0)
        list_add(arena, &missing, "unix sockets (CONFIG_UNIX)");
    io_close_all(ends, 2);
    add_check(failed, checks, "system calls", !missing.count,
              missing.count
                  ? text_printf(arena, "needs %s", texts_join(arena, list_texts(&missing), ", "))
                  : "all that the sandbox needs are there");
    return !missing.count;
}

static bool check_watching(bool *failed, struct json_object *checks)
{
    struct execd_error error;
    bool tree = tree_check(&error) == 0;
    int notify_fd = inotify_init1(IN_CLOEXEC);

    add_check(failed, checks, "process lists", tree,
              tree ? "CONFIG_PROC_CHILDREN finds all of a job's processes" : error.message);
    add_check(failed, checks, "inotify", notify_fd >= 0,
              notify_fd >= 0 ? "changes to the workdir are seen at once"
                             : "the workdir is polled; needs CONFIG_INOTIFY_USER, and room under "
                               "fs.inotify.max_user_instances");
    io_close(&notify_fd);
    return tree;
}

static void check_extras(bool *failed, struct json_object *checks)
{
    int ends[2] = {-1, -1}, peer = -1;

    if (io_socket_pair(SOCK_STREAM, ends) == 0)
        getsockopt(ends[0], SOL_SOCKET, SO_PEERPIDFD, &peer, &(socklen_t){sizeof(peer)});
    const struct {
        bool works;
        const char *name, *use, *gap;
    } rows[] = {
        {has_call(SYS_mq_unlink), "message queues", "a sandbox has its own",
         "jobs have none; needs CONFIG_POSIX_MQUEUE"},
        {access("/proc/sys/kernel/ns_last_pid", F_OK) == 0, "random pids",
         "names made from $$ differ between sandboxes",
         "each sandbox counts from 2; needs CONFIG_CHECKPOINT_RESTORE"},
        {peer >= 0, "peers' pidfds", "a daemon tells you from a confined caller",
         "a daemon that can ask also asks about your own grants; needs Linux 6.5"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        add_check(failed, checks, rows[i].name, rows[i].works,
                  rows[i].works ? rows[i].use : rows[i].gap);
    io_close_all((int[]){ends[0], ends[1], peer}, 3);
}

static void check_limits(struct arena *arena, bool *failed, struct json_object *checks)
{
    struct capacity job = capacity_of_job();
    bool bounded = getuid() != 0 || capacity_has_own_pid_max();
    char path[PATH_MAX];
    bool delegated = cgroup_find_delegated(path);
    bool exact = has_call(SYS_kcmp) && access("/proc/self/smaps_rollup", F_OK) == 0;

    add_check(failed, checks, "limits: sampling", true,
              text_printf(arena,
                          "by default a job is ended past %ju MiB of memory, %ju processes and "
                          "threads, or %ju MiB in /dev/shm; the OOM killer takes jobs first",
                          (uintmax_t)job.memory_bytes >> 20, (uintmax_t)job.processes,
                          (uintmax_t)job.shm_bytes >> 20));
    add_check(failed, checks, "limits: shared pages", exact,
              exact ? "memory that processes share counts once"
                    : "memory that processes share may count for each; needs kcmp (CONFIG_KCMP) "
                      "and CONFIG_PROC_PAGE_MONITOR");
    add_check(failed, checks, "limits: backstop", bounded,
              bounded ? text_printf(arena, "%s holds a sandbox to %ju processes and threads",
                                    getuid() ? "RLIMIT_NPROC" : "pid_max",
                                    (uintmax_t)capacity_of_sandbox(0))
                      : "only sampling stops a fork storm of root's; needs Linux 6.14");
    add_check(failed, checks, "limits: cgroup", delegated,
              !delegated
                  ? "none is delegated, so a job can overshoot its limits between samples"
                  : text_printf(arena, "a job with limits gets a cgroup beneath %s, which %s", path,
                                cgroup_can_limit(path)
                                    ? "holds it to them"
                                    : "counts CPU time; memory and processes are sampled"));
}

int execd_policy_check_kernel(const struct execd_policy *handle, struct execd_error *error)
{
    const struct policy *policy = handle->policy;

    return policy->isolation == POLICY_UNCONFINED ? 0
                                                  : landlock_check(policy, landlock_abi(), error);
}

char *execd_doctor(enum execd_format format, bool *usable)
{
    struct json_object *report = json_object_new_object();
    struct arena arena = {0};
    bool failed = false;
    int abi = landlock_abi();
    uint32_t action = SECCOMP_RET_ERRNO;
    bool filters = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
    struct json_object *checks = outline_put(&failed, report, "checks", json_object_new_array());
    bool namespaces = check_namespaces(&arena, &failed, checks);

    add_check(&failed, checks, "seccomp", filters,
              filters ? "jobs cannot type into the caller's terminal or reach its keyring"
                      : "nothing runs confined; needs a kernel with CONFIG_SECCOMP_FILTER");
    for (size_t i = 0; i < COUNT_OF(landlock_features); i++) {
        bool works = abi >= landlock_features[i].abi;

        add_check(&failed, checks, landlock_features[i].name, works,
                  works ? landlock_features[i].use : landlock_features[i].gap);
    }
    bool any = check_calls(&arena, &failed, checks);
    any &= check_watching(&failed, checks);
    check_extras(&failed, checks);
    check_limits(&arena, &failed, checks);
    bool weak = any && filters && abi > 0;
    outline_put(&failed, report, "landlock_abi", json_object_new_int(abi));
    outline_put(&failed, report, "usable", json_object_new_boolean(weak && namespaces));
    outline_put(&failed, report, "verdict",
                json_text(!any         ? "no job can run here"
                          : !weak      ? "only --unconfined works here"
                          : namespaces ? "the default sandbox works here"
                                       : "the default sandbox does not work here; --isolation "
                                         "landlock does, and is weaker"));
    if (usable)
        *usable = weak && namespaces;
    failed |= arena.failed;
    arena_free(&arena);
    return outline_finish(report, failed, format);
}
