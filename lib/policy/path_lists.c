/* A profile's lists of paths, whose entries may be patterns or tokens. */
#include "policy/loader.h"

static void add_git_token(struct loader *loader, struct wishes *to, const char *token,
                          struct wish wish)
{
    static const char *const tokens[] = {"@git:config-files",
                                         "@git:hooks-path",
                                         "@git:common-dir",
                                         "@git:worktree",
                                         "@git:toplevel",
                                         "@git:toplevel-parent",
                                         NULL};
    const struct git_checkout *checkout = &loader->checkout;
    const char *name = text_or_empty(text_after(token, "@git:"));
    bool linked = checkout->common && checkout->common != checkout->dir &&
                  strcmp(path_name(checkout->common), ".git") == 0;

    if (!texts_have(tokens, token))
        loader_fail(loader, wish.node, "unknown token %.100s%s", token,
                    schema_suggest(loader->arena, token, tokens));
    else if (strcmp(name, "config-files") == 0 || strcmp(name, "hooks-path") == 0)
        loader_add_git_files(loader, to, wish, *name == 'h');
    else if (strcmp(name, "common-dir") == 0)
        wish.path = checkout->common;
    else if (strcmp(name, "worktree") == 0)
        wish.path = linked ? path_parent(loader->arena, checkout->common) : NULL;
    else if (strcmp(name, "toplevel") == 0)
        wish.path = checkout->top;
    else
        wish.path = checkout->top ? path_parent(loader->arena, checkout->top) : NULL;
    loader_add(loader, to, wish);
}

static void add_matches(struct loader *loader, struct wishes *to, const char *text,
                        struct wish wish, enum expansion expansion)
{
    const char *pattern = strchr(text, '*');
    struct list found = {0}, unread = {0};
    size_t depth = 0;

    while (pattern > text && pattern[-1] != '/')
        pattern--;
    for (const char *at = pattern; (at = strstr(at, "**")); at += 2)
        depth++;
    if (depth > 1)
        loader_fail(loader, wish.node, "a pattern can hold ** only once");
    const char *base = loader_expand(
        loader, pattern == text ? "." : text_copy(loader->arena, text, (size_t)(pattern - text)),
        wish.node, expansion);
    if (base && loader->rc == 0)
        path_glob(loader->arena, base, pattern, &found, to == &loader->denied ? &unread : NULL);
    loader_deny_unread(loader, unread.items);
    for (size_t i = 0; i < found.count; i++) {
        wish.path = found.items[i];
        loader_add(loader, to, wish);
    }
}

static bool is_linux(const char *platform)
{
    return *platform == '!' ? strcmp(platform, "!linux") != 0 : strcmp(platform, "linux") == 0;
}

const char *loader_entry_text(const struct node *entry, const char *key)
{
    const struct node *when = node_get(entry, "when");
    bool applies = !when || (when->text && is_linux(when->text));

    for (struct node *platform = node_first(when); platform; platform = platform->next)
        applies |= is_linux(platform->text);
    return !applies ? NULL : entry->text ? entry->text : node_text(entry, key);
}

void loader_add_paths(struct loader *loader, struct wishes *to, const struct node *list,
                      struct wish model, enum expansion expansion)
{
    model.source = WISH_PROFILE;
    model.origin = node_path(loader->arena, list);
    for (struct node *entry = node_first(list); entry; entry = entry->next) {
        const char *text = loader_entry_text(entry, "path");
        struct wish wish = model;

        wish.node = entry;
        if (!text || loader->rc < 0)
            continue;
        if (*text == '@') {
            add_git_token(loader, to, text, wish);
        } else if (strchr(text, '*')) {
            add_matches(loader, to, text, wish, expansion);
        } else {
            wish.path = loader_expand(loader, text, entry, expansion);
            loader_add(loader, to, wish);
        }
    }
}
