/* Tries what the sandbox needs from the kernel. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/mount.h>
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

static const char *const step_names[] = {
    [STEP_NAMESPACES] = "user namespaces", [STEP_MOUNTS] = "mounts",
    [STEP_PROC] = "a fresh /proc",         [STEP_NETWORK] = "network namespaces",
    [STEP_OVERLAY] = "overlayfs",          [STEP_ATTRIBUTES] = "attributes on tmpfs",
};

static const char *const step_uses[] = {
    [STEP_NAMESPACES] = "other processes are out of reach",
    [STEP_MOUNTS] = "only granted files are there; read-only paths, denials and the shim hold",
    [STEP_PROC] = "jobs see only the sandbox's processes",
    [STEP_NETWORK] = "jobs have a loopback of their own, and the proxy is the only way out",
    [STEP_OVERLAY] = "jobs see what you have downloaded",
    [STEP_ATTRIBUTES] = "ephemeral jobs and previews run",
};

static const char *const step_cures[STEP_COUNT] = {
    [STEP_OVERLAY] = "needs CONFIG_OVERLAY_FS, loaded",
    [STEP_ATTRIBUTES] = "ephemeral jobs and previews are refused; needs Linux 6.6",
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
        mount("devpts", "/dev/pts", "devpts", 0, "newinstance") < 0)
        return -errno;
    trial->step = STEP_PROC;
    if ((rc = host_mount_proc(NULL)) < 0)
        return rc;
    trial->step = STEP_NETWORK;
    if (unshare(CLONE_NEWNET) < 0)
        return -errno;
    trial->step = STEP_OVERLAY;
    if (mount("tmpfs", "/proc", "tmpfs", 0, NULL) < 0 || mkdir("/proc/a", 0700) < 0 ||
        mkdir("/proc/b", 0700) < 0 ||
        mount("overlay", "/proc/a", "overlay", 0, "lowerdir=/proc/a:/proc/b,userxattr") < 0)
        return -errno;
    trial->step = STEP_ATTRIBUTES;
    if (setxattr("/proc/b", "user.trial", "y", 1, 0) < 0)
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

    for (enum step step = STEP_NAMESPACES; step < STEP_COUNT && step <= trial.step; step++)
        add_check(failed, checks, step_names[step], step < trial.step,
                  step < trial.step
                      ? step_uses[step]
                      : text_printf(arena, "%s; %s", strerrordesc_np(-rc),
                                    step_cures[step] ? step_cures[step] : host_cure()));
    return trial.step >= STEP_OVERLAY;
}

/* Returns whether any job can run. */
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

static void check_limits(struct arena *arena, bool *failed, struct json_object *checks)
{
    struct capacity job = capacity_of_job();
    bool bounded = getuid() != 0 || capacity_has_own_pid_max();
    char path[PATH_MAX];
    bool delegated = cgroup_find_delegated(path);

    add_check(failed, checks, "limits: sampling", true,
              text_printf(arena,
                          "by default a job is ended past %ju MiB of memory, %ju processes and "
                          "threads, or %ju MiB in /dev/shm; the OOM killer takes jobs first",
                          (uintmax_t)job.memory_bytes >> 20, (uintmax_t)job.processes,
                          (uintmax_t)job.shm_bytes >> 20));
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
    bool any = check_watching(&failed, checks);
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
