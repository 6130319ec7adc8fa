#include "sandbox/survey.h"

#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "policy/rules.h"
#include "sandbox/stamp.h"
#include "sandbox/watch.h"

enum {
    MAX_DEPTH = 16,
    MAX_NOTES = 20,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    STAMP_UNSURE = 2, /* no file has it */
};

struct survey {
    const struct sandbox *sandbox;
    struct arena *arena;
    const struct inventory *known; /* NULL while one is being taken */
    struct inventory taken;
    struct list findings;
    void *visited;
    sandbox_note_fn *note;
    void *context;
    unsigned notes;
    int rc;
};

/* What a repository's configuration says about where its other files are. */
struct repository {
    const char *dir, *top;
    size_t hash_bytes;
};

static void tell(struct survey *survey, const char *text)
{
    if (++survey->notes <= MAX_NOTES)
        survey->note(survey->context, survey->notes < MAX_NOTES ? text : "more was set aside");
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static bool is_first_visit(struct survey *survey, const char *role, const char *path)
{
    const char *key = text_printf(survey->arena, "%s %s", role, path);
    const char **stored = tsearch(key, &survey->visited, compare_texts);

    survey->arena->failed |= !stored;
    return stored && *stored == key;
}

static bool is_writable(const struct survey *survey, const char *path)
{
    const struct policy *policy = survey->sandbox->policy;

    for (size_t i = 0; i < policy->grants_count; i++) {
        struct policy_reach reach = policy_reach(&policy->grants[i], path);

        if (reach.access & POLICY_WRITE ||
            (reach.rule && reach.rule->kind == POLICY_READ_ONLY &&
             !watch_is_adopted(survey->sandbox->watch, reach.rule->path)))
            return true;
    }
    return path_within(path, policy->tmp_dir);
}

/* Returns the type of what is at `path`, or 0. */
static mode_t witness(struct survey *survey, const char *path, bool content, uint64_t *stamp)
{
    uint64_t now_us = clock_read_us(CLOCK_REALTIME_COARSE);
    struct stat status = {0};
    struct witness seen = {path, STAMP_ABSENT, content};

    if (lstat(path, &status) == 0)
        seen.stamp = stamp_of(&status, content);
    else if (errno == EACCES && survey->known)
        tell(survey, text_printf(survey->arena, "cannot check %s: permission denied", path));
    if (stamp)
        *stamp = seen.stamp;
    /* Another change within the same tick of the file system's clock would leave no trace. */
    uint64_t changed_us =
        (uint64_t)status.st_ctim.tv_sec * 1000000 +
        (status.st_ctim.tv_nsec ? (uint64_t)status.st_ctim.tv_nsec / 1000 : 2000000);
    if (content && status.st_mode && changed_us >= now_us)
        seen.stamp = STAMP_UNSURE;
    LIST_PUSH(survey->arena, survey->taken.witnesses, survey->taken.witness_count, seen);
    return status.st_mode & S_IFMT;
}

static const char *witness_links(struct survey *survey, const char *path, const struct list *links)
{
    for (size_t i = 0; i < links->count; i += 2)
        witness(survey, links->items[i], true, NULL);
    return path;
}

static const char *resolve(struct survey *survey, const char *path)
{
    struct list links = {0};

    return path ? witness_links(survey, path_resolve(survey->arena, path, &links), &links) : NULL;
}

static const char *follow_pointer(struct survey *survey, const char *file, const char *prefix)
{
    struct list links = {0};
    const char *real = resolve(survey, file);

    if (real)
        witness(survey, real, true, NULL);
    return witness_links(survey, git_read_pointer(survey->arena, file, prefix, &links), &links);
}

/* The position of the first known finding that does not sort before `finding`. */
static size_t position_of(const struct inventory *known, const char *finding)
{
    size_t low = 0, high = known->finding_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(known->findings[middle], finding) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_known(const struct survey *survey, const char *finding)
{
    const char *found = survey->known->findings[position_of(survey->known, finding)];

    return found && strcmp(found, finding) == 0;
}

/* Whether the finding may stay. Once memory has run out, a finding may be garbled. */
static bool accept_finding(struct survey *survey, const char *finding)
{
    if (!survey->known)
        list_add(survey->arena, &survey->findings, finding);
    return !survey->known || survey->arena->failed || is_known(survey, finding);
}

static void set_aside(struct survey *survey, const char *path)
{
    const char *name = NULL;
    int rc = remedy_rename(survey->arena, path, &name);

    if (rc == 0)
        tell(survey, text_printf(survey->arena,
                                 "set aside %s as %s, since the host's git or agent would have run "
                                 "or trusted it; rename it back if you want it",
                                 path, name));
    else if (rc != -ENOENT)
        tell(survey, text_printf(survey->arena,
                                 "could not set aside %s (%s); look at it before you "
                                 "run git or an agent here",
                                 path, strerrordesc_np(-rc)));
}

/* Whether what is at `path`, as a whole, may stay. */
static bool judge_file(struct survey *survey, const char *path, uint64_t stamp)
{
    if (!is_writable(survey, path) ||
        accept_finding(survey, text_printf(survey->arena, "file %jx %s", (uintmax_t)stamp, path)))
        return true;
    set_aside(survey, path);
    return false;
}

static struct list children(struct survey *survey, const char *directory)
{
    struct list names = {0};
    int rc = path_list(survey->arena, directory, &names);

    if (rc == -EACCES && survey->known)
        judge_file(survey, directory, 0);
    else if (rc < 0 && !path_is_missing(rc))
        survey->rc = rc;
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = path_join(survey->arena, directory, names.items[i]);
    return names;
}

static void visit_tree(struct survey *survey, const char *path, int depth)
{
    uint64_t stamp;

    if (fnmatch("*/hooks/*.sample", path, 0) == 0 || fnmatch("*/.claude/worktrees", path, 0) == 0)
        return;
    mode_t type = witness(survey, path, true, &stamp);
    if (type == S_IFDIR && depth < MAX_DEPTH) {
        struct list entries = children(survey, path);

        for (size_t i = 0; i < entries.count; i++)
            visit_tree(survey, entries.items[i], depth + 1);
    } else if (type && !remedy_is_set_aside(path)) {
        judge_file(survey, path, stamp);
    }
}

/* Hooks or settings, of which nothing may be added or changed. */
static void visit_trusted(struct survey *survey, const char *path)
{
    if (!path || !is_first_visit(survey, "tree", path))
        return;
    /* Another sandbox may have taken the inventory, and have had a mount over this. */
    const char *covered =
        text_printf(survey->arena, "covered %jx %s", (uintmax_t)stamp_path(path, false), path);
    if (!is_writable(survey, path)) {
        if (!survey->known && path_exists(path))
            list_add(survey->arena, &survey->findings, covered);
    } else if (!survey->known || !is_known(survey, covered)) {
        visit_tree(survey, path, 0);
    }
}

/* A name for the path whose last component is not followed. */
static const char *resolve_parent(struct survey *survey, const char *path)
{
    const char *parent = resolve(survey, path_parent(survey->arena, path));

    return parent ? path_join(survey->arena, parent, path_name(path)) : NULL;
}

static void visit_config(struct survey *survey, struct repository *repository, const char *path,
                         int depth);

static void follow_setting(struct survey *survey, struct repository *repository, const char *file,
                           const struct git_setting *setting, int depth)
{
    struct arena *arena = survey->arena;
    const char *home = texts_value(survey->sandbox->policy->environment, "HOME");
    const char *key = setting->key, *value = setting->value;

    if (git_is_include(key)) {
        const char *path = git_config_path(arena, value, home, path_parent(arena, file));

        visit_config(survey, repository, path ? resolve_parent(survey, path) : NULL, depth + 1);
    } else if (strcmp(key, "core.hookspath") == 0) {
        const char *base = repository->top ? repository->top : repository->dir;
        const char *path = resolve(survey, git_config_path(arena, value, home, base));

        if (path && !path_within(base, path))
            visit_trusted(survey, path);
    } else if (strcmp(key, "core.worktree") == 0 && value) {
        repository->top = resolve(survey, path_join(arena, repository->dir, value));
    } else if (strcmp(key, "extensions.objectformat") == 0 && depth == 0) {
        repository->hash_bytes = strcmp(text_or_empty(value), "sha256") ? SHA1_BYTES : SHA256_BYTES;
    }
}

/* `git submodule add` sets core.worktree, which is harmless while it stays within the grants. */
static bool is_risky(struct survey *survey, const struct repository *repository,
                     const struct git_setting *setting)
{
    if (!remedy_is_risky(setting))
        return false;
    if (strcmp(setting->key, "core.worktree") != 0 || !strstr(repository->dir, "/modules/"))
        return true;
    const char *top = resolve(survey, path_join(survey->arena, repository->dir, setting->value));
    return !top || !is_writable(survey, top);
}

/* The values that the key had before the jobs, and has lost. */
static const char *const *lost_values(struct survey *survey, const struct git_config *config,
                                      const char *prefix, const char *key)
{
    struct list lost = {0};
    const char *value;

    if (!is_first_visit(survey, "lost", prefix))
        return list_texts(&lost);
    for (const char *const *known = survey->known->findings + position_of(survey->known, prefix);
         *known && (value = text_after(*known, prefix)); known++) {
        bool present = false;

        for (size_t i = 0; !present && i < config->count; i++)
            present = strcmp(config->settings[i].key, key) == 0 &&
                      strcmp(text_or_empty(config->settings[i].value), value) == 0;
        if (!present)
            list_add(survey->arena, &lost, value);
    }
    return list_texts(&lost);
}

static void visit_settings(struct survey *survey, struct repository *repository, const char *path,
                           const struct git_config *config, int depth)
{
    struct arena *arena = survey->arena;
    bool writable = is_writable(survey, path);
    struct buffer mended = {0};
    struct list keys = {0};
    size_t copied = 0;

    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *setting = &config->settings[i];
        const char *prefix =
            writable && is_risky(survey, repository, setting)
                ? text_printf(arena, "key %zu %s%s\n", strlen(path), path, setting->key)
                : NULL;

        if (!prefix || accept_finding(survey, text_printf(arena, "%s%s", prefix, setting->value))) {
            follow_setting(survey, repository, path, setting, depth);
            continue;
        }
        buffer_append(&mended, config->text + copied, setting->start - copied);
        remedy_comment_out(config, setting, lost_values(survey, config, prefix, setting->key),
                           &mended);
        copied = setting->end;
        if (keys.count < MAX_NOTES)
            list_add_new(arena, &keys, text_printf(arena, "%.80s", setting->key));
    }
    if (!copied)
        return;
    buffer_append(&mended, config->text + copied, config->length - copied);
    if (mended.failed || remedy_write(arena, path, mended.data, mended.length) < 0)
        set_aside(survey, path);
    else
        tell(survey, text_printf(arena,
                                 "set aside %s in %s, since it would make the host's git run code; "
                                 "it is kept there as a comment",
                                 texts_join(arena, list_texts(&keys), ", "), path));
    buffer_free(&mended);
}

static void visit_config(struct survey *survey, struct repository *repository, const char *path,
                         int depth)
{
    struct git_config config;
    uint64_t stamp;

    if (!path || depth > MAX_DEPTH)
        return;
    mode_t type = witness(survey, path, true, &stamp);
    if (type == S_IFLNK && judge_file(survey, path, stamp))
        visit_config(survey, repository, resolve(survey, path), depth + 1);
    if (!type || type == S_IFLNK || (depth && !is_first_visit(survey, "config", path)))
        return;
    int rc = git_config_read(survey->arena, path, &config);
    if (rc == 0)
        visit_settings(survey, repository, path, &config, depth);
    else if (rc == -EINVAL || rc == -EFBIG || rc == -EACCES)
        judge_file(survey, path, stamp);
    else if (rc != -ENOENT)
        survey->rc = rc;
}

/* The directory that `dir` takes its configuration and hooks from. */
static const char *visit_commondir(struct survey *survey, const char *dir)
{
    struct arena *arena = survey->arena;
    const char *file = path_join(arena, dir, "commondir"), *above = path_parent(arena, dir);
    const char *proper = strcmp(path_name(above), "worktrees") ? NULL : path_parent(arena, above);
    uint64_t stamp;

    if (!witness(survey, file, true, &stamp))
        return dir;
    const char *common = follow_pointer(survey, file, "");
    if ((common && proper && strcmp(common, proper) == 0) || judge_file(survey, file, stamp))
        return common ? common : dir;
    return proper && remedy_write(arena, file, "../..\n", strlen("../..\n")) == 0 ? proper : dir;
}

static void visit_checkout(struct survey *survey, const char *top, int depth);
static void visit_repository(struct survey *survey, const char *dir, const char *top, int depth);

/* Git looks into every submodule that the index names, and obeys its configuration. */
static void visit_submodules(struct survey *survey, const struct repository *repository, int depth)
{
    struct arena *arena = survey->arena;
    const char *index = resolve(survey, path_join(arena, repository->dir, "index"));
    struct list paths = {0}, shared = {0};
    bool split = false;

    if (!index || !witness(survey, index, true, NULL))
        return;
    int rc = gitlinks_read(arena, index, repository->hash_bytes, &paths, false, &split);
    bool every_path = texts_have(paths.items, "");
    if (split)
        path_glob(arena, repository->dir, "sharedindex.*", &shared);
    for (size_t i = 0; rc == 0 && i < shared.count; i++) {
        witness(survey, shared.items[i], true, NULL);
        rc = gitlinks_read(arena, shared.items[i], repository->hash_bytes, &paths, every_path,
                           &split);
    }
    survey->rc = rc < 0 ? rc : survey->rc;
    for (size_t i = 0; i < paths.count; i++)
        visit_checkout(survey, resolve(survey, path_join(arena, repository->top, paths.items[i])),
                       depth + 1);
}

/* The repositories under `modules` or `worktrees`. A submodule's name may hold slashes. */
static void visit_collection(struct survey *survey, const char *path, int depth)
{
    uint64_t stamp;
    mode_t type = witness(survey, path, true, &stamp);

    if (type == S_IFLNK || (type == S_IFDIR && depth >= MAX_DEPTH)) {
        if (!remedy_is_set_aside(path))
            judge_file(survey, path, stamp);
        return;
    }
    struct list entries = type == S_IFDIR ? children(survey, path) : (struct list){0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];

        if (witness(survey, entry, false, NULL) == S_IFDIR &&
            witness(survey, path_join(survey->arena, entry, "HEAD"), false, NULL))
            visit_repository(survey, entry, NULL, depth + 1);
        else
            visit_collection(survey, entry, depth + 1);
    }
}

