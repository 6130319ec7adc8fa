/* Compares an overlay's upper directory with what lies beneath it, at a cost that follows what was
 * changed. For whiteouts and opaque directories, see Documentation/filesystems/overlayfs.rst. */
#include "workdir/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "workdir/gitlock.h"

enum {
    MAX_DEPTH = 256,
    BLOCK_BYTES = 16 * 1024,
};

struct walk {
    struct changes *changes;
    const char *workdir;
};

/* One directory. Either side may be -1. */
struct pair {
    int upper_fd, lower_fd;
    const char *path, *source;
    bool opaque; /* what the upper side lacks is gone */
    int depth;
};

static void add(const struct walk *walk, const char *path, bool directory, bool listed,
                enum execd_change_kind kind, const char *source)
{
    struct changes *changes = walk->changes;
    const char *rest = text_after(path, walk->workdir);

    if (!rest || *rest != '/')
        return;
    struct change change = {
        {directory ? text_printf(changes->arena, "%s/", rest + 1) : rest + 1, kind, false},
        kind == EXECD_DELETED ? NULL : source};
    if (listed)
        LIST_PUSH(changes->arena, changes->items, changes->count, change);
    else
        LIST_PUSH(changes->arena, changes->folders, changes->folder_count, change);
}

/* A file is copied up when it is opened for writing, or touched. */
static __attribute__((noinline)) bool has_same_content(const struct pair *pair, const char *name,
                                                       bool is_link)
{
    char new[BLOCK_BYTES], old[BLOCK_BYTES];
    ssize_t got;

    if (is_link)
        return (got = readlinkat(pair->upper_fd, name, new, sizeof(new))) >= 0 &&
               readlinkat(pair->lower_fd, name, old, sizeof(old)) == got &&
               memcmp(new, old, (size_t)got) == 0;
    int fds[] = {path_open(pair->upper_fd, name, O_RDONLY | O_NONBLOCK),
                 path_open(pair->lower_fd, name, O_RDONLY | O_NONBLOCK)};
    while ((got = read(fds[0], new, sizeof(new))) > 0 && read(fds[1], old, sizeof(old)) == got &&
           memcmp(new, old, (size_t)got) == 0)
        continue;
    io_close_all(fds, COUNT_OF(fds));
    return got == 0;
}

/* Leaves `status` zeroed for what is missing, or a whiteout. */
static int look(int fd, const char *name, struct stat *status)
{
    int rc = fd < 0 ? -ENOENT : fstatat(fd, name, status, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;

    if (rc < 0 || (S_ISCHR(status->st_mode) && !status->st_rdev))
        *status = (struct stat){0};
    return rc == -ENOENT ? 0 : rc;
}

static int compare_directory(const struct walk *walk, struct pair *pair, size_t *name_count);

static int descend(const struct walk *walk, const struct pair *above, struct pair *pair,
                   const char *name, mode_t new, mode_t old)
{
    size_t count = 0;
    int rc = pair->depth > MAX_DEPTH ? -ENAMETOOLONG : 0;

    if (rc == 0 && S_ISDIR(new))
        rc = pair->upper_fd = path_open(above->upper_fd, name, O_RDONLY | O_DIRECTORY);
    if (rc >= 0 && S_ISDIR(old))
        rc = pair->lower_fd = path_open(above->lower_fd, name, O_RDONLY | O_DIRECTORY);
    if (rc >= 0)
        rc = compare_directory(walk, pair, &count);
    io_close_all((int[]){pair->upper_fd, pair->lower_fd}, 2);
    if (new != old)
        add(walk, pair->path, true, !count || (S_ISDIR(new) && S_ISDIR(old)),
            !S_ISDIR(old)  ? EXECD_ADDED
            : S_ISDIR(new) ? EXECD_MODIFIED
                           : EXECD_DELETED,
            pair->source);
    return rc;
}

static int compare_entry(const struct walk *walk, const struct pair *pair, const char *name)
{
    struct arena *arena = walk->changes->arena;
    const char *path = path_join(arena, pair->path, name);
    const char *source = path_join(arena, pair->source, name);
    struct stat new, old;
    int rc;

    if (!path_within(path, walk->workdir) && !path_within(walk->workdir, path))
        return 0;
    if ((rc = look(pair->upper_fd, name, &new)) < 0 || (rc = look(pair->lower_fd, name, &old)) < 0)
        return rc;
    bool is_file = new.st_mode && !S_ISDIR(new.st_mode);
    bool was_file = old.st_mode && !S_ISDIR(old.st_mode);
    if (is_file != was_file)
        add(walk, path, false, true, is_file ? EXECD_ADDED : EXECD_DELETED, source);
    else if (is_file && (new.st_mode != old.st_mode || new.st_size != old.st_size ||
                         (new.st_size && !has_same_content(pair, name, S_ISLNK(new.st_mode)))))
        add(walk, path, false, true, EXECD_MODIFIED, source);
    if (!S_ISDIR(new.st_mode) && !S_ISDIR(old.st_mode))
        return 0;
    return descend(walk, pair, &(struct pair){-1, -1, path, source, pair->opaque, pair->depth + 1},
                   name, new.st_mode, old.st_mode);
}

static int compare_directory(const struct walk *walk, struct pair *pair, size_t *name_count)
{
    struct arena *arena = walk->changes->arena;
    struct list names = {0};
    char mark = 0;

    pair->opaque |=
        pair->upper_fd < 0 ||
        (fgetxattr(pair->upper_fd, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y');
    int rc = pair->upper_fd < 0 ? 0 : path_list_at(arena, pair->upper_fd, ".", &names);
    if (rc == 0 && pair->opaque && pair->lower_fd >= 0)
        rc = path_list_at(arena, pair->lower_fd, ".", &names); /* which sorts them all */
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        if (i == 0 || strcmp(names.items[i - 1], names.items[i]) != 0)
            rc = compare_entry(walk, pair, names.items[i]);
    }
    *name_count = names.count;
    return arena->failed ? -ENOMEM : rc;
}

static int compare_place(const struct walk *walk, const char *path, const char *lower,
                         const char *upper)
{
    struct arena *arena = walk->changes->arena;

    if (!path_within(path, walk->workdir) && !path_within(walk->workdir, path))
        return 0;
    /* A diverted file is listed under its own name. */
    if (strcmp(path, lower) != 0 && strstr(path_name(path), GITLOCK_FOLDER_SUFFIX))
        path = path_parent(arena, path);
    struct pair pair = {path_open(walk->changes->layer_fd, upper, O_RDONLY | O_DIRECTORY), -1, path,
                        upper, .depth = 0};
    if (pair.upper_fd < 0)
        return path_is_missing(pair.upper_fd) ? 0 : pair.upper_fd;
    pair.lower_fd = path_open(AT_FDCWD, lower, O_RDONLY | O_DIRECTORY);
    int rc = pair.lower_fd < 0 && !path_is_missing(pair.lower_fd)
                 ? pair.lower_fd
                 : compare_directory(walk, &pair, &(size_t){0});
    io_close_all((int[]){pair.upper_fd, pair.lower_fd}, 2);
    return rc;
}

static int compare_changes(const void *left, const void *right)
{
    return strcmp(((const struct change *)left)->listed.path,
                  ((const struct change *)right)->listed.path);
}

int changes_find(struct changes *changes, const char *workdir, const char *const *places)
{
    int rc = 0;

    for (; rc == 0 && workdir && *places; places += 3)
        rc = compare_place(&(struct walk){changes, workdir}, places[0], places[1], places[2]);
    if (changes->count)
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    return rc;
}
