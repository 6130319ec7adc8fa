/* Weighs the wishes against each other, and turns them into each set's rules. */
#include <sys/stat.h>

#include "policy/loader.h"
#include "policy/rules.h"

struct composer {
    struct loader *loader;
    struct policy_grants *grants;
    struct wishes granted;
    bool floor, landlock;
};

static void add(struct composer *composer, struct policy_rule rule)
{
    LIST_PUSH(composer->loader->arena, composer->grants->rules, composer->grants->rule_count, rule);
}

static bool is_visible(const struct composer *composer, const char *path)
{
    return wishes_access(&composer->granted, path) & (POLICY_READ | POLICY_WRITE);
}

static bool is_writable(const struct composer *composer, const char *path)
{
    return wishes_access(&composer->granted, path) & POLICY_WRITE;
}

/* The first link or file on the wish's way that a job or a repository may have written, or NULL. */
static const char *untrusted_step(const struct loader *loader, const struct wish *wish)
{
    const char *workdir = text_or_empty(loader->policy->workdir);

    for (size_t i = 0; i < wish->links.count; i += 2) {
        const char *step = wish->links.items[i];

        if (path_within(step, workdir) || path_within(step, text_or_empty(loader->checkout.top)) ||
            loader_writable(loader, step))
            return step;
    }
    return NULL;
}

static bool is_bypassed(const struct loader *loader, const char *path)
{
    for (size_t i = 0; i < loader->bypassed.count; i++) {
        const struct wish *bypass = &loader->bypassed.items[i];

        if (path_within(path, bypass->path) && !untrusted_step(loader, bypass))
            return true;
    }
    return false;
}

/* Whether a grant at or beneath a denial's path holds against it. */
static bool prevails(const struct composer *composer, const struct wish *grant,
                     const struct wish *denial)
{
    bool named = grant->source != WISH_BUILT_IN;

    switch (denial->source) {
    case WISH_BUILT_IN:
        if (!named)
            return grant->vetted || strcmp(grant->path, denial->path) != 0;
        return !composer->floor || grant->source == WISH_OPTION ||
               is_bypassed(composer->loader, grant->path);
    case WISH_PROFILE:
        return named && !composer->floor;
    case WISH_CREDENTIAL:
        return named;
    default:
        return grant->lasting && denial->lasting;
    }
}

static bool survives_denials(struct composer *composer, const struct wish *wish)
{
    struct loader *loader = composer->loader;

    for (size_t i = 0; i < loader->denied.count; i++) {
        const struct wish *denial = &loader->denied.items[i];

        if (!path_within(wish->path, denial->path) || prevails(composer, wish, denial))
            continue;
        if (wish->source == WISH_PROFILE && denial->source == WISH_BUILT_IN)
            loader_fail(loader, wish->node,
                        "%s is protected; to grant it, list it in filesystem.bypass_protection too",
                        wish->path);
        else if (wish->source == WISH_OPTION)
            loader_fail(loader, NULL, "%s %s: it is denied (%s)", wish->origin, wish->path,
                        denial->origin);
        return false;
    }
    return true;
}

/* A view has a /proc and a /dev of its own. */
static bool is_grantable(struct composer *composer, const struct wish *wish)
{
    if (composer->landlock || !(path_within(wish->path, "/proc") ||
                                path_within(wish->path, "/dev/pts") || !strcmp(wish->path, "/dev")))
        return true;
    if (strcmp(wish->path, "/dev") == 0 && wish->source != WISH_BUILT_IN)
        loader_fail(composer->loader, wish->node, "/dev cannot be granted whole; name the devices");
    return false;
}

static bool is_directory_as_file(const struct wish *wish)
{
    const char *const keys[] = {"*_file", "*.unix_socket", "*.use_credentials", NULL};

    return wish->source == WISH_PROFILE && texts_match(keys, wish->origin, 0) &&
           path_type(wish->path) == S_IFDIR;
}

