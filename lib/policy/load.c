/* The order of policy_load's steps. */
#include <stdlib.h>
#include <unistd.h>

#include "policy/loader.h"
#include "policy/path_memory.h"
#include "policy/rules.h"
#include "policy/stamp.h"

/* Many commands are granted the same few directories. */
static void collect_writable(struct loader *loader)
{
    for (size_t i = 0; i < loader->policy->grants_count; i++) {
        for (size_t j = 0; j < loader->sets[i].count; j++) {
            const struct wish *wish = &loader->sets[i].items[j];

            if (wish->access & POLICY_WRITE && !loader_writable(loader, wish->path))
                LIST_PUSH(loader->arena, loader->writable.items, loader->writable.count, *wish);
        }
    }
}

static bool workdir_can_change(const struct loader *loader)
{
    const char *workdir = loader->policy->workdir;
    bool can = workdir && loader_writable(loader, workdir);

    for (size_t i = 0; workdir && i < loader->writable.count; i++)
        can |= path_within(loader->writable.items[i].path, workdir);
    return can;
}

static bool any(const char *const *list)
{
    return list && *list;
}

static void refuse_contradictions(struct loader *loader)
{
    const struct execd_sandbox_options *options = loader->options;
    const struct {
        bool given;
        const char *flag;
    } flags[] = {
        {options->profile, "--profile"},
        {any(options->allow), "--allow"},
        {any(options->read), "--read"},
        {any(options->allow_domains), "--allow-domain"},
        {options->open_ports && *options->open_ports, "--open-port"},
        {options->connect_ports && *options->connect_ports, "--connect-port"},
        {options->allow_signing, "--allow-signing"},
        {any(options->allow_ssh), "--allow-ssh"},
        {options->isolation != EXECD_ISOLATION_DEFAULT, "--isolation"},
        {any(options->closed), "closed paths"},
        {options->history, "--history"},
        {any(options->deny) || any(options->read_only), "denied paths"},
        {options->agent, "an agent"},
    };

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].given)
            loader_fail(loader, NULL, "--unconfined enforces nothing, so it cannot go with %s",
                        flags[i].flag);
    }
}

static void read_profile(struct loader *loader)
{
    const char *name = loader->options->profile;
    struct policy *policy = loader->policy;

    /* The built-in names never mean a file in the current directory. */
    if (!name || strcmp(name, "workspace") == 0 || strcmp(name, "default") == 0) {
        loader->profile.workspace = !name || strcmp(name, "workspace") == 0;
        policy->profile = loader->profile.workspace ? "workspace" : "default";
        return;
    }
    if (!*name || (!loader->cwd && *name != '/')) {
        loader_fail(loader, NULL, "cannot find the profile \"%s\"", name);
        return;
    }
    policy->profile = path_join(loader->arena, loader->cwd, text_printf(loader->arena, "%s", name));
    loader->rc = profile_read(loader->arena, policy->profile,
                              loader_expand(loader, "$XDG_CONFIG_HOME", NULL, EXPAND_PATH),
                              &loader->profile, loader->error);
}

enum policy_isolation policy_likely_isolation(const struct execd_sandbox_options *options)
{
    if (options->unconfined)
        return POLICY_UNCONFINED;
    return options->isolation == EXECD_ISOLATION_LANDLOCK ? POLICY_LANDLOCK : POLICY_NAMESPACES;
}

static enum policy_isolation choose_isolation(const struct loader *loader)
{
    const char *named = text_or_empty(node_text(loader->profile.root, "isolation"));

    if (loader->options->isolation == EXECD_ISOLATION_DEFAULT && strcmp(named, "landlock") == 0)
        return POLICY_LANDLOCK;
    return policy_likely_isolation(loader->options);
}

static void confine(struct loader *loader, const char *helper_dir)
{
    uint64_t started_us = stamp_clock_us();

    if ((unsigned)loader->options->isolation > EXECD_ISOLATION_LANDLOCK)
        loader_fail(loader, NULL, "unknown isolation mode");
    if (loader->rc == 0)
        read_profile(loader);
    if (loader->rc < 0)
        return;
    loader->policy->isolation = choose_isolation(loader);
    loader_add_default(loader, helper_dir);
    loader_add_agent(loader);
    loader_add_floor(loader);
    if (loader->profile.workspace) {
        loader_add_workspace(loader);
        loader_add_host_data(loader);
    }
    loader_add_account(loader);
    loader_add_groups(loader);
    loader_add_commands(loader);
    loader_add_keys(loader, helper_dir);
    loader_add_tools(loader);
    collect_writable(loader);
    loader->policy->history = loader->options->history && workdir_can_change(loader);
    loader_add_protections(loader);
    if (!loader->policy->single_job)
        loader_keep_sights(loader, started_us);
    if (loader->rc == 0 && !loader->arena->failed)
        loader_compose(loader);
}

static const char *const *paths_of(struct arena *arena, const struct wishes *wishes)
{
    struct list paths = {0};

    for (size_t i = 0; i < wishes->count; i++)
        list_add(arena, &paths, wishes->items[i].path);
    return list_texts(&paths);
}

static const char *const *links_to(struct arena *arena, const struct wishes *wishes)
{
    struct list pairs = {0};

    for (const struct wish *wish = wishes->items; wish < wishes->items + wishes->count; wish++) {
        for (size_t i = 0; i < wish->links.count; i += 2)
            list_add_all(arena, &pairs, WORDS(wish->links.items[i], wish->path));
    }
    return list_texts(&pairs);
}

int policy_load(const struct execd_sandbox_options *options, const char *helper_dir,
                struct arena *arena, struct policy **policy, struct execd_error *error)
{
    return policy_load_from(NULL, options, helper_dir, arena, policy, error);
}

int policy_load_from(const char *directory, const struct execd_sandbox_options *options,
                     const char *helper_dir, struct arena *arena, struct policy **policy,
                     struct execd_error *error)
{
    static const uint16_t no_ports[] = {0};
    struct loader loader = {.arena = arena, .options = options, .error = error, .cwd = directory};
    const char *const *none = list_texts(&(struct list){0});

    if (!(loader.policy = ARENA_NEW(arena, struct policy)))
        return error_no_memory(error);
    *loader.policy = (struct policy){
        .pacing = {EXECD_LAUNCH_BURST, EXECD_LAUNCH_INTERVAL_MS},
        .single_job = options->single_job,
        .optional_ports = no_ports,
        .checkouts = none,
        .guarded = none,
        .git_configs = none,
        .name_links = none,
        .markers = none,
        .agent_shells = none,
    };
    loader_add_grants(&loader, NULL, NULL);
    if (arena->failed)
        return error_no_memory(error);
    path_remember(&(struct path_memory){0});
    loader_find_workdir(&loader);
    if (options->unconfined)
        refuse_contradictions(&loader);
    else
        confine(&loader, helper_dir);
    loader_make_environment(&loader);
    path_remember(NULL);
    loader.policy->profile_files = list_texts(&loader.profile.files);
    loader.policy->home = loader.home;
    loader.policy->closed = paths_of(arena, &loader.denied);
    loader.policy->denied_by_link = links_to(arena, &loader.denied);
    loader.policy->read_only = paths_of(arena, &loader.protected);
    loader.policy->notes = list_texts(&loader.notes);
    if (arena->failed)
        return error_no_memory(error);
    *policy = loader.rc < 0 ? NULL : loader.policy;
    return loader.rc;
}
