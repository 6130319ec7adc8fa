/* A profile's text, checked against the schema and merged with what it extends. */
#ifndef POLICY_PROFILE_H
#define POLICY_PROFILE_H

#include "policy/document.h"
#include "policy/list.h"

struct profile {
    struct node *root;
    bool workspace;    /* it extends the built-in `workspace` */
    bool nono;         /* it is in nono's dialect, and so must grant no more than nono would */
    struct list files; /* every file that was read, as it was named */
};

/* `path` is absolute. A base that is given by name alone is looked for under `config_home`. */
int profile_read(struct arena *arena, const char *path, const char *config_home,
                 struct profile *profile, struct execd_error *error);

/* Objects merge, arrays add up, and anything else in `child` replaces the base's. */
void profile_merge(struct node *base, struct node *child);

/* Checks the keys and the types of the values. Touches no file. */
int schema_check(struct arena *arena, const struct node *root, struct execd_error *error);

/* Whether a root that has passed that check shows signs of having been written for nono. */
bool schema_shows_nono(const struct node *root);

/* Returns "; did you mean ...?" with the choice nearest to `given`, or else lists the choices. */
const char *schema_suggest(struct arena *arena, const char *given, const char *const *choices);

#endif
