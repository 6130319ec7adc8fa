/* Word expansion. Results live in the scratch arena or in the tree, and end with a NUL. */
#ifndef SHELL_EXPAND_EXPAND_H
#define SHELL_EXPAND_EXPAND_H

#include "shell/match/pattern.h"
#include "shell/state/locale.h"
#include "syntax/parse.h"

struct fields {
    char **values; /* and then NULL */
    size_t count;
};

/* ---- word.c: on failure, a flow has been started ---- */

/* With braces, splitting and globs. */
bool expand_word(struct shell *sh, const struct word *word, struct fields *fields);

/* The same in steps: `base` is the length that the `fields` stack had before. */
bool expand_push(struct shell *sh, const struct word *word);
void expand_collect(struct shell *sh, size_t base, struct fields *fields);

/* To one text. */
bool expand_text(struct shell *sh, const struct word *word, struct slice *text);

/* The same, with a backslash before each quoted character that is special in a pattern, in a
 * regular expression, or in the replacement of ${x/a/b}. */
enum expansion_mode {
    EXPAND_FIELDS,
    EXPAND_TEXT,
    EXPAND_PATTERN,
    EXPAND_REGEX,
    EXPAND_REPLACEMENT,
};
bool expand_as(struct shell *sh, const struct word *word, enum expansion_mode mode,
               struct slice *text);

/* Parses text that has appeared at run time, with one of the parser_whole functions. */
struct word *expand_parse(struct shell *sh, const char *source,
                          struct word *(*parse)(struct parser *));
bool expand_source(struct shell *sh, const char *source, struct word *(*parse)(struct parser *),
                   struct slice *text);

/* The flags for patterns other than file names, given the word that one came from. */
unsigned expand_match_flags(struct shell *sh, const struct word *word);

/* Call when done with a pattern. False after a fatal error, if it passed a limit. */
bool expand_check_pattern(struct shell *sh, const struct pattern *pattern);

/* Whether `subject` matches the word as a pattern. On failure, false with a flow. */
bool expand_matches(struct shell *sh, const struct word *word, unsigned flags,
                    struct slice subject);

/* ---- arithmetic.c: a failure starts no flow unless a nested expansion did ---- */

bool arithmetic_expand(struct shell *sh, const struct arithmetic *arithmetic, int64_t *value);
bool arithmetic_evaluate(struct shell *sh, const char *text, int64_t *value);

/* Expands a word for arithmetic_evaluate or place_parse. On failure, a flow has been started. */
const char *arithmetic_text(struct shell *sh, const struct word *word);

/* ---- operator.c ---- */

/* Changes the first character or all, where they match `pattern`, which may be NULL. */
struct slice change_case(struct shell *sh, struct slice text, enum parameter_operator how, bool all,
                         struct pattern *pattern);

/* ---- quote.c ---- */

enum quote_style {
    QUOTE_ALWAYS,    /* 'text' */
    QUOTE_IF_NEEDED, /* the same, or bare */
    QUOTE_TRACE,     /* the same, but control characters may stand in single quotes */
    QUOTE_DOUBLE,
    QUOTE_BACKSLASH,
};

/* Any style gives way to $'...' for control characters. */
void quote_text(struct shell *sh, struct buffer *out, const char *text, enum quote_style style);
void quote_single(struct buffer *out, const char *text);
void quote_key(struct shell *sh, struct buffer *out, const char *key);
void quote_array(struct shell *sh, struct buffer *out, const struct array *array);
void quote_attributes(struct buffer *out, const struct variable *variable);

/* As `declare -p` prints it, without the newline. */
void quote_declaration(struct shell *sh, struct buffer *out, const struct variable *variable);

/* ---- prompt.c ---- */

enum user_field {
    USER_NAME,
    USER_HOME,
    USER_SHELL,
};

/* Of the user with this name, or with NULL, of this one. NULL if there is none. */
const char *expand_user(struct shell *sh, const char *name, enum user_field field);
/* What a tilde prefix stands for, or NULL. */
const char *expand_tilde(struct shell *sh, const char *prefix);
bool expand_prompt(struct shell *sh, const char *prompt, struct slice *text);

#endif
