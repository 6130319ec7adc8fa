/* The rules for what a view has of its own: /tmp, /dev, /proc, and the tools' places. */
#include "policy/composer.h"

static bool is_granted(const struct composer *composer, const char *path)
{
    return composer_is_lifted(composer, &(struct wish){.path = path, .source = WISH_CLOSED});
}

/* Grants beneath a private directory hang from a read-only one, so that what a job writes beside
 * them fails, and does not land in another place than it seems to. In a tool's home only a project
 * does, since tools must write beside their settings and stores. */
static void add_private(struct composer *composer, const char *path, const char *source)
{
    const struct policy *policy = composer->loader->policy;
    bool tool = source && source != policy->tmp_dir && strcmp(path, "/var/tmp") != 0;
    unsigned access = POLICY_READ | LOADER_WRITE | (composer->floor ? POLICY_EXECUTE : 0U);
    size_t length = strlen(path);

    if (is_granted(composer, path))
        return;
    for (size_t i = 0, count = composer->grants->rule_count; i < count; i++) {
        struct policy_rule rule = composer->grants->rules[i];

        if (!path_within(rule.path, path) || !rule.path[length] || rule.access == POLICY_EXECUTE ||
            (rule.kind > POLICY_GRANT && rule.kind != POLICY_SETTINGS))
            continue;
        /* Landlock would extend the right to the sockets in what was granted for reading. */
        if (source && source != policy->tmp_dir && rule.access == LOADER_READ &&
            !text_after(rule.origin, "workspace:") && !text_after(rule.origin, "default:"))
            access &= ~(unsigned)POLICY_CONNECT;
        if (tool && rule.kind != POLICY_PASSAGE &&
            !(rule.kind == POLICY_GRANT && rule.access & POLICY_WRITE))
            continue;
        if (rule.access == LOADER_WRITE &&
            !(wishes_access(&composer->granted, rule.path) & POLICY_READ))
            loader_fail(composer->loader, NULL, "%s: %s cannot be write-only, since %s is readable",
                        rule.origin, rule.path, path);
        size_t end = length + 1 + strcspn(rule.path + length + 1, "/");
        const char *first = text_copy(composer->loader->arena, rule.path, end);
        if ((rule.path[end] || rule.kind == POLICY_PASSAGE) && !is_granted(composer, first))
            composer_add(composer,
                         (struct policy_rule){POLICY_HOLLOW, first, .origin = "no rule grants it"});
    }
    composer_add(composer,
                 (struct policy_rule){
                     POLICY_PRIVATE, path, source, "default: the sandbox has its own", access,
                     /* The watch on these two sees all the lasting ones deleted. */
                     .fixed = !source || (source != policy->tmp_dir &&
                                          strcmp(source, policy->cache_dir) != 0)});
}

/* The denial that bears most on `path`, or NULL. With `beneath`, one inside it counts too. */
static const struct wish *denial_of(const struct loader *loader, const char *path, bool beneath)
{
    const struct wish *found = NULL;

    for (size_t i = 0; i < loader->denied.count; i++) {
        const struct wish *denial = &loader->denied.items[i];

        if ((path_within(path, denial->path) || (beneath && path_within(denial->path, path))) &&
            (!found || denial->source != WISH_BUILT_IN))
            found = denial;
    }
    return found;
}

static bool may_show(const struct loader *loader, const struct wish *wish)
{
    const struct wish *denial = denial_of(loader, wish->path, false);

    return !wish_untrusted_step(loader, wish) && (!denial || denial->source == WISH_BUILT_IN);
}

/* An overlay ignores the mounts in it, so a store can hold no grant and no denial. */
static bool is_plain_store(const struct composer *composer, const struct wish *store)
{
    for (size_t i = 0; i < composer->granted.count; i++) {
        if (path_within(composer->granted.items[i].path, store->path))
            return false;
    }
    return !denial_of(composer->loader, store->path, true) &&
           !wish_untrusted_step(composer->loader, store) &&
           !loader_writable(composer->loader, path_parent(composer->loader->arena, store->path));
}

static void add_tools(struct composer *composer)
{
    const struct loader *loader = composer->loader;
    bool single_job = loader->policy->single_job;

    for (size_t i = 0; i < loader->settings.count; i++) {
        const struct wish *wish = &loader->settings.items[i];
        bool visible = composer_is_visible(composer, wish->path);

        /* Where a link of a job's leads to it, it must still hide what is there. */
        if (!may_show(loader, wish) && (!visible || denial_of(loader, wish->path, false)))
            continue;
        composer_add(
            composer,
            (struct policy_rule){POLICY_SETTINGS, wish->path, .origin = wish->origin,
                                 .fixed = single_job && !visible, .detail = wish->detail,
                                 .secret = wish->secret ||
                                           (wish->vetted && denial_of(loader, wish->path, false))});
        composer_add_links(composer, &wish->links);
        if (wish->secret)
            composer_pin_parents(composer, wish, wish->path);
    }
    for (size_t i = 0; i < loader->stores.count; i++) {
        const struct wish *wish = &loader->stores.items[i];

        if (is_plain_store(composer, wish))
            composer_add(composer,
                         (struct policy_rule){POLICY_STORE, wish->path, wish->kept_in, wish->origin,
                                              .fixed = single_job, .detail = wish->detail});
    }
    for (size_t i = 0; i < loader->homes.count; i++) {
        const struct wish *wish = &loader->homes.items[i];

        if (!may_show(loader, wish))
            continue;
        composer_add_links(composer, &wish->links);
        if (wish->kept_in)
            add_private(composer, wish->path, wish->kept_in);
    }
}

void composer_add_own_directories(struct composer *composer)
{
    static const char *const device_links[][2] = {
        {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
        {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
        {"/dev/ptmx", "pts/ptmx"},
    };
    struct policy_rule rule = {POLICY_LINK, .origin = "default: devices", .fixed = true};

    if (composer->floor)
        add_tools(composer);
    if (!composer->grants->apart) {
        add_private(composer, "/tmp", composer->loader->policy->tmp_dir);
        add_private(composer, "/dev/shm", NULL);
        add_private(composer, "/dev/mqueue", NULL);
    }
    for (size_t i = 0; i < COUNT_OF(device_links); i++) {
        rule.path = device_links[i][0];
        rule.source = device_links[i][1];
        composer_add(composer, rule);
    }
    for (int i = 0; i < 2; i++) {
        composer_add(composer, (struct policy_rule){POLICY_PRIVATE, i ? "/proc" : "/dev/pts", NULL,
                                                    "default: the sandbox has its own",
                                                    POLICY_READ | POLICY_WRITE, .fixed = true});
        if (!is_granted(composer, i ? "/run" : "/dev"))
            composer_add(composer,
                         (struct policy_rule){POLICY_HOLLOW, i ? "/run" : "/dev",
                                              .origin = "default: it is closed", .fixed = true});
    }
}
