#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

bool builtin_clear(struct shell *sh, const char *name)
{
    struct variable *variable = variable_named(sh, name);

    if (!variable_is_writable(sh, variable))
        return false;
    variable_clear(sh, variable);
    variable_changed(sh, variable);
    return true;
}

static bool unset_function(struct shell *sh, const struct call *call, const char *name)
{
    struct symbol *symbol = symbol_find(sh, slice_of(name));

    if (!symbol || !symbol->function)
        return true;
    if (symbol->function->readonly)
        return builtin_fail(sh, call, 0, "%s: cannot unset: readonly function", name);
    if (!subshell_fork(sh))
        return false;
    function_remove(sh, symbol);
    return true;
}

/* Whether the command has a word that starts with the unquoted `NAME[`. As in bash, the key in such
 * a word is not expanded a second time. */
static bool is_spelled_out(const struct shell *sh, struct slice start)
{
    const struct node *node = sh->command;

    for (const struct word *word = node && node->kind == NODE_SIMPLE ? node->simple.words : NULL;
         word; word = word->next) {
        if (strncmp(word->source, start.data, start.length) == 0)
            return true;
    }
    return false;
}

static bool find_key(struct shell *sh, const char *name, struct place *place)
{
    struct slice start = {name, syntax_name_length(name) + 1}, key;

    if (name[start.length - 1] != '[' || !is_spelled_out(sh, start))
        return false;
    key = slice_from(slice_of(name), start.length);
    if (key.length < 2 || key.data[--key.length] != ']' ||
        !place_find(sh, symbol_intern(sh, (struct slice){name, start.length - 1}), place))
        return false;
    place->key.key = memory_copy(&sh->scratch, key);
    place->subscripted = true;
    return place->variable->flags & VARIABLE_ASSOCIATIVE;
}

/* Without options, a name that is no variable's is a function's. */
static bool unset(struct shell *sh, const struct call *call, const struct switches *switches,
                  const char *name)
{
    struct place place;

    if (switch_on(switches, 'f'))
        return unset_function(sh, call, name);
    if (find_key(sh, name, &place))
        return place_unset(sh, &place);
    if (!place_is_valid(name))
        return switches->on ? builtin_fail(sh, call, 0, "`%s': not a valid identifier", name)
                            : unset_function(sh, call, name);
    size_t length = syntax_name_length(name);
    struct variable *variable = symbol_intern(sh, (struct slice){name, length})->variable;
    variable->symbol->missed = true;
    if (!(variable->flags & VARIABLE_DECLARED))
        return switches->on || unset_function(sh, call, name);
    if (switch_on(switches, 'n'))
        return !(variable->flags & (VARIABLE_NAMEREF | VARIABLE_READONLY)) ||
               place_unset(sh, &(struct place){.variable = variable});
    /* A nameref to an element stands for that, whatever subscript follows. */
    if (variable->flags & VARIABLE_NAMEREF && name[length] &&
        place_find(sh, variable->symbol, &place) && place.subscripted)
        return place_unset(sh, &place);
    return place_parse(sh, name, &place) && place_unset(sh, &place);
}

int builtin_unset(struct shell *sh, const struct call *call)
{
    struct switches switches;
    bool ok = true;

    if (!builtin_options(sh, call, "fnv", &switches))
        return BUILTIN_USAGE;
    if (switch_on(&switches, 'f') && switch_on(&switches, 'v'))
        return builtin_fail(sh, call, 1, "cannot simultaneously unset a function and a variable");
    for (char **name = switches.operands; *name && !sh->flow; name++)
        ok &= unset(sh, call, &switches, *name);
    return !ok;
}
