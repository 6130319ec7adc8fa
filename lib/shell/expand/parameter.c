/* Finds a parameter's value, and applies the operators that depend on what kind of value it is. */
#include <unistd.h>

#include "shell/eval/eval.h"
#include "shell/expand/expansion.h"
#include "shell/state/ruler.h"

static struct slice number_text(struct shell *sh, int64_t number)
{
    return number_format(memory_take(&sh->scratch, NUMBER_BYTES), number);
}

struct slice parameter_scalar(struct shell *sh, const struct parameter *parameter)
{
    const struct arguments *arguments = &sh->state.arguments;
    struct buffer letters = {0};

    switch (parameter->special) {
    case '#':
        return number_text(sh, (int64_t)arguments->count);
    case '?':
        return number_text(sh, sh->state.status);
    case '$':
        shell_identify(sh);
        return number_text(sh, sh->pid);
    case '!':
        return sh->background_pid ? number_text(sh, sh->background_pid) : (struct slice){0};
    case '-':
        options_letters(sh, &letters);
        return memory_keep(&sh->scratch, &letters);
    default:
        if (parameter->position > arguments->count)
            return (struct slice){0};
        return slice_of(parameter->position ? arguments->values[parameter->position - 1]
                                            : sh->name);
    }
}

/* Reads a variable's value, but of an array only how many elements it has. */
static void read_place(struct shell *sh, struct value *value)
{
    const struct variable *variable = value->place.variable;

    if (value->all)
        value->count = variable->array ? variable->array->count : variable->text != NULL;
    else
        value->text = place_get(sh, &value->place);
}

/* Through a nameref to an element, these find nothing. */
static bool asks_for_variable(const struct parameter *parameter)
{
    return parameter->subscript || parameter->all || parameter->operation == PARAMETER_LENGTH ||
           parameter->letter == 'a';
}

static bool locate(struct shell *sh, const struct parameter *parameter, struct value *value)
{
    *value = (struct value){.all = parameter->all};
    if (!parameter->symbol) {
        value->items = sh->state.arguments.values;
        value->count = sh->state.arguments.count;
        if (!parameter->all)
            value->text = parameter_scalar(sh, parameter);
        return true;
    }
    if (!place_find(sh, parameter->symbol, &value->place))
        return false;
    if (value->place.subscripted && asks_for_variable(parameter)) {
        *value = (struct value){.all = parameter->all};
        return true;
    }
    if (parameter->subscript && !place_subscript(sh, &value->place, parameter->subscript))
        return false;
    if (value->place.all)
        value->all = value->place.all;
    read_place(sh, value);
    return true;
}

/* Fills in up to `most` elements or keys, from the element at `from` on. */
static void list_elements(struct shell *sh, struct value *value, int64_t from, size_t most,
                          bool keys)
{
    struct variable *variable = value->place.variable;

    if (!variable || !value->all)
        return;
    value->items = memory_take(&sh->scratch, (MIN(most, value->count) + 1) * sizeof(char *));
    if (!variable->array) {
        value->items[0] = keys ? "0" : variable->text;
        return;
    }
    size_t skipped = variable->array->associative ? (size_t)from : 0;
    value->count = 0;
    for (struct array_cursor at = array_seek(variable->array, from);
         value->count < most && array_next(variable->array, &at);) {
        if (skipped)
            skipped--;
        else if (!keys)
            value->items[value->count++] = at.value;
        else
            value->items[value->count++] =
                (char *)(at.key.key ? at.key.key : number_text(sh, at.key.index).data);
    }
}

static void list_all(struct shell *sh, struct value *value)
{
    list_elements(sh, value, 0, SIZE_MAX, false);
}

static bool locate_indirect(struct shell *sh, const struct parameter *parameter,
                            struct value *value)
{
    const struct variable *direct = parameter->symbol ? parameter->symbol->variable : NULL;
    struct buffer name = {0};
    struct parser parser;

