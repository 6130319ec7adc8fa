/* Reads and assigns variables as a script does: through namerefs, and by their attributes. */
#include "shell/eval/eval.h"
#include "shell/expand/expand.h"

bool place_follow(struct shell *sh, struct variable *variable, struct place *place)
{
    const char *name = variable->symbol->name, *subscript = NULL;

    for (unsigned hops = 0; variable->flags & VARIABLE_NAMEREF && variable->length; hops++) {
        if (hops == VARIABLE_MAX_NAMEREF_CHAIN || subscript) {
            /* Reading it gives nothing, and assigning to it fails. */
            shell_error(sh, "warning: %s: circular name reference", name);
            *place = (struct place){.variable = variable};
            return true;
        }
        size_t length = syntax_name_length(variable->text);
        struct symbol *target = symbol_intern(sh, (struct slice){variable->text, length});

        if (variable->text[length] == '[')
            subscript = memory_copy(&sh->scratch, (struct slice){variable->text + length + 1,
                                                                 variable->length - length - 2});
        /* A local that names itself means the global. */
        variable = target == variable->symbol ? &target->global : target->variable;
    }
    if (variable->flags & VARIABLE_DYNAMIC)
        special_refresh(sh, variable);
    *place = (struct place){.variable = variable};
    return !sh->flow && (!subscript || place_subscript_text(sh, place, subscript));
}

struct variable *variable_last_reference(const struct shell *sh, struct variable *variable)
{
    for (unsigned hops = 0;
         variable->flags & VARIABLE_NAMEREF && variable->text && hops < VARIABLE_MAX_NAMEREF_CHAIN;
         hops++) {
        const struct symbol *next = symbol_find(sh, slice_of(variable->text));

        if (!next || !(next->variable->flags & VARIABLE_NAMEREF) || !next->variable->text)
            break;
        variable = next->variable;
    }
    return variable;
}

static bool bad_subscript(struct shell *sh, const struct place *place)
{
    return shell_error(sh, "%s: bad array subscript", place->variable->symbol->name);
}

bool place_subscript(struct shell *sh, struct place *place, const struct arithmetic *subscript)
{
    struct slice key;

    if (place->subscripted)
        return bad_subscript(sh, place);
    place->subscripted = true;
    if (!(place->variable->flags & VARIABLE_ASSOCIATIVE))
        return (subscript->quoted
                    ? shell_error(sh, "%s: a subscript in single quotes is not a number",
                                  place->variable->symbol->name)
                    : arithmetic_expand(sh, subscript, &place->key.index)) ||
               shell_discard(sh);
    if (!expand_text(sh, subscript->word, &key))
        return false;
    place->key.key = key.data;
    return true;
}

bool place_subscript_text(struct shell *sh, struct place *place, const char *subscript)
{
    struct slice text = slice_of(subscript);

    if (place->subscripted || !text.length)
        return bad_subscript(sh, place);
    if (text.length == 1 && (*subscript == '@' || *subscript == '*'))
        place->all = *subscript;
    place->subscripted = true;
    if (strpbrk(subscript, "$`\\'\"") && !expand_source(sh, subscript, parser_whole_word, &text))
        return false;
    place->key.key = text.data;
    return place->all || place->variable->flags & VARIABLE_ASSOCIATIVE ||
           arithmetic_evaluate(sh, text.data, &place->key.index) || shell_discard(sh);
}

size_t place_length(const char *text)
{
    size_t length = syntax_name_length(text);
    const char *close = length && text[length] == '[' ? syntax_find_close(text + length) : NULL;

    return close && close > text + length + 1 ? (size_t)(close + 1 - text) : length;
}

bool place_is_valid(const char *text)
{
    return text[0] && !text[place_length(text)];
}

bool place_parse(struct shell *sh, const char *text, struct place *place)
{
    size_t length = syntax_name_length(text);

    if (!length || (text[length] && !place_is_valid(text)))
        return shell_error(sh, "`%s': not a valid identifier", text);
    if (!place_find(sh, symbol_intern(sh, (struct slice){text, length}), place))
        return false;
    if (!text[length])
        return true;
    struct slice subscript = {text + length + 1, strlen(text + length) - 2};
    const char *key = memory_copy(&sh->scratch, subscript);
    if (!shell_option(sh, OPTION_ASSOC_EXPAND_ONCE) ||
        !(place->variable->flags & VARIABLE_ASSOCIATIVE))
        return place_subscript_text(sh, place, key);
    place->key.key = key;
    return place->subscripted = true;
}

