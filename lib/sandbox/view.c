/* The life of mount namespaces: each is built, mended, retired, and dropped once it is empty. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "sandbox/landlock.h"
#include "sandbox/layout.h"

struct space {
    size_t grants;
    int mount_fd, root_fd;
    bool retired;
    struct space *next;
};

static int enter_root(int root_fd)
{
    if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return -errno;
    return 0;
}

/* Runs in the new namespace. */
static int furnish(struct sandbox *sandbox, struct space *made, int *ruleset_fd,
                   struct execd_error *error)
{
    int rc;

    if ((made->root_fd = layout_build(sandbox, made->grants, error)) < 0)
        return made->root_fd;
    if ((rc = enter_root(made->root_fd)) < 0)
        return namespaces_refused(error, rc, "change to the sandbox's root");
    if ((made->mount_fd = io_own(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC))) < 0)
        return error_system(error, made->mount_fd, "cannot open the view's namespace");
    if (!sandbox->policy->grants[made->grants].wrapped &&
        (*ruleset_fd = landlock_ruleset(sandbox, made->grants)) < 0)
        return error_system(error, *ruleset_fd, "cannot make the Landlock ruleset");
    return 0;
}

static void destroy(struct space *old)
{
    io_close(&old->mount_fd);
    io_close(&old->root_fd);
    free(old);
}

int view_build(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct sandbox_view *fds = &sandbox->views[grants].fds;
    struct space *made = malloc(sizeof(*made));

    if (!made)
        return error_no_memory(error);
    *made = (struct space){grants, -1, -1, false, sandbox->spaces};
    int rc = unshare(CLONE_NEWNS) < 0 ? namespaces_refused(error, errno, "create a mount namespace")
                                      : furnish(sandbox, made, &fds->ruleset_fd, error);
    /* Left in a view, the supervisor would build the next from the wrong files. */
    while (setns(sandbox->own_mount_fd, CLONE_NEWNS) < 0) {
        if (errno != ENOMEM)
            _exit(EXECD_STATUS_FAULT);
    }
    if (rc < 0) {
        io_close(&fds->ruleset_fd);
        destroy(made);
        return rc;
    }
    fds->mount_fd = made->mount_fd;
    sandbox->spaces = made;
    return 0;
}

int view_mend_all(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = 0;

    for (struct space *each = sandbox->spaces; each && rc == 0; each = each->next)
        rc = layout_mend(sandbox, each->grants, each->mount_fd, each->root_fd, error);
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
            destroy(each);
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
