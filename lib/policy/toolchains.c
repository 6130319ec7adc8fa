/* Read grants for toolchains: nono's groups by name, and for `workspace` whatever is on PATH. */
#include <stdlib.h>
#include <sys/stat.h>

#include "policy/nono.h"
#include "policy/tools.h"
#include "policy/variables.h"

struct group {
    const char *name;
    const char *const *paths;
    const char *const *homes; /* variables that move it elsewhere; they pass into jobs */
};

static const struct group groups[] = {
    {"git_config", WORDS(NULL), WORDS("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")},
    {"mise_manager",
     WORDS("$XDG_DATA_HOME/mise", "$XDG_CONFIG_HOME/mise", "~/.local/bin/mise",
           "$XDG_STATE_HOME/mise"),
     WORDS("MISE_DATA_DIR", "MISE_CONFIG_DIR")},
    {"go_runtime", WORDS("~/go"), WORDS("GOROOT")},
    {"python_runtime", WORDS("~/.pyenv", "~/.local/lib", "$XDG_DATA_HOME/uv", "~/.conda"),
     WORDS("PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON_INSTALL_DIR")},
    {"node_runtime",
     WORDS("~/.nvm", "~/.fnm", "~/.npm", "~/.node", "~/.volta", "$XDG_DATA_HOME/fnm",
           "$XDG_DATA_HOME/pnpm"),
     WORDS("NVM_DIR", "FNM_DIR", "VOLTA_HOME", "PNPM_HOME")},
    {"rust_runtime", WORDS("~/.cargo", "~/.rustup"), WORDS("CARGO_HOME", "RUSTUP_HOME")},
    {"java_runtime", WORDS("~/.sdkman", "~/.jdks", "~/.m2/repository", "~/.gradle/wrapper"),
     WORDS("JAVA_HOME", "SDKMAN_DIR")},
    {"nix_runtime",
     WORDS("/nix/store", "/nix/var/nix/profiles", "/run/current-system/sw", "~/.nix-profile",
           "~/.nix-defexpr", "/etc/profiles/per-user"),
     WORDS(NULL)},
};

/* A directory on PATH beneath `root` brings in all of the root, and the companions. */
static const struct {
    const char *root;
    const char *const *companions;
} installations[] = {
    {"~/.nvm", NULL},
    {"~/.pyenv", NULL},
    {"~/.rbenv", NULL},
    {"~/.asdf", WORDS("~/.tool-versions")},
    {"~/.volta", NULL},
    {"~/.sdkman", NULL},
    {"~/.cargo", WORDS("~/.rustup")},
    {"$XDG_DATA_HOME/fnm", NULL},
    {"$XDG_DATA_HOME/pnpm", NULL},
    {"$XDG_DATA_HOME/mise", WORDS("$XDG_STATE_HOME/mise", "~/.local/bin/mise")},
    {"~/.local/bin",
     WORDS("~/.local/lib", "$XDG_DATA_HOME/uv", "$XDG_DATA_HOME/pipx", "~/.local/pipx/venvs",
           "~/.local/pipx/shared", "$XDG_DATA_HOME/pypoetry/venv", "$XDG_DATA_HOME/pdm/venv")},
    {"~/.bun/bin", WORDS("~/.bun/install/global")},
    {"~/.yarn/bin", WORDS("$XDG_CONFIG_HOME/yarn/global")},
    {"/nix/store", NULL},
    {"/home/linuxbrew/.linuxbrew", NULL},
};

static const char on_path[] = "workspace: toolchains on PATH";

/* Leaves out what is missing, and what would take in the home directory or a shared one. */
static void grant(struct loader *loader, const char *path, const char *origin)
{
    static const char *const shared[] = {"/", "/tmp", "/var", "/var/tmp", "/run", NULL};
    struct wishes *floor = &loader->sets[POLICY_FLOOR];

    if (!path || !path_type(path))
        return;
    const struct wish *wish = loader_add(
        loader, floor,
        (struct wish){
            .path = path, .access = LOADER_READ, .origin = origin, .toolchain = origin == on_path});
    if (wish &&
        (texts_have(shared, wish->path) || (loader->home && path_within(loader->home, wish->path))))
        floor->count--;
}

static void grant_all(struct loader *loader, const char *const *paths, const char *origin)
{
    for (; paths && *paths; paths++)
        grant(loader, loader_expand(loader, *paths, NULL, EXPAND_PATH), origin);
}

