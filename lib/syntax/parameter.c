/* $name and ${...}. */
#include "syntax/parser.h"

static const struct {
    char spelling;
    enum parameter_operator operation;
} operators[] = {
    {'-', PARAMETER_DEFAULT},     {'=', PARAMETER_ASSIGN},      {'?', PARAMETER_REQUIRE},
    {'+', PARAMETER_ALTERNATIVE}, {'#', PARAMETER_TRIM_PREFIX}, {'%', PARAMETER_TRIM_SUFFIX},
    {'/', PARAMETER_REPLACE},     {'^', PARAMETER_UPPER},       {',', PARAMETER_LOWER},
    {'~', PARAMETER_TOGGLE},      {'@', PARAMETER_TRANSFORM},
};

static bool is_special(char c)
{
    return c && strchr("@*#?-$!", c);
}

static bool read_name(struct parser *p, struct parameter *parameter)
{
    char first = parser_peek(p), c = first;

    if (!is_special(first) && !syntax_continues_name(first))
        return false;
    do {
        buffer_append_byte(&p->text, c);
        if (syntax_is_digit(first) && parameter->position < INT32_MAX)
            parameter->position = parameter->position * 10 + (size_t)(c - '0');
        p->in.at++;
        c = parser_peek(p);
    } while (syntax_starts_name(first)
                 ? syntax_continues_name(c)
                 : parameter->braced && syntax_is_digit(first) && syntax_is_digit(c));
    parameter->name = parser_copy(p, p->text.data, p->text.length);
    if (parameter->name && syntax_starts_name(first))
        parameter->symbol = parser_intern(p, parameter->name, p->text.length);
    p->text.length = 0;
    if (is_special(first))
        parameter->special = first;
    if (first == '@' || first == '*')
        parameter->all = first;
    return !p->failed;
}

static struct part *make_part(struct parser *p, struct parameter *parameter)
{
    bool plain = !p->failed && syntax_starts_name(parameter->name[0]) && !parameter->subscript &&
                 !parameter->all && !parameter->indirect && parameter->operation == PARAMETER_VALUE;
    struct part *part = parser_part(p, plain ? PART_VARIABLE : PART_PARAMETER);

    parameter->site = p->site;
    if (part)
        part->parameter = parameter;
    return part;
}

struct part *parser_bare_parameter(struct parser *p)
{
    struct parameter *parameter = PARSER_NEW(p, struct parameter);

    return parameter && read_name(p, parameter) ? make_part(p, parameter) : NULL;
}

struct arithmetic *parser_subscript(struct parser *p)
{
    static const struct word_rules rules = {.stops = "]", .open = '[', .close = ']'};
    size_t start = p->in.at - 1;

    if (!parser_descend(p))
        return NULL;
    struct word *word = parser_word_by(p, &rules);
    parser_ascend(p);
    if (!word || !parser_take(p, "]"))
        return parser_unclosed(p, start, "[");
    struct arithmetic *subscript = parser_compile(p, word);
    if (subscript)
        subscript->quoted = p->in.text[start + 1] == '\'';
    return subscript;
}

static bool read_reference(struct parser *p, struct parameter *parameter)
{
    if (!read_name(p, parameter))
        return false;
    if (!syntax_starts_name(parameter->name[0]) || parser_peek(p) != '[')
        return true;
    char inside = parser_look(p, 1);
    if (parser_take(p, "[@]") || parser_take(p, "[*]")) {
        parameter->all = inside;
        return true;
    }
    if (inside == ']' || !syntax_find_close(parser_here(p)))
        return false;
    p->in.at++;
    parameter->subscript = parser_subscript(p);
    return parameter->subscript != NULL;
}

/* A leading # or ! is an operator only if a parameter follows it. */
static void read_prefix(struct parser *p, struct parameter *parameter)
{
    char c = parser_peek(p), next = parser_look(p, 1);

    if (c == '#' && (syntax_continues_name(next) || (is_special(next) && parser_look(p, 2) == '}')))
        parameter->operation = PARAMETER_LENGTH;
    else if (c == '!' &&
             (syntax_continues_name(next) || (next && strchr(p->posix ? "@*" : "#?@*", next))))
        parameter->indirect = true;
    else
        return;
    p->in.at++;
}

