/* Finds the places of the tools' table on this host, and decides what jobs get at each. */
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/hash.h"
#include "policy/loader.h"
#include "policy/path_memory.h"
#include "policy/rules.h"
#include "policy/tools.h"
#include "policy/variables.h"

/* A watch needs a whole path, and a virtualenv's has the minor version in it. */
enum {
    OLDEST_PYTHON = 9,
    NEWEST_PYTHON = 16,
};

/* A directory whose contents jobs keep in the lasting directory. */
struct home {
    const char *path, *kept_in;
    bool in_place; /* else a variable leads there */
};

struct homes {
    struct loader *loader;
    struct list values;                       /* VARIABLE=PATH, as the host has them */
    struct list entries[SETTINGS_SCRIPT + 1]; /* of the settings so far, by format */
    struct list prefixes;
    struct home *items;
    size_t count;
};

/* To hide one of these behind a tool's home would hide too much. */
static bool is_too_broad(const struct loader *loader, const char *path)
{
    bool broad = !(path = path_resolve(loader->arena, path, NULL)) ||
                 texts_have(WORDS("/tmp", "/var", "/var/tmp", "/run"), path) ||
                 path_within(text_or_empty(loader->home), path) || path_within(path, "/proc") ||
                 path_within(path, "/dev");

    for (size_t i = 0; !broad && i < loader->common.count; i++)
        broad = path_within(loader->common.items[i].path, path);
    return broad;
}

static const char *expand(struct homes *homes, const char *text)
{
    struct arena *arena = homes->loader->arena;
    size_t length = strcspn(text, "/");
    const char *first = text_copy(arena, text, length);
    const char *start = !length ? ""
                        : texts_have(WORDS("~", "${user.home}", "${HOME}"), first)
                            ? homes->loader->home
                        : *first == '$' ? texts_value(homes->values.items, first + 1)
                                        : NULL;

    return start && *text ? texts_join(arena, WORDS(start, text + length), "") : NULL;
}

/* Where the user has moved it to, or NULL. */
static const char *moved_to(struct homes *homes, const struct tool_place *row)
{
    const char *given = row->variable ? loader_path_variable(row->variable) : NULL;
    bool npm = strncasecmp(text_or_empty(row->variable), "npm_", 4) == 0;

    /* npm takes either case. */
    for (const char *const *entry = variables_all(); !given && npm && *entry; entry++) {
        size_t length = strlen(row->variable);

        if (strncasecmp(*entry, row->variable, length) == 0 && text_after(*entry + length, "=/"))
            given = *entry + length + 1;
    }
    if (!given && row->key)
        given = texts_value(homes->entries[row->format].items, row->key);
    if (given)
        given = expand(homes, text_copy(homes->loader->arena, given, strcspn(given, ":")));
    return given && !is_too_broad(homes->loader, given) ? given : NULL;
}

/* What the profile and the options grant at `path`. */
static unsigned chosen_access(const struct loader *loader, const char *path)
{
    const struct wishes *floor = &loader->sets[POLICY_FLOOR];
    unsigned access = 0;

    for (size_t i = 0; i < floor->count; i++) {
        if (!floor->items[i].toolchain && path_within(path, floor->items[i].path))
            access |= floor->items[i].access;
    }
    return access;
}

static bool is_mountable(const struct loader *loader, const char *path)
{
    const struct wishes *floor = &loader->sets[POLICY_FLOOR];

    /* Landlock would extend the right to read a home to a write-only grant in it. */
    for (size_t i = 0; i < floor->count; i++) {
        if (floor->items[i].access == LOADER_WRITE && path_within(floor->items[i].path, path))
            return false;
    }
    return loader->policy->isolation == POLICY_NAMESPACES && !chosen_access(loader, path) &&
           (!loader_floor_access(loader, path) || path_type(path) == S_IFDIR);
}