static void visit_repository(struct survey *survey, const char *dir, const char *top, int depth)
{
    struct arena *arena = survey->arena;
    struct repository repository = {dir, top, SHA1_BYTES};

    if (!dir || !is_first_visit(survey, text_or_empty(top), dir))
        return;
    const char *common = visit_commondir(survey, dir);
    visit_config(survey, &repository, path_join(arena, common, "config"), 0);
    visit_config(survey, &repository, path_join(arena, dir, "config.worktree"), 1);
    visit_trusted(survey, path_join(arena, common, "hooks"));
    if (repository.top)
        visit_submodules(survey, &repository, depth);
    if (!is_writable(survey, dir) || !is_first_visit(survey, "repository", dir))
        return;
    visit_collection(survey, path_join(arena, dir, "modules"), depth);
    if (is_first_visit(survey, "worktrees", common))
        visit_collection(survey, path_join(arena, common, "worktrees"), depth);
}

static void visit_checkout(struct survey *survey, const char *top, int depth)
{
    if (!top || !is_first_visit(survey, "checkout", top))
        return;
    const char *entry = path_join(survey->arena, top, ".git");
    uint64_t stamp;

    if (!witness(survey, entry, false, &stamp))
        return;
    if (depth >= MAX_DEPTH)
        judge_file(survey, entry, stamp);
    else if (path_type(entry) == S_IFDIR)
        visit_repository(survey, resolve(survey, entry), top, depth);
    else
        visit_repository(survey, follow_pointer(survey, entry, "gitdir: "), top, depth);
}