    if (parameter->symbol && direct->flags & VARIABLE_NAMEREF && !parameter->subscript &&
        !parameter->all) {
        const struct variable *last = variable_last_reference(sh, parameter->symbol->variable);

        *value = (struct value){.text = {last->text, last->length}};
        return direct->text || shell_error(sh, "%s: invalid indirect expansion", parameter->name);
    }
    if (!locate(sh, parameter, value))
        return false;
    if (value->all ? !value->count : !value->text.data) {
        bool declared = !value->place.variable || value->place.variable->flags & VARIABLE_DECLARED;

        *value = (struct value){0};
        return declared || shell_error(sh, "%s: invalid indirect expansion", parameter->name);
    }
    list_all(sh, value);
    for (size_t i = 0; value->all && i < value->count; i++)
        buffer_printf(&name, "%s%s", i ? " " : "", value->items[i]);
    buffer_append(&name, value->text.data, value->text.length);
    struct slice text = memory_keep(&sh->scratch, &name);
    source_open(sh, &parser, text, sh->state.line);
    const struct parameter *target = parser_whole_parameter(&parser);
    parser_close(&parser);
    return target ? locate(sh, target, value)
                  : shell_error(sh, "%s: invalid variable name", text.data);
}

static void list_names(struct shell *sh, const char *prefix, struct value *value)
{
    struct symbol **symbols = symbol_list(sh);

    value->items = memory_take(&sh->scratch, sh->symbol_count * sizeof(char *));
    for (; *symbols; symbols++) {
        if (variable_is_set((*symbols)->variable) &&
            strncmp((*symbols)->name, prefix, strlen(prefix)) == 0 &&
            syntax_is_name((*symbols)->name))
            value->items[value->count++] = (*symbols)->name;
    }
}

/* Whether characters and bytes may differ. A variable remembers that they do not. */
static bool is_wide(struct shell *sh, const struct value *value)
{
    struct variable *variable = value->place.variable;
    bool whole = variable && variable->text && variable->text == value->text.data;

    if ((whole && variable->flags & VARIABLE_ASCII) || !shell_utf8(sh))
        return false;
    if (!whole || variable->flags & VARIABLE_RULED || !text_is_ascii(value->text))
        return true;
    variable->flags |= VARIABLE_ASCII;
    return false;
}

static size_t count_characters(struct shell *sh, const struct value *value)
{
    return is_wide(sh, value) ? ruler_count(ruler_for(sh, &value->place, value->text), value->text)
                              : value->text.length;
}

static bool slice_text(struct shell *sh, struct value *value, int64_t offset, const int64_t *length)
{
    bool wide = is_wide(sh, value);
    bool from_end = offset < 0 || (length && *length < 0);
    int64_t size = (int64_t)(from_end ? count_characters(sh, value) : value->text.length);

    offset += offset < 0 ? size : 0;
    if (offset < 0 || offset > size) {
        value->text.length = 0;
        return true;
    }
    int64_t count = !length ? size : *length < 0 ? *length + size - offset : *length;
    if (count < 0)
        return shell_error(sh, "%lld: substring expression < 0", (long long)*length);
    value->text =
        slice_from(value->text, wide ? ruler_span(ruler_for(sh, &value->place, value->text),
                                                  value->text, (uint64_t)offset)
                                     : (size_t)offset);
    if (length)
        value->text.length = text_span(value->text, (uint64_t)count, wide);
    return true;
}

static bool slice_list(struct shell *sh, struct value *value, int64_t offset, const int64_t *length)
{
    const struct array *array = value->place.variable ? value->place.variable->array : NULL;
    bool indexed = array && !array->associative;
    int64_t last = indexed ? array_last_index(array) : (int64_t)value->count;
    size_t most = length ? (size_t)*length : SIZE_MAX;

    offset = offset < 0 ? offset + 1 + last : offset;
    if (offset < 0 || offset > last) {
        value->count = 0;
        return true;
    }
    if (length && *length < 0)
        return shell_error(sh, "%lld: substring expression < 0", (long long)*length);
    if (array) {
        /* bash counts an associative array's elements from 1, like the positional parameters. */
        list_elements(sh, value, offset - (!indexed && offset), most, false);
        return true;
    }
    value->count = MIN(most, value->count + 1 - (size_t)offset);
    if (offset) {
        value->items += offset - 1;
        return true;
    }
    char **items = memory_take(&sh->scratch, (value->count + 1) * sizeof(char *));
    for (size_t i = 0; i < value->count; i++)
        items[i] = i ? value->items[i - 1] : (char *)sh->name;
    value->items = items;
    return true;
}

