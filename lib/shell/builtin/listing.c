/* Prints variables and functions as commands that would make them again. */
#include "shell/builtin/declare.h"
#include "shell/eval/eval.h"

/* NULL if the name has none. A computed value is brought up to date if it is `asked` for. */
static const struct variable *variable_of(struct shell *sh, const struct symbol *symbol, bool asked)
{
    struct variable *variable = symbol && syntax_is_name(symbol->name) ? symbol->variable : NULL;

    if (variable && variable->flags & VARIABLE_DYNAMIC &&
        (asked || variable->flags & (VARIABLE_ARRAY | VARIABLE_READONLY)))
        special_refresh(sh, variable);
    /* A list leaves out what was assigned for this command alone. */
    if (variable && !asked && variable->scope && variable->scope == scope_of_builtin(sh))
        variable = variable->shadowed;
    return variable && variable->flags & VARIABLE_DECLARED ? variable : NULL;
}

static void print_value(struct shell *sh, const struct variable *variable, enum quote_style style)
{
    buffer_append_string(&sh->out, variable->symbol->name);
    if (variable_has_value(variable))
        buffer_append_byte(&sh->out, '=');
    if (variable->array)
        quote_array(sh, &sh->out, variable->array);
    else if (variable->text && (*variable->text || style == QUOTE_DOUBLE))
        quote_text(sh, &sh->out, variable->text, style);
    buffer_append_byte(&sh->out, '\n');
}

static void print_variable(const struct declaration *d, const struct variable *variable)
{
    struct shell *sh = d->sh;

    if (d->declarer == DECLARER_MARK && shell_option(sh, OPTION_POSIX)) {
        buffer_printf(&sh->out, "%s %s", d->call->argv[0],
                      variable->flags & VARIABLE_INDEXED       ? "-a "
                      : variable->flags & VARIABLE_ASSOCIATIVE ? "-A "
                                                               : "");
        print_value(sh, variable, QUOTE_DOUBLE);
    } else {
        quote_declaration(sh, &sh->out, variable);
        buffer_append_byte(&sh->out, '\n');
    }
}

/* It has to be the kind of array asked for, and have any of the other attributes. */
static bool is_wanted(const struct declaration *d, const struct variable *variable)
{
    unsigned kind = d->on & VARIABLE_ARRAY, others = d->on & ~kind;

    if (d->declarer == DECLARER_LOCAL)
        return variable->scope == d->scope;
    return (!kind || variable->flags & kind) && (!others || variable->flags & others);
}

int listing_variables(const struct declaration *d)
{
    struct shell *sh = d->sh;
    const struct variable *variable;
    int status = 0;

    for (char **name = d->switches.operands; *name && builtin_drain(sh, d->call); name++) {
        variable = variable_of(sh, symbol_intern(sh, slice_of(*name)), true);
        if (variable && (d->declarer != DECLARER_LOCAL || variable->scope == d->scope))
            print_variable(d, variable);
        else
            status = builtin_fail(sh, d->call, 1, "%s: not found", *name);
    }
    if (d->switches.count)
        return status;
    if (d->declarer == DECLARER_LOCAL && d->scope->saved_options)
        buffer_append_string(&sh->out, "local -\n");
    for (struct symbol **each = symbol_list(sh); *each; each++) {
        if ((variable = variable_of(sh, *each, false)) && is_wanted(d, variable))
            print_variable(d, variable);
        if (!builtin_drain(sh, d->call))
            return 1;
    }
    return 0;
}

static unsigned function_attributes(const struct function *function)
{
    return (function->readonly ? VARIABLE_READONLY : 0U) |
           (function->traced ? VARIABLE_TRACED : 0U) |
           (function->exported ? VARIABLE_EXPORTED : 0U);
}

static void show_function(const struct declaration *d, const struct symbol *symbol)
{
    struct buffer *out = &d->sh->out;
    struct variable attributes = {.flags = function_attributes(symbol->function)};
    bool names_only = switch_on(&d->switches, 'F');

    if (!names_only)
        print_function(d->sh, out, symbol);
    if (d->switches.count && !switch_on(&d->switches, 'p')) {
        if (names_only && shell_option(d->sh, OPTION_EXTDEBUG))
            buffer_printf(out, "%s %u %s\n", symbol->name, symbol->function->line,
                          symbol->function->source ? symbol->function->source : "environment");
        else if (names_only)
            buffer_printf(out, "%s\n", symbol->name);
    } else if (names_only || attributes.flags) {
        buffer_append_string(out, "declare -f");
        quote_attributes(out, &attributes);
        buffer_printf(out, " %s\n", symbol->name);
    }
}

int listing_functions(const struct declaration *d)
{
    int status = 0;

    for (char **name = d->switches.operands; *name; name++) {
        const struct symbol *symbol = symbol_find(d->sh, slice_of(*name));

        if (symbol && symbol->function)
            show_function(d, symbol);
        else if (strchr(*name, '='))
            return builtin_fail(d->sh, d->call, 1, "cannot use `-f' to make functions");
        else
            status = switch_on(&d->switches, 'p')
                         ? builtin_fail(d->sh, d->call, 1, "%s: not found", *name)
                         : 1;
    }
    if (d->switches.count)
        return status;
    for (struct symbol **each = symbol_list(d->sh); *each; each++) {
        if ((*each)->function && (!d->on || d->on & function_attributes((*each)->function)))
            show_function(d, *each);
    }
    return 0;
}

int listing_everything(struct shell *sh, const struct call *call)
{
    struct symbol **symbols = symbol_list(sh);

    for (struct symbol **each = symbols; *each; each++) {
        const struct variable *variable = variable_of(sh, *each, false);

        if (variable && variable_has_value(variable))
            print_value(sh, variable,
                        shell_option(sh, OPTION_POSIX) ? QUOTE_TRACE : QUOTE_IF_NEEDED);
        if (!builtin_drain(sh, call))
            return 1;
    }
    for (struct symbol **each = symbols; *each && !shell_option(sh, OPTION_POSIX); each++) {
        if ((*each)->function)
            print_function(sh, &sh->out, *each);
    }
    return 0;
}
