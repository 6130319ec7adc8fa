/* The parser's place in its input, its memory, and its errors. */
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "syntax/parser.h"

enum {
    EXCERPT_MARGIN = 100, /* bytes shown on each side of an error */
    TOKEN_SHOWN = 40,
};

void parser_open(struct parser *p, const char *text, size_t length, unsigned line)
{
    p->failed = false;
    p->error = (struct syntax_error){0};
    p->unended = NULL;
    p->in = (struct source){.text = text, .length = length, .line = line};
    p->text = (struct buffer){0};
    p->pending = p->last_pending = NULL;
    p->active_count = p->alias_bytes = p->alias_work = p->search_bytes = p->tree_bytes = 0;
    p->depth = p->substitutions = 0;
    p->after_blank = p->assigning = p->without_lf = false;
    p->site = SITE_ORDINARY;
}

void parser_close(struct parser *p)
{
    free(p->in.copy);
    p->in.copy = NULL;
    buffer_free(&p->text);
}

char parser_look(struct parser *p, size_t ahead)
{
    const char *at = parser_here(p);

    for (;; at++) {
        while (at[0] == '\\' && at[1] == '\n')
            at += 2;
        if (!*at || ahead-- == 0)
            return *at;
    }
}

bool parser_take(struct parser *p, const char *text)
{
    if (parser_peek(p) != text[0])
        return false;
    size_t start = p->in.at++;
    while (*++text) {
        if (parser_peek(p) != *text) {
            p->in.at = start;
            return false;
        }
        p->in.at++;
    }
    return true;
}

void parser_check_line_end(struct parser *p)
{
    const char *at = parser_here(p);

    if (p->saved && at[0] == '\r' && at[1] == '\n')
        parser_fail(p, p->in.at,
                    "the text has CRLF (Windows) line ends; save it with LF line ends");
    else if (p->without_lf && at[0] == '\r')
        parser_fail(p, p->in.at, "the text has CR line ends; save it with LF line ends");
}

char parser_skip_blanks(struct parser *p)
{
    char c;

    while ((c = parser_peek(p)) == ' ' || c == '\t')
        p->in.at++;
    if (c != '#')
        return c;
    p->in.at = (size_t)(strchrnul(parser_here(p), '\n') - p->in.text);
    return *parser_here(p);
}

char parser_skip_lines(struct parser *p)
{
    char c;

    while ((c = parser_skip_blanks(p)) == '\n') {
        p->in.at++;
        parser_read_documents(p);
    }
    return c;
}

bool parser_at_word(struct parser *p)
{
    char c = parser_peek(p);

    return !parser_ends_word(c) || ((c == '<' || c == '>') && parser_look(p, 1) == '(');
}

static unsigned count_lines(const char *from, const char *to)
{
    unsigned count = 0;

    for (; (from = memchr(from, '\n', (size_t)(to - from))); from++)
        count++;
    return count;
}

static unsigned line_at(struct source *in, size_t at)
{
    if (at < in->counted)
        return in->line - count_lines(in->text + at, in->text + in->counted);
    in->line += count_lines(in->text + in->counted, in->text + at);
    in->counted = at;
    return in->line;
}

unsigned parser_line(struct parser *p)
{
    return line_at(&p->in, p->in.at);
}

/* Where what has been read since `start` ends, without the continuations after it. */
static size_t end_since(const struct parser *p, size_t start)
{
    size_t end = p->in.at;

    while (end >= start + 2 && p->in.text[end - 1] == '\n' && p->in.text[end - 2] == '\\')
        end -= 2;
    return end;
}

unsigned parser_last_line(struct parser *p)
{
    return line_at(&p->in, end_since(p, 0));
}

/* Control characters show as `?`, so that the caret lines up and no terminal obeys them. */
static const char *make_excerpt(struct parser *p, const char *line, const char *at)
{
    const char *start = at - MIN((size_t)(at - line), EXCERPT_MARGIN);
    size_t length = (size_t)(at - start) + MIN(strcspn(at, "\n"), EXCERPT_MARGIN);
    size_t skipped = utf8_remainder(start, (size_t)(at - start));

    start += skipped;
    length -= skipped;
    length -= utf8_unfinished(start, length);
    char *excerpt = arena_alloc(p->arena, length + (size_t)(at - start) + 3);
    if (!excerpt)
        return NULL;
    char *out = excerpt;
    for (size_t i = 0; i < length; i++) {
        bool control = ((unsigned char)start[i] < ' ' && start[i] != '\t') || start[i] == 0x7f;
        *out++ = (char)(control ? '?' : start[i]);
    }
    *out++ = '\n';
    for (; start < at; start++) {
        if (!utf8_continues(*start))
            *out++ = *start == '\t' ? '\t' : ' ';
    }
    *out++ = '^';
    *out = '\0';
    return excerpt;
}

