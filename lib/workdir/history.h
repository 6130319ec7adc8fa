/* Which versions of a file are the user's: those that the host's file has had while no job could
 * write it, and those that the refs reached before the repository's first job. Later commits do not
 * count, because a job can make any commit or ref. */
#ifndef WORKDIR_HISTORY_H
#define WORKDIR_HISTORY_H

#include "workdir/scan.h"

/* Call for each repository that is found. It records the refs the first time. */
void history_meet(struct scan *scan, const char *common);

void history_remember(struct scan *scan, const struct place *place, const char *name,
                      const char *version);
/* The user has added this version to the index, after the first job. */
void history_remember_added(struct scan *scan, const struct place *place, const char *name,
                            const char *version);

bool history_has(struct scan *scan, const struct place *place, const char *name,
                 const char *version);

/* Whether the file is gone because the checkout stands on a commit of the user's that lacks it, or
 * on work that has started from one. `version` is the one that is gone. */
bool history_lacks(struct scan *scan, const struct place *place, const char *name,
                   const char *version);

/* The place's path from the top of its checkout, or NULL if git could not track it. */
const char *history_prefix(const struct place *place);

#endif
