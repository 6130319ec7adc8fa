/* See the kernel's Documentation/filesystems/overlayfs.rst. */
#include "sandbox/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "policy/path.h"
#include "sandbox/files.h"
#include "sandbox/lasting.h"

/* Byte N of the lock file stands for layer N, and this one for the right to change the stack. */
enum {
    STACK_BYTE = 0
};

#define LAYER_FORMAT "%09ld" /* so that names sort as numbers */

static const char *work_of(struct arena *arena, const char *layer)
{
    return text_printf(arena, "%s.work", layer);
}

static long number_of(const char *layer)
{
    return strtol(layer, NULL, 10);
}

static bool take(const struct overlay *overlay, const char *layer)
{
    return lasting_lock(overlay->lock_fd, number_of(layer), F_WRLCK, false) == 0;
}

static void release(const struct overlay *overlay, long byte)
{
    lasting_lock(overlay->lock_fd, byte, F_UNLCK, false);
}

static bool remove_if_empty(struct arena *arena, const struct overlay *overlay, const char *layer)
{
    if (unlinkat(overlay->directory_fd, layer, AT_REMOVEDIR) < 0)
        return false;
    files_remove(overlay->directory_fd, work_of(arena, layer));
    return true;
}

/* An empty layer is never put beneath another, so it can be removed at any time. */
static bool is_worth_stacking(struct arena *arena, const struct overlay *overlay, const char *layer)
{
    bool filled = files_has_entries(overlay->directory_fd, layer);

    if (!filled && take(overlay, layer)) {
        remove_if_empty(arena, overlay, layer);
        release(overlay, number_of(layer));
    }
    return filled;
}

static int choose_top(struct arena *arena, struct overlay *overlay, struct list *layers)
{
    int fd = overlay->directory_fd;
    const char *top = layers->count ? layers->items[layers->count - 1] : "0";

    if (!layers->count || !take(overlay, top)) {
        long number = number_of(top);

        do /* past any that was deleted under its sandbox */
            overlay->top = text_printf(arena, LAYER_FORMAT, ++number);
        while (!arena->failed && !take(overlay, overlay->top) && errno == EAGAIN);
        return mkdirat(fd, overlay->top, 0700) < 0 ? -errno : 0;
    }
    for (; --layers->count && take(overlay, layers->items[layers->count - 1]);
         top = layers->items[layers->count - 1]) {
        if (files_merge(fd, top, fd, layers->items[layers->count - 1]) < 0 ||
            !remove_if_empty(arena, overlay, top))
            break;
        release(overlay, number_of(top));
    }
    overlay->top = top;
    return 0;
}

int overlay_claim(struct arena *arena, const char *directory, struct overlay *overlay)
{
    struct list names = {0}, layers = {0};
    int rc = path_open(AT_FDCWD, directory, O_PATH);

    if (rc == -ENOENT && (rc = path_make(AT_FDCWD, directory, 0700)) == 0)
        rc = path_open(AT_FDCWD, directory, O_PATH);
    *overlay = (struct overlay){rc, -1, .beneath = ""};
    if (rc >= 0)
        rc = overlay->lock_fd = io_own(openat(rc, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (rc < 0 || (rc = lasting_lock(overlay->lock_fd, STACK_BYTE, F_WRLCK, true)) < 0)
        return rc;
    rc = path_list(arena, directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.items[i][strspn(names.items[i], "0123456789")])
            list_add(arena, &layers, names.items[i]);
    }
    if (rc == 0)
        rc = choose_top(arena, overlay, &layers);
    for (size_t i = 0; rc == 0 && i < layers.count; i++) {
        if (is_worth_stacking(arena, overlay, layers.items[i]))
            overlay->beneath = text_printf(arena, "%s:%s", layers.items[i], overlay->beneath);
    }
    release(overlay, STACK_BYTE);
    return arena->failed ? -ENOMEM : rc;
}

int overlay_mirror(struct arena *arena, int base_fd, const char *target)
{
    /* It must have two layers. The mount point serves as an empty one. */
    const char *options =
        text_printf(arena, "lowerdir=/proc/self/fd/%d:%s,userxattr,xino=off", base_fd, target);
    int fd = mkdir(target, 0700) < 0 || mount("overlay", target, "overlay", MS_RDONLY, options) < 0
                 ? -errno
                 : path_open(AT_FDCWD, target, O_PATH);

    io_close(&base_fd);
    return fd;
}

int overlay_mount(struct arena *arena, const struct overlay *overlay, int base_fd,
                  const char *target)
{
    const char *work = work_of(arena, overlay->top);
    /* Unless it is volatile, an overlay writes out all of the disk's cache when it ends, which can
     * take seconds. A volatile one leaves a mark that would stop the next. */
    const char *options = text_printf(arena,
                                      "lowerdir=%s/proc/self/fd/%d,upperdir=%s,workdir=%s,"
                                      "userxattr,volatile,index=off,xino=off",
                                      overlay->beneath, base_fd, overlay->top, work);

    if (fchdir(overlay->directory_fd) < 0 || (mkdir(work, 0700) < 0 && errno != EEXIST))
        return -errno;
    const char *used = text_printf(arena, "%s/work", work);
    if (rename(used, text_printf(arena, "../" LASTING_LITTER "/%jx", (uintmax_t)clock_now_us())) <
        0) {
        mkdir("../" LASTING_LITTER, 0700);
        files_remove(AT_FDCWD, used);
    }
    if (mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        return -errno;
    /* The kernel gives these no permissions, and the user's `rm -r ~/.cache` would fail. */
    for (const char *const *rest = WORDS("", "/incompat", "/incompat/volatile"); *rest; rest++)
        chmod(text_printf(arena, "%s%s", used, *rest), 0700);
    return 0;
}

bool overlay_refresh(const char *target)
{
    int fd = fspick(AT_FDCWD, target, FSPICK_CLOEXEC);

    if (fd < 0)
        return errno == EINVAL;
    fsconfig(fd, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
    io_close(&fd);
    return true;
}