/* Whether the user means jobs to write to this very directory. */
static bool is_shared(const struct loader *loader, const char *path)
{
    return chosen_access(loader, path) & POLICY_WRITE &&
           (path_within(path, text_or_empty(loader->policy->workdir)) ||
            !(chosen_access(loader, path_parent(loader->arena, path)) & POLICY_WRITE));
}

static bool is_offline(const struct loader *loader)
{
    const struct policy_network *network = &loader->policy->grants[POLICY_FLOOR].network;

    return !policy_shares_network(network) && !*network->allow_domains;
}

static bool is_variable(const struct tool_place *row, const char *name)
{
    return strcmp(text_or_empty(row->variable), name) == 0;
}

static bool is_redirected(const struct loader *loader, const struct tool_place *row,
                          const char *path)
{
    /* Cargo has no variable for its cache alone. Offline, the user's own crates serve best. */
    if (is_variable(row, "CARGO_HOME") && is_offline(loader) && loader_floor_access(loader, path))
        return false;
    return row->role != TOOL_HOME && row->variable && !is_shared(loader, path);
}

static void grant_lasting(struct loader *loader, const char *kept_in)
{
    struct wishes *floor = &loader->sets[POLICY_FLOOR];
    const char *name = text_copy(loader->arena, kept_in, strcspn(kept_in, "/"));

    LIST_PUSH(loader->arena, floor->items, floor->count,
              {path_join(loader->arena, loader->policy->state_dir, name), LOADER_ALL,
               .origin = "workspace: the cache", .lasting = true});
}

static void drop_toolchain(struct loader *loader, const char *path)
{
    struct wishes *floor = &loader->sets[POLICY_FLOOR];
    size_t count = 0;

    for (size_t i = 0; i < floor->count; i++) {
        if (!floor->items[i].toolchain || strcmp(floor->items[i].path, path) != 0)
            floor->items[count++] = floor->items[i];
    }
    floor->count = count;
}

static const struct home *home_around(const struct homes *homes, const char *path)
{
    for (size_t i = 0; i < homes->count; i++) {
        if (path_within(path, homes->items[i].path))
            return &homes->items[i];
    }
    return NULL;
}

/* NULL if jobs get the host's directory, or none. */
static const struct home *add_home(struct homes *homes, const struct tool_place *row,
                                   struct wish wish)
{
    struct loader *loader = homes->loader;
    const char *name = row->kept_in ? row->kept_in
                                    : text_printf(loader->arena, "home/%016jx",
                                                  (uintmax_t)hash_text(HASH_START, row->path));
    struct home home = {wish.path, path_join(loader->arena, loader->policy->state_dir, name),
                        is_mountable(loader, wish.path)};

    if (home.in_place) {
        wish.kept_in = home.kept_in;
        drop_toolchain(loader, wish.path);
        loader_add_resolved(loader, &loader->homes, wish);
    } else if (is_redirected(loader, row, wish.path)) {
        grant_lasting(loader, name);
    } else {
        return NULL;
    }
    LIST_PUSH(loader->arena, homes->items, homes->count, home);
    return home_around(homes, wish.path);
}

/* Offline and without an overlay, Go can fill its module cache from the user's. */
static void offer_go_modules(struct loader *loader, const char *store)
{
    const char *files = path_join(loader->arena, store, "cache/download");

    if (strpbrk(files, ",|%?#") || !path_type(files))
        return;
    loader_add(loader, &loader->sets[POLICY_FLOOR],
               (struct wish){files, LOADER_READ, .origin = "workspace: Go's modules"});
    list_add(loader->arena, &loader->set_vars,
             text_printf(loader->arena, "GOPROXY=file://%s,direct", files));
}

