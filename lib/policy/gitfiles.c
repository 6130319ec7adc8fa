/* The files that the user's own git configuration is made of. A repository's is never asked. */
#include "policy/loader.h"
#include "policy/path_memory.h"
#include "policy/settings.h"

enum {
    MAX_INCLUDE_DEPTH = 10, /* as in git */
    MAX_CONFIG_FILES = 256,
};

static void add_config(struct loader *loader, struct wish wish, int depth);

static void follow_setting(struct loader *loader, const struct git_setting *setting,
                           const char *file, struct wish wish, int depth)
{
    bool include = git_is_include(setting->key);
    bool hooks = strcmp(setting->key, "core.hookspath") == 0;
    bool wanted = hooks || git_names_file(setting->key);

    /* Other relative paths start in the repository. */
    if (!setting->value || !(include || (wanted && strchr("/~", *setting->value))))
        return;
    wish.path = git_config_path(loader->arena, setting->value, loader->home,
                                path_parent(loader->arena, file));
    if (include && depth < MAX_INCLUDE_DEPTH)
        add_config(loader, wish, depth + 1);
    else if (wanted)
        loader_add(loader, hooks ? &loader->git_hooks : &loader->git_files, wish);
}

static void add_config(struct loader *loader, struct wish wish, int depth)
{
    struct git_config config;
    const char *named = wish.path;
    const struct wish *added = loader_add(loader, &loader->git_files, wish);

    if (!added || texts_have(loader->git_configs.items, added->path) ||
        loader->git_configs.count >= MAX_CONFIG_FILES)
        return;
    list_add(loader->arena, &loader->git_configs, added->path);
    wish.links = (struct list){0};
    list_add_all(loader->arena, &wish.links, added->links.items);
    list_add_all(loader->arena, &wish.links, WORDS(added->path, ""));
    git_config_read(loader->arena, added->path, &config);
    for (size_t i = 0; i < config.count; i++)
        follow_setting(loader, &config.settings[i], named, wish, depth);
}

const char *const *loader_git_configs(struct loader *loader)
{
    static const char *const configs[] = {"/etc/gitconfig", "$XDG_CONFIG_HOME/git/config",
                                          "~/.gitconfig"};
    const char *chosen = loader_path_variable("GIT_CONFIG_GLOBAL");
    const char *system = loader_path_variable("GIT_CONFIG_SYSTEM");
    struct list paths = {0};

    if (system)
        list_add(loader->arena, &paths, text_printf(loader->arena, "%s", system));
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        const char *path = loader_expand(loader, configs[i], NULL, EXPAND_PATH);

        if (path)
            list_add(loader->arena, &paths, path);
    }
    if (chosen)
        list_add(loader->arena, &paths, text_printf(loader->arena, "%s", chosen));
    return list_texts(&paths);
}

static void find_files(struct loader *loader)
{
    static const char *const others[] = {"$XDG_CONFIG_HOME/git/ignore",
                                         "$XDG_CONFIG_HOME/git/attributes"};
    struct wish wish = {0};

    path_list_asked(&loader->asked);
    for (const char *const *path = loader_git_configs(loader); *path; path++)
        add_config(loader, (struct wish){.path = *path}, 0);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        wish.path = loader_expand(loader, others[i], NULL, EXPAND_PATH);
        loader_add(loader, &loader->git_files, wish);
    }
    path_list_asked(NULL);
}

void loader_add_git_files(struct loader *loader, struct wishes *to, struct wish model, bool hooks)
{
    const struct wishes *found = hooks ? &loader->git_hooks : &loader->git_files;

    if (!loader->git_files.count)
        find_files(loader);
    model.source = WISH_BUILT_IN;
    for (size_t i = 0; i < found->count; i++) {
        model.path = found->items[i].path;
        model.links = found->items[i].links;
        loader_add_resolved(loader, to, model);
    }
}

void loader_show_git_files(struct loader *loader)
{
    const char *origin = loader->git_origin;

    if (!loader->git_files.count)
        find_files(loader);
    for (size_t i = 0; i < loader->git_files.count; i++) {
        struct wish wish = loader->git_files.items[i];

        if (texts_have(loader->git_configs.items, wish.path)) {
            wish.detail = SETTINGS_GIT;
            if (origin || loader_floor_access(loader, wish.path) & POLICY_READ)
                loader_add_tool_settings(loader, wish, 0);
        } else if (origin) {
            wish.access = POLICY_READ;
            wish.origin = origin;
            loader_add_resolved(loader, &loader->sets[POLICY_FLOOR], wish);
        }
    }
}
