/* A repository, with its worktrees and submodules. */
#include <sys/stat.h>

#include "sandbox/walk.h"

static const char *follow_pointer(struct survey *survey, const char *file, const char *prefix)
{
    struct list links = {0};
    const char *real = walk_resolve(survey, file);

    if (real)
        walk_witness(survey, real, true, NULL);
    return walk_witness_links(survey, git_read_pointer(survey->arena, file, prefix, &links),
                              &links);
}

/* The directory that `dir` takes its configuration and hooks from. */
static const char *visit_commondir(struct survey *survey, const char *dir)
{
    struct arena *arena = survey->arena;
    const char *file = path_join(arena, dir, "commondir"), *above = path_parent(arena, dir);
    const char *proper = strcmp(path_name(above), "worktrees") ? NULL : path_parent(arena, above);
    uint64_t stamp;

    if (!walk_witness(survey, file, true, &stamp))
        return dir;
    const char *common = follow_pointer(survey, file, "");
    if ((common && proper && strcmp(common, proper) == 0) || walk_judge_file(survey, file, stamp))
        return common ? common : dir;
    return proper && remedy_write(arena, file, "../..\n", strlen("../..\n")) == 0 ? proper : dir;
}

/* Git looks into every submodule that the index names, and obeys its configuration. */
static void visit_submodules(struct survey *survey, const struct repository *repository, int depth)
{
    struct arena *arena = survey->arena;
    const char *index = walk_resolve(survey, path_join(arena, repository->dir, "index"));
    struct list paths = {0}, shared = {0};
    bool split = false;

    if (!index || !walk_witness(survey, index, true, NULL))
        return;
    int rc = gitlinks_read(arena, index, repository->hash_bytes, &paths, false, &split);
    bool every_path = texts_have(paths.items, "");
    if (split)
        path_glob(arena, repository->dir, "sharedindex.*", &shared);
    for (size_t i = 0; rc == 0 && i < shared.count; i++) {
        walk_witness(survey, shared.items[i], true, NULL);
        rc = gitlinks_read(arena, shared.items[i], repository->hash_bytes, &paths, every_path,
                           &split);
    }
    survey->rc = rc < 0 ? rc : survey->rc;
    for (size_t i = 0; i < paths.count; i++)
        walk_checkout(survey,
                      walk_resolve(survey, path_join(arena, repository->top, paths.items[i])),
                      depth + 1);
}

/* The repositories under `modules` or `worktrees`. A submodule's name may hold slashes. */
static void visit_collection(struct survey *survey, const char *path, int depth)
{
    uint64_t stamp;
    mode_t type = walk_witness(survey, path, true, &stamp);

    if (type == S_IFLNK || (type == S_IFDIR && depth >= WALK_MAX_DEPTH)) {
        if (!remedy_is_set_aside(path))
            walk_judge_file(survey, path, stamp);
        return;
    }
    struct list entries = type == S_IFDIR ? walk_children(survey, path) : (struct list){0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];

        if (walk_witness(survey, entry, false, NULL) == S_IFDIR &&
            walk_witness(survey, path_join(survey->arena, entry, "HEAD"), false, NULL))
            walk_repository(survey, entry, NULL, depth + 1);
        else
            visit_collection(survey, entry, depth + 1);
    }
}

void walk_repository(struct survey *survey, const char *dir, const char *top, int depth)
{
    struct arena *arena = survey->arena;
    struct repository repository = {dir, top, SHA1_BYTES};

    if (!dir || !walk_is_first_visit(survey, text_or_empty(top), dir))
        return;
    const char *common = visit_commondir(survey, dir);
    walk_config(survey, &repository, path_join(arena, common, "config"), 0);
    walk_config(survey, &repository, path_join(arena, dir, "config.worktree"), 1);
    walk_trusted(survey, path_join(arena, common, "hooks"));
    if (repository.top)
        visit_submodules(survey, &repository, depth);
    if (!walk_is_writable(survey, dir) || !walk_is_first_visit(survey, "repository", dir))
        return;
    visit_collection(survey, path_join(arena, dir, "modules"), depth);
    if (walk_is_first_visit(survey, "worktrees", common))
        visit_collection(survey, path_join(arena, common, "worktrees"), depth);
}

void walk_checkout(struct survey *survey, const char *top, int depth)
{
    if (!top || !walk_is_first_visit(survey, "checkout", top))
        return;
    const char *entry = path_join(survey->arena, top, ".git");
    uint64_t stamp;

    if (!walk_witness(survey, entry, false, &stamp))
        return;
    if (depth >= WALK_MAX_DEPTH)
        walk_judge_file(survey, entry, stamp);
    else if (path_type(entry) == S_IFDIR)
        walk_repository(survey, walk_resolve(survey, entry), top, depth);
    else
        walk_repository(survey, follow_pointer(survey, entry, "gitdir: "), top, depth);
}