void *parser_no_memory(struct parser *p)
{
    p->failed = true;
    p->error = (struct syntax_error){.no_memory = true, .message = "out of memory"};
    p->in.at = p->in.length;
    return NULL;
}

void *parser_fail(struct parser *p, size_t at, const char *format, ...)
{
    if (p->failed)
        return NULL;
    char message[160];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    const char *newline = memrchr(p->in.text, '\n', at);
    const char *line = newline ? newline + 1 : p->in.text;
    p->error = (struct syntax_error){
        .line = line_at(&p->in, at),
        .column = 1,
        .offset = p->in.origin + at,
        .message = arena_strdup(p->arena, message),
        .excerpt = make_excerpt(p, line, p->in.text + at),
    };
    for (; line < p->in.text + at; line++)
        p->error.column += !utf8_continues(*line);
    if (!p->error.message || !p->error.excerpt)
        return parser_no_memory(p);
    p->failed = true;
    p->in.at = p->in.length;
    return NULL;
}

void *parser_unexpected(struct parser *p, const char *wanted)
{
    char c = parser_skip_blanks(p);
    const char *token = parser_here(p);
    const char *joint = wanted ? "; expected " : "";
    size_t length = 0;

    wanted = wanted ? wanted : "";
    parser_check_line_end(p);
    if (!c || c == '\n') {
        /* The end of the last line says more than an empty line after it. */
        size_t at = p->in.at - (!c && p->in.at && token[-1] == '\n');
        return parser_fail(p, at, "syntax error: unexpected end of %s%s%s", c ? "line" : "input",
                           joint, wanted);
    }
    while (length < TOKEN_SHOWN && !parser_ends_word(token[length]) &&
           (unsigned char)token[length] >= ' ')
        length++;
    length -= utf8_unfinished(token, length);
    if (length == 0)
        length = token[1] == c && strchr(";&|<>", c) ? 2 : 1;
    return parser_fail(p, p->in.at, "syntax error: unexpected `%.*s'%s%s", (int)length, token,
                       joint, wanted);
}

void *parser_unclosed(struct parser *p, size_t at, const char *opener)
{
    return parser_fail(p, at, "syntax error: this %s is never closed", opener);
}

void syntax_error_display(const struct syntax_error *error, struct buffer *out)
{
    if (error->excerpt)
        buffer_printf(out, "line %u, column %u: %s\n%s\n", error->line, error->column,
                      error->message, error->excerpt);
    else
        buffer_printf(out, "%s\n", error->message);
}

static bool has_room(struct parser *p, size_t size)
{
    if ((p->tree_bytes += size) > SYNTAX_MAX_TREE_BYTES && !p->failed) {
        parser_fail(p, p->in.at, "a command needs more memory than the limit of %d MiB",
                    SYNTAX_MAX_TREE_BYTES >> 20);
        p->error.past_limit = true;
    }
    return !p->failed;
}

void *parser_allocate(struct parser *p, size_t size)
{
    if (!has_room(p, size))
        return NULL;
    void *memory = arena_alloc(p->arena, size);
    return memory ? memset(memory, 0, size) : parser_no_memory(p);
}

char *parser_copy(struct parser *p, const char *data, size_t length)
{
    if (!has_room(p, length))
        return NULL;

    char *copy = p->text.failed ? NULL : arena_copy(p->arena, data, length);
    return copy ? copy : parser_no_memory(p);
}

char *parser_source_since(struct parser *p, size_t start)
{
    return parser_copy(p, p->in.text + start, end_since(p, start) - start);
}

struct symbol *parser_intern(struct parser *p, const char *name, size_t length)
{
    return p->hooks->intern ? p->hooks->intern(p->context, name, length) : NULL;
}

bool parser_descend(struct parser *p)
{
    if (p->depth == SYNTAX_MAX_NESTING && !p->failed) {
        parser_fail(p, p->in.at, "nesting is deeper than the limit of %d levels",
                    SYNTAX_MAX_NESTING);
        p->error.past_limit = true;
    }
    if (p->failed)
        return false;
    p->depth++;
    return true;
}

void parser_detour(struct parser *p, struct detour *detour, const char *text, size_t at)
{
    unsigned line = line_at(&p->in, at);

    *detour = (struct detour){p->in, p->pending, p->last_pending, p->depth, p->substitutions};
    p->in = (struct source){
        .text = text,
        .length = strlen(text),
        .origin = detour->in.origin + at,
        .line = line,
        .alias_base = p->active_count,
    };
    p->pending = p->last_pending = NULL;
}

bool parser_return(struct parser *p, const struct detour *detour)
{
    free(p->in.copy);
    p->active_count = p->in.alias_base;
    p->in = detour->in;
    p->pending = detour->pending;
    p->last_pending = detour->last_pending;
    p->depth = detour->depth;
    p->substitutions = detour->substitutions;
    if (!p->failed)
        return true;
    if (p->strict || p->error.no_memory || p->error.past_limit)
        p->in.at = p->in.length;
    else
        p->failed = false;
    return false;
}