/* Returns the path under which jobs know it. */
static const char *add_directory(struct homes *homes, const struct tool_place *row,
                                 const char *named, bool moved)
{
    struct loader *loader = homes->loader;
    struct wish wish = {.origin = "workspace: a tool's home", .detail = row->projects};
    bool store = row->role == TOOL_STORE, exists = store && path_type(named) == S_IFDIR;

    /* What is missing is no link. */
    wish.path = store && !exists && home_around(homes, named) && !moved
                    ? named
                    : path_resolve(loader->arena, named, &wish.links);
    if (!wish.path || (wish.links.count && is_too_broad(loader, wish.path)))
        return named;
    const struct home *home = home_around(homes, wish.path);
    if (home && home->in_place && wish.links.count)
        loader_add_resolved(loader, &loader->homes, wish); /* for its links */
    if (!home && (!store || exists || moved || row->kept_in))
        home = add_home(homes, row, wish);
    if (!home)
        return named;
    wish.kept_in =
        texts_join(loader->arena, WORDS(home->kept_in, wish.path + strlen(home->path)), "");
    if (!home->in_place && is_variable(row, "GOMODCACHE") && is_offline(loader))
        offer_go_modules(loader, named);
    if (!home->in_place)
        return wish.kept_in;
    wish.origin = "workspace: a tool's store";
    if (store && (exists || !loader->policy->single_job) && !chosen_access(loader, wish.path))
        loader_add_resolved(loader, &loader->stores, wish);
    return named;
}

static bool is_jobs_to_write(const struct loader *loader, const char *path)
{
    bool writable = path_within(path, text_or_empty(loader->policy->workdir));

    for (size_t i = 0; i < loader->policy->grants_count; i++)
        writable |= (wishes_access(&loader->sets[i], path) & POLICY_WRITE) != 0;
    return writable;
}

/* Settings that a job could have written must not choose which directory a store shows. */
static void add_file(struct homes *homes, const struct tool_place *row, struct wish wish)
{
    struct loader *loader = homes->loader;
    const char *const *entries = loader_add_tool_settings(loader, wish, row->projects);
    bool trusted = !is_jobs_to_write(loader, wish.path);

    for (size_t i = 0; i < wish.links.count; i += 2)
        trusted &= !is_jobs_to_write(loader, wish.links.items[i]);
    if (trusted)
        list_add_all(loader->arena, &homes->entries[row->format], entries);
}

static void add_settings_file(struct homes *homes, const struct tool_place *row, const char *path)
{
    struct loader *loader = homes->loader;
    struct wish wish = {.detail = row->format};

    if (loader_floor_access(loader, path) & POLICY_WRITE && !path_exists(path) &&
        path_locked(loader->arena, path))
        loader_add(loader, &loader->denied,
                   (struct wish){path, .origin = "default: a tool's settings"});
    else if (((loader->profile.workspace && !row->if_visible) ||
              loader_floor_access(loader, path)) &&
             (!loader->policy->single_job || path_exists(path)) &&
             (wish.path = path_resolve(loader->arena, path, &wish.links)))
        add_file(homes, row, wish);
}

static void add_settings(struct homes *homes, const struct tool_place *row, const char *named)
{
    struct arena *arena = homes->loader->arena;
    struct list files = {0}, unread = {0};

    if (strchr(row->path, '*')) {
        size_t start = strlen(named) - strlen(strchr(row->path, '*'));

        while (named[start] != '/')
            start--;
        const char *directory = text_copy(arena, named, start);
        /* To ask for a name that is missing there makes it one of the sights' places. */
        if (!homes->loader->policy->single_job)
            path_resolve(arena, path_join(arena, directory, "*"), NULL);
        if (path_exists(directory))
            path_glob(arena, directory, named + start, &files, &unread);
        loader_deny_unread(homes->loader, unread.items);
    } else {
        list_add(arena, &files, named);
    }
    for (size_t i = 0; i < files.count; i++)
        add_settings_file(homes, row, files.items[i]);
}

static void add_prefixed_settings(struct homes *homes, const struct tool_place *row)
{
    for (size_t i = 0; i < homes->prefixes.count; i++) {
        const char *path = path_join(homes->loader->arena, homes->prefixes.items[i],
                                     text_after(row->path, TOOL_PREFIX));

        /* One that the user makes later in a granted directory must never show as it is. */
        if (path_exists(path) || loader_floor_access(homes->loader, path))
            add_settings_file(homes, row, path);
    }
}

