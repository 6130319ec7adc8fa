#include "policy/composer.h"

void composer_add(struct composer *composer, struct policy_rule rule)
{
    LIST_PUSH(composer->loader->arena, composer->grants->rules, composer->grants->rule_count, rule);
}

bool composer_is_visible(const struct composer *composer, const char *path)
{
    return wishes_access(&composer->granted, path) & (POLICY_READ | POLICY_WRITE);
}

bool composer_is_writable(const struct composer *composer, const char *path)
{
    return wishes_access(&composer->granted, path) & POLICY_WRITE;
}

const char *wish_untrusted_step(const struct loader *loader, const struct wish *wish)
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

bool loader_is_bypassed(const struct loader *loader, const char *path)
{
    for (size_t i = 0; i < loader->bypassed.count; i++) {
        const struct wish *bypass = &loader->bypassed.items[i];

        if (path_within(path, bypass->path) && !wish_untrusted_step(loader, bypass))
            return true;
    }
    return false;
}

void composer_add_links(struct composer *composer, const struct list *links)
{
    for (size_t i = 0; i + 1 < links->count; i += 2) {
        if (*links->items[i + 1] && !path_within(links->items[i], "/proc"))
            composer_add(composer,
                         (struct policy_rule){POLICY_LINK, links->items[i], links->items[i + 1],
                                              .origin = "a link to a grant", .fixed = true});
    }
}

void composer_pin_parents(struct composer *composer, const struct wish *wish, const char *path)
{
    struct arena *arena = composer->loader->arena;

    for (path = path_parent(arena, path);
         strcmp(path, "/") != 0 && composer_is_writable(composer, path_parent(arena, path));
         path = path_parent(arena, path))
        composer_add(composer, (struct policy_rule){POLICY_PIN, path, .origin = wish->origin,
                                                    .when_idle = wish->when_idle});
}

bool composer_is_lifted(const struct composer *composer, const struct wish *denial)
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
            !wish_untrusted_step(composer->loader, copy))
            return true;
    }
    return loader_is_bypassed(composer->loader, denial->path);
}
