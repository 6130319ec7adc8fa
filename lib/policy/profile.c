#include "policy/profile.h"

#include <execd/policy.h>
#include <fcntl.h>

#include "policy/nono.h"

enum {
    MAX_FILES = 32
};

struct reading {
    struct arena *arena;
    const char *config_home;
    struct profile *profile;
    struct list merged; /* canonical paths: a base that is reached twice counts once */
    struct execd_error *error;
    struct node *layers, **last_layer; /* each file's root, after those of its bases */
    bool shows_nono;
};

/* The files being read, innermost first. */
struct chain {
    const char *path;
    const struct chain *outer;
};

/* Under nono a profile cannot lift these restrictions of its base, and "none" is no choice. */
static bool base_prevails(const struct node *object, const struct node *existing,
                          const struct node *member)
{
    const char *above = text_or_empty(object->key);

    if (strcmp(above, "invocation_policy") == 0)
        return strcmp(member->key, "deny") != 0;
    if (strcmp(above, "workdir") == 0)
        return existing && strcmp(text_or_empty(member->text), "none") == 0;
    if (strcmp(above, "from") == 0)
        return existing && existing->text;
    return existing && strcmp(member->key, "block") == 0 && existing->number;
}

static void merge(struct node *base, struct node *child, bool nono)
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
        if (nono && member->type != NODE_NULL && base_prevails(base, existing, member))
            continue;
        if (existing && member->type != NODE_NULL) {
            merge(existing, member, nono);
        } else if (!existing) {
            *last_added = member;
            last_added = &member->next;
        }
    }
    /* In front, where they hide any null of the same name. */
    *last_added = base->first;
    base->first = added;
}

void profile_merge(struct node *base, struct node *child)
{
    merge(base, child, false);
}

/* Moves what nono's older keys hold to the present ones. Each entry keeps its position. */
static void rename_keys(struct arena *arena, struct node *root)
{
    static const struct {
        const char *old_object, *old_key, *object, *key;
    } names[] = {
        {"security", "groups", "groups", "include"},
        {"policy", "exclude_groups", "groups", "exclude"},
        {"policy", "add_allow_read", "filesystem", "read"},
        {"policy", "add_allow_write", "filesystem", "write"},
        {"policy", "add_allow_readwrite", "filesystem", "allow"},
        {"policy", "add_deny_access", "filesystem", "deny"},
        {"policy", "override_deny", "filesystem", "bypass_protection"},
        {"network", "proxy_allow", "network", "allow_domain"},
        {"network", "allow_proxy", "network", "allow_domain"},
        {"network", "port_allow", "network", "open_port"},
        {"network", "allow_port", "network", "open_port"},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct node *old = node_get(node_get(root, names[i].old_object), names[i].old_key);
        struct node *nodes = old ? arena_array(arena, 3, sizeof(*nodes)) : NULL;

        if (!nodes)
            continue;
        nodes[0] = (struct node){NODE_OBJECT, .first = &nodes[1]};
        nodes[1] = (struct node){NODE_OBJECT,          names[i].object,   .parent = root,
                                 .first = &nodes[2],   .file = old->file, .line = old->line,
                                 .column = old->column};
        nodes[2] = *old;
        nodes[2].key = names[i].key;
        nodes[2].parent = &nodes[1];
        nodes[2].next = old->first = NULL;
        profile_merge(root, nodes);
    }
}

static void add_layer(struct reading *reading, struct node *root)
{
    struct node *for_linux = node_get(node_get(root, "platform_overrides"), "linux");

    reading->shows_nono |= schema_shows_nono(root);
    rename_keys(reading->arena, root);
    *reading->last_layer = root;
    reading->last_layer = &root->next;
    if (for_linux) {
        for_linux->next = NULL;
        for_linux->parent->first = NULL;
        add_layer(reading, for_linux);
    }
}

static int read_built_in(struct reading *reading, const char *name, const char *text)
{
    struct node *root;
    int rc = document_parse(reading->arena, name, text, strlen(text), &root, reading->error);

    if (rc == 0)
        add_layer(reading, root);
    reading->shows_nono = true;
    return rc;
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
    const char *built_in = nono_base(arena, text);
    if (strchr(text, '/') || strstr(text, ".json")) {
        const char *path = path_join(arena, path_parent(arena, chain->path), text);

        return built_in && !path_exists(path) ? read_built_in(reading, text, built_in)
                                              : read_file(reading, path, name, chain);
    }
    for (size_t i = 0; reading->config_home && i < COUNT_OF(owners); i++) {
        const char *path =
            text_printf(arena, "%s/%s/profiles/%s.json", reading->config_home, owners[i], text);

        /* A file may extend the built-in base whose name it has taken. */
        if (path_exists(path) &&
            !(built_in && strcmp(text_or_empty(path_resolve(arena, path, NULL)), chain->path) == 0))
            return read_file(reading, path, name, chain);
    }
    if (built_in)
        return read_built_in(reading, text, built_in);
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
    reading->shows_nono |= strstr(path, "/nono/profiles/") != NULL;
    if (rc == 0 && root)
        add_layer(reading, root);
    return rc;
}

static bool is_nonos(const struct reading *reading)
{
    const char *named = NULL;

    for (const struct node *layer = reading->layers; layer; layer = layer->next)
        named = node_get(layer, "dialect") ? node_text(layer, "dialect") : named;
    return named ? strcmp(named, "nono") == 0 : reading->shows_nono && !reading->profile->workspace;
}

int profile_read(struct arena *arena, const char *path, const char *config_home,
                 struct profile *profile, struct execd_error *error)
{
    struct reading reading = {arena, config_home, profile, .error = error,
                              .last_layer = &reading.layers};
    int rc = read_file(&reading, path, NULL, NULL);

    if (rc == 0 && (profile->nono = is_nonos(&reading)))
        rc = document_parse(arena, "nono's default", nono_default_base, strlen(nono_default_base),
                            &profile->root, error);
    for (struct node *layer = reading.layers, *next; rc == 0 && layer; layer = next) {
        next = layer->next;
        layer->next = NULL;
        if (profile->root)
            merge(profile->root, layer, profile->nono);
        else
            profile->root = layer;
    }
    return rc;
}
