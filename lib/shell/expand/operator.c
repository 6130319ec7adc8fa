/* The operators of ${...} that map each text to another. */
#include "shell/expand/expansion.h"

struct operands {
    const struct parameter *parameter;
    const struct variable *variable;
    struct pattern *pattern; /* NULL if it is empty */
    struct slice replacement;
    bool ampersands; /* the replacement holds & or a backslash that mean something */
    char anchor;     /* '#', '%' or none */
};

struct slice change_case(struct shell *sh, struct slice text, enum parameter_operator how, bool all,
                         struct pattern *pattern)
{
    struct buffer out = {0};
    bool utf8 = shell_utf8(sh);
    uint32_t code;

    for (bool more = true; more && text.length; more = all) {
        size_t size = text_next(text, utf8, &code);

        if (!pattern || pattern_matches(pattern, (struct slice){text.data, size})) {
            bool raise =
                how == PARAMETER_UPPER || (how == PARAMETER_TOGGLE && text_lower(code) == code);
            code = raise ? text_upper(code) : text_lower(code);
        }
        text_append(&out, code);
        text = slice_from(text, size);
    }
    buffer_append(&out, text.data, text.length);
    return memory_keep(&sh->scratch, &out);
}

static struct slice trim(const struct operands *operands, struct slice text)
{
    bool prefix = operands->parameter->operation == PARAMETER_TRIM_PREFIX;
    ssize_t at = operands->pattern ? (prefix ? pattern_prefix : pattern_suffix)(
                                         operands->pattern, text, operands->parameter->doubled)
                                   : -1;

    if (at < 0)
        return text;
    return prefix ? slice_from(text, (size_t)at) : (struct slice){text.data, (size_t)at};
}

static void append_replacement(struct buffer *out, const struct operands *operands,
                               struct slice match)
{
    if (!operands->ampersands) {
        buffer_append(out, operands->replacement.data, operands->replacement.length);
        return;
    }
    for (const char *at = operands->replacement.data; *at && out->length <= SHELL_MAX_VALUE_BYTES;
         at++) {
        if (*at == '&') {
            buffer_append(out, match.data, match.length);
        } else {
            at += at[0] == '\\' && (at[1] == '&' || at[1] == '\\');
            buffer_append_byte(out, *at);
        }
    }
}

static bool find_match(const struct operands *operands, struct slice text, size_t *start,
                       size_t *end)
{
    struct pattern *pattern = operands->pattern;

    if (!operands->anchor)
        return pattern && pattern_find(pattern, text, start, end);
    if (operands->anchor == '#') {
        ssize_t length = pattern ? pattern_prefix(pattern, text, true) : 0;

        *start = 0;
        *end = (size_t)length;
        return length >= 0;
    }
    ssize_t at = pattern ? pattern_suffix(pattern, text, true) : (ssize_t)text.length;
    *start = (size_t)at;
    *end = text.length;
    return at >= 0;
}

static struct slice replace(struct shell *sh, const struct operands *operands, struct slice text)
{
    struct buffer out = {0};
    size_t start, end;

    while (find_match(operands, text, &start, &end)) {
        buffer_append(&out, text.data, start);
        append_replacement(&out, operands, (struct slice){text.data + start, end - start});
        text = slice_from(text, end);
        if (out.length > SHELL_MAX_VALUE_BYTES) {
            shell_too_large(sh, "an expansion");
            out.length = 0;
            break;
        }
        size_t step = start == end ? text_span(text, 1, shell_utf8(sh)) : 0;
        buffer_append(&out, text.data, step);
        text = slice_from(text, step);
        if (!operands->parameter->doubled || operands->anchor || !text.length)
            break;
    }
    buffer_append(&out, text.data, text.length);
    return memory_keep(&sh->scratch, &out);
}

static void describe_scalar(struct shell *sh, struct buffer *out, const struct variable *variable,
                            const char *text)
{
    if (variable->flags & (VARIABLE_DECLARED - 1)) {
        buffer_append_string(out, "declare -");
        quote_attributes(out, variable);
        buffer_append_byte(out, ' ');
    } else if (!text) {
        return;
    }
    buffer_printf(out, "%s%s", variable->symbol->name, text ? "=" : "");
    if (text)
        quote_text(sh, out, text, QUOTE_ALWAYS);
}

