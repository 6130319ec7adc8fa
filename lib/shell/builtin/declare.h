/* What `declare`, `local`, `export`, `readonly` and `set` share. */
#ifndef SHELL_BUILTIN_DECLARE_H
#define SHELL_BUILTIN_DECLARE_H

#include "shell/builtin/builtin.h"

enum declarer {
    DECLARER_DECLARE,
    DECLARER_LOCAL,
    DECLARER_MARK, /* `export` and `readonly`, which never make a local */
};

struct declaration {
    struct shell *sh;
    const struct call *call;
    enum declarer declarer;
    struct switches switches;
    unsigned on, off;    /* of enum variable_flag */
    struct scope *scope; /* for new variables; NULL outside a function */
};

/* ---- attribute.c ---- */

/* Gives each operand its attributes and value. Returns the status. */
int attributes_apply(const struct declaration *declaration);

/* ---- listing.c: each returns the status ---- */

/* The operands, or without any, the variables that have the attributes in `on`. */
int listing_variables(const struct declaration *declaration);
int listing_functions(const struct declaration *declaration);

/* NAME=VALUE for every variable, and then the functions. */
int listing_everything(struct shell *sh, const struct call *call);

#endif
