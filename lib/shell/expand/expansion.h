/* What the files that expand a word share. */
#ifndef SHELL_EXPAND_EXPANSION_H
#define SHELL_EXPAND_EXPANSION_H

#include "shell/expand/expand.h"

/* A word being expanded. Its text so far is on top of the shell's `text` stack. */
struct expansion {
    struct shell *sh;
    enum expansion_mode mode;
    size_t start, quoted_start; /* on the `text` and `quoted` stacks */
    bool present;               /* there is a field, even if it is empty */
    bool split;                 /* some of it has been split */
    bool after_blank;           /* IFS white space ended the last field */
    bool glob, extglob;         /* the word's own text may be a pattern */
    bool glob_expanded;         /* or what has been expanded into this field */
    bool vanished;              /* a "$@" with no elements, which leaves no field behind */
};

/* Where the parts being expanded stand. */
enum context {
    CONTEXT_WORD,
    CONTEXT_OPERAND, /* in an unquoted ${x-word}, whose own text is split too */
    CONTEXT_QUOTED,
};

/* ---- field.c ---- */

void field_add_quoted(struct expansion *e, struct slice text);
void field_add_literal(struct expansion *e, struct slice text);
void field_add_split(struct expansion *e, struct slice text);

static inline void field_add(struct expansion *e, struct slice text, enum context context)
{
    (context == CONTEXT_QUOTED ? field_add_quoted : field_add_split)(e, text);
}

/* The elements of $@, or of $* if `all` says so. */
void field_add_list(struct expansion *e, char *const *items, size_t count, char all,
                    enum context context);
void field_finish(struct expansion *e);

/* Puts a finished field on the `fields` stack. False past the limit. */
bool field_push(struct shell *sh, struct slice text);

/* ---- word.c ---- */

bool expansion_add_parts(struct expansion *e, const struct part *part, enum context context);
bool expand_unbraced(struct shell *sh, const struct word *word);

/* ---- parameter.c, operator.c ---- */

/* A parameter's value: one text, or with `all`, a list. */
struct value {
    struct slice text; /* `data` is NULL if it is unset */
    char **items;
    size_t count;
    char all;
    struct place place; /* `variable` is NULL for a positional or special parameter */
};

bool expansion_add_parameter(struct expansion *e, const struct parameter *parameter,
                             enum context context);

/* The value of a parameter that is only a number or a special character. */
struct slice parameter_scalar(struct shell *sh, const struct parameter *parameter);

/* Applies an operator that maps each text to another. */
bool operator_apply(struct shell *sh, const struct parameter *parameter, struct value *value);

/* ---- brace.c, glob.c: both push their fields ---- */

bool brace_expand(struct shell *sh, const struct word *word);

/* Returns how many paths match. */
size_t glob_expand(struct shell *sh, struct slice pattern, bool extended);

#endif
