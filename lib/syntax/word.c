/* Reads a word into typed parts that keep their quoting. */
#include "syntax/escape.h"
#include "syntax/parser.h"

struct builder {
    struct parser *p;
    const struct word_rules *rules;
    struct word *word;
    struct part **tail;
    enum part_kind pending; /* what the parser's `text` will become */
    bool has_pending;
    bool tilde;       /* a tilde prefix may start here */
    bool assignment;  /* the word so far is NAME=... */
    bool in_single;   /* between the single quotes that QUOTING_OPERAND keeps */
    bool open_square; /* an unquoted [ has been read */
    bool open_brace, brace_list;
    size_t depth; /* of brackets within which nothing stops the word */
};

struct part *parser_part(struct parser *p, enum part_kind kind)
{
    struct part *part = PARSER_NEW(p, struct part);

    if (part)
        part->kind = kind;
    return part;
}

struct part *parser_text_part(struct parser *p, enum part_kind kind, const char *data,
                              size_t length)
{
    char *copy = parser_copy(p, data, length);
    struct part *part = parser_part(p, kind);

    if (part)
        part->text = (struct slice){copy, length};
    return part;
}

static void add_part(struct builder *b, struct part *part)
{
    if (!part)
        return;
    *b->tail = part;
    b->tail = &part->next;
    if (part->kind != PART_TEXT && part->kind != PART_QUOTED)
        b->word->flags &= ~(unsigned)WORD_STATIC;
}

static void flush(struct builder *b)
{
    struct parser *p = b->p;

    if (b->has_pending)
        add_part(b, parser_text_part(p, b->pending, p->text.data, p->text.length));
    b->has_pending = false;
    p->text.length = 0;
}

static void begin_text(struct builder *b, enum part_kind kind)
{
    if (b->pending != kind)
        flush(b);
    b->pending = kind;
    b->has_pending = true;
    if (kind == PART_QUOTED)
        b->word->flags |= WORD_QUOTED;
}

static void take_text(struct builder *b, enum part_kind kind, size_t length)
{
    begin_text(b, kind);
    buffer_append(&b->p->text, parser_here(b->p), length);
    b->p->in.at += length;
}

static void read_backslash(struct builder *b)
{
    static const char *const escapable[] = {
        [QUOTING_DOUBLE] = "$`\\\"",
        [QUOTING_OPERAND] = "$`\\\"}",
        [QUOTING_DOCUMENT] = "$`\\",
        [QUOTING_ARITHMETIC] = "$`\\\"",
    };
    enum quoting quoting = b->rules->quoting;
    char next = parser_here(b->p)[1];

    if (quoting == QUOTING_NONE && next == '\r') {
        b->p->in.at++;
        parser_check_line_end(b->p);
        if (b->p->failed)
            return;
        b->p->in.at--;
    }
    if (!next) {
        take_text(b, PART_QUOTED, 1);
    } else if (quoting == QUOTING_NONE || b->rules->requoted || strchr(escapable[quoting], next)) {
        b->p->in.at++;
        take_text(b, PART_QUOTED, 1);
    } else {
        take_text(b, PART_QUOTED, 2);
    }
}

static void read_single(struct builder *b)
{
    struct parser *p = b->p;
    const char *end = strchr(parser_here(p) + 1, '\'');

    if (!end) {
        parser_unclosed(p, p->in.at, "single quote");
        return;
    }
    p->in.at++;
    take_text(b, PART_QUOTED, (size_t)(end - parser_here(p)));
    p->in.at += !p->failed;
}

/* $'...', from its quote. A NUL ends the text. */
static void read_escapes(struct builder *b)
{
    struct parser *p = b->p;
    const char *start = parser_here(p) + 1, *end = start;

    while (*end && *end != '\'')
        end += 1 + (end[0] == '\\' && end[1]);
    if (!*end) {
        parser_unclosed(p, p->in.at, "single quote");
        return;
    }
    p->in.at = (size_t)(end + 1 - p->in.text);
    const char *text = parser_copy(p, start, (size_t)(end - start));
    begin_text(b, PART_QUOTED);
    if (text) {
        bool utf8 = !p->hooks->is_utf8 || p->hooks->is_utf8(p->context);

        escape_decode_all(text, (struct escapes){ESCAPE_QUOTES, utf8}, &p->text);
        p->text.length = strlen(buffer_string(&p->text));
    }
}