static void admit(struct composer *composer, struct wish wish, bool trusted)
{
    struct loader *loader = composer->loader;
    const char *step = untrusted_step(loader, &wish);

    if (trusted != !step || !is_grantable(composer, &wish))
        return;
    /* A path that a job may have chosen gets only what it has anyway. */
    if (step && wish.access & ~wishes_access(&composer->granted, wish.path)) {
        if (wish.source != WISH_BUILT_IN)
            loader_fail(loader, wish.node,
                        "%s%s%s is a link that a job or a repository could have made; to grant %s, "
                        "name that path itself",
                        wish.node ? "" : wish.origin, wish.node ? "" : ": ", step, wish.path);
        return;
    }
    if (is_directory_as_file(&wish))
        loader_fail(loader, wish.node, "%s is a directory, and this key grants one file",
                    wish.path);
    if (survives_denials(composer, &wish))
        LIST_PUSH(loader->arena, composer->granted.items, composer->granted.count, wish);
}

static void admit_all(struct composer *composer, const struct wishes *own)
{
    const struct wishes *common = &composer->loader->common;

    for (int trusted = 1; trusted >= 0; trusted--) {
        for (size_t i = 0; i < common->count; i++) {
            struct wish wish = common->items[i];

            wish.access &= composer->floor ? ~0U : ~(unsigned)POLICY_EXECUTE;
            admit(composer, wish, trusted);
        }
        for (size_t i = 0; i < own->count; i++)
            admit(composer, own->items[i], trusted);
    }
}

static void add_links(struct composer *composer, const struct list *links)
{
    for (size_t i = 0; i + 1 < links->count; i += 2) {
        if (*links->items[i + 1] && !path_within(links->items[i], "/proc"))
            add(composer, (struct policy_rule){POLICY_LINK, links->items[i], links->items[i + 1],
                                               .origin = "a link to a grant", .fixed = true});
    }
}

static void add_grants(struct composer *composer)
{
    for (size_t i = 0; i < composer->granted.count; i++) {
        const struct wish *wish = &composer->granted.items[i];

        add(composer, (struct policy_rule){POLICY_GRANT, wish->path, .origin = wish->origin,
                                           .access = wish->access, .fixed = wish->fixed});
        add_links(composer, &wish->links);
    }
    add_links(composer, &composer->loader->home_links);
}

/* Renaming a directory above a covered path would leave the path free for a new file. */
static void pin_parents(struct composer *composer, const struct wish *wish, const char *path)
{
    struct arena *arena = composer->loader->arena;

    for (path = path_parent(arena, path);
         strcmp(path, "/") != 0 && is_writable(composer, path_parent(arena, path));
         path = path_parent(arena, path))
        add(composer, (struct policy_rule){POLICY_PIN, path, .origin = wish->origin,
                                           .when_idle = wish->when_idle});
}

static void cover(struct composer *composer, const struct wish *wish, enum policy_rule_kind kind)
{
    for (size_t i = 0; i + 1 < wish->links.count; i += 2) {
        const char *link = wish->links.items[i];

        if (*wish->links.items[i + 1] && is_writable(composer, link)) {
            add(composer, (struct policy_rule){POLICY_READ_ONLY, link, .origin = wish->origin});
            pin_parents(composer, wish, link);
        }
    }
    if (kind == POLICY_DENY ? !is_visible(composer, wish->path)
                            : !is_writable(composer, wish->path))
        return;
    add(composer, (struct policy_rule){kind, wish->path, .origin = wish->origin,
                                       .when_idle = wish->when_idle});
    pin_parents(composer, wish, wish->path);
}

static bool is_lifted(const struct composer *composer, const struct wish *denial)
{
    for (size_t i = 0; i < composer->granted.count; i++) {
        const struct wish *grant = &composer->granted.items[i];

        if (grant->access != POLICY_EXECUTE && strcmp(grant->path, denial->path) == 0)
            return true;
    }
    if (denial->source != WISH_BUILT_IN || !composer->floor)
        return false;
    for (size_t i = 0; i < composer->loader->settings.count; i++) {
        const struct wish *copy = &composer->loader->settings.items[i];

        if (copy->vetted && strcmp(copy->path, denial->path) == 0 &&
            !untrusted_step(composer->loader, copy))
            return true;
    }
    return is_bypassed(composer->loader, denial->path);
}