static bool apply_slice(struct shell *sh, const struct parameter *parameter, struct value *value)
{
    struct variable *variable = value->place.variable;
    int64_t offset, length = 0;

    if (value->all ? variable && !value->count : !value->text.data)
        return true;
    if (!arithmetic_expand(sh, parameter->offset, &offset) ||
        (parameter->length && !arithmetic_expand(sh, parameter->length, &length)))
        return false;
    if (variable && !variable->array)
        value->all = '\0';
    if (variable)
        read_place(sh, value); /* again, since the arithmetic may have assigned to it */
    return (value->all ? slice_list : slice_text)(sh, value, offset,
                                                  parameter->length ? &length : NULL);
}

/* Where a list must be one text, bash joins it now as $@ is joined, and now as $* is. */
static char manner_of_joining(struct shell *sh, const struct parameter *parameter, char all,
                              enum context context)
{
    enum parameter_operator operation = parameter->operation;
    bool plain = operation == PARAMETER_VALUE || parameter_tests(operation);
    bool has_joint = shell_separators(sh)->first.length;

    if (parameter->site == SITE_DOCUMENT && context != CONTEXT_QUOTED) {
        bool edits = operation >= PARAMETER_REPLACE && operation <= PARAMETER_TOGGLE;

        return (char)(edits || operation == PARAMETER_NAMES || (plain && parameter->symbol) ? all
                                                                                            : '@');
    }
    if (plain)
        return (char)(context == CONTEXT_OPERAND && !has_joint && !parameter->symbol ? '@' : all);
    bool by_operator = parameter_trims(operation) || operation == PARAMETER_TRANSFORM ||
                       operation == PARAMETER_NAMES;
    bool starred = context == CONTEXT_QUOTED || (by_operator && parameter->site == SITE_ORDINARY);
    return (char)(starred && has_joint ? '*' : all);
}

/* With an empty IFS, unquoted ${!prefix*} and ${!a[*]} are still one word. */
static bool add_as_one(struct expansion *e, const struct parameter *parameter,
                       const struct value *value)
{
    if (parameter->operation < PARAMETER_KEYS || value->all != '*' ||
        shell_separators(e->sh)->first.length)
        return false;
    for (size_t i = 0; i < value->count; i++) {
        if (i && parameter->operation == PARAMETER_KEYS)
            field_add_split(e, slice_of(" "));
        field_add_split(e, slice_of(value->items[i]));
    }
    return true;
}

static void add_value(struct expansion *e, const struct parameter *parameter,
                      const struct value *value, enum context context)
{
    char all = value->all;

    if (all && e->mode != EXPAND_FIELDS)
        all = manner_of_joining(e->sh, parameter, all, context);
    else if (all && context != CONTEXT_QUOTED && add_as_one(e, parameter, value))
        return;
    if (all)
        field_add_list(e, value->items, value->count, all, context);
    else if (value->text.data)
        field_add(e, value->text, context);
}

static bool is_null(struct shell *sh, struct value *value, bool joined)
{
    if (!value->all)
        return !value->text.length;
    if (value->count > 1 && !(value->all == '*' && joined && !shell_separators(sh)->first.length))
        return false;
    list_all(sh, value);
    for (size_t i = 0; i < value->count; i++) {
        if (value->items[i][0])
            return false;
    }
    return true;
}

static bool assign_default(struct shell *sh, const struct parameter *parameter, struct value *value)
{
    struct slice text;

    if (!value->place.variable || value->all)
        return shell_error(sh, "$%s: cannot assign in this way", parameter->name);
    if (!expand_text(sh, parameter->word, &text) || !place_set(sh, &value->place, text, false))
        return false;
    read_place(sh, value);
    return true;
}