static void grant_homes(struct loader *loader, const struct group *group, const char *origin)
{
    for (const char *const *name = group->homes; *name; name++) {
        const char *home = loader_path_variable(*name);

        list_add(loader->arena, &loader->passed_vars, *name);
        /* These name settings, of which jobs get a copy without the credentials. */
        if (home && !text_after(*name, "GIT_CONFIG_") &&
            (origin != on_path || strcmp(*name, "MISE_CONFIG_DIR") != 0))
            grant(loader, text_printf(loader->arena, "%s", home), origin);
    }
}

/* NULL also for a group that only nono has, which is then dealt with. */
static const struct group *find_group(struct loader *loader, const struct node *entry)
{
    const char *name = loader_entry_text(entry, "name");
    struct list names = {0};

    for (size_t i = 0; name && !loader->profile.nono && i < COUNT_OF(groups); i++) {
        if (strcmp(groups[i].name, name) == 0)
            return &groups[i];
    }
    if (!name || nono_take_group(loader, entry, name))
        return NULL;
    nono_list_groups(loader->arena, &names);
    loader_fail(loader, entry, "unknown group \"%.100s\"%s", name,
                schema_suggest(loader->arena, name, list_texts(&names)));
    return NULL;
}

void loader_add_groups(struct loader *loader)
{
    const struct node *lists = node_get(loader->profile.root, "groups");
    bool done[COUNT_OF(groups)] = {false};

    for (struct node *entry = node_items(lists, "exclude"); entry; entry = entry->next) {
        const struct group *group = find_group(loader, entry);

        if (group)
            done[group - groups] = true;
    }
    for (struct node *entry = node_items(lists, "include"); entry; entry = entry->next) {
        const struct group *group = find_group(loader, entry);

        if (!group || done[group - groups])
            continue;
        done[group - groups] = true;
        const char *origin = text_printf(loader->arena, "group %s", group->name);
        grant_all(loader, group->paths, origin);
        grant_homes(loader, group, origin);
        if (strcmp(group->name, "git_config") == 0)
            loader->git_origin = origin;
    }
}

/* What the programs of an unpacked archive, or of npm's global prefix, are links to or load. */
static void grant_beside(struct loader *loader, const char *entry, const char *origin)
{
    const char *prefix = tools_prefix_of(loader->arena, loader->home, entry);

    if (!prefix || wishes_access(&loader->sets[POLICY_FLOOR], prefix) ||
        path_type(path_join(loader->arena, prefix, "lib")) != S_IFDIR)
        return;
    for (const char *const *name =
             WORDS("lib", "lib64", "libexec", "include", "boot", "conf/logging");
         *name; name++)
        grant(loader, path_join(loader->arena, prefix, *name), origin);
}

static void add_path_entry(struct loader *loader, const char *entry, const char *const *roots,
                           const char *origin)
{
    struct arena *arena = loader->arena;
    const char *directory = path_resolve(arena, entry, NULL);

    if (!directory)
        return;
    for (size_t i = 0; i < COUNT_OF(installations); i++) {
        if (roots[i] && (path_within(entry, roots[i]) || path_within(directory, roots[i]))) {
            grant(loader, roots[i], origin);
            grant_all(loader, installations[i].companions, origin);
        }
    }
    if (wishes_access(&loader->common, entry) & POLICY_READ)
        return;
    const char *above = path_parent(arena, entry);
    if (path_exists(path_join(arena, above, "pyvenv.cfg"))) {
        /* Its pyvenv.cfg names its interpreter, but a job may have written that. */
        grant(loader, above, origin);
        grant_all(loader, WORDS("$XDG_DATA_HOME/uv/python", "~/.pyenv/versions"), origin);
    } else if (path_exists(path_join(arena, above, "conda-meta")) ||
               path_exists(path_join(arena, above, "pkg/tool"))) { /* the latter is Go's */
        grant(loader, above, origin);
    } else {
        grant_beside(loader, entry, origin);
    }
    grant(loader, entry, origin);
}

void loader_add_toolchains(struct loader *loader)
{
    const char *origin = on_path;
    const char *roots[COUNT_OF(installations)];

    for (size_t i = 0; i < COUNT_OF(installations); i++)
        roots[i] = loader_expand(loader, installations[i].root, NULL, EXPAND_PATH);
    for (const char *const *entry = text_split(loader->arena, variables_get("PATH"), ":"); *entry;
         entry++) {
        if (**entry == '/')
            add_path_entry(loader, path_simplify(loader->arena, *entry), roots, origin);
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        grant_homes(loader, &groups[i], origin);
    /* A virtualenv of uv's in the workdir needs its interpreter, though neither is on PATH. */
    grant_all(loader, WORDS("$XDG_DATA_HOME/uv/python"), origin);
    list_add_all(loader->arena, &loader->passed_vars, WORDS("PYENV_VERSION", "RUSTUP_TOOLCHAIN"));
}
