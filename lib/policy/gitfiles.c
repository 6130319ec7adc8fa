/* The files that the user's own git configuration is made of. A repository's is never asked. */
#include "policy/loader.h"

enum {
    MAX_INCLUDE_DEPTH = 10, /* as in git */
    MAX_CONFIG_FILES = 256,
};

struct search {
    struct loader *loader;
    struct wishes *to;
    bool hooks;
    struct list seen;
};

static void add_config(struct search *search, struct wish wish, int depth);

static void follow_setting(struct search *search, const struct git_setting *setting,
                           const char *file, struct wish wish, int depth)
{
    static const char *const file_keys[] = {"core.excludesfile", "core.attributesfile",
                                            "commit.template", NULL};
    struct loader *loader = search->loader;
    bool include = git_is_include(setting->key);
    bool wanted = search->hooks ? strcmp(setting->key, "core.hookspath") == 0
                                : texts_have(file_keys, setting->key);

    /* Other relative paths start in the repository. */
    if (!setting->value || !(include || (wanted && strchr("/~", *setting->value))))
        return;
    wish.path = git_config_path(loader->arena, setting->value, loader->home,
                                path_parent(loader->arena, file));
    if (include && depth < MAX_INCLUDE_DEPTH)
        add_config(search, wish, depth + 1);
    else if (wanted)
        loader_add(loader, search->to, wish);
}

static void add_config(struct search *search, struct wish wish, int depth)
{
    struct loader *loader = search->loader;
    struct wishes skipped = {0};
    struct git_config config;
    const char *named = wish.path;
    const struct wish *added = loader_add(loader, search->hooks ? &skipped : search->to, wish);

    if (!added || texts_have(search->seen.items, added->path) ||
        search->seen.count >= MAX_CONFIG_FILES)
        return;
    list_add(loader->arena, &search->seen, added->path);
    wish.links = (struct list){0};
    list_add_all(loader->arena, &wish.links, added->links.items);
    list_add_all(loader->arena, &wish.links, (const char *[]){added->path, "", NULL});
    git_config_read(loader->arena, added->path, &config);
    for (size_t i = 0; i < config.count; i++)
        follow_setting(search, &config.settings[i], named, wish, depth);
}

void loader_add_git_files(struct loader *loader, struct wishes *to, struct wish model, bool hooks)
{
    static const char *const configs[] = {"/etc/gitconfig", "$XDG_CONFIG_HOME/git/config",
                                          "~/.gitconfig"};
    static const char *const others[] = {"$XDG_CONFIG_HOME/git/ignore",
                                         "$XDG_CONFIG_HOME/git/attributes"};
    struct search search = {loader, to, hooks, {0}};
    const char *chosen = loader_path_variable("GIT_CONFIG_GLOBAL");

    model.source = WISH_BUILT_IN;
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        model.path = loader_expand(loader, configs[i], NULL, EXPAND_PATH);
        add_config(&search, model, 0);
    }
    model.path = chosen ? text_printf(loader->arena, "%s", chosen) : NULL;
    add_config(&search, model, 0);
    for (size_t i = 0; !hooks && i < COUNT_OF(others); i++) {
        model.path = loader_expand(loader, others[i], NULL, EXPAND_PATH);
        loader_add(loader, to, model);
    }
}
