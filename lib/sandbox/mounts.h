/* Copies of mounts, and their attachment. Calls return a descriptor or 0, or -errno. */
#ifndef SANDBOX_MOUNTS_H
#define SANDBOX_MOUNTS_H

#include <stdbool.h>
#include <sys/types.h>

enum {
    MOUNTS_WRITABLE = 1,
    MOUNTS_DEVICES = 2,
    MOUNTS_SHALLOW = 4,    /* without the mounts beneath it */
    MOUNTS_LINK = 8,       /* the path may be a symbolic link, which is then what is copied */
    MOUNTS_DIRECTORY = 16, /* it must be one */
};

/* A detached copy of what is at `path`, which is reached through no link. `type` gets its type. A
 * device is always read-only, which bars chmod but not writing. */
int mounts_copy(int directory_fd, const char *path, unsigned flags, mode_t *type);

int mounts_attach(int copy_fd, int target_fd);

bool mounts_is_root(int fd);

#endif
