#include "workdir/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/obeyed.h"
#include "policy/path.h"
#include "sandbox/files.h"

/* Git takes any directory for a repository that has a HEAD, and objects or a commondir. */
static bool makes_repository(const struct changes *changes, const struct change *change)
{
    const char *folder = path_parent(changes->arena, change->source);

    if (strcmp(path_name(change->source), "HEAD") != 0)
        return false;
    for (const char *const *name = WORDS("objects", "commondir"); *name; name++) {
        if (faccessat(changes->layer_fd, path_join(changes->arena, folder, *name), F_OK,
                      AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
            return true;
    }
    return false;
}

/* The start of its path that the host would obey, or NULL. */
static const char *obeyed_part(const struct changes *changes, const struct change *change)
{
    const char *path = change->listed.path;

    for (const char *name = path; *name; name += *name == '/') {
        const char *part = text_copy(changes->arena, name, strcspn(name, "/"));

        name += strcspn(name, "/");
        if (strcasecmp(part, ".git") == 0 || obeyed_find(part))
            return text_copy(changes->arena, path, (size_t)(name - path));
    }
    return makes_repository(changes, change) ? path : NULL;
}

/* Opens the first `length` bytes of `path`, and makes what is missing of them. */
static int open_folder(struct arena *arena, int top_fd, const char *path, size_t length)
{
    const char *folder = length ? text_copy(arena, path, length) : ".";
    int fd = path_open(top_fd, folder, O_PATH | O_DIRECTORY);

    if (fd == -ENOENT && (fd = files_make(top_fd, folder, NULL)) == 0)
        fd = path_open(top_fd, folder, O_PATH | O_DIRECTORY);
    return fd;
}

/* The first saved path of each file that has several names. */
struct original {
    ino_t inode;
    const char *path;
};

/* Copying each name would let a job fill the disk from within its limit on memory. */
static const char *saved_already(const struct changes *changes, const struct change *change,
                                 struct buffer *originals)
{
    const struct original *known = (const void *)originals->data;
    struct stat status;

    if (fstatat(changes->layer_fd, change->source, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode) || status.st_nlink < 2)
        return NULL;
    for (size_t i = 0; i < originals->length / sizeof(*known); i++) {
        if (known[i].inode == status.st_ino)
            return known[i].path;
    }
    buffer_append(originals, &(struct original){status.st_ino, change->listed.path},
                  sizeof(*known));
    return NULL;
}

static int open_parent(struct arena *arena, int top_fd, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');

    *name = slash ? slash + 1 : path;
    return open_folder(arena, top_fd, path, slash ? (size_t)(slash - path) : 0);
}

static int make_link(struct arena *arena, int top_fd, const char *original, int fd,
                     const char *name)
{
    const char *first;
    int from = open_parent(arena, top_fd, original, &first);
    int rc = from < 0 ? from : linkat(from, first, fd, name, 0) < 0 ? -errno : 0;

    io_close(&from);
    return rc;
}

static int save(const struct changes *changes, const struct change *change, int top_fd,
                struct buffer *originals)
{
    const char *name, *original = saved_already(changes, change, originals);
    int fd = open_parent(changes->arena, top_fd, change->listed.path, &name), rc = MIN(fd, 0);

    if (rc == 0 && *name)
        rc = original ? make_link(changes->arena, top_fd, original, fd, name)
                      : files_copy(changes->layer_fd, change->source, fd, name);
    io_close(&fd);
    return rc;
}

int changes_save(const struct changes *changes, int directory_fd, struct list *skipped,
                 const char **failed)
{
    struct buffer originals = {.arena = changes->arena};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *obeyed = change->source ? obeyed_part(changes, change) : NULL;

        *failed = change->listed.path;
        if (change->source && !obeyed)
            rc = save(changes, change, directory_fd, &originals);
        else if (obeyed &&
                 (!skipped->count || strcmp(skipped->items[skipped->count - 1], obeyed) != 0))
            list_add(changes->arena, skipped, obeyed);
    }
    return changes->arena->failed ? -ENOMEM : rc;
}
