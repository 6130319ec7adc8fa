#ifndef WORKDIR_DIFF_H
#define WORKDIR_DIFF_H

#include "workdir/disk.h"

/* Appends a unified diff. Control characters are spelled out, so that a job's text can hide nothing
 * from whoever reads it on a terminal. */
void diff_append(struct buffer *out, const char *name, const struct content *old,
                 const struct content *new);

#endif
