/* The tests that `test` and [[ ]] share. */
#ifndef SHELL_BUILTIN_PRIMARY_H
#define SHELL_BUILTIN_PRIMARY_H

#include "shell/builtin/builtin.h"

/* `letter` is that of an operator which syntax_is_unary_test accepts. */
bool primary_unary(struct shell *sh, char letter, const char *operand);

/* For a comparison of texts, as they stand, or of files. */
bool primary_binary(enum comparison comparison, const char *left, const char *right);

static inline bool primary_integers(enum comparison comparison, int64_t left, int64_t right)
{
    switch (comparison) {
    case COMPARE_EQUAL:
        return left == right;
    case COMPARE_UNEQUAL:
        return left != right;
    case COMPARE_LESS:
        return left < right;
    case COMPARE_AT_MOST:
        return left <= right;
    case COMPARE_GREATER:
        return left > right;
    default:
        return left >= right;
    }
}

#endif
