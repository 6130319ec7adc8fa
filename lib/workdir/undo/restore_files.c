/* Writes the workdir, through no link. Each step is one rename or removal. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "workdir/undo/restore.h"

#define DRAFT DISK_MARK "undo"

void restore_omit(struct restore *restore, struct delta delta, const char *why, bool conflict)
{
    LIST_PUSH(restore->arena, restore->omissions, restore->omission_count, {delta, why, conflict});
}

static bool stops_the_work(int rc)
{
    return rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG || path_has_failed(rc);
}

static void set_mode_later(struct restore *restore, const char *path, mode_t mode)
{
    LIST_PUSH(restore->arena, restore->modes.items, restore->modes.count,
              {path, .after = {.kind = VERSION_DIRECTORY, .mode = (uint16_t)(mode & 07777)}});
}

static int set_mode(int fd, mode_t mode)
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return chmod(link, mode) < 0 ? -errno : 0;
}

/* Root must not take a user's files over. */
static void give_away(int parent, const char *name, const char *model)
{
    struct stat status;

    if (geteuid() == 0 &&
        (fstatat(parent, model, &status, AT_SYMLINK_NOFOLLOW) == 0 || fstat(parent, &status) == 0))
        (void)!fchownat(parent, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* The directory that holds `path`, with our rights to it restored for now, or -errno. */
static int open_parent(struct restore *restore, const char *path, bool make)
{
    const char *slash = strrchr(path, '/');
    const char *parent = slash ? text_copy(restore->arena, path, (size_t)(slash - path)) : ".";
    int top = restore->store->checkout.top_fd, fd = path_open(top, parent, O_PATH | O_DIRECTORY);
    struct stat status;

    if (slash && (fd == -EACCES || (fd == -ENOENT && make))) {
        int above = open_parent(restore, parent, make);
        const char *name = strchr(parent, '/') ? path_name(parent) : parent;

        if (above >= 0 && make && mkdirat(above, name, 0777) == 0)
            give_away(above, name, ".");
        fd = above < 0 ? above : path_open(above, name, O_PATH | O_DIRECTORY);
        io_close(&above);
    }
    if (fd >= 0 && faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) < 0 && errno == EACCES &&
        fstat(fd, &status) == 0 && set_mode(fd, status.st_mode | S_IRWXU) == 0)
        set_mode_later(restore, parent, status.st_mode);
    return fd;
}

struct version restore_take(struct restore *restore, const char *path)
{
    struct undo_store *store = restore->store;
    struct version version;
    int rc = version_take_path(store, restore->arena, store->checkout.top_fd, path, &version);

    if (rc == -EACCES) {
        int parent = open_parent(restore, path, false);

        io_close(&parent);
        rc = version_take_path(store, restore->arena, store->checkout.top_fd, path, &version);
    }
    if (stops_the_work(rc))
        restore->rc = rc;
    return version;
}

static int write_draft(struct restore *restore, int parent, const char *name,
                       const struct version *version)
{
    const char *text;
    int rc, fd = -1;

    unlinkat(parent, DRAFT, 0);
    if (version->kind == VERSION_LINK) {
        if ((rc = undo_store_read(restore->store, restore->arena, version->hash, &text,
                                  &(size_t){0})) == 0 &&
            symlinkat(text, parent, DRAFT) < 0)
            rc = -errno;
    } else {
        fd = io_own(openat(parent, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        rc = fd < 0 ? fd : undo_store_copy_out(restore->store, version->hash, fd);
    }
    if (rc == 0)
        give_away(parent, DRAFT, name);
    /* Its owner is not recorded, so it must not lend that owner's rights. */
    mode_t mode = geteuid() == 0 ? version->mode & ~(mode_t)(S_ISUID | S_ISGID) : version->mode;
    if (rc == 0 && fd >= 0 && fchmod(fd, mode) < 0)
        rc = -errno;
    if (fd >= 0 && close(fd) < 0 && rc == 0)
        rc = -errno;
    return rc;
}

static int put_at(struct restore *restore, int parent, const char *name, bool is_directory,
                  const struct version *version)
{
    if (!version->kind)
        return unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) < 0 ? -errno : 0;
    if (version->kind == VERSION_DIRECTORY) {
        if (mkdirat(parent, name, S_IRWXU) < 0)
            return -errno;
        give_away(parent, name, ".");
        return 0;
    }
    int rc = write_draft(restore, parent, name, version);
    if (rc == 0 && renameat(parent, DRAFT, parent, name) < 0)
        rc = -errno;
    if (rc < 0)
        unlinkat(parent, DRAFT, 0);
    return rc;
}

static int put(struct restore *restore, const char *path, const struct version *version)
{
    const char *name = strchr(path, '/') ? path_name(path) : path;
    int parent = open_parent(restore, path, version->kind);
    struct sight sight;
    int rc = parent < 0 ? parent : version_look(parent, name, &sight);

    if (rc == 0 && sight.diverted) {
        int folder =
            path_open(parent, path_parent(restore->arena, sight.name), O_PATH | O_DIRECTORY);

        rc = folder < 0 ? folder : put_at(restore, folder, name, false, version);
        io_close(&folder);
    }
    if (rc == 0 && (!sight.diverted || !version->kind))
        rc = put_at(restore, parent, name, S_ISDIR(sight.status.st_mode), version);
    io_close(&parent);
    return rc;
}

static bool is_directory(const struct version *version)
{
    return version->kind == VERSION_DIRECTORY;
}

static bool must_be_removed(const struct delta *delta)
{
    return delta->before.kind &&
           (!delta->after.kind || is_directory(&delta->before) != is_directory(&delta->after));
}

static bool fits(const struct version *found, const struct version *wanted)
{
    return version_is_same(found, wanted) || (is_directory(found) && is_directory(wanted));
}

static const char *describe(struct restore *restore, int rc)
{
    if (rc == -ELOOP || rc == -ENOTDIR)
        return "a directory above it has become a link or a file";
    if (rc == -EBADMSG)
        return "its saved version is missing or damaged";
    return text_printf(restore->arena, "it cannot be written (%s)", strerrordesc_np(-rc));
}

/* Takes the path from `from` to `to`, on its way to the delta's end. A failure empties the delta.
 */
static void step(struct restore *restore, struct delta *delta, struct version from,
                 struct version to)
{
    if (restore->rc < 0 || version_is_same(&delta->before, &delta->after))
        return;
    struct version found = restore_take(restore, delta->path);
    bool done = fits(&found, &to) || fits(&found, &delta->after);
    int rc = restore->rc < 0 || done ? 0 : fits(&found, &from) ? put(restore, delta->path, &to) : 1;

    if (rc == 0 && is_directory(&to))
        set_mode_later(restore, delta->path, to.mode);
    if (stops_the_work(rc))
        restore->rc = rc;
    if (rc == 0 || restore->rc < 0)
        return;
    /* What keeps a directory in being is named by itself, or is not the job's. */
    if (rc != -ENOTEMPTY || delta->after.kind)
        restore_omit(restore, *delta, rc > 0 ? "it has just changed" : describe(restore, rc), true);
    delta->after = delta->before;
}

/* Objects come before the refs that lead to them, and a ref goes only once HEAD has left it. */
static int round_of(const struct delta *delta)
{
    if (!version_gitdir_length(delta->path) || version_is_git_object(delta->path) ||
        is_directory(&delta->after))
        return 0;
    return strcmp(path_name(delta->path), "HEAD") == 0 ? 2 : 1;
}

void restore_files(struct restore *restore, struct deltas deltas)
{
    static const struct version absent = {.kind = VERSION_ABSENT};

    /* First goes only what is in the way of something: the rest can wait. */
    struct list replaced = {0};
    for (size_t i = 0; i < deltas.count; i++) {
        if (must_be_removed(&deltas.items[i]) && deltas.items[i].after.kind)
            list_add(restore->arena, &replaced, deltas.items[i].path);
    }
    for (size_t i = deltas.count, last = replaced.count; last && i--;) {
        struct delta *delta = &deltas.items[i];

        if (must_be_removed(delta) && path_within(delta->path, replaced.items[last - 1]))
            step(restore, delta, delta->before, absent);
        last -= delta->path == replaced.items[last - 1];
    }
    for (int round = 0; round <= 2; round++) {
        for (struct delta *delta = deltas.items; delta < deltas.items + deltas.count; delta++) {
            if (delta->after.kind && round_of(delta) == round)
                step(restore, delta, must_be_removed(delta) ? absent : delta->before, delta->after);
        }
    }
    for (size_t i = deltas.count; i--;) {
        if (!deltas.items[i].after.kind)
            step(restore, &deltas.items[i], deltas.items[i].before, absent);
    }
}

void restore_modes(struct restore *restore)
{
    deltas_merge(restore->arena, &restore->modes);
    for (size_t i = restore->modes.count; i--;) {
        const struct delta *delta = &restore->modes.items[i];
        int fd = path_open(restore->store->checkout.top_fd, delta->path, O_PATH | O_DIRECTORY);
        int rc = fd < 0 ? fd : set_mode(fd, delta->after.mode);

        if (stops_the_work(rc))
            restore->rc = rc;
        io_close(&fd);
    }
    restore->modes = (struct deltas){0};
}
