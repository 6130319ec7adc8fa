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

static int save(const struct changes *changes, const struct change *change, int top_fd)
{
    const char *path = change->listed.path, *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    int fd = open_folder(changes->arena, top_fd, path, slash ? (size_t)(slash - path) : 0);
    int rc = fd < 0 ? fd : *name ? files_copy(changes->layer_fd, change->source, fd, name) : 0;

    io_close(&fd);
    return rc;
}

int changes_save(const struct changes *changes, int directory_fd, struct list *skipped,
                 const char **failed)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *obeyed = change->source ? obeyed_part(changes, change) : NULL;

        *failed = change->listed.path;
        if (change->source && !obeyed)
            rc = save(changes, change, directory_fd);
        else if (obeyed &&
                 (!skipped->count || strcmp(skipped->items[skipped->count - 1], obeyed) != 0))
            list_add(changes->arena, skipped, obeyed);
    }
    return changes->arena->failed ? -ENOMEM : rc;
}
