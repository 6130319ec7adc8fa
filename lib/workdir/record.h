/* What is known of the files that the host obeys, as every sandbox of one workdir shares it. */
#ifndef WORKDIR_RECORD_H
#define WORKDIR_RECORD_H

#include "base/buffer.h"
#include "policy/list.h"

#include <stdint.h>

/* One file of a place. Its versions are as from content_version. */
struct place_entry {
    const char *name;  /* from the place, which is itself "" */
    const char *host;  /* what the real file may be */
    const char *shown; /* what the private copy was when last seen */
    const char *held;  /* a job's version that has not crossed, or NULL */
    uint64_t real_stamp, copy_stamp;
    uint64_t held_us; /* on CLOCK_REALTIME */
    uint64_t judged;  /* what the verdict on `held` depends on; 0 if one is owed */
    bool pending;     /* settings in `held` may be harmless, but could not be written yet */
    bool outdated;    /* the user has changed the file since, and jobs see the user's */
    bool tracked;     /* git's index has it, or something beneath it */
    bool skipped;     /* we have set its skip-worktree bit there */
    bool was_tracked; /* not stored */
};

/* The numbers are stored. */
enum place_kind {
    PLACE_TREE,
    PLACE_FILE,
    PLACE_CONFIG,
};

/* A file or a directory that the host obeys. */
struct place {
    const char *path;
    enum place_kind kind;
    const char *anchor;       /* once this is gone, so is the project that the place belonged to */
    const char *top, *gitdir; /* of the checkout whose history may hold its versions, or NULL */
    uint64_t identity;        /* of the directory, or of the one that holds the file */
    uint64_t parent;          /* the identity of the directory above it */
    uint64_t copy;            /* names the private copy; 0 is none */
    bool covered;             /* jobs that start now get the copy */
    bool exposed;             /* a job that runs may reach the real one all the same */
    bool made;                /* it appeared during a job, and the user has not touched it */
    bool gutted;              /* a job has removed all of its repository that it could */
    bool failed;              /* the copy cannot be written, so jobs get the real one read-only */
    struct place_entry *entries; /* sorted by path_compare */
    size_t count;
    bool seen; /* by the scan in hand */
};

/* What was found in a directory or an index, for as long as its stamp stays the same. */
struct memo {
    const char *path;
    uint64_t topic, stamp;
    const char *const *names;
    bool seen;
};

struct record {
    /* Since no job last ran: the directories that jobs could write, the further files that their
     * policies guard, and whether one had no mounts. */
    struct list roots, guarded;
    bool unmounted;
    bool search_was_cut;
    struct place **places;
    size_t place_count;
    struct memo *memos;
    size_t memo_count;
};

/* Paths beneath `workdir`, which may be NULL, are stored relative to it. */
void record_pack(const struct record *record, const char *workdir, struct buffer *out);

/* The record points into `data`. Returns 0, -EPROTO for a later format, or -EINVAL. */
int record_unpack(struct arena *arena, const char *data, size_t length, const char *workdir,
                  struct record *record);

/* Changes when jobs that start must be treated otherwise. */
uint64_t record_shape(const struct record *record);

/* Whether the user has a version of it to settle. A directory only follows its files. */
bool entry_is_held(const struct place_entry *entry);
bool place_holds(const struct place *place);

struct place_entry *place_entry(const struct place *place, const char *name);

/* The entry's path beneath `base`, which is the place or its copy. */
const char *entry_path(struct arena *arena, const char *base, const struct place_entry *entry);

#endif
