/* What a declaration does to each variable that it names. */
#include "shell/builtin/declare.h"
#include "shell/eval/process.h"

struct operand {
    struct symbol *symbol;
    const char *subscript; /* NULL if it has none, like the next two */
    const char *value;
    const struct literal *literal;
    bool append;
};

static bool refuse(const struct declaration *d, const char *subject, const char *problem)
{
    return builtin_fail(d->sh, d->call, 0, "%.200s: %s", subject, problem);
}

static bool parse_operand(const struct declaration *d, const char *text, struct operand *operand)
{
    size_t name = syntax_name_length(text), length = text[name] == '[' ? place_length(text) : name;
    bool append = text[length] == '+';

    if (!name || (text[length] && text[length + append] != '=') ||
        (length > name && d->declarer == DECLARER_MARK)) {
        builtin_fail(d->sh, d->call, 1, "`%.200s': not a valid identifier", text);
        return false;
    }
    *operand = (struct operand){
        .symbol = symbol_intern(d->sh, (struct slice){text, name}),
        .value = text[length] ? text + length + append + 1 : NULL,
        .append = append,
    };
    if (length > name)
        operand->subscript =
            memory_copy(&d->sh->scratch, (struct slice){text + name + 1, length - name - 2});
    return true;
}

static bool makes_local(const struct declaration *d)
{
    return d->scope && !switch_on(&d->switches, 'g');
}

/* A subshell cannot take back a change to the list of a scope from outside it. */
static bool may_change(struct shell *sh, const struct scope *scope)
{
    return scope->epoch == sh->epoch || subshell_fork(sh);
}

static void copy_value(struct shell *sh, struct variable *to, const struct variable *from)
{
    variable_clear(sh, to);
    if (from->array)
        to->array = array_copy(from->array);
    else if (from->text)
        variable_store(sh, to, (struct slice){from->text, from->length}, false);
}

static struct variable *make_local(const struct declaration *d, struct symbol *symbol)
{
    struct variable *outer = symbol->variable;
    const struct scope *scope = outer->scope;

    if (scope == d->scope)
        return outer;
    if (!scope && outer->flags & VARIABLE_READONLY) {
        refuse(d, symbol->name, "readonly variable");
        return NULL;
    }
    /* What was assigned before `eval` becomes the local, and ends with the `eval`. */
    if (scope && scope->sealed && scope->depth > d->scope->depth) {
        variable_touch(d->sh, outer);
        outer->flags |= VARIABLE_ADOPTED;
        return outer;
    }
    if (!may_change(d->sh, d->scope))
        return NULL;
    struct variable *local = scope_bind(d->sh, d->scope, symbol);
    /* Unless it is to be an array, it keeps a value that was assigned before a command's name. */
    if ((scope && scope->temporary && !(d->on & VARIABLE_ARRAY)) || switch_on(&d->switches, 'I') ||
        shell_option(d->sh, OPTION_LOCALVAR_INHERIT)) {
        copy_value(d->sh, local, outer);
        local->flags |= outer->flags & (VARIABLE_DECLARED - 1) & ~(unsigned)VARIABLE_NAMEREF;
    }
    /* What was assigned before the function's name is not left beneath. */
    if (scope && scope == d->scope->outer && scope->temporary && !scope->sealed &&
        !variable_unset(d->sh, outer))
        return NULL;
    if (symbol->special == SPECIAL_OPTIND)
        d->sh->state.getopts_offset = 0;
    return local;
}

/* `NAME=VALUE export NAME` makes the assignment last, as does an `export` in a function so called.
 */
static struct variable *outlive_command(const struct declaration *d, struct variable *variable)
{
    struct variable *outer = variable->shadowed;

    if (!variable->scope || !variable->scope->temporary || variable->scope->sealed ||
        !(d->on & (VARIABLE_EXPORTED | VARIABLE_READONLY)) || outer->flags & VARIABLE_ARRAY)
        return variable;
    copy_value(d->sh, outer, variable);
    outer->flags |= VARIABLE_DECLARED | VARIABLE_EXPORTED | (variable->flags & VARIABLE_ARRAY);
    return variable_unset(d->sh, variable) ? outer : NULL;
}

static bool find_target(const struct declaration *d, const struct operand *operand,
                        struct place *place)
{
    struct symbol *symbol = operand->symbol;
    struct variable *variable = makes_local(d) ? make_local(d, symbol)
                                : switch_on(&d->switches, 'g')
                                    ? &symbol->global
                                    : outlive_command(d, symbol->variable);

    if (variable && d->off & VARIABLE_NAMEREF && !makes_local(d))
        variable = variable_last_reference(d->sh, variable);
    *place = (struct place){.variable = variable};
    if (!variable || !(variable->flags & VARIABLE_NAMEREF) || (d->on | d->off) & VARIABLE_NAMEREF)
        return variable != NULL;
    if (!place_follow(d->sh, variable, place))
        return false;

