/* Weighs the wishes against each other, and turns them into each set's rules. */
#include <sys/stat.h>

#include "policy/composer.h"
#include "policy/rules.h"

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
               loader_is_bypassed(composer->loader, grant->path);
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
        /* nono protects fewer paths, so its profiles name some of ours. */
        if (wish->source == WISH_PROFILE && denial->source == WISH_BUILT_IN &&
            loader->profile.nono) {
            if (path_exists(wish->path))
                list_add_new(
                    loader->arena, &loader->notes,
                    text_printf(loader->arena,
                                "%s is protected, and stays closed; to grant it, list it in "
                                "filesystem.bypass_protection too",
                                wish->path));
        } else if (wish->source == WISH_PROFILE && denial->source == WISH_BUILT_IN)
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
    const char *step = wish_untrusted_step(loader, &wish);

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

static void add_grants(struct composer *composer)
{
    for (size_t i = 0; i < composer->granted.count; i++) {
        const struct wish *wish = &composer->granted.items[i];

        composer_add(composer,
                     (struct policy_rule){POLICY_GRANT, wish->path, .origin = wish->origin,
                                          .access = wish->access, .fixed = wish->fixed});
        composer_add_links(composer, &wish->links);
    }
    composer_add_links(composer, &composer->loader->home_links);
}

static void cover(struct composer *composer, const struct wish *wish, enum policy_rule_kind kind)
{
    for (size_t i = 0; i + 1 < wish->links.count; i += 2) {
        const char *link = wish->links.items[i];

        if (*wish->links.items[i + 1] && composer_is_writable(composer, link)) {
            composer_add(composer,
                         (struct policy_rule){POLICY_READ_ONLY, link, .origin = wish->origin});
            composer_pin_parents(composer, wish, link);
        }
    }
    if (kind == POLICY_DENY ? !composer_is_visible(composer, wish->path)
                            : !composer_is_writable(composer, wish->path))
        return;
    composer_add(composer, (struct policy_rule){kind, wish->path, .origin = wish->origin,
                                                .when_idle = wish->when_idle});
    composer_pin_parents(composer, wish, wish->path);
}

static void add_covers(struct composer *composer)
{
    struct loader *loader = composer->loader;

    for (size_t i = 0; i < loader->denied.count; i++) {
        const struct wish *wish = &loader->denied.items[i];

        if (wish->source == WISH_PROFILE && path_within(wish->path, "/proc"))
            loader_fail(loader, wish->node, "nothing in /proc can be denied");
        if ((!wish->links.count && !composer_is_visible(composer, wish->path)) ||
            composer_is_lifted(composer, wish))
            continue;
        if (composer->landlock && composer_is_writable(composer, wish->path))
            loader_fail(loader, wish->node,
                        "isolation landlock cannot deny %s, which lies in a writable grant",
                        wish->path);
        if (wish->guarded && composer_is_writable(composer, wish->path))
            list_add_new(loader->arena, &loader->guarded, wish->path);
        cover(composer, wish, POLICY_DENY);
    }
    for (size_t i = 0; i < loader->protected.count; i++)
        cover(composer, &loader->protected.items[i], POLICY_READ_ONLY);
    for (size_t i = 0; i < loader->copied.count; i++)
        composer_add(composer, (struct policy_rule){POLICY_COPY, loader->copied.items[i].path,
                                                    loader->copied.items[i].text,
                                                    .origin = loader->copied.items[i].origin});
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
                     composer_is_lifted(composer, &loader->denied.items[i]) ||
                     !composer_is_visible(composer, loader->denied.items[i].path);
    if (!reachable && composer->floor)
        policy->default_cwd = "/";
    if (reachable)
        composer_add(composer,
                     (struct policy_rule){POLICY_PASSAGE, policy->default_cwd,
                                          .origin = "the current directory", .fixed = true});
}

static void suggest(struct composer *composer, const char *use, const char *flag, const char *path)
{
    struct loader *loader = composer->loader;

    if (path && !composer_is_visible(composer, path) && !strpbrk(path, "'\033"))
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

    if (common && composer_is_visible(composer, common))
        suggest(composer, "borrows git objects from", "--read",
                git_alternate(loader->arena, common));
}

/* So could a .git file, as after `git init --separate-git-dir`. */
static void note_distant_repository(struct composer *composer)
{
    struct loader *loader = composer->loader;
    const char *top = loader->checkout.top;

    if (!top || loader->checkout.dir || !composer_is_visible(composer, top))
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
        composer_add(&composer, (struct policy_rule){POLICY_GRANT, policy->tmp_dir, NULL,
                                                     "default: TMPDIR", .access = LOADER_ALL});
        composer_add(&composer,
                     (struct policy_rule){POLICY_GRANT, "/proc", NULL, "default: processes",
                                          POLICY_READ, .fixed = true});
    } else {
        add_passage(&composer);
        composer_add_own_directories(&composer);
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
