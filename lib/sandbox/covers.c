#include "sandbox/covers.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "sandbox/files.h"
#include "sandbox/mounts.h"

struct target {
    struct sandbox *sandbox;
    const struct policy_grants *grants;
    int mount_fd, root_fd;
};

static int compare_covers(const void *left, const void *right)
{
    const struct policy_cover *a = left, *b = right;
    int order = path_compare(a->path, b->path);

    if (order == 0)
        order = (a->identity > b->identity) - (a->identity < b->identity);
    return order ? order : a->writable - b->writable;
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

int covers_replace(struct sandbox *sandbox, struct policy_covers covers)
{
    struct arena arena = {0};
    struct policy_cover *items = arena_array(&arena, covers.count + 1, sizeof(*items));
    size_t kept = 0;

    for (size_t i = 0; items && i < covers.count; i++) {
        items[i] = covers.items[i];
        items[i].path = copy_text(&arena, items[i].path);
        items[i].source = copy_text(&arena, items[i].source);
        items[i].along_with = copy_text(&arena, items[i].along_with);
        items[i].or_else = copy_text(&arena, items[i].or_else);
    }
    if (!items || arena.failed) {
        arena_free(&arena);
        return -ENOMEM;
    }
    qsort(items, covers.count, sizeof(*items), compare_covers);
    for (size_t i = 0; i < sandbox->covers.count; i++)
        kept += !!bsearch(&sandbox->covers.items[i], items, covers.count, sizeof(*items),
                          compare_covers);
    int rc = kept < sandbox->covers.count ? COVERS_REMOVED : kept < covers.count ? COVERS_ADDED : 0;
    arena_free(&sandbox->covers_arena);
    sandbox->covers_arena = arena;
    sandbox->covers = (struct policy_covers){items, covers.count, true};
    return rc;
}

bool covers_hide_rules(const struct sandbox *sandbox)
{
    const struct policy *policy = sandbox->policy;

    for (const struct policy_grants *grants = policy->grants;
         grants < policy->grants + policy->grants_count; grants++) {
        for (size_t i = 0; i < grants->rule_count; i++) {
            const struct policy_rule *rule = &grants->rules[i];

            for (size_t j = 0; rule->mounts && rule->kind > POLICY_PIN && j < sandbox->covers.count;
                 j++) {
                if (path_within(rule->path, sandbox->covers.items[j].path))
                    return true;
            }
        }
    }
    return false;
}

static int open_target(const struct target *view, const char *path)
{
    return path_open(view->root_fd, path[1] ? path + 1 : ".", O_PATH | O_NOFOLLOW);
}

/* The way there may lie in a directory that is ours, but read-only. */
static int make_mount_point(const struct target *view, const char *path, bool directory)
{
    struct arena arena = {0};
    const char *above = path;
    int fd, writable = -1, rc = 0;

    while ((fd = open_target(view, above = path_parent(&arena, above))) == -ENOENT && !arena.failed)
        continue;
    if (fd < 0 || setns(view->mount_fd, CLONE_NEWNS) < 0 ||
        (writable = open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH)) < 0 ||
        mount_setattr(writable, "", AT_EMPTY_PATH,
                      &(struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY},
                      sizeof(struct mount_attr)) < 0)
        rc = fd < 0 ? fd : -errno;
    view_leave(view->sandbox);
    if (rc == 0)
        rc = files_make(writable, path + strlen(above) + !!above[1], directory ? NULL : "nothing");
    io_close(&writable);
    io_close(&fd);
    arena_free(&arena);
    return rc;
}

static bool is_in_place(int target, const struct stat *source, bool writable)
{
    struct stat status;
    struct statvfs mount;

    return mounts_is_root(target) && fstat(target, &status) == 0 &&
           status.st_ino == source->st_ino && status.st_dev == source->st_dev &&
           fstatvfs(target, &mount) == 0 && !(mount.f_flag & ST_RDONLY) == writable;
}

static int mount_over(const struct target *view, const char *path, const char *source,
                      bool writable, bool create)
{
    struct stat status;

    if (lstat(source, &status) < 0)
        return -errno;
    int target = open_target(view, path), copy = -1, rc = 0;
    if (target == -ENOENT && create &&
        (target = make_mount_point(view, path, S_ISDIR(status.st_mode))) == 0)
        target = open_target(view, path);
    if (target < 0)
        return target;
    if (!is_in_place(target, &status, writable)) {
        copy = mounts_copy(AT_FDCWD, source, MOUNTS_LINK | (writable ? MOUNTS_WRITABLE : 0),
                           &(mode_t){0});
        rc = copy < 0 ? copy : view_attach(view->sandbox, view->mount_fd, copy, target);
    }
    io_close(&copy);
    io_close(&target);
    return rc;
}

static int apply(const struct target *view, const struct policy_cover *cover)
{
    struct policy_reach reach = policy_reach(view->grants, cover->path);

    if (!cover->along_with) {
        int rc = reach.access ? mount_over(view, cover->path, cover->source,
                                           cover->writable && reach.access & POLICY_WRITE, false)
                              : 0;

        /* What has gone since is the next scan's to notice. */
        return path_is_missing(rc) ? 0 : rc;
    }
    if (reach.access || !policy_reach(view->grants, cover->along_with).access)
        return 0;
    bool denied = reach.rule && reach.rule->kind == POLICY_DENY;
    int rc = denied ? -EACCES : mount_over(view, cover->path, cover->source, false, true);
    if (rc < 0 && rc != -ELOOP && rc != -ENOTDIR && cover->or_else)
        rc = mount_over(view, cover->or_else, cover->or_else, false, false);
    return path_is_missing(rc) ? 0 : rc;
}

int covers_apply(struct sandbox *sandbox, size_t grants, int mount_fd, int root_fd,
                 struct execd_error *error)
{
    struct target view = {sandbox, &sandbox->policy->grants[grants], mount_fd, root_fd};

    for (size_t i = 0; i < sandbox->covers.count; i++) {
        int rc = apply(&view, &sandbox->covers.items[i]);

        if (rc < 0)
            return error_system(error, rc, "cannot mount %s in the sandbox",
                                sandbox->covers.items[i].path);
    }
    return 0;
}