static void read_double(struct builder *b)
{
    struct word_rules rules = {
        .quoting = QUOTING_DOUBLE, .stops = "\"", .requoted = b->rules->quoting == QUOTING_OPERAND};
    struct parser *p = b->p;
    size_t start = p->in.at++;

    flush(b);
    struct word *inner = parser_word_by(p, &rules);
    if (!inner || !parser_take(p, "\"")) {
        parser_unclosed(p, start, "double quote");
        return;
    }
    b->word->flags |= WORD_QUOTED;
    struct part *part = parser_part(p, inner->flags & WORD_STATIC ? PART_QUOTED : PART_DOUBLE);
    if (part && part->kind == PART_QUOTED)
        part->text = inner->text;
    else if (part)
        part->parts = inner->parts;
    add_part(b, part);
}

static enum part_kind text_kind(const struct builder *b)
{
    return b->rules->quoting == QUOTING_NONE ? PART_TEXT : PART_QUOTED;
}

static void read_dollar(struct builder *b)
{
    struct parser *p = b->p;
    enum quoting quoting = b->rules->quoting;
    char next = parser_look(p, 1);
    bool quotes = quoting == QUOTING_NONE || (quoting == QUOTING_OPERAND && !b->in_single &&
                                              p->site != SITE_DOCUMENT && !p->plain_quotes);

    if (quotes && (next == '\'' || next == '"')) {
        p->in.at++;
        if (parser_peek(p) == '\'')
            read_escapes(b);
    } else if (parser_at_expansion(p)) {
        flush(b);
        add_part(b, parser_dollar(p, quoting));
    } else {
        take_text(b, text_kind(b), 1);
    }
}

static bool stops_at(const struct builder *b, char c)
{
    const struct word_rules *rules = b->rules;

    if (!c)
        return true;
    if (b->depth || b->in_single)
        return false;
    if (rules->stops)
        return rules->stops[0] == c || (rules->stops[0] && rules->stops[1] == c);
    return parser_ends_word(c) && !(rules->regex && (c == '(' || c == '|'));
}

static bool read_tilde(struct builder *b)
{
    struct parser *p = b->p;
    const char *text = parser_here(p);
    size_t length = 1;

    while (syntax_continues_name(text[length]) || (text[length] && strchr(".+-", text[length])))
        length++;
    if (text[length] != '/' && text[length] != ':' && !stops_at(b, text[length]))
        return false;
    flush(b);
    p->in.at += length;
    add_part(b, parser_text_part(p, PART_TILDE, text, length));
    return true;
}

static bool opens_extglob(const struct builder *b)
{
    struct parser *p = b->p;

    if (parser_look(p, 1) != '(')
        return false;
    /* Unasked, `name+()` is left to define a function. */
    return p->extglob || b->rules->extglob || (p->lenient && parser_look(p, 2) != ')');
}

static bool follows_name(const struct builder *b)
{
    struct buffer *text = &b->p->text;

    if (b->word->parts || !b->has_pending || b->pending != PART_TEXT)
        return false;
    const char *word = buffer_string(text);
    size_t length = syntax_name_length(word);
    return length && (length == text->length || strcmp(word + length, "+") == 0 ||
                      (word[length] == '[' && word[text->length - 1] == ']'));
}

/* Notes what an unquoted character means for later expansions, and takes it. */
static void read_plain(struct builder *b, char c)
{
    struct parser *p = b->p;
    bool command = !b->rules->stops;
    bool group = false;

    switch (c) {
    case '*':
    case '?':
        b->word->flags |= WORD_GLOB;
        /* fall through */
    case '+':
    case '@':
    case '!':
        group = command && !b->rules->regex && opens_extglob(b);
        b->word->flags |= group ? WORD_GLOB | WORD_EXTGLOB : 0;
        break;
    case '(':
        b->word->flags |= WORD_GLOB;
        b->depth += command;
        break;
    case ')':
        b->depth -= command;
        break;
    case '[':
        b->open_square = true;
        break;
    case ']':
        b->word->flags |= b->open_square ? WORD_GLOB : 0;
        break;
    case '{':
        b->open_brace = command;
        break;
    case ',':
    case '.':
        b->brace_list |= b->open_brace;
        break;
    case '}':
        b->word->flags |= b->brace_list ? WORD_BRACES : 0;
        break;
    case '=':
        if (command && b->rules->tilde && !b->rules->element && !b->assignment && !p->assigning &&
            follows_name(b)) {
            b->assignment = b->tilde = !p->posix || b->rules->declaration;
            group = b->rules->assignment && parser_look(p, 1) == '(';
        }
        break;
    case ':':
        b->tilde = b->rules->tilde && (b->assignment || p->assigning);
        break;
    case '\r':
        parser_check_line_end(p);
        break;
    default:
        break;
    }
    if (!p->failed)
        take_text(b, PART_TEXT, 1);
    if (group && parser_peek(p) == '(') {
        take_text(b, PART_TEXT, 1);
        b->depth++;
    }
}