static void keep(void *text)
{
    (void)text;
}

static int walk(struct survey *survey)
{
    const struct policy *policy = survey->sandbox->policy;

    survey->taken.coverage = watch_coverage(survey->sandbox->watch);
    for (const char *const *path = policy->guarded; *path; path++)
        visit_trusted(survey, resolve_parent(survey, *path));
    for (const char *const *root = policy->checkouts; *root; root++) {
        visit_checkout(survey, *root, 0);
        /* Where .git is broken, git takes the directory itself for a repository if it can. */
        if (witness(survey, path_join(survey->arena, *root, "HEAD"), false, NULL))
            visit_repository(survey, *root, NULL, 0);
    }
    tdestroy(survey->visited, keep);
    return survey->arena->failed ? -ENOMEM : survey->rc;
}

int survey_take(const struct sandbox *sandbox, struct arena *arena, struct inventory *inventory)
{
    struct survey survey = {.sandbox = sandbox, .arena = arena};
    int rc = walk(&survey);

    list_sort(&survey.findings);
    *inventory = survey.taken;
    inventory->findings = list_texts(&survey.findings);
    inventory->finding_count = survey.findings.count;
    return rc;
}

bool survey_is_current(const struct sandbox *sandbox, const struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->witness_count; i++) {
        const struct witness *seen = &inventory->witnesses[i];

        if (stamp_path(seen->path, seen->content) != seen->stamp)
            return false;
    }
    return inventory->coverage == watch_coverage(sandbox->watch);
}

void survey_enforce(const struct sandbox *sandbox, const struct inventory *inventory,
                    sandbox_note_fn *note, void *context)
{
    struct arena arena = {0};
    struct survey survey = {sandbox, &arena, inventory, .note = note, .context = context};

    if (walk(&survey) < 0)
        note(context,
             "could not finish checking git's configuration and hooks; look at them before "
             "you run git here");
    arena_free(&arena);
}
