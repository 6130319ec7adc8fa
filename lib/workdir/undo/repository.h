/* What the history must know of git's layout: see gitrepository-layout(5). A linked worktree and a
 * submodule's checkout have their repository outside the workdir. Its paths are absolute. */
#ifndef WORKDIR_UNDO_REPOSITORY_H
#define WORKDIR_UNDO_REPOSITORY_H

#include "workdir/undo/journal.h"

struct repository {
    const char *common; /* NULL unless it is outside, and jobs can write it */
    const char *own;    /* the workdir's HEAD and index are there */
    bool covered;       /* its path shows that it is a git directory, and fits a node */
};

struct repository repository_outside(struct arena *arena, const struct policy *policy);

/* Whether an absolute path is in the history. Objects and other worktrees' files are not. */
bool repository_covers(const struct repository *repository, const char *path);

/* Leaves out what belongs to the worktrees outside the workdir: their files, and their branches. */
void repository_drop_others(struct arena *arena, const char *workdir, struct deltas *deltas);

/* The packed refs that were read last. Zeros stand for none. */
struct packed_refs {
    const char *common;
    struct list lines;
};

/* Returns 1 if git has moved that version of a loose ref into packed-refs, else 0 or -errno. */
int repository_has_packed(struct undo_store *store, struct arena *arena, struct packed_refs *packed,
                          const char *path, const struct version *version);

/* Of `deltas`, the refs that would lead to an object which is gone. */
struct deltas repository_dangling(struct undo_store *store, struct arena *arena,
                                  struct deltas deltas);

#endif