static void read_character(struct builder *b, char c)
{
    const struct word_rules *rules = b->rules;
    const char *text = parser_here(b->p);
    size_t length = 0;

    while (syntax_continues_name(text[length]) || text[length] == '-' ||
           (unsigned char)text[length] >= 0x80)
        length++;
    if (c == rules->open)
        b->depth++;
    else if (c == rules->close && b->depth)
        b->depth--;
    if (length || rules->quoting != QUOTING_NONE)
        take_text(b, text_kind(b), length ? length : 1);
    else
        read_plain(b, c);
}

static void read_quote(struct builder *b, char c)
{
    enum quoting quoting = b->rules->quoting;

    if (c == '\'' && quoting == QUOTING_NONE) {
        read_single(b);
    } else if (c == '\'' || quoting == QUOTING_DOCUMENT) {
        b->in_single ^= quoting == QUOTING_OPERAND && !b->p->posix;
        take_text(b, PART_QUOTED, 1);
    } else if (quoting == QUOTING_ARITHMETIC || b->in_single) {
        b->p->in.at++;
    } else {
        read_double(b);
    }
}

static bool read_process(struct builder *b, char c)
{
    struct parser *p = b->p;
    size_t start = p->in.at;
    bool operand = b->rules->stops && b->rules->tilde;

    if (b->rules->quoting != QUOTING_NONE || b->depth || (b->rules->stops && !operand) ||
        !parser_take(p, c == '<' ? "<(" : ">("))
        return false;
    flush(b);
    add_part(b, parser_substitution(p, c == '<' ? PART_PROCESS_IN : PART_PROCESS_OUT, start));
    return true;
}

static void read_parts(struct builder *b)
{
    struct parser *p = b->p;

    while (!p->failed) {
        char c = parser_peek(p);
        bool tilde = b->tilde;

        b->tilde = false;
        if ((c == '<' || c == '>') && read_process(b, c))
            continue;
        if (stops_at(b, c))
            break;
        if (c == '\\') {
            read_backslash(b);
        } else if (c == '\'' || c == '"') {
            read_quote(b, c);
        } else if (c == '$') {
            read_dollar(b);
        } else if (c == '`') {
            flush(b);
            add_part(b,
                     parser_backquote(p, b->rules->requoted ? QUOTING_OPERAND : b->rules->quoting));
        } else if (c != '~' || !tilde || !read_tilde(b)) {
            read_character(b, c);
        }
    }
    flush(b);
}

static void join_text(struct parser *p, struct word *word)
{
    if (!word->parts || !word->parts->next) {
        word->text = word->parts ? word->parts->text : (struct slice){"", 0};
        return;
    }
    for (const struct part *part = word->parts; part; part = part->next)
        buffer_append(&p->text, part->text.data, part->text.length);
    word->text = (struct slice){parser_copy(p, p->text.data, p->text.length), p->text.length};
    p->text.length = 0;
}

struct word *parser_word_by(struct parser *p, const struct word_rules *rules)
{
    struct word *word = PARSER_NEW(p, struct word);
    size_t start = p->in.at;

    if (!word)
        return NULL;
    struct builder b = {
        .p = p, .rules = rules, .word = word, .tail = &word->parts, .tilde = rules->tilde};
    word->flags = WORD_STATIC;
    read_parts(&b);
    if (b.depth && !rules->stops)
        return parser_unclosed(p, start, rules->open ? "word's bracket" : "word's parenthesis");
    if (word->flags & WORD_STATIC)
        join_text(p, word);
    else if (b.open_square)
        word->flags |= WORD_GLOB; /* an expansion may close it */
    return p->failed ? NULL : word;
}

struct word *parser_word_with(struct parser *p, struct word_rules rules)
{
    char first = parser_skip_blanks(p);
    size_t start = p->in.at;

    if (!parser_at_word(p) && !(rules.regex && (first == '(' || first == '|')))
        return parser_unexpected(p, NULL);
    rules.tilde = true;
    struct word *word = parser_word_by(p, &rules);
    if (!word)
        return NULL;
    bool verbatim = (word->flags & (WORD_STATIC | WORD_QUOTED)) == WORD_STATIC;
    word->source = verbatim ? word->text.data : parser_source_since(p, start);
    return word->source ? word : NULL;
}

struct word *parser_word(struct parser *p)
{
    return parser_word_with(p, (struct word_rules){0});
}

struct word *parser_whole_word(struct parser *p)
{
    return parser_word_by(p, &(struct word_rules){.stops = "", .tilde = true});
}

struct word *parser_whole_document(struct parser *p)
{
    enum site outer = p->site;

    p->site = SITE_DOCUMENT;
    struct word *word =
        parser_word_by(p, &(struct word_rules){.quoting = QUOTING_DOCUMENT, .stops = ""});
    p->site = outer;
    return word;
}
