#include "workdir/undo/repository.h"

#include <fcntl.h>

#include "policy/git.h"
#include "workdir/objects.h"

enum {
    MAX_PACKED_BYTES = 256 << 20,
    PATIENCE_MS = 5000,
};

struct repository repository_outside(struct arena *arena, const struct policy *policy)
{
    struct git_checkout checkout = git_checkout_around(arena, policy->workdir);

    if (!checkout.dir || path_within(checkout.common, policy->workdir) ||
        !version_is_writable(policy, checkout.common))
        return (struct repository){0};
    return (struct repository){
        checkout.common, checkout.dir,
        strlen(checkout.common) <= NAME_MAX &&
            version_gitdir_length(path_join(arena, checkout.common, "HEAD"))};
}

bool repository_covers(const struct repository *repository, const char *path)
{
    if (!repository->covered || !path_within(path, repository->common))
        return false;
    if (path_within(repository->own, path))
        return true;
    const char *inner = path + strlen(repository->common) + 1;
    if (path_within(path, repository->own))
        return !version_is_hidden(WORDS("objects", "lfs", "modules", "worktrees"),
                                  path + strlen(repository->own) + 1);
    return strcmp(inner, "logs") == 0 ||
           version_is_hidden(WORDS("refs", "logs/refs", "packed-refs", "reftable", "config"),
                             inner);
}

/* ---- Other worktrees ---- */

struct others {
    struct list seen, folders, branches;
};

static void add_other(struct arena *arena, const char *workdir, const char *common,
                      const char *folder, struct others *others)
{
    struct buffer head = {.arena = arena};

    if (path_read(path_join(arena, workdir, path_join(arena, folder, "HEAD")), PATH_MAX, &head) < 0)
        return;
    if (folder != common)
        list_add(arena, &others->folders, folder);
    const char *ref = text_after(buffer_string(&head), "ref: ");
    if (!ref)
        return;
    ref = text_copy(arena, ref, strcspn(ref, "\r\n"));
    list_add(arena, &others->branches, text_printf(arena, "%s/%s", common, ref));
    list_add(arena, &others->branches, text_printf(arena, "%s/logs/%s", common, ref));
}

static void find_others(struct arena *arena, const char *workdir, const char *common,
                        struct others *others)
{
    const char *worktrees = path_join(arena, common, "worktrees");
    const char *own = *common == '/' ? git_checkout_around(arena, workdir).dir : common;
    struct list names = {0};

    if (own && strcmp(own, common) != 0 && path_within(own, worktrees) &&
        strcmp(path_name(common), ".git") == 0)
        add_other(arena, workdir, common, common, others);
    path_list(arena, path_join(arena, workdir, worktrees), &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *folder = path_join(arena, worktrees, names.items[i]);
        const char *gitfile = git_pointer_text(
            arena, path_join(arena, workdir, path_join(arena, folder, "gitdir")), "");

        if (gitfile && strcmp(folder, text_or_empty(own)) != 0 &&
            !path_within(path_simplify(arena, gitfile), workdir))
            add_other(arena, workdir, common, folder, others);
    }
}

void repository_drop_others(struct arena *arena, const char *workdir, struct deltas *deltas)
{
    struct others others = {0};
    size_t kept = 0;

    for (size_t i = 0; i < deltas->count; i++) {
        const struct delta *delta = &deltas->items[i];
        size_t length = version_gitdir_length(delta->path);
        const char *common = length ? text_copy(arena, delta->path, length) : NULL;

        if (common && !texts_have(list_texts(&others.seen), common)) {
            list_add(arena, &others.seen, common);
            find_others(arena, workdir, common, &others);
        }
        /* Git neither moves nor deletes a branch that is checked out elsewhere, but packs it. */
        if (!version_is_hidden(list_texts(&others.folders), delta->path) &&
            (!delta->after.kind || !texts_have(list_texts(&others.branches), delta->path)))
            deltas->items[kept++] = *delta;
    }
    deltas->count = kept;
}

/* ---- Refs ---- */

