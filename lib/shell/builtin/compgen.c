/* As much of `compgen` as scripts use outside completion: it lists names, or what a glob matches.
 */
#include <dirent.h>
#include <unistd.h>

#include "shell/eval/eval.h"
#include "shell/expand/expansion.h"

#define COMPGEN_LETTERS "A:G:abcekv"
#define REFUSED_LETTERS "dfgjsuoCFPSWX"
enum {
    VALUE_ACTION,
    VALUE_GLOB,
};

struct listing {
    struct shell *sh;
    struct slice prefix;
    bool any;
};

static void offer(struct listing *listing, const char *name)
{
    if (strncmp(name, listing->prefix.data, listing->prefix.length) == 0) {
        buffer_printf(&listing->sh->out, "%s\n", name);
        listing->any = true;
    }
}

static void list_aliases(struct listing *listing)
{
    for (struct symbol **each = symbol_list(listing->sh); *each; each++) {
        if ((*each)->alias)
            offer(listing, (*each)->name);
    }
}

static void list_functions(struct listing *listing)
{
    for (struct symbol **each = symbol_list(listing->sh); *each; each++) {
        if ((*each)->function)
            offer(listing, (*each)->name);
    }
}

/* Those with a value and any of these flags. */
static void list_flagged(struct listing *listing, unsigned flags)
{
    for (struct symbol **each = symbol_list(listing->sh); *each; each++) {
        const struct variable *variable = (*each)->variable;

        if (variable->flags & flags && syntax_is_name((*each)->name) && variable_is_set(variable))
            offer(listing, (*each)->name);
    }
}

static void list_arrays(struct listing *listing)
{
    list_flagged(listing, VARIABLE_INDEXED);
}

static void list_exported(struct listing *listing)
{
    list_flagged(listing, VARIABLE_EXPORTED);
}

static void list_variables(struct listing *listing)
{
    list_flagged(listing, VARIABLE_DECLARED);
}

static void list_builtins(struct listing *listing)
{
    const struct builtin *builtin;

    for (size_t i = 0; (builtin = builtin_at(i)); i++) {
        if (!(builtin->flags & BUILTIN_REFUSED))
            offer(listing, builtin->name);
    }
}

static void list_keywords(struct listing *listing)
{
    for (size_t i = 0; syntax_keyword_at(i); i++)
        offer(listing, syntax_keyword_at(i));
}

static void list_programs(struct listing *listing, const char *directory)
{
    DIR *stream = opendir(directory);

    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        const char *path = directory;

        if (lookup_next(listing->sh, &path, entry->d_name, X_OK))
            offer(listing, entry->d_name);
    }
    closedir(stream);
}

static void list_commands(struct listing *listing)
{
    struct shell *sh = listing->sh;

    list_aliases(listing);
    list_keywords(listing);
    list_functions(listing);
    list_builtins(listing);
    for (const char *path = lookup_path(sh, 0); path;)
        list_programs(listing, memory_copy(&sh->scratch, lookup_next_directory(sh, &path)));
}

/* In the order in which bash lists them. */
static const struct action {
    char name[9];
    char letter;
    void (*list)(struct listing *);
} actions[] = {
    {"alias", 'a', list_aliases},      {"arrayvar", 0, list_arrays},
    {"builtin", 'b', list_builtins},   {"export", 'e', list_exported},
    {"function", 0, list_functions},   {"keyword", 'k', list_keywords},
    {"variable", 'v', list_variables}, {"command", 'c', list_commands},
};

static void list_paths(struct listing *listing, const char *pattern)
{
    struct shell *sh = listing->sh;
    size_t base = sh->fields.length;
    struct fields paths;

    glob_expand(sh, slice_of(pattern), shell_option(sh, OPTION_EXTGLOB));
    expand_collect(sh, base, &paths);
    listing->prefix.length = 0;
    for (size_t i = 0; i < paths.count; i++)
        offer(listing, paths.values[i]);
}

static bool is_supported(struct shell *sh, const struct call *call, const struct switches *switches)
{
    const char *name = switches->values[VALUE_ACTION];
    char letter = switch_latest(switches, REFUSED_LETTERS);
    size_t named = 0;

    if (letter)
        return shell_refuse(sh, "compgen -%c is not supported", letter);
    for (char **word = call->argv; word < switches->operands; word++)
        named += **word == '-' && strchr(*word, 'A');
    if (named > 1)
        return shell_refuse(sh, "compgen: more than one -A is not supported");
    for (size_t i = 0; name && i < COUNT_OF(actions); i++) {
        if (strcmp(name, actions[i].name) == 0)
            return true;
    }
    return !name || shell_refuse(sh, "compgen -A %.200s is not supported", name);
}

int builtin_compgen(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, COMPGEN_LETTERS REFUSED_LETTERS, &switches) ||
        !is_supported(sh, call, &switches))
        return BUILTIN_USAGE;
    struct listing listing = {sh, slice_of(switches.count ? switches.operands[0] : ""), false};
    const char *name = switches.values[VALUE_ACTION];
    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        if ((action->letter && switch_on(&switches, action->letter)) ||
            (name && strcmp(name, action->name) == 0))
            action->list(&listing);
    }
    if (switches.values[VALUE_GLOB])
        list_paths(&listing, switches.values[VALUE_GLOB]);
    return switches.on && !listing.any;
}