static struct word *read_operand(struct parser *p, enum quoting quoting, const char *stops)
{
    struct word_rules rules = {.quoting = quoting, .stops = stops};

    rules.tilde = quoting == QUOTING_NONE;
    return parser_word_by(p, &rules);
}

static bool read_slice(struct parser *p, struct parameter *parameter)
{
    if (parser_peek(p) == '}')
        return false;
    parameter->operation = PARAMETER_SLICE;
    parameter->offset = parser_arithmetic(p, ":}", "?:");
    if (parser_take(p, ":"))
        parameter->length = parser_arithmetic(p, "}", "?:");
    return true;
}

static void read_replacement(struct parser *p, struct parameter *parameter)
{
    /* After `//`, one more slash is the pattern's first character. */
    struct part *slash =
        parameter->doubled && parser_take(p, "/") ? parser_text_part(p, PART_TEXT, "/", 1) : NULL;

    parameter->word = read_operand(p, QUOTING_NONE, "/}");
    if (slash && parameter->word) {
        slash->next = parameter->word->parts;
        parameter->word->parts = slash;
        parameter->word->flags &= ~(unsigned)WORD_STATIC;
    }
    if (parser_take(p, "/"))
        parameter->replacement = read_operand(p, QUOTING_NONE, "}");
}

static bool read_operation(struct parser *p, struct parameter *parameter, enum quoting quoting)
{
    parameter->colon = parser_take(p, ":");
    char c = parser_peek(p);
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].spelling == c)
            parameter->operation = operators[i].operation;
    }
    if (parameter_tests(parameter->operation)) {
        p->in.at++;
        parameter->word = read_operand(p, quoting ? QUOTING_OPERAND : QUOTING_NONE, "}");
        return true;
    }
    if (parameter->colon)
        return read_slice(p, parameter);
    if (parameter->operation == PARAMETER_VALUE)
        return false;
    p->in.at++;
    if (parameter->operation == PARAMETER_TRANSFORM) {
        parameter->letter = parser_peek(p);
        if (!syntax_continues_name(parameter->letter))
            return false;
        p->in.at++;
        return true;
    }
    parameter->doubled = parser_take(p, (char[]){c, '\0'});
    if (parameter->operation == PARAMETER_REPLACE)
        read_replacement(p, parameter);
    else
        parameter->word = read_operand(p, QUOTING_NONE, "}");
    return true;
}

/* Reads up to the closing brace. False if this is no expansion that exists. */
static bool read_inside(struct parser *p, struct parameter *parameter, enum quoting quoting)
{
    read_prefix(p, parameter);
    if (!read_reference(p, parameter))
        return false;
    char c = parser_peek(p);
    if (parameter->indirect && syntax_starts_name(parameter->name[0]) && !parameter->subscript) {
        if (!parameter->all && (c == '@' || c == '*') && parser_look(p, 1) == '}') {
            parameter->operation = PARAMETER_NAMES;
            parameter->all = c;
            p->in.at++;
        } else if (parameter->all && c == '}') {
            parameter->operation = PARAMETER_KEYS;
        }
        parameter->indirect = parameter->operation == PARAMETER_VALUE;
    }
    if (parameter->operation == PARAMETER_VALUE && c != '}' &&
        !read_operation(p, parameter, quoting))
        return false;
    return parser_peek(p) == '}';
}

struct part *parser_braced_parameter(struct parser *p, enum quoting quoting, size_t start)
{
    struct parameter *parameter = PARSER_NEW(p, struct parameter);

    if (!parameter || !parser_descend(p))
        return NULL;
    parameter->braced = true;
    bool valid = read_inside(p, parameter, quoting);
    if (!valid)
        read_operand(p, QUOTING_NONE, "}");
    parser_ascend(p);
    if (!parser_take(p, "}"))
        return parser_unclosed(p, start, "${");
    if (valid)
        return make_part(p, parameter);
    return parser_text_part(p, PART_INVALID, p->in.text + start, p->in.at - start);
}

struct parameter *parser_whole_parameter(struct parser *p)
{
    struct parameter *parameter = PARSER_NEW(p, struct parameter);

    if (!parameter)
        return NULL;
    parameter->braced = true;
    return read_reference(p, parameter) && !parser_peek(p) ? parameter : NULL;
}