static void add_covers(struct composer *composer)
{
    struct loader *loader = composer->loader;

    for (size_t i = 0; i < loader->denied.count; i++) {
        const struct wish *wish = &loader->denied.items[i];

        if (wish->source == WISH_PROFILE && path_within(wish->path, "/proc"))
            loader_fail(loader, wish->node, "nothing in /proc can be denied");
        if ((!wish->links.count && !is_visible(composer, wish->path)) || is_lifted(composer, wish))
            continue;
        if (composer->landlock && is_writable(composer, wish->path))
            loader_fail(loader, wish->node,
                        "isolation landlock cannot deny %s, which lies in a writable grant",
                        wish->path);
        if (wish->guarded && is_writable(composer, wish->path))
            list_add_new(loader->arena, &loader->guarded, wish->path);
        cover(composer, wish, POLICY_DENY);
    }
    for (size_t i = 0; i < loader->protected.count; i++)
        cover(composer, &loader->protected.items[i], POLICY_READ_ONLY);
    for (size_t i = 0; i < loader->copied.count; i++)
        add(composer, (struct policy_rule){POLICY_COPY, loader->copied.items[i].path,
                                           loader->copied.items[i].text,
                                           .origin = loader->copied.items[i].origin});
}

static bool is_granted(const struct composer *composer, const char *path)
{
    return is_lifted(composer, &(struct wish){.path = path, .source = WISH_CLOSED});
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
            add(composer,
                (struct policy_rule){POLICY_HOLLOW, first, .origin = "no rule grants it"});
    }
    add(composer, (struct policy_rule){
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

    return !untrusted_step(loader, wish) && (!denial || denial->source == WISH_BUILT_IN);
}

/* An overlay ignores the mounts in it, so a store can hold no grant and no denial. */
static bool is_plain_store(const struct composer *composer, const struct wish *store)
{
    for (size_t i = 0; i < composer->granted.count; i++) {
        if (path_within(composer->granted.items[i].path, store->path))
            return false;
    }
    return !denial_of(composer->loader, store->path, true) &&
           !untrusted_step(composer->loader, store) &&
           !loader_writable(composer->loader, path_parent(composer->loader->arena, store->path));
}

static void add_tools(struct composer *composer)
{
    const struct loader *loader = composer->loader;
    bool single_job = loader->policy->single_job;

    for (size_t i = 0; i < loader->settings.count; i++) {
        const struct wish *wish = &loader->settings.items[i];
        bool visible = is_visible(composer, wish->path);

        /* Where a link of a job's leads to it, it must still hide what is there. */
        if (!may_show(loader, wish) && (!visible || denial_of(loader, wish->path, false)))
            continue;
        add(composer,
            (struct policy_rule){POLICY_SETTINGS, wish->path, .origin = wish->origin,
                                 .fixed = single_job && !visible, .detail = wish->detail,
                                 .secret = wish->secret ||
                                           (wish->vetted && denial_of(loader, wish->path, false))});
        add_links(composer, &wish->links);
        if (wish->secret)
            pin_parents(composer, wish, wish->path);
    }
    for (size_t i = 0; i < loader->stores.count; i++) {
        const struct wish *wish = &loader->stores.items[i];

        if (is_plain_store(composer, wish))
            add(composer,
                (struct policy_rule){POLICY_STORE, wish->path, wish->kept_in, wish->origin,
                                     /* Else it has the rights of the home around it. */
                                     is_visible(composer, wish->path) ? LOADER_ALL : 0,
                                     .fixed = single_job, .detail = wish->detail});
    }
    for (size_t i = 0; i < loader->homes.count; i++) {
        const struct wish *wish = &loader->homes.items[i];

        if (!may_show(loader, wish))
            continue;
        add_links(composer, &wish->links);
        if (wish->kept_in)
            add_private(composer, wish->path, wish->kept_in);
    }
}

static void add_own_directories(struct composer *composer)
{
    static const char *const device_links[][2] = {
        {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
        {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
        {"/dev/ptmx", "pts/ptmx"},
    };
    struct policy_rule rule = {POLICY_LINK, .origin = "default: devices", .fixed = true};

    add_private(composer, "/tmp", composer->loader->policy->tmp_dir);
    add_private(composer, "/dev/shm", NULL);
    add_private(composer, "/dev/mqueue", NULL);
    for (size_t i = 0; i < COUNT_OF(device_links); i++) {
        rule.path = device_links[i][0];
        rule.source = device_links[i][1];
        add(composer, rule);
    }
    for (int i = 0; i < 2; i++) {
        add(composer, (struct policy_rule){POLICY_PRIVATE, i ? "/proc" : "/dev/pts", NULL,
                                           "default: the sandbox has its own",
                                           POLICY_READ | POLICY_WRITE, .fixed = true});
        if (!is_granted(composer, i ? "/run" : "/dev"))
            add(composer, (struct policy_rule){POLICY_HOLLOW, i ? "/run" : "/dev",
                                               .origin = "default: it is closed", .fixed = true});
    }
}

/* Jobs start where the host stands, though nothing there may be granted. So do commands, whose
 * arguments may lead from there to their grants. */
static void add_passage(struct composer *composer)
{
    struct loader *loader = composer->loader;
    struct policy *policy = loader->policy;
    bool reachable = !path_within(policy->default_cwd, "/proc");

    for (size_t i = 0; i < loader->denied.count; i++)
        reachable &= !path_within(policy->default_cwd, loader->denied.items[i].path) ||
                     is_lifted(composer, &loader->denied.items[i]) ||
                     !is_visible(composer, loader->denied.items[i].path);
    if (!reachable && composer->floor)
        policy->default_cwd = "/";
    if (reachable)
        add(composer, (struct policy_rule){POLICY_PASSAGE, policy->default_cwd,
                                           .origin = "the current directory", .fixed = true});
}

static void suggest(struct composer *composer, const char *use, const char *flag, const char *path)
{
    struct loader *loader = composer->loader;

    if (path && !is_visible(composer, path) && !strpbrk(path, "'\033"))
        list_add(loader->arena, &loader->notes,
                 text_printf(loader->arena,
                             "this checkout %s a directory that is not granted; if you trust it, "
                             "add %s '%.300s'",
                             use, flag, path));
}

/* A repository could name any directory there, so it is for the user to grant. */
static void note_borrowed_objects(struct composer *composer)
{
    struct loader *loader = composer->loader;
    const char *common = loader->checkout.common;

    if (common && is_visible(composer, common))
        suggest(composer, "borrows git objects from", "--read",
                git_alternate(loader->arena, common));
}

/* So could a .git file, as after `git init --separate-git-dir`. */
static void note_distant_repository(struct composer *composer)
{
    struct loader *loader = composer->loader;
    const char *top = loader->checkout.top;

    if (!top || loader->checkout.dir || !is_visible(composer, top))
        return;
    const char *entry = path_join(loader->arena, top, ".git");
    const char *dir = path_type(entry) == S_IFDIR
                          ? path_resolve(loader->arena, entry, NULL)
                          : git_read_pointer(loader->arena, entry, "gitdir: ", NULL);
    if (dir && path_exists(path_join(loader->arena, dir, "HEAD")))
        suggest(composer, "keeps its git data in", "--allow", dir);
}

static void compose_set(struct loader *loader, size_t number)
{
    struct policy *policy = loader->policy;
    struct composer composer = {loader, &policy->grants[number], .floor = number == POLICY_FLOOR,
                                .landlock = policy->isolation == POLICY_LANDLOCK};

    admit_all(&composer, &loader->sets[number]);
    add_grants(&composer);
    add_covers(&composer);
    if (composer.floor) {
        note_borrowed_objects(&composer);
        note_distant_repository(&composer);
    }
    if (composer.landlock) {
        add(&composer, (struct policy_rule){POLICY_GRANT, policy->tmp_dir, NULL, "default: TMPDIR",
                                            .access = LOADER_ALL});
        add(&composer, (struct policy_rule){POLICY_GRANT, "/proc", NULL, "default: processes",
                                            POLICY_READ, .fixed = true});
    } else {
        add_passage(&composer);
        if (composer.floor)
            add_tools(&composer);
        add_own_directories(&composer);
    }
    if (!loader->arena->failed)
        policy_rules_settle(composer.grants, loader->arena);
}

static void check_executables(struct loader *loader)
{
    for (size_t i = 0; i < loader->trusted.count; i++) {
        const struct wish *wish = &loader->trusted.items[i];
        const char *weak = loader_writable(loader, wish->path) ? wish->path : NULL;

        for (size_t j = 0; !weak && j < wish->links.count; j += 2)
            weak = loader_writable(loader, wish->links.items[j]) ? wish->links.items[j] : NULL;
        if (weak)
            loader_fail(loader, wish->node,
                        "a job could overwrite %s, and so run anything with this command's grants; "
                        "move it out of the writable grants",
                        weak);
    }
}

void loader_compose(struct loader *loader)
{
    check_executables(loader);
    for (size_t i = 0; i < loader->policy->grants_count && loader->rc == 0; i++)
        compose_set(loader, i);
    loader->policy->name_links = list_texts(&loader->name_links);
    loader->policy->guarded = list_texts(&loader->guarded);
}
