/* The read-only and guarded rows: what lies in a writable grant, but the host runs or trusts. */
#include <sys/stat.h>

#include "policy/loader.h"

static void protect(struct loader *loader, const char *path, const char *origin)
{
    loader_add(loader, &loader->protected, (struct wish){.path = path, .origin = origin});
}

/* The git directory must stay where it is, and so must the files that lead to it. The rest that the
 * host obeys there is lib/workdir's. */
static void protect_root(struct loader *loader, const char *root)
{
    static const char link[] = "default: git's links between directories are read-only";
    struct arena *arena = loader->arena;
    struct git_checkout checkout = git_checkout_at(arena, root);
    const char *entry = path_join(arena, root, ".git");

    if (!checkout.top && git_is_repository(arena, root))
        entry = root;
    protect(loader, path_join(arena, checkout.common ? checkout.common : entry, "commondir"), link);
    if (checkout.top && path_type(entry) == S_IFREG)
        protect(loader, entry, link);
    if (checkout.dir != checkout.common) {
        protect(loader, path_join(arena, checkout.dir, "commondir"), link);
        protect(loader, path_join(arena, checkout.dir, "gitdir"), link);
    }
}

static const char *const *find_roots(struct loader *loader)
{
    struct list roots = {0};

    for (size_t i = 0; i < loader->policy->grants_count; i++) {
        for (size_t j = 0; j < loader->sets[i].count; j++) {
            const struct wish *wish = &loader->sets[i].items[j];

            if (wish->access & POLICY_WRITE && !wish->lasting && path_type(wish->path) == S_IFDIR)
                list_add_new(loader->arena, &roots, wish->path);
        }
    }
    /* It may be writable only as part of a wider grant. */
    if (loader->policy->workdir && loader_writable(loader, loader->policy->workdir))
        list_add_new(loader->arena, &roots, loader->policy->workdir);
    return list_texts(&roots);
}

/* What the user cannot look at would count as missing, and get no cover. */
static void check_way_to(struct loader *loader, const char *path)
{
    bool exposed = loader_writable(loader, path) || (loader->policy->isolation == POLICY_LANDLOCK &&
                                                     loader_floor_access(loader, path));
    const char *locked = exposed && !path_exists(path) ? path_locked(loader->arena, path) : NULL;

    if (locked) {
        loader->policy->locked = locked;
        loader_deny_unread(loader, WORDS(locked));
    }
}

void loader_add_protections(struct loader *loader)
{
    struct wish user_files = {.origin = "default: the user's git configuration is read-only"};

    if (loader->rc < 0)
        return;
    loader->policy->checkouts = find_roots(loader);
    for (const char *const *root = loader->policy->checkouts; *root; root++)
        protect_root(loader, *root);
    for (size_t i = 0; i < loader->profile.files.count; i++)
        protect(loader, loader->profile.files.items[i], "default: the profile is read-only");
    loader_add_git_files(loader, &loader->protected, user_files, false);
    loader_add_git_files(loader, &loader->protected, user_files, true);
    loader->policy->git_configs = list_texts(&loader->git_configs);

    for (size_t i = loader->denied.count; i--;)
        check_way_to(loader, loader->denied.items[i].path);
    for (size_t i = 0; i < loader->protected.count; i++) {
        struct wish *wish = &loader->protected.items[i];

        /* The audit file is made later, by us, and changes with every job. */
        if (wish->source == WISH_OPTION) {
            check_way_to(loader, wish->path);
            continue;
        }
        for (size_t j = 0; j < wish->links.count; j += 2) {
            if (*wish->links.items[j + 1] && loader_writable(loader, wish->links.items[j]))
                list_add_new(loader->arena, &loader->guarded, wish->links.items[j]);
        }
        if (loader_writable(loader, wish->path)) {
            wish->when_idle = true;
            list_add_new(loader->arena, &loader->guarded, wish->path);
        }
    }
}
