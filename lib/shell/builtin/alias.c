#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

static void print_alias(struct shell *sh, const struct switches *switches,
                        const struct symbol *symbol)
{
    if (switch_on(switches, 'p') || !shell_option(sh, OPTION_POSIX))
        buffer_append_string(&sh->out, symbol->name[0] == '-' ? "alias -- " : "alias ");
    buffer_printf(&sh->out, "%s=", symbol->name);
    quote_single(&sh->out, symbol->alias);
    buffer_append_byte(&sh->out, '\n');
}

/* NULL removes it. */
static bool set_alias(struct shell *sh, struct symbol *symbol, const char *text)
{
    if (!subshell_fork(sh))
        return false;
    symbol_set_alias(sh, symbol, text);
    return true;
}

static struct symbol *find_alias(struct shell *sh, const struct call *call, const char *name)
{
    struct symbol *symbol = symbol_find(sh, slice_of(name));

    if (symbol && symbol->alias)
        return symbol;
    builtin_fail(sh, call, 1, "%s: not found", name);
    return NULL;
}

int builtin_alias(struct shell *sh, const struct call *call)
{
    struct switches switches;
    bool ok = true;

    if (!builtin_options(sh, call, "p", &switches))
        return BUILTIN_USAGE;
    if (!switches.count || switch_on(&switches, 'p')) {
        for (struct symbol **each = symbol_list(sh); *each; each++) {
            if ((*each)->alias)
                print_alias(sh, &switches, *each);
        }
    }
    for (char **word = switches.operands; *word && !sh->flow; word++) {
        struct slice name = {*word, strcspn(*word, "=")};
        const struct symbol *symbol;

        if (name.length && name.data[name.length]) {
            ok &= strcspn(*word, " \t\n|&;()<>'\"\\`$/") < name.length
                      ? builtin_fail(sh, call, 0, "`%.*s': invalid alias name", (int)name.length,
                                     *word)
                      : set_alias(sh, symbol_intern(sh, name), *word + name.length + 1);
        } else if ((symbol = find_alias(sh, call, *word))) {
            print_alias(sh, &switches, symbol);
        } else {
            ok = false;
        }
    }
    return !ok;
}

int builtin_unalias(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct symbol *symbol;
    bool ok = true;

    if (!builtin_options(sh, call, "a", &switches))
        return BUILTIN_USAGE;
    if (switch_on(&switches, 'a')) {
        for (symbol = sh->symbols; symbol && sh->alias_count && ok; symbol = symbol->next)
            ok = set_alias(sh, symbol, NULL);
        return !ok;
    }
    if (!switches.count)
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: unalias [-a] name [name ...]");
    for (char **name = switches.operands; *name && !sh->flow; name++)
        ok &= (symbol = find_alias(sh, call, *name)) && set_alias(sh, symbol, NULL);
    return !ok;
}
