/* The host's side: starts the supervisor in its namespaces. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "policy/path.h"
#include "sandbox/host.h"
#include "sandbox/landlock.h"
#include "sandbox/lasting.h"
#include "sandbox/projects.h"

enum {
    MAP_BYTES = 4096, /* the kernel's limit on one id map */
    OPEN_ATTEMPTS = 200,
};

struct launch {
    int program_fd, channel_fd;
    bool namespaces;
    bool cloned;
};

static long read_setting(const char *path)
{
    struct buffer text = {0};
    long value = -1;

    if (buffer_read_file(&text, AT_FDCWD, path, MAP_BYTES) == 0)
        value = strtol(buffer_string(&text), NULL, 10);
    buffer_free(&text);
    return value;
}

const char *host_cure(void)
{
    if (read_setting("/proc/sys/user/max_user_namespaces") == 0)
        return "set the sysctl user.max_user_namespaces above 0";
    if (read_setting("/proc/sys/kernel/unprivileged_userns_clone") == 0)
        return "set the sysctl kernel.unprivileged_userns_clone to 1";
    if (read_setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == 1)
        return "AppArmor restricts them here: as root, copy "
               "PREFIX/share/agent-sandbox/apparmor/agent-sandbox (in a build tree, "
               "doc/apparmor/agent-sandbox) to /etc/apparmor.d, and load it with apparmor_parser "
               "-r";
    return "in Docker, run the container with --security-opt seccomp=unconfined --security-opt "
           "apparmor=unconfined --security-opt systempaths=unconfined; inside another sandbox, use "
           "--unconfined";
}

int namespaces_refused(struct execd_error *error, int code, const char *step)
{
    code = abs(code);
    if (code != EPERM && code != EACCES && code != ENOSPC && code != EINVAL && code != ENOSYS &&
        code != EUSERS && code != EROFS)
        return error_system(error, code, "cannot %s", step);
    return error_set(
        error, code,
        "cannot %s: %s. The sandbox needs usable user namespaces: %s. Or accept weaker "
        "confinement with --isolation landlock; see `agent-sandbox doctor`",
        step, strerrordesc_np(code), host_cure());
}

int host_mount_proc(const char *options)
{
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
    struct statvfs old;

    if (statvfs("/proc", &old) < 0)
        return -errno;
    /* The host's access-time flags are locked, and a new /proc must repeat them. */
    flags |= old.f_flag & ST_NODIRATIME ? MS_NODIRATIME : 0;
    flags |= old.f_flag & ST_NOATIME ? MS_NOATIME : old.f_flag & ST_RELATIME ? 0 : MS_STRICTATIME;
    return mount("proc", "/proc", "proc", flags, options) < 0 ? -errno : 0;
}

/* Until its ids are mapped a process is nobody, and exec would take its capabilities away. */
static int make_capabilities_ambient(void)
{
    static const unsigned char needed[] = {
        CAP_SYS_ADMIN,    CAP_SYS_CHROOT, CAP_NET_ADMIN, CAP_NET_BIND_SERVICE, /* to make views */
        CAP_SETPCAP,      CAP_SETFCAP,    /* to drop the rest, and to map root for a wrapper */
        CAP_KILL,         CAP_SYS_PTRACE, /* to find and end processes */
        CAP_DAC_OVERRIDE, CAP_FOWNER,     CAP_CHOWN, /* for the private copies, and root's jobs */
    };
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct data[2] = {{0}};

    for (size_t i = 0; i < COUNT_OF(needed); i++)
        data->permitted |= 1U << needed[i];
    data->effective = data->inheritable = data->permitted;
    if (syscall(SYS_capset, &header, data) < 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, (unsigned long)needed[i], 0UL, 0UL) < 0)
            return -errno;
    }
    return 0;
}

static int exec_supervisor(void *context)
{
    struct launch *launch = context;
    int rc = launch->namespaces ? make_capabilities_ambient() : 0;

    if (rc < 0)
        return rc;
    launch->cloned = true;
    return spawn_exec_helper(launch->program_fd, "execd-supervisor", launch->channel_fd,
                             (const char *[]){NULL});
}

