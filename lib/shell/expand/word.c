/* Walks a word's parts. */
#include <limits.h>

#include <limits.h>

#include "shell/eval/eval.h"
#include "shell/expand/expansion.h"

static bool add_double(struct expansion *e, const struct part *part)
{
    bool outer = e->vanished;

    e->vanished = false;
    bool ok = expansion_add_parts(e, part->parts, CONTEXT_QUOTED);
    e->present |= !e->vanished;
    e->vanished |= outer;
    return ok;
}

static void add_tilde(struct expansion *e, const struct part *part)
{
    const char *directory = expand_tilde(e->sh, part->text.data + 1);

    if (directory)
        field_add_quoted(e, slice_of(directory));
    else
        field_add_literal(e, part->text);
    e->present = true;
}

static void add_computed(struct expansion *e, const struct part *part, enum context context)
{
    struct shell *sh = e->sh;
    char digits[NUMBER_BYTES];
    int64_t number;

    if (!shell_has_stack(sh))
        return;
    if (part->kind == PART_ARITHMETIC) {
        if (arithmetic_expand(sh, part->arithmetic, &number))
            field_add(e, number_format(digits, number), context);
        else
            shell_unwind(sh, FLOW_ABANDON, 1);
        return;
    }
    struct buffer output = sh->spare_output;
    sh->spare_output = (struct buffer){0};
    if (part->kind == PART_PROCESS_IN || part->kind == PART_PROCESS_OUT) {
        if (substitute_process(sh, part, &output))
            field_add_quoted(e, memory_contents(&output));
    } else if (substitute_command(sh, part, &output)) {
        field_add(e, memory_contents(&output), context);
    }
    output.length = 0;
    if (sh->spare_output.data || output.capacity > PIPE_BUF)
        buffer_free(&output);
    else
        sh->spare_output = output;
}

/* The text of a variable that needs nothing but reading, or NULL. */
static const struct variable *plain_variable(const struct part *part)
{
    const struct variable *variable =
        part->kind == PART_VARIABLE ? part->parameter->symbol->variable : NULL;

    return variable && variable->text && !(variable->flags & VARIABLE_INDIRECT) ? variable : NULL;
}

static bool is_plain_argument(const struct shell *sh, const struct parameter *parameter)
{
    return parameter->position && parameter->position <= sh->state.arguments.count &&
           parameter->operation == PARAMETER_VALUE && !parameter->indirect;
}

bool expansion_add_parts(struct expansion *e, const struct part *part, enum context context)
{
    for (; part && !e->sh->flow; part = part->next) {
        const struct variable *variable = plain_variable(part);

        if (variable) {
            field_add(e, (struct slice){variable->text, variable->length}, context);
            continue;
        }
        switch (part->kind) {
        case PART_TEXT:
            if (context == CONTEXT_WORD)
                field_add_literal(e, part->text);
            else
                field_add(e, part->text, context);
            break;
        case PART_QUOTED:
            field_add_quoted(e, part->text);
            e->present = true;
            break;
        case PART_DOUBLE:
            add_double(e, part);
            break;
        case PART_TILDE:
            add_tilde(e, part);
            break;
        case PART_VARIABLE:
        case PART_PARAMETER:
            if (is_plain_argument(e->sh, part->parameter))
                field_add(e, slice_of(e->sh->state.arguments.values[part->parameter->position - 1]),
                          context);
            else if (!shell_has_stack(e->sh) ||
                     !expansion_add_parameter(e, part->parameter, context))
                shell_unwind(e->sh, shell_abandonment(e->sh), 1);
            break;
        case PART_INVALID:
            return shell_abandon(e->sh, "%s: bad substitution", part->text.data);
        default:
            add_computed(e, part, context);
            break;
        }
    }
    return !e->sh->flow;
}

static struct slice copy_of(struct shell *sh, struct slice text)
{
    return (struct slice){memory_copy(&sh->scratch, text), text.length};
}

/* The variable in a word that is only $NAME or "$NAME". */
static const struct variable *lone_variable(const struct word *word, bool *quoted)
{
    const struct part *part = word->parts;

    if (!part || part->next)
        return NULL;
    *quoted = part->kind == PART_DOUBLE;
    part = *quoted ? part->parts : part;
    return part->next ? NULL : plain_variable(part);
}

bool expand_as(struct shell *sh, const struct word *word, enum expansion_mode mode,
               struct slice *text)
{
    if (word->flags & WORD_STATIC && (mode == EXPAND_TEXT || !(word->flags & WORD_QUOTED))) {
        *text = word->text;
        return true;
    }
    struct expansion e = {.sh = sh, .mode = mode, .start = sh->text.length};
    bool ok = expansion_add_parts(&e, word->parts, CONTEXT_WORD);

    *text = ok ? copy_of(sh, slice_from(memory_contents(&sh->text), e.start)) : slice_of("");
    sh->text.length = e.start;
    return ok;
}

