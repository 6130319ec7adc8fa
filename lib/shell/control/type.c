/* type, command -v and hash: what a name stands for. */
#include <errno.h>
#include <unistd.h>

#include "shell/control/control.h"

#define REUSABLE_HASH "builtin hash -p %s %s\n"

enum {
    BASH_BUCKETS = 256
};

enum style {
    STYLE_SENTENCE,
    STYLE_KIND,
    STYLE_PATH,     /* only files are shown */
    STYLE_REUSABLE, /* as it could be typed */
};

struct inquiry {
    enum style style;
    unsigned lookup;
    bool all, only_files;
    bool absolute; /* for what is found along PATH */
};

static void show(struct shell *sh, const struct inquiry *inquiry, const char *name,
                 const char *kind, const char *description)
{
    if (inquiry->style == STYLE_SENTENCE)
        buffer_printf(&sh->out, "%s is a %s\n", name, description);
    else if (inquiry->style != STYLE_PATH)
        buffer_printf(&sh->out, "%s\n", inquiry->style == STYLE_KIND ? kind : name);
}

static void show_alias(struct shell *sh, const struct inquiry *inquiry, const struct symbol *symbol)
{
    if (inquiry->style == STYLE_SENTENCE) {
        buffer_printf(&sh->out, "%s is aliased to `%s'\n", symbol->name, symbol->alias);
    } else if (inquiry->style == STYLE_REUSABLE) {
        buffer_printf(&sh->out, "alias %s=", symbol->name);
        quote_single(&sh->out, symbol->alias);
        buffer_append_byte(&sh->out, '\n');
    } else {
        show(sh, inquiry, symbol->name, "alias", "");
    }
}

static bool show_file(struct shell *sh, const struct inquiry *inquiry, const char *name,
                      const char *path, bool hashed)
{
    if (inquiry->style == STYLE_SENTENCE)
        buffer_printf(&sh->out, hashed ? "%s is hashed (%s)\n" : "%s is %s\n", name, path);
    else
        buffer_printf(&sh->out, "%s\n", inquiry->style == STYLE_KIND ? "file" : path);
    return true;
}

static bool show_found(struct shell *sh, const struct inquiry *inquiry, const char *name,
                       const char *path)
{
    return show_file(sh, inquiry, name, inquiry->absolute ? directory_absolute(sh, path) : path,
                     false);
}

static bool describe_internal(struct shell *sh, const struct inquiry *inquiry, const char *name)
{
    const struct symbol *symbol = symbol_find(sh, slice_of(name));
    const struct builtin *builtin = builtin_enabled(sh, name);
    bool found = symbol && symbol->alias && shell_option(sh, OPTION_EXPAND_ALIASES);

    if (found)
        show_alias(sh, inquiry, symbol);
    if ((!found || inquiry->all) && syntax_is_keyword(name)) {
        show(sh, inquiry, name, "keyword", "shell keyword");
        found = true;
    }
    if ((!found || inquiry->all) && symbol && symbol->function &&
        !(inquiry->lookup & LOOKUP_NO_FUNCTIONS)) {
        show(sh, inquiry, name, "function", "function");
        if (inquiry->style == STYLE_SENTENCE)
            print_function(sh, &sh->out, symbol);
        found = true;
    }
    if ((!found || inquiry->all) && builtin) {
        bool special = builtin->flags & BUILTIN_SPECIAL && shell_option(sh, OPTION_POSIX);

        show(sh, inquiry, name, "builtin", special ? "special shell builtin" : "shell builtin");
        found = true;
    }
    return found;
}

static bool describe(struct shell *sh, const struct inquiry *inquiry, const char *name)
{
    bool found = !inquiry->only_files && describe_internal(sh, inquiry, name);
    const char *hashed = lookup_remembered(sh, symbol_find(sh, slice_of(name)));
    const char *search = lookup_path(sh, inquiry->lookup), *rest = search, *path;

    if (found && !inquiry->all)
        return true;
    if (strchr(name, '/'))
        return (lookup_is_usable(name, X_OK) && show_file(sh, inquiry, name, name, false)) || found;
    if (hashed && !inquiry->all && !(inquiry->lookup & LOOKUP_STANDARD_PATH))
        return show_file(sh, inquiry, name, hashed, true);
    while ((!found || inquiry->all) && (path = lookup_next(sh, &rest, name, X_OK)))
        found = show_found(sh, inquiry, name, path);
    if (found || inquiry->all || shell_option(sh, OPTION_POSIX))
        return found;
    /* It is what would be tried, although it cannot run. */
    path = lookup_next(sh, &search, name, F_OK);
    return path && show_found(sh, inquiry, name, path);
}

