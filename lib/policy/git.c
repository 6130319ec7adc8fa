#include "policy/git.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

const char *git_pointer_text(struct arena *arena, const char *file, const char *prefix)
{
    enum {
        MAX_BYTES = 1 << 20 /* git's own limit for a .git file */
    };
    struct buffer line = {0};
    const char *path = NULL;
    int rc = path_read(file, MAX_BYTES, &line);

    while (line.length &&
           (line.data[line.length - 1] == '\n' || line.data[line.length - 1] == '\r'))
        line.length--;
    const char *text = rc == 0 ? text_after(buffer_string(&line), prefix) : NULL;
    if (text && *text)
        path = path_join(arena, path_parent(arena, file), text_copy(arena, text, strlen(text)));
    arena->failed |= path_has_failed(rc); /* or it would pass for another layout */
    buffer_free(&line);
    return path;
}

const char *git_read_pointer(struct arena *arena, const char *file, const char *prefix,
                             struct list *links)
{
    const char *path = git_pointer_text(arena, file, prefix);

    return path ? path_resolve(arena, path, links) : NULL;
}

const char *git_common_directory(struct arena *arena, const char *gitdir)
{
    const char *common = git_read_pointer(arena, path_join(arena, gitdir, "commondir"), "", NULL);

    return common ? common : gitdir;
}

const char *git_alternate(struct arena *arena, const char *repository)
{
    const char *objects = path_join(arena, repository, "objects"), *store = NULL;
    struct buffer lines = {0};

    if (path_read(path_join(arena, objects, "info/alternates"), PATH_MAX, &lines) == 0) {
        const char *text = buffer_string(&lines);

        store = path_resolve(
            arena, path_join(arena, objects, text_copy(arena, text, strcspn(text, "\n"))), NULL);
    }
    buffer_free(&lines);
    return store && path_type(store) == S_IFDIR ? store : NULL;
}

bool git_is_repository(struct arena *arena, const char *directory)
{
    return path_exists(path_join(arena, directory, "HEAD")) &&
           path_type(path_join(arena, directory, "objects")) == S_IFDIR;
}

static bool is_path(const char *found, const char *wanted)
{
    return found && strcmp(found, wanted) == 0;
}

/* A submodule's directory names its checkout in core.worktree. */
static bool is_submodule_of(struct arena *arena, const char *directory, const char *top)
{
    struct git_config config;
    int rc = git_config_read(arena, path_join(arena, directory, "config"), &config);

    arena->failed |= path_has_failed(rc);
    const char *worktree = git_config_get(&config, "core.worktree");
    return worktree && git_is_repository(arena, directory) &&
           is_path(path_resolve(arena, path_join(arena, directory, worktree), NULL), top);
}

struct git_checkout git_checkout_at(struct arena *arena, const char *top)
{
    const char *entry = path_join(arena, top, ".git");
    struct stat status;

    if (lstat(entry, &status) < 0)
        return (struct git_checkout){0};
    if (S_ISDIR(status.st_mode))
        return (struct git_checkout){top, entry, entry};
    const char *dir =
        S_ISREG(status.st_mode) ? git_read_pointer(arena, entry, "gitdir: ", NULL) : NULL;
    if (!dir || path_within(dir, top))
        return (struct git_checkout){top, dir, dir};
    /* The common directory follows from the layout: `commondir` could name any. */
    const char *above = path_parent(arena, dir), *common = path_parent(arena, above);
    if (strcmp(path_name(above), "worktrees") == 0 && git_is_repository(arena, common) &&
        is_path(git_read_pointer(arena, path_join(arena, dir, "gitdir"), "", NULL), entry))
        return (struct git_checkout){top, dir, common};
    if (is_submodule_of(arena, dir, top))
        return (struct git_checkout){top, dir, dir};
    return (struct git_checkout){.top = top};
}

struct git_checkout git_checkout_around(struct arena *arena, const char *directory)
{
    for (;; directory = path_parent(arena, directory)) {
        struct git_checkout checkout = git_checkout_at(arena, directory);

        if (checkout.top || !*path_name(directory))
            return checkout;
    }
}
