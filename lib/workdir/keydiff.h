/* The difference between two git configuration files, by key, and its application to a third. */
#ifndef WORKDIR_KEYDIFF_H
#define WORKDIR_KEYDIFF_H

#include "policy/git.h"

/* The value of a name that stands alone, which git reads as true. */
#define KEYDIFF_BARE "\001"

struct key_change {
    const char *key;
    struct list old, new; /* all its values, in order */
    bool crosses;
};

struct keydiff {
    struct key_change *items; /* sorted by key */
    size_t count;
};

struct keydiff keydiff_compare(struct arena *arena, const struct git_config *old,
                               const struct git_config *new);

struct key_change *keydiff_find(const struct keydiff *changes, const char *key);

/* The text of `config` with the changes whose `crosses` is `which`. All else stays as it is. */
const char *keydiff_apply(struct arena *arena, const struct git_config *config,
                          const struct keydiff *changes, bool which);

#endif
