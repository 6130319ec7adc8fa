/* Git's index: see gitformat-index(5). */
#ifndef WORKDIR_INDEX_H
#define WORKDIR_INDEX_H

#include "workdir/disk.h"

enum {
    INDEX_GITLINK = 0160000
};

struct index_entry {
    const char *name; /* "" for one that stands in for an entry of the shared index */
    uint32_t mode;
    const unsigned char *id;
    bool skipped; /* its skip-worktree bit */
    bool shared;  /* it lies in a shared index, and cannot be changed */
};

typedef bool index_visit_fn(void *context, const struct index_entry *entry);

/* The length of the repository's object names. */
size_t index_hash_bytes(struct arena *arena, const char *gitdir);

/* Shows each entry to `visit`, which returns whether to flip its skip-worktree bit. If so, the
 * index is saved under its lock. `midway` through a job that lock would make the job's git fail, so
 * it is not taken, and git may write over the change. Returns 0 or -errno. */
int index_visit(struct arena *arena, const char *gitdir, bool midway, index_visit_fn *visit,
                void *context);

/* The same with no flips, which needs only a small part of the index in memory at a time. */
int index_read(struct arena *arena, const char *gitdir, index_visit_fn *visit, void *context);

/* Whether two indexes differ only in what git remembers of the files' times and the like. */
bool index_stage_the_same(const char *const data[2], const size_t size[2], size_t hash_bytes);

/* Git's name for an object, in `digest`. */
void index_hash_object(size_t hash_bytes, const char *type, const char *data, size_t length,
                       unsigned char *digest);

#endif
