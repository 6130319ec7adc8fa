/* The parser. It never spawns, prints or exits, and has no state outside `struct parser`. */
#ifndef SYNTAX_PARSE_H
#define SYNTAX_PARSE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "syntax/tree.h"

enum {
    SYNTAX_MAX_NESTING = 128,
    SYNTAX_MAX_TREE_BYTES = 512 << 20, /* for one command */
    SYNTAX_MAX_ALIAS_DEPTH = 32,
    SYNTAX_MAX_ALIAS_BYTES = 1 << 20, /* that aliases add to one command */
};

/* Any of them may be NULL. */
struct syntax_hooks {
    struct symbol *(*intern)(void *context, const char *name, size_t length);
    /* The alias's text, or NULL. Its name's symbol tells one alias from another. */
    const char *(*alias)(void *context, const char *name, size_t length);
    bool (*is_utf8)(void *context);
    /* Told of each simple command, once it is complete. */
    void (*command)(void *context, const struct node *node, size_t offset, bool substituted);
};

struct syntax_error {
    bool no_memory;
    bool past_limit;
    unsigned line, column;
    size_t offset;
    const char *message; /* in the parser's arena, like `excerpt` */
    const char *excerpt; /* the source line, a newline, and a caret under the column */
};

struct active_alias {
    const struct symbol *name;
    size_t remaining; /* what is left of the input where its text ends */
    bool blank;       /* its text ends in a blank, so the next word may be an alias too */
};

struct source {
    const char *text; /* from the start of the current command; ends with a NUL */
    size_t at, length;
    size_t origin;  /* of `text` in the whole input */
    size_t counted; /* where `line` applies */
    unsigned line;
    char *copy; /* holds `text` once an alias has been spliced in */
    size_t alias_base;
};

/* The caller sets the first group of fields, and may change them between commands. */
struct parser {
    struct arena *arena;
    const struct syntax_hooks *hooks;
    void *context;
    bool extglob;
    bool lenient; /* without `extglob`, still read those that could mean nothing else */
    bool aliases;
    bool plain_quotes; /* $'...' is text in "${x-word}" */
    bool posix;        /* aliases in a substitution are replaced as it is read, not when it runs */
    bool strict;       /* report now the errors that bash leaves until a substitution runs */
    bool saved; /* the text was saved by an editor: name CRLF line ends and a byte-order mark */

    bool failed;
    const char
        *unended; /* the delimiter of a here-document that lacks it; the caller may clear it */
    unsigned unended_line;
    struct syntax_error error;

    struct source in;
    struct buffer text; /* of the part being read */
    struct redirect *pending, *last_pending;
    struct active_alias active[SYNTAX_MAX_ALIAS_DEPTH];
    size_t active_count, alias_bytes, alias_work;
    bool after_blank; /* an alias has ended in a blank, so the next word may be one too */
    size_t tree_bytes;
    size_t search_bytes; /* spent on subscripts that turned out to be none */
    unsigned depth, substitutions;
    bool without_lf; /* so that a CR outside quotes can only be meant to end a line */
    bool assigning;  /* inside an assignment's value, where a tilde may follow a colon */
    enum site site;
};

/* `text` has a NUL at `length` and none before, and outlives the parser but not the tree. */
void parser_open(struct parser *parser, const char *text, size_t length, unsigned line);
void parser_close(struct parser *parser);

/* Reads the commands up to the end of a line. NULL at the end of the input, or with `failed`. */
struct node *parser_next(struct parser *parser);

/* Whether nothing but blanks and comments is left. */
bool parser_finished(struct parser *parser);

/* These read the whole input as one thing, for text that appears at run time. NULL on failure. */
struct word *parser_whole_word(struct parser *parser);           /* blanks and operators are text */
struct word *parser_whole_document(struct parser *parser);       /* as in a here-document */
struct parameter *parser_whole_parameter(struct parser *parser); /* NAME or NAME[SUBSCRIPT] */
struct word *parser_whole_array(struct parser *parser);          /* ( ELEMENT... ) */

/* Appends "line L, column C: MESSAGE", the source line and a caret. */
void syntax_error_display(const struct syntax_error *error, struct buffer *out);

/* Parses an expression that has been expanded. NULL with `*problem` set on failure. */
struct term *arithmetic_parse(struct arena *arena, const struct syntax_hooks *hooks, void *context,
                              const char *text, const char **problem);

bool syntax_is_keyword(const char *text);
const char *syntax_keyword_at(size_t index); /* NULL past the last */
bool syntax_is_unary_test(const char *text);
enum comparison syntax_comparison(const char *text);

/* Given a quote, a backslash or a `$` at `text`, returns the end of what it starts, or NULL if that
 * is not closed. Any other character is passed over. */
const char *syntax_skip_quoted(const char *text);

/* Returns the bracket that closes the `(`, `[` or `{` at `text`, or NULL. */
const char *syntax_find_close(const char *text);

static inline bool syntax_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool syntax_starts_name(char c)
{
    return (unsigned)((c | 0x20) - 'a') < 26 || c == '_';
}

static inline bool syntax_continues_name(char c)
{
    return syntax_starts_name(c) || syntax_is_digit(c);
}

/* The length of the variable name that `text` starts with. */
static inline size_t syntax_name_length(const char *text)
{
    size_t length = 0;

    if (syntax_starts_name(text[0])) {
        while (syntax_continues_name(text[length]))
            length++;
    }
    return length;
}

static inline bool syntax_is_name(const char *text)
{
    return text[0] && !text[syntax_name_length(text)];
}

#endif