/* @a and @A, which an unset variable has too. */
static struct slice describe(struct shell *sh, const struct operands *operands, const char *text)
{
    struct buffer out = {0};

    if (operands->variable && operands->parameter->letter == 'a')
        quote_attributes(&out, operands->variable);
    else if (operands->variable)
        describe_scalar(sh, &out, operands->variable, text);
    return memory_keep(&sh->scratch, &out);
}

static struct slice transform(struct shell *sh, const struct operands *operands, struct slice text)
{
    char letter = operands->parameter->letter;
    struct buffer out = {0};

    if (letter == 'U' || letter == 'u' || letter == 'L')
        return change_case(sh, text, letter == 'L' ? PARAMETER_LOWER : PARAMETER_UPPER,
                           letter != 'u', NULL);
    if (letter == 'a' || letter == 'A')
        return describe(sh, operands, text.data);
    if (letter == 'P')
        return expand_prompt(sh, text.data, &text) ? text : slice_of("");
    if (letter == 'E')
        escape_decode_all(text.data, locale_escapes(sh, ESCAPE_QUOTES), &out);
    else if (strchr("QKk", letter))
        quote_text(sh, &out, text.data, QUOTE_ALWAYS);
    else
        shell_fatal(sh, "${%s@%c}: bad substitution", operands->parameter->name, letter);
    return slice_of(memory_keep(&sh->scratch, &out).data);
}

static void list_pairs(struct shell *sh, struct value *value, bool quoted)
{
    const struct array *array = value->place.variable->array;
    struct buffer out = {0};
    size_t count = 0;

    value->items = memory_take(&sh->scratch, (2 * array->count + 1) * sizeof(char *));
    for (struct array_cursor at = array_seek(array, 0); array_next(array, &at);) {
        char *digits = memory_take(&sh->scratch, NUMBER_BYTES);
        const char *key = at.key.key ? at.key.key : number_format(digits, at.key.index).data;

        value->items[count++] = (char *)key;
        value->items[count++] = at.value;
        if (!quoted)
            continue;
        quote_key(sh, &out, key);
        buffer_append_byte(&out, ' ');
        quote_text(sh, &out, at.value, QUOTE_DOUBLE);
        if (array->associative || count < 2 * array->count)
            buffer_append_byte(&out, ' ');
    }
    value->count = quoted ? MIN(count, 1) : count;
    if (quoted)
        value->items[0] = (char *)memory_keep(&sh->scratch, &out).data;
}

/* @A, @K and @k describe a list as a whole. Returns whether this is one of those. */
static bool transform_list(struct shell *sh, char letter, struct value *value)
{
    const struct variable *variable = value->place.variable;
    struct buffer out = {0};

    if (variable && variable->array && (letter == 'K' || letter == 'k')) {
        list_pairs(sh, value, letter == 'K');
        return true;
    }
    if (letter == 'a' && variable && variable->flags & VARIABLE_ARRAY && !variable->array) {
        quote_attributes(&out, variable);
    } else if (letter != 'A' || (variable ? !(variable->flags & VARIABLE_ARRAY) : !value->count)) {
        return false;
    } else if (variable) {
        quote_declaration(sh, &out, variable);
    } else {
        buffer_append_string(&out, "set --");
        for (size_t i = 0; i < value->count; i++) {
            buffer_append_byte(&out, ' ');
            quote_text(sh, &out, value->items[i], QUOTE_ALWAYS);
        }
    }
    *value = (struct value){.text = memory_keep(&sh->scratch, &out)};
    return true;
}

static struct slice map(struct shell *sh, const struct operands *operands, struct slice text)
{
    const struct parameter *parameter = operands->parameter;

    if (parameter->operation == PARAMETER_TRANSFORM)
        return transform(sh, operands, text);
    if (operands->pattern)
        pattern_begin(operands->pattern, text.length);
    if (parameter->operation == PARAMETER_REPLACE)
        text = replace(sh, operands, text);
    else if (parameter_trims(parameter->operation))
        text = trim(operands, text);
    else
        text = change_case(sh, text, parameter->operation, parameter->doubled, operands->pattern);
    if (operands->pattern)
        expand_check_pattern(sh, operands->pattern);
    return text;
}