static int write_proc(pid_t pid, const char *name, const char *text)
{
    char path[64];
    int fd;

    if (pid)
        snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
    else
        snprintf(path, sizeof(path), "/proc/self/%s", name);
    /* The child of a host that cannot be dumped owns these files only once its exec is complete. */
    for (int attempt = 0; (fd = io_own(open(path, O_WRONLY | O_CLOEXEC))) == -EACCES &&
                          attempt < OPEN_ATTEMPTS && prctl(PR_GET_DUMPABLE) != 1;
         attempt++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    int rc = fd < 0 ? fd : io_write_all(fd, text, strlen(text));
    io_close(&fd);
    return rc;
}

/* Maps every id that the caller's own namespace has to itself. */
static int map_all(pid_t pid, const char *name, const char *own_path)
{
    struct buffer own = {0}, map = {0};
    int rc = write_proc(pid, name, "0 0 4294967295\n"); /* which is all, outside a container */

    if (rc != -EPERM)
        return rc;
    rc = buffer_read_file(&own, AT_FDCWD, own_path, (size_t)MAP_BYTES * 4);
    for (char *next = (char *)buffer_string(&own); rc == 0;) {
        unsigned long first = strtoul(next, &next, 10);

        strtoul(next, &next, 10);
        unsigned long count = strtoul(next, &next, 10);
        if (count == 0)
            break;
        buffer_printf(&map, "%lu %lu %lu\n", first, first, count);
    }
    if (rc == 0)
        rc = map.failed ? -ENOMEM : write_proc(pid, name, buffer_string(&map));
    buffer_free(&own);
    buffer_free(&map);
    return rc;
}

static int map_one(pid_t pid, const char *name, unsigned id)
{
    char line[32];

    snprintf(line, sizeof(line), "%u %u 1\n", id, id);
    return write_proc(pid, name, line);
}

int host_map_ids(pid_t pid, uid_t uid, gid_t gid)
{
    /* Root may lack CAP_SETUID or CAP_SETGID, and can then map only itself, as others do. */
    bool all = pid && uid == 0;
    int rc = all ? map_all(pid, "uid_map", "/proc/self/uid_map") : -EPERM;

    if (rc == -EPERM)
        rc = map_one(pid, "uid_map", uid);
    if (rc < 0 || (all && (rc = map_all(pid, "gid_map", "/proc/self/gid_map")) != -EPERM))
        return rc;
    rc = write_proc(pid, "setgroups", "deny");
    return rc < 0 ? rc : map_one(pid, "gid_map", gid);
}

int sandbox_prepare(const struct policy *policy, struct execd_error *error)
{
    if (policy->isolation == POLICY_UNCONFINED)
        return 0;
    int rc = landlock_check(policy, landlock_abi(), error);
    if (rc == 0)
        rc = lasting_make(policy, error);
    return rc < 0 ? rc : projects_prepare(policy, true, error);
}

int sandbox_start(enum policy_isolation isolation, int program_fd, int channel_fd, int *pidfd,
                  struct execd_error *error)
{
    struct launch launch = {program_fd, channel_fd, isolation == POLICY_NAMESPACES, false};
    int rc = 0;
    pid_t pid =
        spawn_child(exec_supervisor, &launch, launch.namespaces ? HOST_FIRST_NAMESPACES : 0, pidfd);
    if (pid < 0 && launch.namespaces && !launch.cloned)
        return namespaces_refused(error, pid, "create the sandbox's namespaces");
    if (pid < 0)
        return error_system(error, pid, "cannot start execd-supervisor");
    spawn_steer(pid, false); /* it forks only once it has heard from us */
    if ((*pidfd = io_own(*pidfd)) < 0)
        rc = error_system(error, *pidfd, "cannot watch execd-supervisor");
    else if (launch.namespaces && (rc = host_map_ids(pid, geteuid(), getegid())) < 0)
        rc = namespaces_refused(error, rc, "map ids in the sandbox's user namespace");
    if (rc < 0) {
        /* Nothing has reaped it, so the number is still its own. */
        kill(pid, SIGKILL);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
        io_close(pidfd);
    }
    return rc;
}