static void add_row(struct homes *homes, const struct tool_place *row)
{
    struct loader *loader = homes->loader;
    struct arena *arena = loader->arena;
    const char *moved = moved_to(homes, row), *named = moved ? moved : expand(homes, row->path);
    const char *inside = named;

    if (text_after(row->path, TOOL_PREFIX))
        add_prefixed_settings(homes, row);
    if (!named)
        return;
    if (row->variable)
        list_add(arena, &homes->values, texts_join(arena, WORDS(row->variable, named), "="));
    if (row->role == TOOL_SETTINGS)
        add_settings(homes, row, named);
    if (!loader->profile.workspace || row->role == TOOL_NAME)
        return;
    if (row->role == TOOL_PROGRAMS && path_exists(named))
        loader_add(loader, &loader->sets[POLICY_FLOOR],
                   (struct wish){named, LOADER_READ, .origin = "workspace: a tool's programs",
                                 .toolchain = true});
    if (row->role <= TOOL_STORE)
        inside = add_directory(homes, row, named, moved);
    const char *given = row->variable ? variables_get(row->variable) : NULL;
    /* Such as "0", "off" or a path in the project. */
    if (given && *given && (*given != '/' || strcmp(given, "/dev/null") == 0) &&
        row->role > TOOL_CACHE)
        inside = given;
    if (row->variable && (row->announced || inside != named || (moved && !row->key) || given))
        list_add(arena, &loader->set_vars, texts_join(arena, WORDS(row->variable, inside), "="));
}

/* A sandbox that stays open takes in a store when the project begins to use it, and separates
 * the hard links of what the user installs, from whatever store. */
static void watch_markers(struct loader *loader)
{
    unsigned projects = 0;
    struct list paths = {0};

    for (size_t i = 0; i < loader->stores.count; i++)
        projects |= path_exists(loader->stores.items[i].path) ? loader->stores.items[i].detail : 0;
    for (const struct tool_marker *marker = tool_markers; marker->name; marker++) {
        if (marker->projects & projects)
            list_add(loader->arena, &paths,
                     path_join(loader->arena, loader->policy->workdir, marker->name));
    }
    list_add(loader->arena, &paths,
             path_join(loader->arena, loader->policy->workdir, "node_modules/.modules.yaml"));
    for (const struct tool_packages *row = tool_packages; row->pattern; row++) {
        const char *star = strchr(row->pattern, '*');
        bool named = star && !strchr(star + 1, '*') && !row->only_with;

        for (int minor = OLDEST_PYTHON; named && minor <= NEWEST_PYTHON; minor++)
            list_add(loader->arena, &paths,
                     text_printf(loader->arena, "%s/%.*spython3.%d%s/.", loader->policy->workdir,
                                 (int)(star - row->pattern), row->pattern, minor, star + 1));
    }
    loader->policy->markers = list_texts(&paths);
}

void loader_add_tools(struct loader *loader)
{
    struct homes homes = {.loader = loader};

    for (const char *const *entry = text_split(loader->arena, variables_get("PATH"), ":"); *entry;
         entry++) {
        const char *prefix = tools_prefix_of(loader->arena, loader->home, *entry);

        if (prefix)
            list_add_new(loader->arena, &homes.prefixes, prefix);
    }
    loader_show_git_files(loader);
    path_list_asked(&loader->asked);
    for (const struct tool_place *row = tool_places; row->path; row++)
        add_row(&homes, row);
    path_list_asked(NULL);
    /* No hard link leads from a store to the workdir, and uv would warn of that at each install. */
    if (loader->profile.workspace)
        list_add(loader->arena, &loader->set_vars, "UV_LINK_MODE=copy");
    if (loader->policy->workdir && !loader->policy->single_job)
        watch_markers(loader);
}