static bool starts_quoted(const struct word *word)
{
    return word->parts && (word->parts->kind == PART_QUOTED || word->parts->kind == PART_DOUBLE);
}

/* bash measures a pattern without stars or groups before it searches. It takes the first `]` of
 * `[^]...]` for the end, and so never finds one. */
static bool is_mismeasured(const char *pattern)
{
    bool found = false;

    for (const char *at = pattern; *at; at += 1 + (*at == '\\' && at[1])) {
        if (*at == '*' || (at[1] == '(' && strchr("?+@!", *at)))
            return false;
        found |=
            *at == '[' && (at[1] == '^' || at[1] == '!') && at[2] == ']' && strchr(at + 3, ']');
    }
    return found;
}

static bool read_operands(struct shell *sh, struct operands *operands)
{
    const struct parameter *parameter = operands->parameter;
    bool replacing = parameter->operation == PARAMETER_REPLACE;
    bool ampersands = shell_option(sh, OPTION_PATSUB_REPLACEMENT);
    struct slice text;

    if (!expand_as(sh, parameter->word, EXPAND_PATTERN, &text) ||
        (parameter->replacement &&
         !expand_as(sh, parameter->replacement, ampersands ? EXPAND_REPLACEMENT : EXPAND_TEXT,
                    &operands->replacement)))
        return false;
    operands->ampersands = replacing && ampersands && strpbrk(operands->replacement.data, "&\\");
    if (replacing && !parameter->doubled && (*text.data == '#' || *text.data == '%') &&
        !starts_quoted(parameter->word)) {
        operands->anchor = *text.data;
        text = slice_from(text, 1);
    }
    if (replacing && is_mismeasured(text.data)) {
        operands->anchor = '\0';
        text.length = 0;
    }
    unsigned flags = expand_match_flags(sh, NULL) & ~(replacing ? 0U : MATCH_NOCASE);
    operands->pattern = text.length ? pattern_cached(&sh->patterns, text, flags) : NULL;
    return true;
}

/* Whether expanding the operands might change the variable under us. */
static bool may_assign(const struct parameter *parameter)
{
    return parameter->letter == 'P' ||
           (parameter->word && !(parameter->word->flags & WORD_STATIC)) ||
           (parameter->replacement && !(parameter->replacement->flags & WORD_STATIC));
}

bool operator_apply(struct shell *sh, const struct parameter *parameter, struct value *value)
{
    struct operands operands = {
        .parameter = parameter, .variable = value->place.variable, .replacement = {"", 0}};
    bool copies = operands.variable && may_assign(parameter);

    if (value->all && transform_list(sh, parameter->letter, value))
        return true;
    if (!value->all) {
        if (!value->text.data) {
            if (parameter->letter == 'a' || parameter->letter == 'A')
                value->text = describe(sh, &operands, NULL);
            return true;
        }
        if (!value->text.length && parameter_trims(parameter->operation))
            return true;
        if (copies)
            value->text.data = memory_copy(&sh->scratch, value->text);
        if (parameter->word && !read_operands(sh, &operands))
            return false;
        value->text = map(sh, &operands, value->text);
        return !sh->flow;
    }
    char **items = memory_take(&sh->scratch, (value->count + 1) * sizeof(char *));
    size_t bytes = 0;
    for (size_t i = 0; i < value->count; i++)
        items[i] = copies ? memory_copy(&sh->scratch, slice_of(value->items[i])) : value->items[i];
    if (parameter->word && value->count && !read_operands(sh, &operands))
        return false;
    for (size_t i = 0; i < value->count && !sh->flow; i++) {
        struct slice text = map(sh, &operands, slice_of(items[i]));

        items[i] = text.data[text.length] ? memory_copy(&sh->scratch, text) : (char *)text.data;
        if ((bytes += text.length) > SHELL_MAX_LIST_BYTES)
            shell_too_many(sh, "an expansion");
    }
    value->items = items;
    return !sh->flow;
}
