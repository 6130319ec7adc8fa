/* The changes that may cross to the host. Whatever these lists do not name is held. */
#ifndef WORKDIR_HARMLESS_H
#define WORKDIR_HARMLESS_H

#include "workdir/keydiff.h"
#include "workdir/scan.h"

/* ---- harmless_files.c ---- */

bool harmless_file(struct scan *scan, const char *path, const struct content *old,
                   const struct content *new);

/* ---- harmless_keys.c ---- */

/* Sets `crosses` in each of the changes to the configuration file of `place`. */
void harmless_settings(struct scan *scan, const struct place *place, const struct git_config *host,
                       struct keydiff *changes);

/* The merge strategies that are part of git. Another name is that of a program. */
#define HARMLESS_STRATEGIES "ort recursive resolve octopus ours subtree"

/* Whether `value` matches one of the patterns, which spaces part. */
bool harmless_is_one_of(struct arena *arena, const char *patterns, const char *value);

bool harmless_is_network_url(const char *url);

#endif
