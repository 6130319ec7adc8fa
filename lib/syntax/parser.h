/* What the parser's files share. A function that returns a pointer gives NULL once `failed` is
 * set, and from then on the input reads as ended. */
#ifndef SYNTAX_PARSER_H
#define SYNTAX_PARSER_H

#include "syntax/parse.h"

/* ---- source.c ---- */

/* The next character, past any line continuation; NUL at the end. */
static inline char parser_peek(struct parser *p)
{
    while (p->in.text[p->in.at] == '\\' && p->in.text[p->in.at + 1] == '\n')
        p->in.at += 2;
    return p->in.text[p->in.at];
}

static inline const char *parser_here(const struct parser *p)
{
    return p->in.text + p->in.at;
}

static inline bool parser_ends_word(char c)
{
    return c == '\0' || c == ' ' || c == '\t' || c == '\n' || c == ';' || c == '&' || c == '|' ||
           c == '(' || c == ')' || c == '<' || c == '>';
}

char parser_look(struct parser *p, size_t ahead);
bool parser_take(struct parser *p, const char *text);
char parser_skip_blanks(struct parser *p); /* and a comment; returns the next character */
char parser_skip_lines(struct parser *p);  /* the same, and newlines with their here-documents */
unsigned parser_line(struct parser *p);
unsigned parser_last_line(struct parser *p); /* of what has been read, continuations aside */
bool parser_at_word(struct parser *p);

void *parser_fail(struct parser *p, size_t at, const char *format, ...) PRINTF_LIKE(3, 4);
void *parser_unexpected(struct parser *p, const char *wanted);
void *parser_unclosed(struct parser *p, size_t at, const char *opener);
void *parser_no_memory(struct parser *p);
void parser_check_line_end(struct parser *p);

void *parser_allocate(struct parser *p, size_t size);
#define PARSER_NEW(p, type) ((type *)parser_allocate(p, sizeof(type)))
char *parser_copy(struct parser *p, const char *data, size_t length);
char *parser_source_since(struct parser *p, size_t start);
struct symbol *parser_intern(struct parser *p, const char *name, size_t length);

bool parser_descend(struct parser *p);
static inline void parser_ascend(struct parser *p)
{
    p->depth--;
}

/* Reads other text for a while: the inside of backquotes or of a here-document. */
struct detour {
    struct source in;
    struct redirect *pending, *last_pending;
    unsigned depth, substitutions;
};
void parser_detour(struct parser *p, struct detour *detour, const char *text, size_t at);
/* Returns false if that text had a syntax error which is left until it runs. */
bool parser_return(struct parser *p, const struct detour *detour);

/* ---- keyword.c ---- */

enum keyword {
    KEYWORD_NONE,
    KEYWORD_BANG,
    KEYWORD_OPEN_TEST,
    KEYWORD_CASE,
    KEYWORD_COPROC,
    KEYWORD_FOR,
    KEYWORD_FUNCTION,
    KEYWORD_IF,
    KEYWORD_SELECT,
    KEYWORD_TIME,
    KEYWORD_UNTIL,
    KEYWORD_WHILE,
    KEYWORD_OPEN_BRACE,
    KEYWORD_CLOSE_BRACE, /* from here on, none can start a command */
    KEYWORD_CLOSE_TEST,
    KEYWORD_DO,
    KEYWORD_DONE,
    KEYWORD_ELIF,
    KEYWORD_ELSE,
    KEYWORD_ESAC,
    KEYWORD_FI,
    KEYWORD_IN,
    KEYWORD_THEN,
};

/* All three pass over blanks first. */
enum keyword parser_keyword(struct parser *p);
bool parser_take_keyword(struct parser *p, enum keyword keyword);
bool parser_expect(struct parser *p, enum keyword keyword);

/* Replaces aliases at a command's name, or else only one that follows an alias ending in a blank.
 * Returns whether it replaced any. */
bool parser_expand_aliases(struct parser *p, bool command_name);

/* ---- word.c, dollar.c ---- */

enum quoting {
    QUOTING_NONE,
    QUOTING_DOUBLE,
    QUOTING_OPERAND, /* the word of ${x-word} within double quotes */
    QUOTING_DOCUMENT,
    QUOTING_ARITHMETIC,
};

/* Where a word ends, and what is special in it. */
struct word_rules {
    enum quoting quoting;
    const char *stops; /* NULL for blanks and operators; "" for the end of the input alone */
    char open, close;  /* between these two, nothing stops the word */
    bool tilde;
    bool requoted; /* the inner quotes of "${x-"word"}", where a backslash quotes any character */
    bool extglob;  /* whatever the option says */
    bool element;  /* of an array literal, where NAME= is plain text */
    bool declaration; /* NAME=VALUE after `declare` or its kin */
    bool regex;       /* parentheses and bars are text */
    bool assignment;  /* NAME=( opens a group of text, as after `let` and `eval` */
};

struct word *parser_word_by(struct parser *p, const struct word_rules *rules);

/* A word of a command, with its source. Fails if there is none. */
struct word *parser_word(struct parser *p);
struct word *parser_word_with(struct parser *p, struct word_rules rules);

struct part *parser_part(struct parser *p, enum part_kind kind);
struct part *parser_text_part(struct parser *p, enum part_kind kind, const char *data,
                              size_t length);

/* At a `$` that starts an expansion, at a backquote, and after `<(` or `>(`. */
bool parser_at_expansion(struct parser *p);
struct part *parser_dollar(struct parser *p, enum quoting quoting);
struct part *parser_backquote(struct parser *p, enum quoting quoting);
struct part *parser_substitution(struct parser *p, enum part_kind kind, size_t start);

/* ---- parameter.c ---- */

struct part *parser_bare_parameter(struct parser *p);
struct part *parser_braced_parameter(struct parser *p, enum quoting quoting, size_t start);

/* After the `[`; takes the `]`. */
struct arithmetic *parser_subscript(struct parser *p);

/* ---- arithmetic.c ---- */

struct arithmetic *parser_compile(struct parser *p, struct word *word);

/* Reads an expression up to one of `stops` outside the pair of brackets. */
struct arithmetic *parser_arithmetic(struct parser *p, const char *stops, const char *brackets);

/* At `((`: whether `))` closes it, so that it is not two parentheses. */
bool parser_at_arithmetic(struct parser *p);
struct arithmetic *parser_double_parentheses(struct parser *p);

/* ---- assignment.c ---- */

/* Whether NAME=, NAME+= or NAME[...]= is next. Only before a command's name may the subscript hold
 * blanks. */
bool parser_at_assignment(struct parser *p, bool prefix);
struct assignment *parser_assignment(struct parser *p);
struct word *parser_declaration(struct parser *p);

/* ---- redirect.c ---- */

bool parser_at_redirect(struct parser *p);
struct redirect *parser_redirect(struct parser *p);
struct redirect *parser_merge_errors(struct parser *p); /* the 2>&1 of |& */
void parser_read_documents(struct parser *p);

/* ---- command.c, compound.c, condition.c ---- */

struct node *parser_node(struct parser *p, enum node_kind kind);

/* Commands up to a closing keyword or operator. NULL without `failed` if there are none. */
struct node *parser_list(struct parser *p);

bool parser_at_compound(struct parser *p);

/* NULL without `failed` if no compound command starts here. */
struct node *parser_compound(struct parser *p);
struct node *parser_function(struct parser *p, struct word *name, bool keyword);

/* After `[[`; takes the `]]`. */
struct condition *parser_condition(struct parser *p);

#endif