static bool add_tested(struct expansion *e, const struct parameter *parameter, struct value *value,
                       enum context context)
{
    struct shell *sh = e->sh;
    bool quoted = context == CONTEXT_QUOTED, one_text = e->mode != EXPAND_FIELDS;
    /* As an unquoted value, a list is null only if it has no elements. */
    bool may_be_null = parameter->colon &&
                       !(value->all && one_text && !quoted && parameter->site == SITE_ORDINARY);
    bool set = (value->all ? value->count > 0 : value->text.data != NULL) &&
               !(may_be_null && is_null(sh, value, quoted || one_text));
    struct slice message;

    if (parameter->operation == PARAMETER_ALTERNATIVE && !set) {
        e->vanished |= value->all == '@' && !value->count;
        return true;
    }
    if (parameter->operation == PARAMETER_ALTERNATIVE ||
        (parameter->operation == PARAMETER_DEFAULT && !set)) {
        bool vanished = e->vanished;
        bool ok = expansion_add_parts(e, parameter->word->parts,
                                      context == CONTEXT_QUOTED ? context : CONTEXT_OPERAND);

        e->vanished = vanished;
        return ok;
    }
    if (!set && parameter->operation == PARAMETER_REQUIRE)
        return expand_text(sh, parameter->word, &message) &&
               shell_fatal(sh, "%s: %s", parameter->name,
                           message.length     ? message.data
                           : parameter->colon ? "parameter null or not set"
                                              : "parameter not set");
    if (!set && e->split && value->place.variable &&
        value->place.variable->symbol->special == SPECIAL_IFS)
        return shell_lacks(
                   sh, "assigning to IFS after an expansion in the same word is not supported") ||
               shell_unwind(sh, FLOW_EXIT, 1);
    if (!set && !assign_default(sh, parameter, value))
        return false;
    list_all(sh, value);
    add_value(e, parameter, value, context);
    return true;
}

static bool check_bound(struct shell *sh, const struct parameter *parameter,
                        const struct value *value)
{
    const struct variable *variable = value->place.variable;
    bool measured = parameter->operation == PARAMETER_LENGTH;

    if (value->all ? !measured || !variable || variable_has_value(variable)
                   : value->text.data || (measured && variable && variable->array))
        return true;
    return shell_fatal(sh, "%s%s%s: unbound variable", parameter->symbol ? "" : "$",
                       parameter->indirect ? "!" : "", parameter->name);
}

static bool apply(struct shell *sh, const struct parameter *parameter, struct value *value)
{
    switch (parameter->operation) {
    case PARAMETER_VALUE:
        list_all(sh, value);
        return true;
    case PARAMETER_KEYS:
        list_elements(sh, value, 0, SIZE_MAX, true);
        return true;
    case PARAMETER_LENGTH:
        if (!value->all && !value->text.data && value->place.key.index < 0 &&
            value->place.variable && value->place.variable->array &&
            value->place.key.index + 1 + array_last_index(value->place.variable->array) < 0)
            return false; /* place_get has said that the subscript is bad */
        value->text =
            number_text(sh, (int64_t)(value->all ? value->count : count_characters(sh, value)));
        value->all = '\0';
        return true;
    case PARAMETER_SLICE:
        return apply_slice(sh, parameter, value);
    default:
        list_all(sh, value);
        return operator_apply(sh, parameter, value);
    }
}

bool expansion_add_parameter(struct expansion *e, const struct parameter *parameter,
                             enum context context)
{
    struct shell *sh = e->sh;
    struct value value;

    if (parameter->operation == PARAMETER_NAMES) {
        value = (struct value){.all = parameter->all};
        list_names(sh, parameter->name, &value);
        add_value(e, parameter, &value, context);
        return true;
    }
    if (!(parameter->indirect ? locate_indirect : locate)(sh, parameter, &value))
        return false;
    if (!value.text.data && value.place.variable)
        environment_miss(sh, value.place.variable);
    if (parameter_tests(parameter->operation))
        return add_tested(e, parameter, &value, context);
    if ((shell_option(sh, OPTION_NOUNSET) && !check_bound(sh, parameter, &value)) ||
        !apply(sh, parameter, &value))
        return false;
    add_value(e, parameter, &value, context);
    return true;
}
