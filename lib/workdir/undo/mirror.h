/* The workdir as it was at the last look, in memory, with every content in the store. Change events
 * say where to look next; without them, each look is a walk. */
#ifndef WORKDIR_UNDO_MIRROR_H
#define WORKDIR_UNDO_MIRROR_H

#include <execd/history.h>

#include "workdir/undo/repository.h"

enum {
    MIRROR_MAX_DEPTH = 200
};

enum node_mark {
    MARK_SELF = 1,  /* an event has named it */
    MARK_WHOLE = 2, /* it may be another directory */
    MARK_BELOW = 4,
    MARK_LISTED = 8,
};

struct node {
    struct node *parent, *children, *sibling, *chain;
    struct watch_entry *watches;
    uint64_t stamp, inode;
    uint64_t look; /* that which found this version */
    struct version version;
    uint8_t marks;
    bool linked; /* the file has other names */
    bool blind;  /* no watch was left for it, so each look walks it */
    char name[];
};

struct mirror {
    struct undo_store *store;
    const char *const *hidden;
    struct node *top, **buckets;
    struct repository repository; /* a child of the top, with its path for a name */
    size_t node_count, bucket_count;
    uint64_t looks, calm_look; /* the last at which no job ran, or was yet to be vetted */
    uint64_t prunings;         /* of the store, as of which it has every content */
    uint64_t unsaved; /* the work, in small files, that saving it would spare the next sandbox */
    bool logs;        /* there is a file, to whose log each look adds */
    struct buffer log;

    int events_fd; /* or -1 */
    void *watches;
    size_t watches_left, most_watches, new_names;
    bool lost_track, has_blind;

    /* What a look comes to. */
    struct arena *arena;
    struct deltas *deltas; /* or NULL */
    struct buffer path, linked_inodes;
    int failure; /* the first that is the store's or the system's, and not a file's own */
    uint64_t files;
    execd_history_progress_fn *progress; /* once it says to stop, no more is looked at */
    bool stopped;
    void *context;
};

/* ---- mirror.c ---- */

/* Returns 0 or -errno. Close it either way. */
int mirror_open(struct mirror *mirror, struct undo_store *store, struct arena *arena);
void mirror_close(struct mirror *mirror);

/* Brings it up to date, and adds what has changed to `deltas` unless that is NULL. It takes the
 * store's lock if it needs it. Returns 0, or why something could not be stored. */
int mirror_look(struct mirror *mirror, bool calm, struct arena *arena, struct deltas *deltas);

/* Whether a look would have anything to do. */
bool mirror_is_stirred(struct mirror *mirror);

/* Whether each look has to walk a part of the tree, for want of events. */
static inline bool mirror_is_blind(const struct mirror *mirror)
{
    return mirror->has_blind || mirror->events_fd < 0;
}

void mirror_reserve(struct mirror *mirror, size_t node_count);

/* Makes the child, absent, if there is none. NULL when memory runs out. */
struct node *mirror_child(struct mirror *mirror, struct node *parent, const char *name);
void mirror_mark(struct node *node, unsigned marks);

/* The node after `node`, parents first, or NULL. */
struct node *mirror_next(const struct node *node);

/* ---- mirror_events.c ---- */

/* Only for a process of its own, since watching changes the current directory. */
void mirror_listen(struct mirror *mirror);

/* Spares a process that is about to exit the wait for the end of its watches. */
void mirror_stop_listening(struct mirror *mirror);
void mirror_take_events(struct mirror *mirror);
void mirror_watch(struct mirror *mirror, struct node *node, int fd);
void mirror_watch_diverted(struct mirror *mirror, struct node *node, const struct sight *sight);
void mirror_unwatch(struct mirror *mirror, struct node *node);

/* ---- mirror_file.c ---- */

void mirror_load(struct mirror *mirror);

/* Does nothing while the file and its log serve nearly as well. */
int mirror_save(struct mirror *mirror);

/* Notes the node that is at `mirror->path`, and then writes all such notes. */
void mirror_log(struct mirror *mirror, const struct node *node);
void mirror_flush_log(struct mirror *mirror);

/* Loads, and takes the first look. What a lost job has changed gets an entry. */
int mirror_start(struct mirror *mirror, struct arena *arena);

/* ---- prune.c ---- */

/* If it is time, removes the entries that are past the caps, and the contents that only they need.
 * Call right after a look, or with no mirror, for the one in the store's file. */
void prune_store(struct undo_store *store, const struct mirror *mirror);

#endif
