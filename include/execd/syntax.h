/* Parses a shell line without running any of it. See libexecd(3). */
#ifndef EXECD_SYNTAX_H
#define EXECD_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct execd_error;

struct execd_word {
    const char *source; /* as written */
    /* The one argument that the word always becomes, or NULL if that takes an expansion (a
     * variable, a substitution, a tilde, braces or a glob). */
    const char *literal;
};

/* A simple command. Lists end with NULL; `words` is empty for a bare assignment or redirection. */
struct execd_command {
    const struct execd_word *const *words;
    const char *const *assignments; /* as written */
    size_t word_count;
    unsigned line, column; /* from 1; columns count characters */
    bool redirected;       /* it has redirections of its own */
    bool substituted;      /* it stands inside $( ), ` `, <( ) or >( ) */
};

struct execd_syntax_error {
    const char *message;
    const char *display; /* position, message, the source line and a caret, ending in a newline */
    unsigned line, column;
};

struct execd_listing {
    const struct execd_syntax_error *syntax_error; /* NULL if the line is well formed */
    /* In the order in which they start; empty after a syntax error. Code that exists only at run
     * time, such as the operand of `eval` or `trap`, is a word and not a command. */
    const struct execd_command *const *commands;
    size_t command_count;
    /* The line is one simple command whose words are all literal: no assignment, redirection,
     * `!`, `time` or `&`. */
    bool plain;
};

/* A syntax error, or a line past a limit, is a successful call. Returns 0 with a result that the
 * caller frees, or -errno with `error` filled in; `error` may be NULL. */
int execd_check(const char *line, struct execd_listing **listing, struct execd_error *error);

/* NULL is ignored. */
void execd_listing_free(struct execd_listing *listing);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
