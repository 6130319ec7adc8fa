/* What every step of policy_load uses. Nothing here calls a step. */
#include "policy/loader.h"

enum {
    MAX_WISHES = 4096
};

void loader_fail(struct loader *loader, const struct node *node, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    if (loader->rc < 0)
        return;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    if (loader->arena->failed || text.failed)
        loader->rc = error_no_memory(loader->error);
    else if (node)
        loader->rc = node_error(loader->arena, node, buffer_string(&text), loader->error);
    else
        loader->rc = error_set(loader->error, EINVAL, "%s", buffer_string(&text));
    buffer_free(&text);
}

struct wish *loader_add(struct loader *loader, struct wishes *list, struct wish wish)
{
    struct list named_by = wish.links;
    const char *given = wish.path;

    if (!given || loader->rc < 0)
        return NULL;
    wish.links = (struct list){0};
    list_add_all(loader->arena, &wish.links, named_by.items);
    if (!(wish.path = path_resolve(loader->arena, given, &wish.links))) {
        if (wish.source != WISH_BUILT_IN)
            loader_fail(loader, wish.node, "%.500s is too long, or its links form a loop", given);
        return NULL;
    }
    return loader_add_resolved(loader, list, wish);
}

struct wish *loader_add_resolved(struct loader *loader, struct wishes *list, struct wish wish)
{
    if (list->count >= MAX_WISHES)
        loader_fail(loader, wish.node, "more than the limit of %d paths of one kind", MAX_WISHES);
    LIST_PUSH(loader->arena, list->items, list->count, wish);
    return loader->arena->failed ? NULL : &list->items[list->count - 1];
}

void loader_deny_unread(struct loader *loader, const char *const *directories)
{
    for (; directories && *directories; directories++) {
        const char *path = *directories;

        loader_add(loader, &loader->denied,
                   (struct wish){path, .source = WISH_PROFILE,
                                 .origin = "it cannot be searched for what is denied in it"});
        if (path_within(text_or_empty(loader->policy->workdir), path))
            loader->policy->locked = path;
    }
}

size_t loader_add_grants(struct loader *loader, const char *command, const char *caller)
{
    static const uint16_t no_ports[] = {0};
    struct policy *policy = loader->policy;
    struct policy_network network = {.allow_domains = list_texts(&(struct list){0}),
                                     .deny_domains = list_texts(&(struct list){0}),
                                     .tcp_connect_ports = no_ports,
                                     .open_ports = no_ports,
                                     .connect_ports = no_ports};
    size_t number = policy->grants_count, set_count = number;

    LIST_PUSH(loader->arena, loader->sets, set_count, {0});
    if (set_count > number)
        LIST_PUSH(loader->arena, policy->grants, policy->grants_count,
                  {.command = command, .caller = caller, .network = network});
    return policy->grants_count > number ? number : POLICY_FLOOR;
}

unsigned wishes_access(const struct wishes *list, const char *path)
{
    unsigned access = 0;

    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].access & ~access && path_within(path, list->items[i].path))
            access |= list->items[i].access;
    }
    return access;
}

bool loader_writable(const struct loader *loader, const char *path)
{
    return wishes_access(&loader->writable, path) || path_within(path, loader->policy->tmp_dir);
}

unsigned loader_floor_access(const struct loader *loader, const char *path)
{
    return wishes_access(&loader->common, path) | wishes_access(&loader->sets[POLICY_FLOOR], path);
}