/* Counts a negative index from the end. False, after a message, if there is no such element. */
static bool resolve_key(struct shell *sh, const struct place *place, struct array_key *key)
{
    const struct variable *variable = place->variable;

    *key = place->key;
    if (variable->flags & VARIABLE_ASSOCIATIVE) {
        key->key = key->key ? key->key : "0";
        return key->key[0] || bad_subscript(sh, place);
    }
    if (key->index < 0 && variable->array)
        key->index = key->index + 1 + array_last_index(variable->array);
    return key->index >= 0 || bad_subscript(sh, place);
}

struct slice place_get(struct shell *sh, const struct place *place)
{
    const struct variable *variable = place->variable;
    struct array_key key = {0};

    if (variable->flags & VARIABLE_NAMEREF ||
        ((place->subscripted || variable->array) && !resolve_key(sh, place, &key)))
        return (struct slice){0};
    if (!variable->array)
        return key.index ? (struct slice){0} : (struct slice){variable->text, variable->length};
    return array_value(array_get(variable->array, key));
}

bool variable_is_writable(struct shell *sh, const struct variable *variable)
{
    return !(variable->flags & VARIABLE_READONLY) ||
           shell_error(sh, "%s: readonly variable", variable->symbol->name);
}

/* Applies the attributes that change a value as it is assigned. */
static bool convert(struct shell *sh, const struct place *place, struct slice *value, bool *append)
{
    unsigned flags = place->variable->flags;
    bool rewrites = *append && flags & (VARIABLE_INTEGER | VARIABLE_UNCASED | VARIABLE_CAPITAL);
    struct slice old = rewrites ? place_get(sh, place) : (struct slice){0};

    if (flags & VARIABLE_INTEGER) {
        int64_t base = 0, number;

        if ((old.data && !arithmetic_evaluate(sh, memory_copy(&sh->scratch, old), &base)) ||
            !arithmetic_evaluate(sh, memory_copy(&sh->scratch, *value), &number))
            return shell_discard(sh);
        *value = number_format(memory_take(&sh->scratch, NUMBER_BYTES),
                               (int64_t)((uint64_t)base + (uint64_t)number));
        *append = false;
    } else if (flags & VARIABLE_CASED) {
        if (old.length)
            *value = slice_of(memory_checked(
                arena_printf(&sh->scratch, "%s%.*s", old.data, (int)value->length, value->data)));
        *append &= !rewrites;
        variable_touch(sh, place->variable);
        if (!place->variable->array)
            place->variable->flags &= ~(unsigned)VARIABLE_UNCASED;
        *value = change_case(sh, *value, flags & VARIABLE_UPPER ? PARAMETER_UPPER : PARAMETER_LOWER,
                             true, NULL);
        if (flags & VARIABLE_CAPITAL)
            *value = change_case(sh, *value, PARAMETER_UPPER, false, NULL);
    }
    return true;
}

static bool set_element(struct shell *sh, const struct place *place, struct slice value,
                        bool append)
{
    struct array_key key;

    if (place->all && !(place->variable->flags & VARIABLE_ASSOCIATIVE))
        return bad_subscript(sh, place);
    if (place->key.index < 0 && place->variable->text)
        variable_array(sh, place->variable, false);
    if (!resolve_key(sh, place, &key))
        return false;
    struct array *array = variable_array(sh, place->variable, false);
    if (array->count >= SHELL_MAX_ELEMENTS ||
        array->bytes + array->count * SHELL_ELEMENT_BYTES + value.length > SHELL_MAX_LIST_BYTES)
        return shell_too_many(sh, place->variable->symbol->name);
    if (append && array->bytes + value.length > SHELL_MAX_VALUE_BYTES &&
        place_get(sh, place).length + value.length > SHELL_MAX_VALUE_BYTES)
        return shell_too_large(sh, place->variable->symbol->name);
    array_set(array, key, value, append);
    return !(place->variable->flags & VARIABLE_DYNAMIC) ||
           special_set_element(sh, place->variable, key);
}