/* The directory that would have the objects of the ref, or of the packed refs, at `path`. */
static const char *common_of(const struct undo_store *store, struct arena *arena, const char *path,
                             const char **ref)
{
    size_t length = version_gitdir_length(path);
    const char *slash = length ? strstr(path + length, "/refs/") : NULL;

    if (length && !slash && strcmp(path_name(path), "packed-refs") == 0)
        slash = strrchr(path, '/');
    if (!slash)
        return NULL;
    *ref = slash + 1;
    return path_join(arena, store->checkout.policy->workdir,
                     text_copy(arena, path, (size_t)(slash - path)));
}

static const char *text_of(struct undo_store *store, struct arena *arena,
                           const struct version *version)
{
    const char *text;

    return version->kind == VERSION_FILE &&
                   undo_store_read(store, arena, version->hash, &text, &(size_t){0}) == 0
               ? text
               : "";
}

static const char *object_named(struct arena *arena, const char *line)
{
    size_t length = strspn(line, "0123456789abcdef");

    return length == 40 || length == 64 ? text_copy(arena, line, length) : NULL;
}

static struct list sorted_lines(struct arena *arena, const char *text)
{
    struct list lines = {0};

    list_add_all(arena, &lines, text_split(arena, text, "\n"));
    list_sort(&lines);
    return lines;
}

int repository_has_packed(struct undo_store *store, struct arena *arena, struct packed_refs *packed,
                          const char *path, const struct version *version)
{
    const char *ref, *common = common_of(store, arena, path, &ref);
    const char *object = common ? object_named(arena, text_of(store, arena, version)) : NULL;

    if (object && strcmp(common, text_or_empty(packed->common)) != 0) {
        struct buffer text = {0};
        int rc = path_read(path_join(arena, common, "packed-refs"), MAX_PACKED_BYTES, &text);

        *packed = (struct packed_refs){common, sorted_lines(arena, buffer_string(&text))};
        buffer_free(&text);
        if (rc < 0 && !path_is_missing(rc))
            return rc;
    }
    return object && list_sorted_has(&packed->lines, text_printf(arena, "%s %s", object, ref));
}

/* The objects that the delta's ref gains. */
static struct list objects_gained(struct undo_store *store, struct arena *arena,
                                  const struct delta *delta)
{
    struct list old = sorted_lines(arena, text_of(store, arena, &delta->before)), objects = {0};

    for (const char *const *line = text_split(arena, text_of(store, arena, &delta->after), "\n");
         *line; line++) {
        const char *object = object_named(arena, *line);

        if (object && !list_sorted_has(&old, *line))
            list_add(arena, &objects, object);
    }
    return objects;
}

static bool brings_objects(struct arena *arena, const char *workdir, const char *common,
                           struct deltas deltas)
{
    const char *objects = path_join(arena, common, "objects");

    for (const struct delta *each = deltas.items; each < deltas.items + deltas.count; each++) {
        if (version_is_git_object(each->path) &&
            path_within(path_join(arena, workdir, each->path), objects))
            return true;
    }
    return false;
}

struct deltas repository_dangling(struct undo_store *store, struct arena *arena,
                                  struct deltas deltas)
{
    struct scan *scan = &store->checkout.scan;
    struct objects objects = {.socket = -1, .pidfd = -1};
    struct deltas dangling = {0};
    const char *opened = "", *ref;
    bool asks = false;

    for (const struct delta *each = deltas.items; each < deltas.items + deltas.count; each++) {
        const char *common = common_of(store, arena, each->path, &ref);

        if (!common || !git_is_repository(arena, common))
            continue;
        if (strcmp(common, opened) != 0) {
            objects_close(&objects);
            objects = (struct objects){.socket = -1, .pidfd = -1};
            asks = !brings_objects(arena, scan->workdir, opened = common, deltas) &&
                   objects_open(&objects, scan, common, PATIENCE_MS) == 0;
        }
        struct list gained = asks ? objects_gained(store, arena, each) : (struct list){0};
        size_t at = 0;
        /* A git that is late, or has failed, says nothing. */
        while (
            at < gained.count &&
            (objects_read(&objects, gained.items[at], &(struct content){0}) || objects.socket < 0))
            at++;
        if (at < gained.count)
            LIST_PUSH(arena, dangling.items, dangling.count, *each);
    }
    objects_close(&objects);
    return dangling;
}
