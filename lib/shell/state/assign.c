/* Assignments as the parser gives them, array literals among them. */
#include "shell/eval/eval.h"
#include "shell/expand/expand.h"

static bool expand_element(struct shell *sh, const struct assignment *element, bool associative,
                           struct buffer *items)
{
    struct slice subscript = {0}, value;
    struct fields fields;

    if (associative || (element->subscript && !element->braces)) {
        if ((element->subscript && !expand_text(sh, element->subscript->word, &subscript)) ||
            !expand_text(sh, element->value, &value))
            return false;
        MEMORY_PUSH(items, struct literal_item) =
            (struct literal_item){subscript.data, value.data, element->append};
        return true;
    }
    struct word whole = {.source = element->source, .flags = WORD_BRACES};
    if (!expand_word(sh, element->braces ? &whole : element->value, &fields))
        return false;
    if (items->length / sizeof(struct literal_item) + fields.count > SHELL_MAX_ELEMENTS)
        return shell_too_many(sh, "an array");
    for (size_t i = 0; i < fields.count; i++)
        MEMORY_PUSH(items, struct literal_item) = (struct literal_item){.value = fields.values[i]};
    return true;
}

bool literal_expand(struct shell *sh, const struct assignment *elements, bool associative,
                    struct literal *literal)
{
    struct buffer items = {0};
    bool ok = true;

    for (; elements && ok; elements = elements->next)
        ok = expand_element(sh, elements, associative, &items);
    items.length = ok ? items.length : 0;
    literal->count = items.length / sizeof(struct literal_item);
    literal->items = (struct literal_item *)memory_keep(&sh->scratch, &items).data;
    return ok;
}

static bool assign_indexed(struct shell *sh, struct variable *variable,
                           const struct literal *literal)
{
    int64_t next = (int64_t)((uint64_t)array_last_index(variable->array) + 1);

    for (size_t i = 0; i < literal->count && !sh->flow; i++) {
        const struct literal_item *item = &literal->items[i];
        struct place place = {.variable = variable, .key.index = next, .subscripted = true};

        if (item->subscript && !arithmetic_evaluate(sh, item->subscript, &place.key.index))
            return shell_unwind(sh, FLOW_ABANDON, 1);
        if (place.key.index < 0)
            place.key.index += array_last_index(variable->array) + 1;
        if (place.key.index < 0)
            shell_error(sh, "[%s]: bad array subscript", item->subscript ? item->subscript : "");
        else if (place_set(sh, &place, slice_of(item->value), item->append))
            next = (int64_t)((uint64_t)place.key.index + 1);
    }
    return !sh->flow;
}

/* A literal that starts without a subscript is keys and values in turn. `old` is what [KEY]+=
 * adds to, when the array has been emptied. */
static bool assign_keyed(struct shell *sh, struct variable *variable, const struct literal *literal,
                         const struct array *old)
{
    bool paired = literal->count && !literal->items[0].subscript;

    for (size_t i = 0; i < literal->count && !sh->flow; i++) {
        struct literal_item item = literal->items[i];
        struct place place = {.variable = variable, .subscripted = true};

        if (paired) {
            item.subscript = item.value;
            item.value = ++i < literal->count ? literal->items[i].value : "";
        }
        if (!(place.key.key = item.subscript)) {
            shell_error(sh, "%s: %s: must use subscript when assigning associative array",
                        variable->symbol->name, item.value);
            continue;
        }
        if (item.append && old) {
            const char *before = array_get(old, place.key);

            place_set(sh, &place, slice_of(before ? before : ""), false);
        }
        place_set(sh, &place, slice_of(item.value), item.append);
    }
    return !sh->flow;
}

bool literal_assign(struct shell *sh, struct variable *variable, const struct literal *literal,
                    bool append)
{
    if (!variable_is_writable(sh, variable) || !variable_prepare_array(sh, variable))
        return false;
    variable_touch(sh, variable);
    if (variable->flags & VARIABLE_NAMEREF) {
        variable_clear(sh, variable);
        variable->flags &= ~(unsigned)VARIABLE_NAMEREF;
    }
    struct array *old = append ? NULL : variable_array(sh, variable, false);
    if (old)
        variable->array = NULL;
    bool ok = variable_array(sh, variable, false)->associative
                  ? assign_keyed(sh, variable, literal, old)
                  : assign_indexed(sh, variable, literal);
    array_free(old);
    return ok;
}