static bool check_target(struct shell *sh, const struct variable *variable, struct slice value)
{
    if (variable->length)
        return false; /* place_follow has said that it is circular */
    const char *target = memory_copy(&sh->scratch, value);
    return place_is_valid(target) || shell_error(sh, "`%s': not a valid identifier", target);
}

static void finish_assignment(struct shell *sh, struct variable *variable)
{
    if (shell_option(sh, OPTION_ALLEXPORT))
        variable->flags |= VARIABLE_EXPORTED;
    variable_changed(sh, variable);
    if (variable->symbol->special)
        special_assigned(sh, variable);
}

bool place_set(struct shell *sh, const struct place *place, struct slice value, bool append)
{
    struct variable *variable = place->variable;

    if (variable->flags &
        (VARIABLE_READONLY | VARIABLE_NAMEREF | VARIABLE_INTEGER | VARIABLE_CASED)) {
        if (!variable_is_writable(sh, variable) ||
            (variable->flags & VARIABLE_NAMEREF && !check_target(sh, variable, value)) ||
            !convert(sh, place, &value, &append))
            return false;
    }
    if (value.length + (append ? variable->length : 0) > SHELL_MAX_VALUE_BYTES)
        return shell_too_large(sh, variable->symbol->name);
    if (place->subscripted || variable->flags & VARIABLE_ARRAY) {
        if (!variable_prepare_array(sh, variable))
            return false;
        variable_touch(sh, variable);
        variable->flags &= ~(unsigned)VARIABLE_NAMEREF;
        return set_element(sh, place, value, append);
    }
    variable_store(sh, variable, value, append);
    finish_assignment(sh, variable);
    return true;
}

bool place_set_number(struct shell *sh, const struct place *place, int64_t number)
{
    char digits[NUMBER_BYTES];

    if (place->subscripted || place->variable->flags & (VARIABLE_INDIRECT | VARIABLE_READONLY))
        return place_set(sh, place, number_format(digits, number), false);
    variable_store_number(sh, place->variable, number);
    finish_assignment(sh, place->variable);
    return true;
}

bool place_unset(struct shell *sh, const struct place *place)
{
    struct variable *variable = place->variable;
    struct array_key key;

    if (variable->flags & VARIABLE_READONLY)
        return shell_error(sh, "%s: cannot unset: readonly variable", variable->symbol->name);
    if (variable->flags & VARIABLE_DYNAMIC && special_is_lasting(variable->symbol))
        return shell_error(sh, "%s: cannot unset", variable->symbol->name);
    if (!variable_prepare_array(sh, variable))
        return false;
    if (!place->subscripted)
        return variable_unset(sh, variable);
    if (!variable_has_value(variable))
        return true;
    if (!variable->array) {
        if (place->key.index || place->all)
            return shell_error(sh, "%s: not an array variable", variable->symbol->name);
        return variable_unset(sh, variable);
    }
    if (place->all && shell_is_older(sh, 52))
        return variable_unset(sh, variable);
    if (place->all && !variable->array->associative)
        variable_fresh_array(sh, variable);
    else if (resolve_key(sh, place, &key))
        array_remove(variable_array(sh, variable, false), key);
    else
        return false;
    return true;
}

bool variable_assign(struct shell *sh, struct symbol *symbol, struct slice value, bool append)
{
    struct place place;

    return place_find(sh, symbol, &place) && place_set(sh, &place, value, append);
}

struct variable *variable_named(struct shell *sh, const char *name)
{
    return symbol_intern(sh, slice_of(name))->variable;
}

const char *variable_get(struct shell *sh, const char *name)
{
    struct place place;

    return place_find(sh, symbol_intern(sh, slice_of(name)), &place) ? place_get(sh, &place).data
                                                                     : NULL;
}

bool variable_set(struct shell *sh, const char *name, const char *value)
{
    return variable_assign(sh, symbol_intern(sh, slice_of(name)), slice_of(value), false);
}
