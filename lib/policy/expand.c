/* Turns the paths that a profile writes into the host's. */
#include <stdlib.h>
#include <unistd.h>

#include "policy/loader.h"
#include "policy/variables.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const char *const known_variables[] = {
    "WORKDIR",         "HOME",          "TMPDIR",         "UID",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
    "XDG_RUNTIME_DIR", "NONO_CONFIG",   "NONO_PACKAGES",  NULL,
};

const char *loader_path_variable(const char *name)
{
    const char *value = variables_get(name);

    return value && *value == '/' ? value : NULL;
}

static const char *workdir(struct loader *loader, enum expansion expansion)
{
    if (loader->policy->workdir || expansion == EXPAND_DENIAL || expansion == EXPAND_VALUE)
        return loader->policy->workdir ? loader->policy->workdir : loader->cwd;
    /* An option may grant this directory after all; the floor's come first. */
    if (loader->cwd && !(wishes_access(&loader->sets[POLICY_FLOOR], loader->cwd) & POLICY_READ))
        list_add_new(loader->arena, &loader->notes,
                     text_printf(loader->arena,
                                 "no workdir is granted, since %s holds more than a project; run "
                                 "in a project's directory, or grant this one with --workdir %s",
                                 loader->cwd, loader->cwd));
    return NULL;
}

static const char *known_value(struct loader *loader, const char *name, enum expansion expansion)
{
    static const char *const under_home[] = {
        "XDG_CONFIG_HOME=.config",
        "XDG_DATA_HOME=.local/share",
        "XDG_STATE_HOME=.local/state",
        "XDG_CACHE_HOME=.cache",
        NULL,
    };
    struct arena *arena = loader->arena;

    if (strcmp(name, "WORKDIR") == 0)
        return workdir(loader, expansion);
    if (strcmp(name, "HOME") == 0)
        return loader->home;
    if (strcmp(name, "UID") == 0)
        return text_printf(arena, "%u", (unsigned)geteuid());
    if (text_after(name, "NONO_")) {
        const char *above = known_value(loader, "XDG_CONFIG_HOME", expansion);
        bool packages = strcmp(name, "NONO_PACKAGES") == 0;

        return above ? path_join(arena, above, packages ? "nono/packages" : "nono") : NULL;
    }
    if (loader_path_variable(name))
        return loader_path_variable(name);
    if (strcmp(name, "TMPDIR") == 0)
        return "/tmp";
    const char *usual = texts_value(under_home, name);
    if (usual)
        return loader->home ? path_join(arena, loader->home, usual) : NULL;
    return text_printf(arena, "/run/user/%u", (unsigned)geteuid());
}

/* The value of the variable that `*text` starts with, which is moved past it. */
static const char *take_variable(struct loader *loader, const char **text, const struct node *node,
                                 enum expansion expansion)
{
    const char *start = *text;
    bool braced = start[1] == '{';
    size_t length = strspn(start + 1 + braced, NAME_BYTES);

    if (length == 0 || (braced && start[length + 2] != '}')) {
        ++*text;
        return "$";
    }
    const char *name = text_copy(loader->arena, start + 1 + braced, length);
    *text += length + (braced ? 3 : 1);
    if (texts_have(known_variables, name))
        return known_value(loader, name, expansion);
    if (expansion == EXPAND_VALUE)
        return text_copy(loader->arena, start, (size_t)(*text - start));
    if (expansion != EXPAND_ANY)
        loader_fail(loader, node, "unknown variable $%s%s", name,
                    schema_suggest(loader->arena, name, known_variables));
    const char *value = variables_get(name);
    return value && *value ? value : NULL;
}

const char *loader_expand(struct loader *loader, const char *text, const struct node *node,
                          enum expansion expansion)
{
    struct arena *arena = loader->arena;
    struct list parts = {0};

    if (text[0] == '~' && (!text[1] || text[1] == '/')) {
        if (!loader->home)
            return NULL;
        list_add(arena, &parts, loader->home);
        text++;
    } else if (expansion != EXPAND_VALUE && (!*text || *text == '~')) {
        loader_fail(loader, node,
                    *text ? "only ~ and ~/ expand; write the path out" : "a path cannot be empty");
    }
    while (*text) {
        size_t length = strcspn(text, "$");
        const char *part =
            length ? text_copy(arena, text, length) : take_variable(loader, &text, node, expansion);

        if (!part)
            return NULL;
        list_add(arena, &parts, part);
        text += length;
    }
    text = texts_join(arena, list_texts(&parts), "");
    if (*text == '/' || expansion == EXPAND_VALUE)
        return text;
    const char *base = workdir(loader, expansion);
    return base ? path_join(arena, base, text) : NULL;
}