    if (makes_local(d) && place->variable->symbol != symbol)
        place->variable = make_local(d, place->variable->symbol);
    return place->variable != NULL;
}

static bool check_reference(const struct declaration *d, const struct operand *operand,
                            const struct variable *variable)
{
    const char *name = operand->symbol->name;
    const char *target = operand->value ? operand->value : variable->text;

    if (operand->subscript || operand->literal || variable->flags & VARIABLE_ARRAY)
        return refuse(d, name, "reference variable cannot be an array");
    if (target && operand->append && variable->text)
        target = memory_checked(arena_printf(&d->sh->scratch, "%s%s", variable->text, target));
    if (!target)
        return true;
    if (!place_is_valid(target))
        return builtin_fail(d->sh, d->call, 0, "`%.200s': invalid variable name for name reference",
                            target);
    return variable->scope ||
           !slice_equal(slice_of(name), (struct slice){target, syntax_name_length(target)}) ||
           refuse(d, name, "nameref variable self references not allowed");
}

/* `export` and `readonly` make an array only of what they assign to. */
static unsigned kind_of(const struct declaration *d, const struct operand *operand)
{
    return d->declarer == DECLARER_MARK && !operand->value ? 0 : d->on & VARIABLE_ARRAY;
}

static bool check_change(const struct declaration *d, const struct operand *operand,
                         const struct variable *variable)
{
    const char *name = variable->symbol->name;
    unsigned flags = variable->flags, kind = kind_of(d, operand);

    /* Options that contradict each other fail as they would one after the other. */
    if (!(flags & VARIABLE_ARRAY))
        flags |= kind & VARIABLE_ASSOCIATIVE ? VARIABLE_ASSOCIATIVE : kind;

    if (d->on & VARIABLE_NAMEREF && !check_reference(d, operand, variable))
        return false;
    if (flags & VARIABLE_READONLY &&
        (operand->value || d->off & (VARIABLE_READONLY | (flags & VARIABLE_NAMEREF))))
        return refuse(d, name, "readonly variable");
    if (d->off & flags & VARIABLE_ARRAY)
        return refuse(d, name, "cannot destroy array variables in this way");
    if (flags & VARIABLE_ARRAY && kind & ~flags)
        return refuse(d, name,
                      flags & VARIABLE_INDEXED ? "cannot convert indexed to associative array"
                                               : "cannot convert associative to indexed array");
    if (operand->subscript && operand->literal)
        return refuse(d, name, "cannot assign list to array member");
    return true;
}

/* All but read-only, which has to wait for the value. */
static void set_attributes(const struct declaration *d, const struct operand *operand,
                           struct variable *variable)
{
    unsigned on = d->on & ~(unsigned)(VARIABLE_ARRAY | VARIABLE_READONLY);
    unsigned kind = kind_of(d, operand);

    variable_touch(d->sh, variable);
    if (d->declarer != DECLARER_MARK && !(variable->flags & VARIABLE_DECLARED) && !kind &&
        shell_option(d->sh, OPTION_ALLEXPORT))
        on |= VARIABLE_EXPORTED;
    if ((kind || operand->subscript) && !(variable->flags & VARIABLE_ARRAY)) {
        variable->flags &= ~(unsigned)VARIABLE_NAMEREF;
        variable->flags |= kind & VARIABLE_ASSOCIATIVE ? VARIABLE_ASSOCIATIVE : VARIABLE_INDEXED;
        if (variable->text)
            variable_array(d->sh, variable, false);
    }
    if (on & VARIABLE_NAMEREF)
        variable->flags &= ~(unsigned)(VARIABLE_INTEGER | VARIABLE_CASED);
    if (on & VARIABLE_CASED && variable_has_value(variable))
        on |= VARIABLE_UNCASED;
    if (on || d->off) {
        variable->flags |= on;
        variable_changed(d->sh, variable);
        variable->flags &= ~d->off;
    }
    if (d->declarer != DECLARER_MARK || d->on)
        variable->flags |= VARIABLE_DECLARED;
}

/* A value in parentheses is an array literal if it goes to an array, however it was quoted. */
static bool spells_literal(const struct declaration *d, const struct operand *operand,
                           const struct variable *variable)
{
    const char *value = operand->value;

    return value[0] == '(' && value[strlen(value) - 1] == ')' &&
           (d->on & VARIABLE_ARRAY || (variable->flags & VARIABLE_ARRAY && !operand->subscript &&
                                       d->declarer != DECLARER_MARK));
}

