/* Asks git about a repository that jobs can write. Nothing that it says is believed: each object is
 * checked against its name. */
#ifndef WORKDIR_OBJECTS_H
#define WORKDIR_OBJECTS_H

#include "workdir/scan.h"

struct objects {
    struct scan *scan;
    size_t hash_bytes;
    uint64_t deadline_us;
    int socket, pidfd;
    struct arena arena; /* for the objects */
    struct buffer input;
};

/* The object names that `git rev-parse` prints for `words`, or NULL if git cannot be run. */
const char *const *objects_name(struct scan *scan, const char *gitdir, const char *const *words);

/* Returns 0 or -errno. Call objects_close either way. */
int objects_open(struct objects *objects, struct scan *scan, const char *common,
                 uint64_t patience_ms);

/* Returns its type, or NULL if it is missing, forged or late. */
const char *objects_read(struct objects *objects, const char *name, struct content *content);
void objects_close(struct objects *objects);

#endif
