/* The making of one set's rules. */
#ifndef POLICY_COMPOSER_H
#define POLICY_COMPOSER_H

#include "policy/loader.h"

struct composer {
    struct loader *loader;
    struct policy_grants *grants;
    struct wishes granted;
    bool floor, landlock;
};

/* ---- composer.c ---- */

void composer_add(struct composer *composer, struct policy_rule rule);
void composer_add_links(struct composer *composer, const struct list *links);

/* Renaming a directory above a covered path would leave the path free for a new file. */
void composer_pin_parents(struct composer *composer, const struct wish *wish, const char *path);

bool composer_is_visible(const struct composer *composer, const char *path);
bool composer_is_writable(const struct composer *composer, const char *path);
bool loader_is_bypassed(const struct loader *loader, const char *path);
bool composer_is_lifted(const struct composer *composer, const struct wish *denial);

/* The first link or file on the wish's way that a job or a repository may have written, or NULL. */
const char *wish_untrusted_step(const struct loader *loader, const struct wish *wish);

/* ---- compose_own.c ---- */

/* Call when the set has all its other rules. */
void composer_add_own_directories(struct composer *composer);

#endif
