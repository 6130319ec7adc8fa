/* Decides how jobs get one of the user's settings files. */
#include <sys/stat.h>

#include "policy/loader.h"
#include "policy/tools.h"

enum {
    MAX_BUNDLE_BYTES = 16 << 20
};

/* These name files of certificates, without which the tool trusts no server. */
static const char *const certificate_settings[] = {
    "cafile=[/~]*", "cert=[/~]*", "http.*cainfo=[/~]*", "*httpscafilepath=[/~]*", NULL,
};

static bool holds_no_key(const char *path)
{
    struct buffer text = {0};
    bool none = path_read(path, MAX_BUNDLE_BYTES, &text) == 0 &&
                !memmem(buffer_string(&text), text.length, "PRIVATE KEY", strlen("PRIVATE KEY"));

    buffer_free(&text);
    return none;
}

static void grant_certificates(struct loader *loader, struct wish file, const char *const *entries)
{
    struct wish wish = {.access = POLICY_READ, .origin = "workspace: a tool's certificates"};

    for (; entries && *entries; entries++) {
        if (!texts_match(certificate_settings, *entries, 0) ||
            !(wish.path =
                  git_config_path(loader->arena, strchr(*entries, '=') + 1, loader->home, "/")) ||
            (!wishes_access(&loader->common, wish.path) && !holds_no_key(wish.path)))
            continue;
        wish.links = (struct list){0};
        list_add_all(loader->arena, &wish.links, file.links.items);
        list_add_all(loader->arena, &wish.links, WORDS(file.path, ""));
        loader_add(loader, &loader->sets[POLICY_FLOOR], wish);
    }
}

static bool is_project(struct loader *loader, unsigned projects)
{
    const char *workdir = loader->policy->workdir;

    for (const struct tool_marker *marker = tool_markers; workdir && marker->name; marker++) {
        if (marker->projects & projects &&
            path_exists(path_join(loader->arena, workdir, marker->name)))
            return true;
    }
    return false;
}

/* With no mounts there is no copy, so jobs get all of the file or none. */
static void withhold_unmounted(struct loader *loader, struct wish wish)
{
    if (loader_floor_access(loader, wish.path))
        loader_add_resolved(loader, &loader->denied, wish);
    const char *system = loader_path_variable("GIT_CONFIG_SYSTEM");
    system = path_resolve(loader->arena, system ? system : "/etc", NULL);
    /* Git stops at a file that it cannot read. */
    if (wish.detail == SETTINGS_GIT)
        list_add_new(loader->arena, &loader->set_vars,
                     system && path_within(wish.path, system) ? "GIT_CONFIG_NOSYSTEM=1"
                                                              : "GIT_CONFIG_GLOBAL=/dev/null");
}

static bool is_granted_as_it_is(const struct loader *loader, const char *path)
{
    const struct wishes *floor = &loader->sets[POLICY_FLOOR];

    if (!(loader_floor_access(loader, path) & POLICY_READ))
        return false;
    for (size_t i = 0; i < floor->count; i++) {
        if (strcmp(floor->items[i].path, path) == 0)
            return true;
    }
    for (size_t i = 0; i < loader->bypassed.count; i++) {
        if (path_within(path, loader->bypassed.items[i].path))
            return true;
    }
    /* A copy of one of the project's files would pass for a change to it. */
    return path_within(path, text_or_empty(loader->policy->workdir)) ||
           (loader->policy->isolation == POLICY_LANDLOCK &&
            loader_floor_access(loader, path) & POLICY_WRITE);
}

const char *const *loader_add_tool_settings(struct loader *loader, struct wish wish,
                                            unsigned projects)
{
    bool landlock = loader->policy->isolation == POLICY_LANDLOCK;
    bool whole = is_granted_as_it_is(loader, wish.path);
    struct settings settings = {0};
    /* One of the system's needs no copy while it has nothing to leave out. */
    bool shipped = !landlock && loader->policy->single_job && !wish.links.count &&
                   wishes_access(&loader->common, wish.path);
    bool exists =
        !whole && settings_read(loader->arena, wish.path, wish.detail, shipped, &settings);

    wish.origin = "default: jobs get a copy of a tool's settings, less the credentials";
    wish.vetted = exists;
    wish.secret = settings.had_secret || settings.fault;
    if (landlock && wish.secret && !settings.fault)
        settings.fault =
            "it may hold credentials, and isolation landlock cannot show a copy without them";
    /* Where the file can change under an open sandbox, each view has the notes for it. */
    if (exists && settings.fault &&
        (projects ? is_project(loader, projects) : landlock || loader->policy->single_job))
        list_add_new(loader->arena, &loader->notes,
                     settings_note(loader->arena, wish.path, settings.fault));
    if (landlock && wish.secret) {
        withhold_unmounted(loader, wish);
        return NULL;
    }
    if (whole || (landlock && exists)) {
        wish.access = POLICY_READ;
        wish.origin = "workspace: a tool's settings";
        loader_add_resolved(loader, &loader->sets[POLICY_FLOOR], wish);
    } else if (!landlock && (exists || !loader->policy->single_job) && (!shipped || wish.secret)) {
        loader_add_resolved(loader, &loader->settings, wish);
    }
    grant_certificates(loader, wish, settings.entries.items);
    return settings.entries.items;
}
