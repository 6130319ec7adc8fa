/* Assignments as the parser gives them, array literals among them. */
#include "shell/eval/eval.h"
#include "shell/expand/expansion.h"

/* bash takes a tilde in an associative array's literal for text. */
static const struct word *without_tildes(struct shell *sh, const struct word *word)
{
    if (word->flags & WORD_STATIC)
        return word;

    struct word *copy = MEMORY_NEW(&sh->scratch, struct word);
    struct part **tail = &copy->parts;
    for (const struct part *part = word->parts; part; part = part->next, tail = &(*tail)->next) {
        *tail = MEMORY_NEW(&sh->scratch, struct part);
        **tail = *part;
        (*tail)->kind = part->kind == PART_TILDE ? PART_TEXT : part->kind;
    }
    return copy;
}

/* Leaves the values on the `fields` stack, whose limits thus bound the whole literal. */
static bool expand_element(struct shell *sh, const struct assignment *element, bool associative,
                           struct literal_item *item)
{
    struct word whole = {.source = element->source, .flags = WORD_BRACES};
    struct slice subscript = {0}, value;

    *item = (struct literal_item){0};
    if (!associative && (!element->subscript || element->braces))
        return expand_push(sh, element->braces ? &whole : element->value);
    if (element->subscript && !expand_text(sh, element->subscript->word, &subscript))
        return false;
    item->subscript = subscript.data;
    item->append = element->append;
    return expand_text(sh, associative ? without_tildes(sh, element->value) : element->value,
                       &value) &&
           field_push(sh, value);
}

bool literal_expand(struct shell *sh, const struct assignment *elements, bool associative,
                    struct literal *literal)
{
    size_t base = sh->fields.length, count = 0;
    struct fields fields;

    for (const struct assignment *each = elements; each; each = each->next)
        count++;
    struct literal_item *items = memory_take(&sh->scratch, (count + 1) * sizeof(*items));
    for (size_t i = 0; elements && expand_element(sh, elements, associative, &items[i]);
         elements = elements->next)
        items[i++].end = (sh->fields.length - base) / sizeof(char *);
    expand_collect(sh, base, &fields);
    *literal = (struct literal){items, count, fields.values};
    return !elements;
}

static bool assign_indexed(struct shell *sh, struct variable *variable,
                           const struct literal *literal)
{
    int64_t next = (int64_t)((uint64_t)array_last_index(variable->array) + 1);

    if (literal->count &&
        variable->array->count + literal->items[literal->count - 1].end > SHELL_MAX_ELEMENTS)
        return shell_too_many(sh, variable->symbol->name);
    for (size_t i = 0, at = 0; i < literal->count && !sh->flow; i++) {
        const struct literal_item *item = &literal->items[i];
        struct place place = {.variable = variable, .key.index = next, .subscripted = true};

        if (item->subscript && !arithmetic_evaluate(sh, item->subscript, &place.key.index))
            return shell_discard(sh);
        if (place.key.index < 0)
            place.key.index += array_last_index(variable->array) + 1;
        for (; at < item->end && !sh->flow; at++, place.key.index = next) {
            if (place.key.index < 0)
                shell_error(sh, "[%s]: bad array subscript",
                            item->subscript ? item->subscript : "");
            else if (place_set(sh, &place, slice_of(literal->values[at]), item->append))
                next = (int64_t)((uint64_t)place.key.index + 1);
        }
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
        const char *value = literal->values[i];
        struct place place = {.variable = variable, .subscripted = true};

        if (paired) {
            item.subscript = value;
            value = ++i < literal->count ? literal->values[i] : "";
        }
        if (!(place.key.key = item.subscript)) {
            shell_error(sh, "%s: %s: must use subscript when assigning associative array",
                        variable->symbol->name, value);
            continue;
        }
        if (item.append && old) {
            const char *before = array_get(old, place.key);

            place_set(sh, &place, slice_of(before ? before : ""), false);
        }
        place_set(sh, &place, slice_of(value), item.append);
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
    if (!variable_array(sh, variable, false)->associative) {
        if (!append)
            variable_fresh_array(sh, variable);
        return assign_indexed(sh, variable, literal);
    }
    struct array *old = append ? NULL : variable->array;
    if (old)
        variable->array = array_create(true);
    bool ok = assign_keyed(sh, variable, literal, old);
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
    if (!place_set(sh, &(struct place){.variable = variable}, value, assignment->append))
        return false;
    variable->flags |= VARIABLE_PRESET;
    return true;
}

void assignments_outlast(struct shell *sh, const struct scope *scope)
{
    for (const struct variable *each = scope->variables; each; each = each->sibling) {
        if (each->text && !(each->flags & VARIABLE_PRESET))
            place_set(sh, &(struct place){.variable = each->shadowed},
                      (struct slice){each->text, each->length}, false);
    }
}

/* Whether the value is $NAME and then only text and variables, so that NAME can grow in place. */
static bool extends_itself(const struct assignment *assignment, const struct part **rest)
{
    const struct variable *variable = assignment->symbol->variable;
    const struct part *part = assignment->value->parts;

    if (variable->length < 256 || assignment->append || assignment->subscript || !part ||
        variable->flags & (VARIABLE_INDIRECT | VARIABLE_INTEGER | VARIABLE_CASED))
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
        return (arithmetic_expand(sh, word->parts->arithmetic, &number) ||
                shell_unwind(sh, FLOW_ABANDON, 1)) &&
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
