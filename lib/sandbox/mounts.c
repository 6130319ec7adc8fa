#include "sandbox/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/io.h"
#include "policy/path.h"

static int copy_open(int fd, unsigned flags, mode_t *type)
{
    unsigned reach = AT_EMPTY_PATH | (flags & MOUNTS_SHALLOW ? 0 : AT_RECURSIVE);
    struct stat status = {.st_mode = S_IFDIR};

    if (!(flags & MOUNTS_DIRECTORY) && fstat(fd, &status) < 0)
        return -errno;
    *type = status.st_mode & S_IFMT;
    bool writable = flags & MOUNTS_WRITABLE && *type != S_IFCHR && *type != S_IFBLK;
    /* Private, or what the host mounts later would arrive here writable. */
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NOSUID | (writable ? 0 : MOUNT_ATTR_RDONLY) |
                    (flags & MOUNTS_DEVICES ? 0 : MOUNT_ATTR_NODEV),
        .propagation = MS_PRIVATE,
    };
    int copy = io_own(open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | reach));
    if (copy < 0 || mount_setattr(copy, "", reach, &attributes, sizeof(attributes)) == 0)
        return copy;
    io_close(&copy);
    return -errno;
}

int mounts_copy(int directory_fd, const char *path, unsigned flags, mode_t *type)
{
    int fd = path_open(directory_fd, path,
                       O_PATH | (flags & MOUNTS_LINK ? O_NOFOLLOW : 0) |
                           (flags & MOUNTS_DIRECTORY ? O_DIRECTORY : 0));
    int copy = fd < 0 ? fd : copy_open(fd, flags, type);

    io_close(&fd);
    return copy;
}

int mounts_attach(int copy_fd, int target_fd)
{
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;

    return move_mount(copy_fd, "", target_fd, "", flags) < 0 ? -errno : 0;
}

bool mounts_is_root(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}
