/* Keeps what a job has changed on a layer as an entry of the history, to be applied later. */
#ifndef WORKDIR_UNDO_PREVIEW_H
#define WORKDIR_UNDO_PREVIEW_H

#include "policy/policy.h"
#include "workdir/changes.h"

/* `started_us` is since the epoch. Returns 0 or -errno; `id` is 0 if nothing differs. */
int preview_keep(const struct policy *policy, const char *command, uint64_t started_us,
                 const struct changes *changes, uint64_t *id, struct execd_error *error);

#endif
