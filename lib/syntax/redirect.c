/* Redirections and here-documents. */
#include <limits.h>

#include "syntax/parser.h"

/* Longer spellings come first. */
static const struct {
    char spelling[4];
    enum redirect_kind kind;
} operators[] = {
    {"<<<", REDIRECT_STRING},    {"<<-", REDIRECT_DOCUMENT},    {"<<", REDIRECT_DOCUMENT},
    {"<>", REDIRECT_READ_WRITE}, {"<&", REDIRECT_COPY_IN},      {"<", REDIRECT_READ},
    {">>", REDIRECT_APPEND},     {">|", REDIRECT_CLOBBER},      {">&", REDIRECT_COPY_OUT},
    {">", REDIRECT_WRITE},       {"&>>", REDIRECT_BOTH_APPEND}, {"&>", REDIRECT_BOTH},
};

/* The length of the number or {NAME} that `text` starts with. */
static size_t prefix_length(const char *text, int *fd)
{
    size_t length = 0;
    int64_t number = 0;

    if (text[0] == '{') {
        length = 1 + syntax_name_length(text + 1);
        if (length > 1 && text[length] == '[') {
            length += strcspn(text + length, "] \t\n<>;&|");
            length += text[length] == ']';
        }
        return length > 1 && text[length] == '}' ? length + 1 : 0;
    }
    for (; syntax_is_digit(text[length]); length++) {
        number = number * 10 + (text[length] - '0');
        if (number > INT_MAX)
            return 0;
    }
    if (length)
        *fd = (int)number;
    return length;
}

bool parser_at_redirect(struct parser *p)
{
    int fd;

    if (parser_skip_blanks(p) == '&')
        return parser_look(p, 1) == '>';
    size_t length = prefix_length(parser_here(p), &fd);
    char c = parser_look(p, length);
    return (c == '<' || c == '>') && parser_look(p, length + 1) != '(';
}

/* A delimiter loses its quotes and is not expanded. */
static const char *read_delimiter(struct parser *p, struct word *word)
{
    char quote = '\0';

    if (word->flags & WORD_STATIC)
        return word->text.data;
    for (const char *at = word->source; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1] && (!quote || strchr("$`\\\"", at[1])))
            buffer_append_byte(&p->text, *++at);
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? '\0' : *at);
        else
            buffer_append_byte(&p->text, *at);
    }
    const char *delimiter = parser_copy(p, p->text.data, p->text.length);
    p->text.length = 0;
    return delimiter;
}

struct redirect *parser_redirect(struct parser *p)
{
    struct redirect *redirect = PARSER_NEW(p, struct redirect);

    if (!redirect)
        return NULL;
    redirect->fd = -1;
    size_t length = prefix_length(parser_here(p), &redirect->fd);
    const char *prefix = parser_here(p);
    p->in.at += length;
    if (length && redirect->fd < 0)
        redirect->variable = parser_copy(p, prefix + 1, length - 2);
    for (size_t i = 0; i < COUNT_OF(operators) && !redirect->spelling; i++) {
        if (parser_take(p, operators[i].spelling)) {
            redirect->spelling = operators[i].spelling;
            redirect->kind = operators[i].kind;
        }
    }
    parser_expand_aliases(p, false);
    /* In `> 2>f` the number belongs to the second operator, but not in `>&2>f`. */
    bool copies = redirect->kind == REDIRECT_COPY_IN || redirect->kind == REDIRECT_COPY_OUT;
    if (!redirect->spelling || (!copies && parser_at_redirect(p)) ||
        !(redirect->target = parser_word(p)))
        return parser_unexpected(p, NULL);
    if (redirect->fd < 0)
        redirect->fd = redirect->spelling[0] != '<';
    if (redirect->kind == REDIRECT_DOCUMENT) {
        redirect->strip_tabs = redirect->spelling[2] == '-';
        redirect->delimiter = read_delimiter(p, redirect->target);
        *(p->pending ? &p->last_pending->next_pending : &p->pending) = redirect;
        p->last_pending = redirect;
    }
    return p->failed ? NULL : redirect;
}

static struct word *static_word(struct parser *p, const char *text)
{
    struct word *word = PARSER_NEW(p, struct word);

    if (!word || !(word->parts = parser_part(p, PART_QUOTED)))
        return NULL;
    word->flags = WORD_STATIC;
    word->text = word->parts->text = (struct slice){text, strlen(text)};
    word->source = text;
    return word;
}

struct redirect *parser_merge_errors(struct parser *p)
{
    struct word *one = static_word(p, "1");
    struct redirect *redirect = PARSER_NEW(p, struct redirect);

    if (redirect)
        *redirect =
            (struct redirect){.kind = REDIRECT_COPY_OUT, .fd = 2, .spelling = ">&", .target = one};
    return redirect;
}

/* Appends one line without its newline. Where the text is expanded, continuations join lines. */
static void read_line(struct parser *p, bool expanded)
{
    const char *at = parser_here(p);

    for (;;) {
        size_t length = strcspn(at, expanded ? "\\\n" : "\n");

        buffer_append(&p->text, at, length);
        at += length;
        if (*at != '\\')
            break;
        length = at[1] ? 2 : 1;
        if (at[1] != '\n')
            buffer_append(&p->text, at, length);
        at += length;
    }
    p->in.at = (size_t)(at - p->in.text) + (*at == '\n');
}

static const char *read_body(struct parser *p, const struct redirect *redirect, bool expanded)
{
    const char *delimiter =
        redirect->delimiter + strspn(redirect->delimiter, redirect->strip_tabs ? "\t" : "");
    size_t length = strlen(delimiter);

    unsigned line = parser_line(p) - (p->in.at && parser_here(p)[-1] == '\n');
    bool ended = false;

    while (*parser_here(p)) {
        size_t start = p->text.length;

        while (redirect->strip_tabs && (expanded ? parser_peek(p) : *parser_here(p)) == '\t')
            p->in.at++;
        if (p->substitutions && strncmp(parser_here(p), delimiter, length) == 0 &&
            parser_here(p)[length + strspn(parser_here(p) + length, " \t")] == ')') {
            p->in.at += length;
            break;
        }
        read_line(p, expanded);
        if (!p->text.failed && strcmp(buffer_string(&p->text) + start, delimiter) == 0) {
            p->text.length = start;
            ended = true;
            break;
        }
        buffer_append_byte(&p->text, '\n');
    }
    if (!ended) {
        p->unended = redirect->delimiter;
        p->unended_line = line;
    }
    const char *body = parser_copy(p, p->text.data, p->text.length);
    p->text.length = 0;
    return body;
}

static void read_document(struct parser *p, struct redirect *redirect)
{
    bool expanded = !(redirect->target->flags & WORD_QUOTED);
    size_t start = p->in.at;
    const char *body = read_body(p, redirect, expanded);
    struct detour detour;

    if (!body)
        return;
    if (!expanded || !strpbrk(body, "$`\\")) {
        redirect->document = static_word(p, body);
        return;
    }
    parser_detour(p, &detour, body, start);
    if (parser_descend(p))
        redirect->document = parser_whole_document(p);
    if (parser_return(p, &detour)) {
        redirect->document->source = body;
    } else if ((redirect->document = static_word(p, body))) {
        redirect->document->flags = 0;
        redirect->document->parts->kind = PART_INVALID;
    }
}

void parser_read_documents(struct parser *p)
{
    while (p->pending && !p->failed) {
        struct redirect *redirect = p->pending;

        p->pending = redirect->next_pending;
        read_document(p, redirect);
    }
}
