#include "workdir/divert.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/stamp.h"
#include "sandbox/lasting.h"
#include "workdir/gitlock.h"
#include "workdir/storage.h"

enum {
    ATTEMPTS = 400,
    PAUSE_US = 500,
    SLOW_GIT_MS = 1000,
};

struct diversion {
    int fd; /* of the folder, which a job may move along with its repository */
    uint64_t stamp;
    bool wanted;
    char name[32];
};

const char *divert_folder(struct arena *arena, const char *path)
{
    return text_printf(arena, "%s" GITLOCK_FOLDER_SUFFIX, path);
}

static bool has_link(struct arena *arena, int directory_fd, const char *path, const char *name)
{
    char text[PATH_MAX] = "";

    return readlinkat(directory_fd, path, text, sizeof(text) - 1) > 0 &&
           strcmp(text, gitlock_text(arena, name)) == 0;
}

bool divert_is_linked(struct arena *arena, const char *path)
{
    struct stat status;

    /* A copy that is being made may have the link before the folder. */
    return has_link(arena, AT_FDCWD, path, path_name(path)) &&
           (lstat(divert_folder(arena, path), &status) < 0 ? errno == ENOENT
                                                           : S_ISDIR(status.st_mode));
}

static uint64_t stamp_at(int directory_fd, const char *name)
{
    struct stat status;

    return fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0
               ? STAMP_ABSENT
               : stamp_of(&status, false);
}

/* Whoever could save the file before must be able to lock it in there. */
static int open_folder(int parent, const char *name)
{
    struct stat status;
    bool made = mkdirat(parent, name, 0700) == 0;

    if (!made && errno != EEXIST)
        return -errno;
    int fd = path_open(parent, name, O_RDONLY | O_DIRECTORY);
    if (fd >= 0 && made && fstat(parent, &status) == 0) {
        (void)!fchown(fd, status.st_uid, status.st_gid);
        fchmod(fd, status.st_mode & 07777);
    }
    return fd;
}

static int join(int parent, const char *name)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int fd = open_folder(parent, name);

        if (fd < 0 && fd != -ENOENT)
            return fd;
        if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 &&
            stamp_at(fd, "") == stamp_at(parent, name))
            return fd;
        io_close(&fd);
        usleep(PAUSE_US);
    }
    return -EBUSY;
}

int divert_keep(struct arena *arena, struct diversions *diversions, const char *path)
{
    const char *folder = divert_folder(arena, path);
    uint64_t stamp = stamp_at(AT_FDCWD, folder);

    for (size_t i = 0; i < diversions->count; i++) {
        if (diversions->items[i].stamp == stamp) {
            diversions->items[i].wanted = true;
            return 0;
        }
    }
    struct diversion *items =
        reallocarray(diversions->items, diversions->count + 1, sizeof(*items));
    if (!items)
        return -ENOMEM;
    diversions->items = items;
    int parent = disk_open_parent(arena, path);
    int fd = parent < 0 ? parent : join(parent, path_name(folder));
    io_close(&parent);
    if (fd < 0)
        return fd;
    struct diversion *added = &items[diversions->count++];
    *added = (struct diversion){fd, stamp_at(fd, ""), true, ""};
    snprintf(added->name, sizeof(added->name), "%s", path_name(path));
    return 0;
}

static int link_into(struct arena *arena, int parent, const char *name)
{
    int folder = path_open(parent, divert_folder(arena, name), O_PATH | O_DIRECTORY),
        rc = MIN(folder, 0);

    if (rc == 0 && linkat(parent, name, folder, name, 0) < 0 &&
        (errno != EEXIST || unlinkat(folder, name, 0) < 0 ||
         linkat(parent, name, folder, name, 0) < 0))
        rc = -errno;
    io_close(&folder);
    return rc;
}

int divert_link(struct arena *arena, const char *path, const struct content *content,
                const struct stat *expected)
{
    const char *name = path_name(path), *draft = DISK_MARK "link";
    const char *text = gitlock_text(arena, name);
    int parent = disk_open_parent(arena, path);

    if (parent < 0)
        return parent;
    /* A lock that somebody has left must not stop a job. A git that is merely slow would rename its
     * own over the link, so it is given longer. */
    int rc = gitlock_take(arena, parent, name, content ? GITLOCK_MOMENT_MS : SLOW_GIT_MS);
    bool locked = rc == 0;
    if (rc == 0 || rc == -EBUSY) {
        unlinkat(parent, draft, 0);
        rc = symlinkat(text, parent, draft) < 0 ? -errno : 0;
    }
    if (rc == 0 &&
        (has_link(arena, parent, name, name) || disk_has_changed(parent, name, expected)))
        rc = -EAGAIN;
    else if (rc == 0 && content)
        rc = disk_put(arena, path_join(arena, path_parent(arena, path), text), content, NULL);
    else if (rc == 0)
        rc = link_into(arena, parent, name);
    if (rc == 0 && renameat(parent, draft, parent, name) < 0)
        rc = -errno;
    if (rc < 0)
        unlinkat(parent, draft, 0);
    if (locked && (rc < 0 || content))
        unlinkat(parent, gitlock_name(arena, name), 0);
    io_close(&parent);
    return rc;
}