static bool run_literal(struct shell *sh, const struct assignment *assignment)
{
    struct literal literal;
    struct place place;

    if (shell_option(sh, OPTION_XTRACE))
        trace_assignment(sh, assignment, NULL);
    if (!place_find(sh, assignment->symbol, &place))
        return false;
    if (assignment->subscript || place.subscripted)
        return shell_error(sh, "%s: cannot assign list to array member", assignment->symbol->name);
    return literal_expand(sh, assignment->elements, place.variable->flags & VARIABLE_ASSOCIATIVE,
                          &literal) &&
           literal_assign(sh, place.variable, &literal, assignment->append);
}

static bool run_temporary(struct shell *sh, const struct assignment *assignment, struct slice value,
                          struct scope *scope)
{
    struct place place;

    if (assignment->subscript)
        return shell_error(sh, "`%s': not a valid identifier", assignment->source);
    if (!place_find(sh, assignment->symbol, &place) || !variable_is_writable(sh, place.variable))
        return false;
    struct slice old = assignment->append ? place_get(sh, &place) : (struct slice){0};
    struct variable *variable = scope_bind(sh, scope, place.variable->symbol);
    if (old.data && variable != place.variable)
        variable_store(sh, variable, old, false);
    variable->flags |= VARIABLE_EXPORTED;
    variable->flags |= assignment->append ? place.variable->flags & VARIABLE_INTEGER : 0;
    return place_set(sh, &(struct place){.variable = variable}, value, assignment->append);
}

/* Whether the value is $NAME and then only text and variables, so that NAME can grow in place. */
static bool extends_itself(const struct assignment *assignment, const struct part **rest)
{
    const struct variable *variable = assignment->symbol->variable;
    const struct part *part = assignment->value->parts;

    if (variable->length < 256 || assignment->append || assignment->subscript || !part ||
        variable->flags & (VARIABLE_INDIRECT | VARIABLE_INTEGER | VARIABLE_LOWER | VARIABLE_UPPER))
        return false;
    if (part->kind == PART_DOUBLE && !part->next)
        part = part->parts;
    if (part->kind != PART_VARIABLE || part->parameter->symbol != assignment->symbol)
        return false;
    *rest = part->next;
    while ((part = part->next)) {
        if (part->kind != PART_TEXT && part->kind != PART_QUOTED && part->kind != PART_VARIABLE)
            return false;
    }
    return true;
}

static bool run_scalar(struct shell *sh, const struct assignment *assignment, struct scope *scope)
{
    const struct word *word = assignment->value;
    bool simple = !scope && !shell_option(sh, OPTION_XTRACE);
    const struct part *rest;
    struct slice value;
    struct place place;
    int64_t number;

    if (simple && word->parts && word->parts->kind == PART_ARITHMETIC && !word->parts->next &&
        !assignment->append && !assignment->subscript)
        return arithmetic_expand(sh, word->parts->arithmetic, &number) &&
               place_find(sh, assignment->symbol, &place) && place_set_number(sh, &place, number);
    if (simple && extends_itself(assignment, &rest))
        return expand_text(sh, &(struct word){.parts = (struct part *)rest}, &value) &&
               variable_assign(sh, assignment->symbol, value, true);
    if (!expand_text(sh, word, &value))
        return false;
    if (shell_option(sh, OPTION_XTRACE))
        trace_assignment(sh, assignment, value.data);
    if (scope)
        return run_temporary(sh, assignment, value, scope);
    if (!place_find(sh, assignment->symbol, &place))
        return false;
    if (assignment->subscript && !assignment->subscript->word->parts)
        return shell_error(sh, "%s[]: bad array subscript", assignment->symbol->name);
    return (!assignment->subscript || place_subscript(sh, &place, assignment->subscript)) &&
           place_set(sh, &place, value, assignment->append);
}

bool assignment_run(struct shell *sh, const struct assignment *assignment, struct scope *scope)
{
    if (assignment->value)
        return run_scalar(sh, assignment, scope);
    if (!scope)
        return run_literal(sh, assignment);
    /* The environment has no arrays, so the literal goes there as text. */
    return run_temporary(sh, assignment, slice_of(strchr(assignment->source, '=') + 1), scope);
}