/* Returns how many were found. */
static size_t describe_all(struct shell *sh, const struct call *call, char **names,
                           const struct inquiry *inquiry)
{
    size_t found = 0;

    for (; *names && !sh->flow; names++) {
        if (describe(sh, inquiry, *names))
            found++;
        else if (inquiry->style == STYLE_SENTENCE)
            builtin_fail(sh, call, 1, "%s: not found", *names);
    }
    return found;
}

int describe_commands(struct shell *sh, const struct call *call, const struct switches *switches,
                      unsigned lookup)
{
    bool verbose = switch_latest(switches, "vV") == 'V';
    struct inquiry inquiry = {.style = verbose ? STYLE_SENTENCE : STYLE_REUSABLE,
                              .lookup = lookup,
                              .absolute = verbose || shell_option(sh, OPTION_POSIX)};

    return switches->count && !describe_all(sh, call, switches->operands, &inquiry);
}

int builtin_type(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, "afptP", &switches))
        return BUILTIN_USAGE;
    char style = switch_latest(&switches, "ptP");
    struct inquiry inquiry = {
        .style = style == 't' ? STYLE_KIND
                 : style      ? STYLE_PATH
                              : STYLE_SENTENCE,
        .lookup = switch_on(&switches, 'f') ? LOOKUP_NO_FUNCTIONS : 0,
        .all = switch_on(&switches, 'a'),
        .only_files = switch_on(&switches, 'P'),
    };
    return describe_all(sh, call, switches.operands, &inquiry) != switches.count;
}

static void list_hashed(struct shell *sh, bool reusable)
{
    bool any = false;

    for (struct symbol **each = symbol_list_hashed(sh, BASH_BUCKETS); *each; each++) {
        const char *path = lookup_remembered(sh, *each);

        if (path && reusable)
            buffer_printf(&sh->out, REUSABLE_HASH, path, (*each)->name);
        else if (path)
            buffer_printf(&sh->out, "%s%4u\t%s\n", any ? "" : "hits\tcommand\n", (*each)->hits,
                          path);
        any |= path != NULL;
    }
    if (!any && !reusable && !shell_option(sh, OPTION_POSIX))
        buffer_append_string(&sh->out, "hash: hash table empty\n");
}

static bool hash_name(struct shell *sh, const struct switches *switches, const char *name)
{
    struct symbol *symbol = symbol_intern(sh, slice_of(name));
    const char *path = lookup_remembered(sh, symbol), *search = lookup_path(sh, 0);

    if (switch_on(switches, 't')) {
        symbol->hits += path != NULL;
        if (path && switch_on(switches, 'l'))
            buffer_printf(&sh->out, REUSABLE_HASH, path, name);
        else if (path && switches->count > 1)
            buffer_printf(&sh->out, "%s\t%s\n", name, path);
        else if (path)
            buffer_printf(&sh->out, "%s\n", path);
        return path;
    }
    if (switch_on(switches, 'd')) {
        lookup_remember(sh, symbol, NULL);
        return path;
    }
    if (strchr(name, '/') ||
        (!switches->values[0] && (symbol->function || builtin_enabled(sh, name))))
        return true;
    path = switches->values[0] ? switches->values[0] : lookup_next(sh, &search, name, X_OK);
    lookup_remember(sh, symbol, path);
    return path;
}

int builtin_hash(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int status = 0;

    if (!builtin_options(sh, call, "p:dlrt", &switches))
        return BUILTIN_USAGE;
    if (!switches.count && (switch_on(&switches, 'd') || switch_on(&switches, 't')))
        return builtin_fail(sh, call, 1, "a name is required");
    if (!shell_option(sh, OPTION_HASHALL))
        return builtin_fail(sh, call, 1, "hashing disabled");
    if (switches.values[0] && !shell_allows(sh, switches.values[0]))
        return 1;
    if (switches.values[0] && switches.count && directory_exists(switches.values[0]))
        return builtin_fail(sh, call, 1, "%s: %s", switches.values[0], strerror(EISDIR));
    if (!subshell_fork(sh))
        return 0;
    if (switch_on(&switches, 'r'))
        sh->path_epoch++;
    else if (!switches.count)
        list_hashed(sh, switch_on(&switches, 'l'));
    for (char **name = switches.operands; *name; name++) {
        if (!hash_name(sh, &switches, *name))
            status = builtin_fail(sh, call, 1, "%s: not found", *name);
    }
    return status;
}
