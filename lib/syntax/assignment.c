/* NAME=VALUE and array literals. */
#include "syntax/parser.h"

static const char *after_continuations(const char *at)
{
    while (at[0] == '\\' && at[1] == '\n')
        at += 2;
    return at;
}

static bool is_assignment_operator(const char *at)
{
    at = after_continuations(at);
    return *at == '=' || (*at == '+' && *after_continuations(at + 1) == '=');
}

/* The `]` that closes the subscript at `at` within the same word, or NULL. */
static const char *close_within_word(const char *at)
{
    for (size_t level = 0; at && !parser_ends_word(*at); at = syntax_skip_quoted(at)) {
        level += *at == '[';
        if (*at == ']' && --level == 0)
            return at;
    }
    return NULL;
}

/* Whether a subscript that may hold blanks, and then an `=`, is at `at`. Each search is paid from a
 * budget, since a failed one is repeated for every bracket that it passed. */
static bool at_subscript_assignment(struct parser *p, const char *at)
{
    const char *close = syntax_find_close(at);
    size_t left = p->in.length - (size_t)(at - p->in.text);

    if (close && is_assignment_operator(close + 1))
        return true;
    p->search_bytes += close ? (size_t)(close - at) : left;
    if (p->search_bytes > 32 * (p->in.origin + p->in.length))
        parser_unclosed(p, (size_t)(at - p->in.text), "[");
    return false;
}

bool parser_at_assignment(struct parser *p, bool prefix)
{
    const char *at = parser_here(p);

    if (!syntax_starts_name(*at))
        return false;
    while (syntax_continues_name(*at))
        at = after_continuations(at + 1);
    if (*at != '[')
        return is_assignment_operator(at);
    if (prefix)
        return at_subscript_assignment(p, at);
    at = close_within_word(at);
    return at && is_assignment_operator(at + 1);
}

/* From the subscript, if any, to the `=`. */
static bool read_target(struct parser *p, struct assignment *assignment)
{
    if (parser_take(p, "["))
        assignment->subscript = parser_subscript(p);
    assignment->append = parser_take(p, "+");
    if (!parser_take(p, "="))
        parser_unexpected(p, "`='");
    return !p->failed;
}

static struct word *read_value(struct parser *p)
{
    bool assigning = p->assigning;

    p->assigning = true;
    struct word *word = parser_word_by(p, &(struct word_rules){.tilde = true});
    p->assigning = assigning;
    return word;
}

static struct assignment *read_element(struct parser *p)
{
    struct assignment *element = PARSER_NEW(p, struct assignment);
    size_t start = p->in.at;

    if (!element)
        return NULL;
    if (parser_peek(p) == '[' && at_subscript_assignment(p, parser_here(p))) {
        element->value = read_target(p, element) ? read_value(p) : NULL;
        element->source = parser_source_since(p, start);
        element->braces = element->value && (element->value->flags & WORD_BRACES);
    } else if ((element->value = parser_word_with(p, (struct word_rules){.element = true}))) {
        element->source = element->value->source;
    }
    return p->failed ? NULL : element;
}

/* At the `(`. */
static struct assignment *read_elements(struct parser *p)
{
    struct assignment *first = NULL, **tail = &first;
    size_t start = p->in.at++;

    for (char c; (c = parser_skip_lines(p)) != ')'; tail = &(*tail)->next) {
        if (!c)
            return parser_unclosed(p, start, "array's parenthesis");
        if (!(*tail = read_element(p)))
            return NULL;
    }
    p->in.at++;
    if (parser_at_word(p))
        return parser_unexpected(p, "a blank after the array");
    return first;
}

struct assignment *parser_assignment(struct parser *p)
{
    struct assignment *assignment = PARSER_NEW(p, struct assignment);
    size_t start = p->in.at;

    if (!assignment)
        return NULL;
    for (char c; syntax_continues_name(c = parser_peek(p)); p->in.at++)
        buffer_append_byte(&p->text, c);
    if (p->text.failed)
        return parser_no_memory(p);
    assignment->symbol = parser_intern(p, p->text.data, p->text.length);
    p->text.length = 0;
    if (!read_target(p, assignment))
        return NULL;
    if (parser_peek(p) == '(')
        assignment->elements = read_elements(p);
    else
        assignment->value = read_value(p);
    assignment->source = parser_source_since(p, start);
    return p->failed ? NULL : assignment;
}

struct word *parser_declaration(struct parser *p)
{
    size_t start = p->in.at;
    struct word *word = parser_word_with(p, (struct word_rules){.declaration = true});

    if (!word)
        return NULL;
    word->flags = (word->flags | WORD_ASSIGNMENT) & ~(unsigned)WORD_GLOB;
    const char *equals = strchr(word->source, '=');
    if (parser_peek(p) == '(' && equals && !equals[1]) {
        word->flags |= WORD_ARRAY;
        word->elements = read_elements(p);
        word->source = parser_source_since(p, start);
    }
    return p->failed ? NULL : word;
}

struct word *parser_whole_array(struct parser *p)
{
    struct word *word = PARSER_NEW(p, struct word);

    if (!word || parser_peek(p) != '(')
        return parser_unexpected(p, "`('");
    word->flags = WORD_ARRAY;
    word->elements = read_elements(p);
    if (parser_skip_lines(p))
        parser_unexpected(p, NULL);
    return p->failed ? NULL : word;
}
