#include "policy/profile.h"

#include <execd/policy.h>
#include <fcntl.h>

#include "policy/path.h"

enum {
    MAX_FILES = 32
};

struct reading {
    struct arena *arena;
    const char *config_home;
    struct profile *profile;
    struct list merged; /* canonical paths: a base that is reached twice counts once */
    struct execd_error *error;
};

/* The files being read, innermost first. */
struct chain {
    const char *path;
    const struct chain *outer;
};

void profile_merge(struct node *base, struct node *child)
{
    static const char *const sequences[] = {"argv_prepend", "wrapper", NULL};
    struct node **slot, *rest;

    if (base->type != child->type || base->type < NODE_ARRAY ||
        (base->type == NODE_ARRAY && texts_have(sequences, base->key))) {
        child->next = base->next;
        *base = *child;
        return;
    }
    if (base->type == NODE_ARRAY) {
        for (slot = &base->first; *slot; slot = &(*slot)->next)
            continue;
        *slot = child->first;
        return;
    }
    struct node *added = NULL, **last_added = &added;
    for (struct node *member = child->first; member; member = rest) {
        struct node *existing = node_get(base, member->key);

        rest = member->next;
        member->next = NULL;
        if (existing && member->type != NODE_NULL) {
            profile_merge(existing, member);
        } else if (!existing) {
            *last_added = member;
            last_added = &member->next;
        }
    }
    /* In front, where they hide any null of the same name. */
    *last_added = base->first;
    base->first = added;
}

static int read_file(struct reading *reading, const char *path, const struct node *named_by,
                     const struct chain *outer);

static int read_base(struct reading *reading, const struct node *name, const struct chain *chain)
{
    static const char *const owners[] = {"agent-sandbox", "nono"};
    struct arena *arena = reading->arena;
    const char *text = name->text;

    if (strcmp(text, "workspace") == 0)
        reading->profile->workspace = true;
    if (strcmp(text, "workspace") == 0 || strcmp(text, "default") == 0)
        return 0;
    if (strchr(text, '/') || strstr(text, ".json"))
        return read_file(reading, path_join(arena, path_parent(arena, chain->path), text), name,
                         chain);
    for (size_t i = 0; reading->config_home && i < COUNT_OF(owners); i++) {
        const char *path =
            text_printf(arena, "%s/%s/profiles/%s.json", reading->config_home, owners[i], text);

        if (path_exists(path))
            return read_file(reading, path, name, chain);
    }
    return node_error(arena, name,
                      text_printf(arena,
                                  "no profile is named \"%.100s\"; use default, workspace, a path, "
                                  "or the name of a file in ~/.config/agent-sandbox/profiles",
                                  text),
                      reading->error);
}

static int parse_file(struct reading *reading, const char *path, struct node **root)
{
    struct buffer text = {0};
    int rc = buffer_read_file(&text, AT_FDCWD, path, EXECD_MAX_PROFILE_BYTES);

    if (rc == -EFBIG)
        rc =
            error_set(reading->error, rc, "%s: larger than the limit of 1 MiB for a profile", path);
    else if (rc < 0)
        rc = error_system(reading->error, rc, "cannot read the profile %s", path);
    else
        rc = document_parse(reading->arena, path, buffer_string(&text), text.length, root,
                            reading->error);
    buffer_free(&text);
    return rc < 0 ? rc : schema_check(reading->arena, *root, reading->error);
}

static int read_file(struct reading *reading, const char *path, const struct node *named_by,
                     const struct chain *outer)
{
    struct arena *arena = reading->arena;
    const char *canonical = path_resolve(arena, path, NULL);
    struct chain chain = {canonical ? canonical : path, outer};
    struct node *root = NULL;

    for (; outer; outer = outer->outer) {
        if (strcmp(outer->path, chain.path) == 0)
            return node_error(arena, named_by, "these profiles extend each other", reading->error);
    }
    if (texts_have(reading->merged.items, chain.path))
        return 0;
    if (named_by && reading->merged.count >= MAX_FILES)
        return node_error(arena, named_by, "more than the limit of 32 profiles", reading->error);
    list_add(arena, &reading->merged, chain.path);
    list_add(arena, &reading->profile->files, path);
    int rc = arena->failed ? error_no_memory(reading->error) : parse_file(reading, path, &root);
    const struct node *bases = node_get(root, "extends");
    if (rc == 0 && bases && bases->type == NODE_STRING)
        rc = read_base(reading, bases, &chain);
    for (struct node *base = node_first(bases); base; base = base->next)
        rc = rc < 0 ? rc : read_base(reading, base, &chain);
    if (rc == 0 && root && reading->profile->root)
        profile_merge(reading->profile->root, root);
    else if (rc == 0)
        reading->profile->root = root;
    return rc;
}

int profile_read(struct arena *arena, const char *path, const char *config_home,
                 struct profile *profile, struct execd_error *error)
{
    struct reading reading = {arena, config_home, profile, {0}, error};

    return read_file(&reading, path, NULL, NULL);
}