bool expand_text(struct shell *sh, const struct word *word, struct slice *text)
{
    bool quoted;
    const struct variable *variable = lone_variable(word, &quoted);

    if (!variable)
        return expand_as(sh, word, EXPAND_TEXT, text);
    *text = copy_of(sh, (struct slice){variable->text, variable->length});
    return true;
}

static bool is_one_field(struct shell *sh, struct slice text)
{
    const unsigned char *classes = shell_separators(sh)->classes;

    for (size_t i = 0; i < text.length; i++) {
        if (classes[(unsigned char)text.data[i]])
            return false;
    }
    return text.length > 0;
}

bool expand_unbraced(struct shell *sh, const struct word *word)
{
    bool quoted;
    const struct variable *variable = lone_variable(word, &quoted);
    struct slice text;

    if (variable) {
        text = (struct slice){variable->text, variable->length};
        if (quoted || is_one_field(sh, text))
            return field_push(sh, copy_of(sh, text));
    }
    struct expansion e = {
        .sh = sh,
        .mode = EXPAND_FIELDS,
        .start = sh->text.length,
        .quoted_start = sh->quoted.length,
        .glob = word->flags & WORD_GLOB,
        .extglob = word->flags & WORD_EXTGLOB,
    };
    if (expansion_add_parts(&e, word->parts, CONTEXT_WORD) && e.present)
        field_finish(&e);
    sh->text.length = e.start;
    sh->quoted.length = e.quoted_start;
    return !sh->flow;
}

bool expand_push(struct shell *sh, const struct word *word)
{
    struct slice text;

    if (word_is_literal(word)) {
        MEMORY_PUSH(&sh->fields, const char *) = word->text.data;
        return true;
    }
    if (word->flags & WORD_BRACES && shell_option(sh, OPTION_BRACEEXPAND) &&
        !(word->flags & WORD_ARRAY))
        return brace_expand(sh, word);
    if (word->flags & WORD_ASSIGNMENT)
        return expand_text(sh, word, &text) && field_push(sh, text);
    return expand_unbraced(sh, word);
}

void expand_collect(struct shell *sh, size_t base, struct fields *fields)
{
    size_t count = (sh->fields.length - base) / sizeof(char *);
    char **values = memory_take(&sh->scratch, (count + 1) * sizeof(char *));

    for (size_t i = 0; i < count; i++)
        values[i] = ((char **)(sh->fields.data + base))[i];
    values[count] = NULL;
    sh->fields.length = base;
    sh->field_bytes = 0;
    *fields = (struct fields){values, count};
}

bool expand_word(struct shell *sh, const struct word *word, struct fields *fields)
{
    size_t base = sh->fields.length;
    bool ok = expand_push(sh, word);

    expand_collect(sh, base, fields);
    return ok;
}

struct word *expand_parse(struct shell *sh, const char *source,
                          struct word *(*parse)(struct parser *))
{
    struct parser parser;

    source_open(sh, &parser, slice_of(source), sh->state.line);
    struct word *word = parse(&parser);
    parser_close(&parser);
    if (!word)
        shell_abandon(sh, "%.200s: %s", source, parser.error.message);
    return word;
}

bool expand_source(struct shell *sh, const char *source, struct word *(*parse)(struct parser *),
                   struct slice *text)
{
    const struct word *word = expand_parse(sh, source, parse);

    return word && expand_text(sh, word, text);
}

unsigned expand_match_flags(struct shell *sh, const struct word *word)
{
    bool extended = shell_option(sh, OPTION_EXTGLOB) || (word && word->flags & WORD_EXTGLOB);

    return (shell_utf8(sh) ? MATCH_UTF8 : 0U) | (extended ? MATCH_EXTENDED : 0U) |
           (shell_option(sh, OPTION_NOCASEMATCH) ? MATCH_NOCASE : 0U);
}

bool expand_check_pattern(struct shell *sh, const struct pattern *pattern)
{
    const char *problem = pattern_problem(pattern);

    return !problem || shell_give_up(sh, 1, "a pattern is refused: %s", problem);
}

bool expand_matches(struct shell *sh, const struct word *word, unsigned flags, struct slice subject)
{
    struct slice text;

    if ((word->flags & (WORD_STATIC | WORD_GLOB)) == WORD_STATIC &&
        !shell_option(sh, OPTION_NOCASEMATCH))
        return slice_equal(word->text, subject);
    if (!expand_as(sh, word, EXPAND_PATTERN, &text))
        return false;
    flags |= expand_match_flags(sh, word);
    struct pattern *pattern = pattern_cached(&sh->patterns, text, flags);
    pattern_begin(pattern, subject.length);
    bool matches = pattern_matches(pattern, subject);
    return expand_check_pattern(sh, pattern) && matches;
}
