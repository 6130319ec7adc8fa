/* A git configuration file, and what its settings lead to. */
#include <sys/stat.h>

#include "sandbox/walk.h"

static void follow_setting(struct survey *survey, struct repository *repository, const char *file,
                           const struct git_setting *setting, int depth)
{
    struct arena *arena = survey->arena;
    const char *home = texts_value(survey->sandbox->policy->environment, "HOME");
    const char *key = setting->key, *value = setting->value;

    if (git_is_include(key)) {
        const char *path = git_config_path(arena, value, home, path_parent(arena, file));

        walk_config(survey, repository, path ? walk_resolve_parent(survey, path) : NULL, depth + 1);
    } else if (strcmp(key, "core.hookspath") == 0) {
        const char *base = repository->top ? repository->top : repository->dir;
        const char *path = walk_resolve(survey, git_config_path(arena, value, home, base));

        if (path && !path_within(base, path))
            walk_trusted(survey, path);
    } else if (strcmp(key, "core.worktree") == 0 && value) {
        repository->top = walk_resolve(survey, path_join(arena, repository->dir, value));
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
    const char *top =
        walk_resolve(survey, path_join(survey->arena, repository->dir, setting->value));
    return !top || !walk_is_writable(survey, top);
}

static const char *fact_of(struct survey *survey, const char *key, const char *value)
{
    return text_printf(survey->arena, "key %s\n%s", key, value);
}

/* The values that the key had before the jobs, and has lost. */
static const char *const *lost_values(struct survey *survey, const struct git_config *config,
                                      const char *path, const char *key)
{
    const char *start = fact_of(survey, key, "");
    struct list lost = {0};

    if (!walk_is_first_visit(survey, start, path))
        return list_texts(&lost);
    struct list values = walk_known_facts(survey, path, start);
    for (size_t i = 0; i < values.count; i++) {
        bool present = false;

        for (size_t j = 0; !present && j < config->count; j++)
            present = strcmp(config->settings[j].key, key) == 0 &&
                      strcmp(text_or_empty(config->settings[j].value), values.items[i]) == 0;
        if (!present)
            list_add(survey->arena, &lost, values.items[i]);
    }
    return list_texts(&lost);
}

static void visit_settings(struct survey *survey, struct repository *repository, const char *path,
                           const struct git_config *config, int depth)
{
    struct arena *arena = survey->arena;
    bool judged = !survey->known || walk_is_writable(survey, path);
    struct buffer mended = {0};
    struct list keys = {0};
    size_t copied = 0;

    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *setting = &config->settings[i];

        if (!judged || !is_risky(survey, repository, setting) ||
            walk_accept(survey, path, fact_of(survey, setting->key, setting->value))) {
            follow_setting(survey, repository, path, setting, depth);
            continue;
        }
        buffer_append(&mended, config->text + copied, setting->start - copied);
        remedy_comment_out(config, setting, lost_values(survey, config, path, setting->key),
                           &mended);
        copied = setting->end;
        if (keys.count < WALK_MAX_NOTES)
            list_add_new(arena, &keys, text_printf(arena, "%.80s", setting->key));
    }
    if (!copied)
        return;
    buffer_append(&mended, config->text + copied, config->length - copied);
    if (mended.failed || remedy_write(arena, path, mended.data, mended.length) < 0)
        walk_set_aside(survey, path);
    else
        walk_tell(survey,
                  text_printf(arena,
                              "set aside %s in %s, since it would make the host's git run code; "
                              "it is kept there as a comment, to restore when no job runs",
                              texts_join(arena, list_texts(&keys), ", "), path));
    buffer_free(&mended);
}

void walk_config(struct survey *survey, struct repository *repository, const char *path, int depth)
{
    struct git_config config;
    uint64_t stamp;

    if (!path || depth > WALK_MAX_DEPTH)
        return;
    mode_t type = walk_witness(survey, path, true, &stamp);
    if (type == S_IFLNK && walk_judge_file(survey, path, stamp))
        walk_config(survey, repository, walk_resolve(survey, path), depth + 1);
    if (!type || type == S_IFLNK || (depth && !walk_is_first_visit(survey, "config", path)))
        return;
    int rc = git_config_read(survey->arena, path, &config);
    if (rc == 0)
        visit_settings(survey, repository, path, &config, depth);
    else if (rc == -EINVAL || rc == -EFBIG || rc == -EACCES)
        walk_judge_file(survey, path, stamp);
    else if (rc != -ENOENT)
        survey->rc = rc;
}
