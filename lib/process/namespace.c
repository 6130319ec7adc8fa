#include "process/namespace.h"

#include <grp.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"

static int join(int fd, int type, const char *name, struct execd_error *error)
{
    if (ioctl(fd, NS_GET_NSTYPE) != type)
        return error_set(error, EINVAL, "the descriptor is not a %s namespace", name);
    if (setns(fd, type) < 0)
        return error_system(error, errno, "cannot join the %s namespace", name);
    return 0;
}

static int drop_ids(uid_t uid, gid_t gid, struct execd_error *error)
{
    /* An ordinary user's namespace forbids setgroups, which matters only if there are groups. */
    if (getgroups(0, NULL) != 0 && setgroups(0, NULL) < 0)
        return error_system(error, errno, "cannot drop the supplementary groups");
    if (setresgid(gid, gid, gid) < 0)
        return error_system(error, errno, "cannot become group %u", gid);
    if (setresuid(uid, uid, uid) < 0)
        return error_system(error, errno, "cannot become user %u", uid);
    return 0;
}

int namespace_enter(const struct job_spec *spec, const int fds[SLOT_COUNT], pid_t parent,
                    struct execd_error *error)
{
    const struct execd_namespace *space = spec->options.mount_namespace;
    int user_fd = fds[SLOT_USER_NAMESPACE];
    int rc = user_fd < 0 ? 0 : join(user_fd, CLONE_NEWUSER, "user", error);

    if (rc == 0)
        rc = join(fds[SLOT_MOUNT_NAMESPACE], CLONE_NEWNS, "mount", error);
    if (rc == 0 && chdir(spec->options.cwd) < 0)
        rc = error_system(error, errno, "cannot enter %s in the namespace", spec->options.cwd);
    if (rc == 0 && space->set_ids)
        rc = drop_ids(space->uid, space->gid, error);
    if (rc < 0)
        return rc;
    /* The leader of a group cannot start a session, so step into the parent's group first. */
    if (setpgid(0, parent) < 0 || setsid() < 0)
        return error_system(error, errno, "cannot start a session");
    /* A change of ids clears this, so it comes last; and the parent may have died just before. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_system(error, errno, "cannot set the parent-death signal");
    if (getppid() != parent)
        return error_set(error, ESRCH, "the supervising process has died");
    return 0;
}