static bool is_ours(const char *entry, const char *name)
{
    return text_after(entry, name) || text_after(entry, DISK_MARK);
}

static void unlock_beside(struct arena *arena, int parent, const char *name)
{
    if (has_link(arena, parent, gitlock_name(arena, name), name) &&
        has_link(arena, parent, name, name))
        unlinkat(parent, gitlock_name(arena, name), 0);
}

void divert_unlock(struct arena *arena, struct diversions *diversions)
{
    for (size_t i = 0; i < diversions->count; i++) {
        struct diversion *item = &diversions->items[i];
        int parent = path_open(item->fd, "..", O_PATH | O_DIRECTORY);

        if (parent >= 0)
            unlock_beside(arena, parent, item->name);
        io_close(&parent);
    }
}

/* A git that followed the link just before must fail to lock, and not write where nobody reads. So
 * the folder loses its name while the lock is still in it.
 *
 * To remove what a view has a mount on makes the kernel wait for all processors, and to move it
 * does not. So with a `state_dir`, the link and the folder go to its litter. */
static void put_back(struct arena *arena, int parent, int folder, const char *name,
                     const char *state_dir)
{
    const char *old = divert_folder(arena, name), *gone = text_printf(arena, "%s-old", old);
    struct list names = {0};

    if (flock(folder, LOCK_EX | LOCK_NB) < 0 || stamp_at(parent, old) != stamp_at(folder, ""))
        return;
    unlock_beside(arena, parent, name);
    bool linked = has_link(arena, parent, name, name);
    if (linked && gitlock_take(arena, folder, name, GITLOCK_MOMENT_MS) < 0)
        return;
    if (linked && (!state_dir || renameat2(folder, name, parent, name, RENAME_EXCHANGE) < 0) &&
        renameat(folder, name, parent, name) < 0 &&
        (errno != ENOENT || unlinkat(parent, name, 0) < 0)) {
        unlinkat(folder, gitlock_name(arena, name), 0);
        return;
    }
    path_list_at(arena, folder, ".", &names);
    bool litter = state_dir && names.count;
    for (size_t i = 0; i < names.count; i++)
        litter &= is_ours(names.items[i], name);
    if (litter && lasting_discard(state_dir, parent, old) == 0)
        return;
    if (renameat(parent, old, parent, gone) < 0)
        gone = old;
    for (size_t i = 0; i < names.count; i++) {
        if (is_ours(names.items[i], name))
            unlinkat(folder, names.items[i], 0);
    }
    unlinkat(parent, gone, AT_REMOVEDIR);
}

void divert_undo(struct arena *arena, const char *path)
{
    int folder = path_open(AT_FDCWD, divert_folder(arena, path), O_RDONLY | O_DIRECTORY);
    int parent = folder < 0 ? folder : disk_open_parent(arena, path);

    if (parent >= 0)
        put_back(arena, parent, folder, path_name(path), NULL);
    io_close(&parent);
    io_close(&folder);
}

/* In this order, since a sandbox that is open may take the mark away and leave. */
static bool has_lost_jobs(int lock_fd)
{
    return lock_fd >= 0 && !storage_is_locked(lock_fd, STORAGE_OPEN) &&
           storage_header(lock_fd).busy_us;
}

/* Of two that leave together, one must find that it is the last. So the flock goes first. */
static void let_go(struct arena *arena, struct diversion *item, const char *state_dir, int lock_fd)
{
    flock(item->fd, LOCK_UN);
    int parent = has_lost_jobs(lock_fd) ? -EBUSY : path_open(item->fd, "..", O_PATH | O_DIRECTORY);
    if (parent >= 0)
        put_back(arena, parent, item->fd, item->name, state_dir);
    io_close(&parent);
    io_close(&item->fd);
}

void divert_release(struct arena *arena, struct diversions *diversions)
{
    size_t kept = 0;

    for (size_t i = 0; i < diversions->count; i++) {
        struct diversion item = diversions->items[i];

        if (item.wanted) {
            item.wanted = false;
            diversions->items[kept++] = item;
        } else {
            let_go(arena, &item, NULL, -1);
        }
    }
    diversions->count = kept;
}

void divert_close(struct arena *arena, struct diversions *diversions, int lock_fd)
{
    for (size_t i = 0; i < diversions->count; i++)
        let_go(arena, &diversions->items[i], diversions->state_dir, lock_fd);
    free(diversions->items);
    *diversions = (struct diversions){.state_dir = diversions->state_dir};
}
