/* Tells the expansions apart, and reads those that hold commands. */
#include "syntax/parser.h"

bool parser_at_expansion(struct parser *p)
{
    char next = parser_look(p, 1);

    return syntax_continues_name(next) || (next && strchr("{([@*#?-$!", next));
}

/* Reads the commands of a substitution, to which the word around it means nothing. */
static void read_commands(struct parser *p, struct part *part)
{
    bool assigning = p->assigning, aliases = p->aliases;
    enum site site = p->site;

    if (!parser_descend(p))
        return;
    p->assigning = false;
    p->site = SITE_ORDINARY;
    p->aliases &= p->posix;
    p->substitutions++;
    part->commands = parser_list(p);
    p->substitutions--;
    p->assigning = assigning;
    p->site = site;
    p->aliases = aliases;
    parser_ascend(p);
}

struct part *parser_substitution(struct parser *p, enum part_kind kind, size_t start)
{
    struct part *part = parser_part(p, kind);
    struct redirect *pending = p->pending, *last_pending = p->last_pending;
    size_t inside = p->in.at;

    if (!part)
        return NULL;
    /* Here-documents of the outer line start after that line, not after one in here. */
    p->pending = p->last_pending = NULL;
    read_commands(p, part);
    if (!p->posix && !p->pending)
        part->source = parser_source_since(p, inside);
    if (pending) {
        last_pending->next_pending = p->pending;
        p->last_pending = p->pending ? p->last_pending : last_pending;
        p->pending = pending;
    }
    if (parser_take(p, ")"))
        return part;
    return parser_peek(p) ? parser_unexpected(p, "`)'") : parser_unclosed(p, start, "substitution");
}

static struct part *arithmetic_part(struct parser *p, struct arithmetic *arithmetic)
{
    struct part *part = parser_part(p, PART_ARITHMETIC);

    if (part)
        part->arithmetic = arithmetic;
    return part;
}

struct part *parser_dollar(struct parser *p, enum quoting quoting)
{
    size_t start = p->in.at++;

    if (parser_take(p, "{"))
        return parser_braced_parameter(p, quoting, start);
    if (parser_take(p, "[")) {
        struct arithmetic *arithmetic = parser_arithmetic(p, "]", "[]");
        return parser_take(p, "]") ? arithmetic_part(p, arithmetic)
                                   : parser_unclosed(p, start, "$[");
    }
    if (parser_at_arithmetic(p))
        return arithmetic_part(p, parser_double_parentheses(p));
    if (parser_take(p, "("))
        return parser_substitution(p, PART_COMMAND, start);
    return parser_bare_parameter(p);
}

static const char *read_backquoted(struct parser *p, enum quoting quoting)
{
    bool in_double = quoting == QUOTING_DOUBLE;
    size_t start = p->in.at++;

    for (char c; (c = parser_peek(p)) != '`'; p->in.at++) {
        if (!c)
            return parser_unclosed(p, start, "backquote");
        char next = parser_here(p)[1];
        if (c == '\\' &&
            (next == '$' || next == '`' || next == '\\' || (next == '"' && in_double))) {
            c = next;
            p->in.at++;
        }
        buffer_append_byte(&p->text, c);
    }
    p->in.at++;
    const char *text = parser_copy(p, p->text.data, p->text.length);
    p->text.length = 0;
    return text;
}

struct part *parser_backquote(struct parser *p, enum quoting quoting)
{
    size_t start = p->in.at + 1;
    const char *text = read_backquoted(p, quoting);
    struct part *part = parser_part(p, PART_COMMAND);
    struct detour detour;

    if (!part)
        return NULL;
    parser_detour(p, &detour, text, start);
    read_commands(p, part);
    part->source = p->posix ? NULL : text;
    if (parser_peek(p))
        parser_unexpected(p, NULL);
    parser_read_documents(p);
    if (!parser_return(p, &detour)) {
        part->kind = PART_UNPARSED;
        part->text = (struct slice){text, strlen(text)};
    }
    return p->failed ? NULL : part;
}
