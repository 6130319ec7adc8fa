/* The names in a project from which a program on the host runs code unasked. */
#ifndef POLICY_OBEYED_H
#define POLICY_OBEYED_H

#include <stdbool.h>

struct obeyed {
    const char *name;
    bool directory;
    bool has_worktrees; /* its `worktrees` holds checkouts, and no settings */
    bool dormant;       /* nothing obeys it until git's configuration names it */
};

/* Both end with NULL. */
extern const struct obeyed obeyed_rows[];
extern const char *const obeyed_hooks[];

/* The row for that name, or NULL. */
const struct obeyed *obeyed_find(const char *name);

#endif
