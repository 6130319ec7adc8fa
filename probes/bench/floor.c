/* `floor MOUNTS`: the least that a one-shot job could cost. It runs /bin/true in the namespaces of
 * a sandbox, under its filter and that many bind mounts, with an overlay and a Landlock ruleset. It
 * reads no policy, looks at no repository, and has no keeper or shell. */
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "sandbox/host.h"
#include "sandbox/landlock.h"
#include "sandbox/mounts.h"
#include "sandbox/overlay.h"
#include "sandbox/state.h"

#define MUST(call) must((long)(call), #call)

static int must(long rc, const char *call)
{
    if (rc < 0)
        err(EXIT_FAILURE, "%s", call);
    return (int)rc;
}

static void show(const char *source, const char *name)
{
    int copy = MUST(mounts_copy(AT_FDCWD, source, 0, &(mode_t){0}));

    MUST(mkdir(name, 0755));
    MUST(move_mount(copy, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH));
    close(copy);
}

static int restrict_files(void)
{
    uint64_t rights = LANDLOCK_ACCESS_FS_EXECUTE;
    int ruleset = MUST(syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0));
    struct landlock_path_beneath_attr rule = {rights, MUST(open("/", O_PATH | O_CLOEXEC))};

    MUST(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    return landlock_apply(ruleset);
}

static int run_job(int net_fd)
{
    int status;
    pid_t pid = MUST(fork());

    if (pid == 0) {
        MUST(setns(net_fd, CLONE_NEWNET));
        MUST(sandbox_filter_helper());
        MUST(restrict_files());
        MUST(execl("/bin/true", "true", NULL));
    }
    MUST(waitpid(pid, &status, 0));
    return status != 0;
}

static int confine(long mounts, uid_t uid, gid_t gid)
{
    struct network_maker *maker;
    struct arena arena = {0};
    struct overlay overlay;

    MUST(host_map_ids(0, uid, gid));
    MUST(network_begin(&maker, false));
    MUST(unshare(HOST_LATER_NAMESPACES));
    int own_fd = MUST(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    MUST(host_mount_proc(NULL));
    MUST(mount("floor", STAGE_PATH, "tmpfs", 0, NULL));
    MUST(mkdir(STAGE_PATH "/store", 0755));
    MUST(overlay_claim(&arena, "../floor/layers", &overlay));
    MUST(overlay_mount(&arena, &overlay, MUST(open("/etc", O_PATH)), STAGE_PATH "/store"));
    MUST(chdir(STAGE_PATH));
    show("/usr", "usr");
    show("/etc", "etc");
    while (--mounts > 1)
        show("/usr/bin", arena_printf(&arena, "%ld", mounts));
    MUST(symlink("usr/bin", "bin") | symlink("usr/lib", "lib") | symlink("usr/lib64", "lib64"));
    MUST(chroot("."));
    int status = run_job(MUST(network_finish(&maker, NULL)));
    message_close_later(&own_fd, 1);
    return status;
}

int main(int argc, char **argv)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int status;

    if (argc != 2)
        errx(EXIT_FAILURE, "usage: floor MOUNTS");
    MUST(unshare(HOST_FIRST_NAMESPACES));
    pid_t pid = MUST(fork());
    if (pid == 0)
        _exit(confine(strtol(argv[1], NULL, 10), uid, gid));
    MUST(waitpid(pid, &status, 0));
    return status != 0;
}
