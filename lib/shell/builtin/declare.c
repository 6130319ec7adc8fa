/* `declare`, `local`, `export` and `readonly`: their options, and which of their jobs is meant. */
#include "shell/builtin/declare.h"

#include "shell/eval/process.h"

static unsigned attributes_of(uint64_t letters)
{
    unsigned attributes = 0;

    for (unsigned i = 0; letters && VARIABLE_LETTERS[i]; i++)
        attributes |= letters & switch_bit(VARIABLE_LETTERS[i]) ? 1U << i : 0;
    return attributes;
}

static void change(const struct declaration *d, unsigned attribute, bool *has)
{
    *has = (*has || d->on & attribute) && !(d->off & attribute);
}

static int mark_functions(const struct declaration *d)
{
    int status = 0;

    if (d->on & (VARIABLE_ARRAY | VARIABLE_INTEGER | VARIABLE_NAMEREF))
        return builtin_fail(d->sh, d->call, 1, "a function cannot have that attribute");
    if (!subshell_fork(d->sh))
        return 1;
    for (char **name = d->switches.operands; *name; name++) {
        const struct symbol *symbol = symbol_find(d->sh, slice_of(*name));
        struct function *function = symbol ? symbol->function : NULL;

        if (!function) {
            status = builtin_fail(d->sh, d->call, 1, "%s: not a function", *name);
        } else if (function->readonly && d->off & VARIABLE_READONLY) {
            status = builtin_fail(d->sh, d->call, 1, "%s: readonly function", *name);
        } else if (d->on & VARIABLE_EXPORTED && strpbrk(*name, "=/")) {
            status = builtin_fail(d->sh, d->call, 1, "%s: cannot export", *name);
        } else {
            change(d, VARIABLE_EXPORTED, &function->exported);
            change(d, VARIABLE_READONLY, &function->readonly);
            change(d, VARIABLE_TRACED, &function->traced);
            d->sh->environment = NULL;
        }
    }
    return status;
}

static int dispatch(const struct declaration *d)
{
    const struct switches *switches = &d->switches;
    bool lists = !switches->count || (switch_on(switches, 'p') && d->declarer != DECLARER_MARK);

    if (switch_on(switches, 'f') || switch_on(switches, 'F'))
        return lists || !(d->on | d->off) ? listing_functions(d) : mark_functions(d);
    if (!lists)
        return attributes_apply(d);
    if (d->declarer == DECLARER_DECLARE && !switch_on(switches, 'p') && !d->on)
        return listing_everything(d->sh, d->call);
    return listing_variables(d);
}

static int declare(struct shell *sh, const struct call *call, enum declarer declarer)
{
    struct declaration d = {sh, call, declarer, .scope = scope_of_function(sh)};

    if (declarer == DECLARER_LOCAL && !d.scope)
        return builtin_fail(sh, call, 1, "can only be used in a function");
    if (!builtin_options(sh, call, "+" VARIABLE_LETTERS "fFgIp", &d.switches))
        return BUILTIN_USAGE;
    d.switches.on |= d.switches.off & switch_bit('p');
    d.on = attributes_of(d.switches.on);
    d.off = attributes_of(d.switches.off);
    if (d.on & VARIABLE_ARRAY && d.switches.count)
        d.on &= ~(unsigned)VARIABLE_NAMEREF;
    /* Each of -c, -l and -u turns the others off. */
    for (unsigned flag = VARIABLE_CAPITAL; flag <= (d.on & VARIABLE_CASED); flag <<= 1)
        d.off |= d.on & flag ? VARIABLE_CASED & ~flag : 0;
    return dispatch(&d);
}

int builtin_declare(struct shell *sh, const struct call *call)
{
    return declare(sh, call, DECLARER_DECLARE);
}

int builtin_local(struct shell *sh, const struct call *call)
{
    return declare(sh, call, DECLARER_LOCAL);
}

static int mark(struct shell *sh, const struct call *call, unsigned attribute)
{
    struct declaration d = {.sh = sh, .call = call, .declarer = DECLARER_MARK};

    if (!builtin_options(sh, call, "aAfnp", &d.switches))
        return BUILTIN_USAGE;
    d.on = attributes_of(d.switches.on) & VARIABLE_ARRAY;
    if (!switch_on(&d.switches, 'n') || !d.switches.count)
        d.on |= attribute;
    else
        d.off = attribute & VARIABLE_EXPORTED;
    return dispatch(&d);
}

int builtin_export(struct shell *sh, const struct call *call)
{
    return mark(sh, call, VARIABLE_EXPORTED);
}

int builtin_readonly(struct shell *sh, const struct call *call)
{
    return mark(sh, call, VARIABLE_READONLY);
}