static bool assign(const struct declaration *d, const struct operand *operand, struct place *place)
{
    struct shell *sh = d->sh;
    struct variable *variable = place->variable;
    struct literal literal;

    if (operand->literal)
        return literal_assign(sh, variable, operand->literal, operand->append);
    if (d->on & VARIABLE_NAMEREF) {
        variable_store(sh, variable, slice_of(operand->value), operand->append);
        variable_changed(sh, variable);
        return true;
    }
    if (spells_literal(d, operand, variable)) {
        const struct word *word = expand_parse(sh, operand->value, parser_whole_array);

        return word &&
               literal_expand(sh, word->elements, variable->flags & VARIABLE_ASSOCIATIVE,
                              &literal) &&
               literal_assign(sh, variable, &literal, operand->append);
    }
    return (!operand->subscript || place_subscript_text(sh, place, operand->subscript)) &&
           place_set(sh, place, slice_of(operand->value), operand->append);
}

static bool declare_operand(const struct declaration *d, const struct operand *operand)
{
    struct place place;

    if (!find_target(d, operand, &place))
        return false;
    if (place.subscripted && d->declarer == DECLARER_MARK && !operand->value)
        return !refuse(d, operand->symbol->name, "an element cannot have that attribute");
    if (!check_change(d, operand, place.variable)) {
        if (operand->literal && !makes_local(d))
            return shell_unwind(d->sh, FLOW_ABANDON, 1);
        /* `export` and `readonly` mark a variable that they cannot assign to. */
        if (d->declarer == DECLARER_MARK) {
            set_attributes(d, &(struct operand){0}, place.variable);
            place.variable->flags |= d->on & VARIABLE_READONLY;
            d->sh->grave = true;
        }
        return false;
    }
    if (d->declarer == DECLARER_MARK && operand->value && !operand->literal &&
        shell_option(d->sh, OPTION_XTRACE))
        trace_assignment(
            d->sh, &(struct assignment){.source = operand->symbol->name, .append = operand->append},
            operand->value);
    set_attributes(d, operand, place.variable);
    bool ok = !operand->value || assign(d, operand, &place);
    place.variable->flags |= d->on & ~d->off & VARIABLE_READONLY;
    /* `set -a` has exported it again. */
    if (d->declarer == DECLARER_MARK)
        place.variable->flags &= ~d->off;
    return ok;
}

/* `local -` */
static bool save_options(const struct declaration *d)
{
    size_t size = sizeof(d->sh->state.options);

    if (!may_change(d->sh, d->scope))
        return false;
    if (!d->scope->saved_options)
        d->scope->saved_options = memcpy(memory_checked(malloc(size)), d->sh->state.options, size);
    return true;
}

static bool will_be_associative(const struct declaration *d, struct symbol *symbol)
{
    struct place place;

    return d->on & VARIABLE_ASSOCIATIVE ||
           ((!makes_local(d) || symbol->variable->scope == d->scope) &&
            place_find(d->sh, symbol, &place) && place.variable->flags & VARIABLE_ASSOCIATIVE);
}

/* `array` is the word, if it is a literal. */
static bool declare_word(const struct declaration *d, const char *text, const struct word *array)
{
    struct operand operand;
    struct literal literal;

    if (text[0] == '-' && !text[1] && d->declarer == DECLARER_LOCAL)
        return save_options(d);
    if (!parse_operand(d, text, &operand) ||
        (array &&
         !literal_expand(d->sh, array->elements, will_be_associative(d, operand.symbol), &literal)))
        return false;
    operand.literal = array ? &literal : NULL;
    return declare_operand(d, &operand);
}

int attributes_apply(const struct declaration *d)
{
    const struct call *call = d->call;
    size_t first = call->count - d->switches.count;
    bool ok = true;

    /* bash assigns literals while it expands the words, with the attributes that shape a value. The
     * builtin then gets only their names. */
    for (size_t i = first; call->arrays && i < call->count && !d->sh->flow; i++) {
        struct declaration early = *d;

        early.on &= VARIABLE_INTEGER | VARIABLE_CASED |
                    (d->on & VARIABLE_ASSOCIATIVE ? VARIABLE_ASSOCIATIVE : VARIABLE_INDEXED);
        early.off &= VARIABLE_INTEGER | VARIABLE_CASED;
        ok &= !call->arrays[i] || declare_word(&early, call->argv[i], call->arrays[i]);
    }
    for (size_t i = first, assigned = ok; i < call->count && !d->sh->flow; i++) {
        struct slice name = {call->argv[i], syntax_name_length(call->argv[i])};

        if (!call->arrays || !call->arrays[i])
            ok &= declare_word(d, call->argv[i], NULL);
        else if (assigned)
            ok &= declare_word(d, memory_copy(&d->sh->scratch, name), NULL);
    }
    return !ok || d->sh->flow;
}
