/* What a scan does at each kind of place. */
#ifndef WORKDIR_PLACES_H
#define WORKDIR_PLACES_H

#include "workdir/keydiff.h"
#include "workdir/scan.h"

/* ---- walk.c: finds the places, and settles each ---- */

void walk_all(struct scan *scan);

/* ---- search.c ---- */

/* The paths a little below the top of the workdir whose names may be those of places. */
struct list search_workdir(struct scan *scan, bool *cut);

/* ---- place.c ---- */

/* The record's place at `path`, settled. NULL if there is none, and nothing is there. */
struct place *place_visit(struct scan *scan, const char *path, enum place_kind kind,
                          const struct project *project);

/* For one that the walk has not found again. */
void place_revisit(struct scan *scan, struct place *place);

/* Forgets the places and memos that are of no more use, and lists the covers of the rest. */
void places_conclude(struct scan *scan);

/* The tree that has been visited and holds `path`, or NULL. */
const struct place *place_around(const struct scan *scan, const char *path);

/* ---- tree.c: a file, or a directory with all that is in it ---- */

void tree_settle(struct scan *scan, struct place *place);

/* Reads a version of the entry from wherever it is. Returns 0 or -errno. */
int tree_load(struct scan *scan, const struct place *place, const struct place_entry *entry,
              const char *version, struct content *content);

/* ---- listing.c ---- */

/* What is at an entry's name now. */
struct sighting {
    uint64_t real_stamp, copy_stamp;
    const char *bulk; /* its version, if it is too large to copy */
    bool aliased;     /* the real file has another name, which a job may reach */
};

/* Gives the place an entry for each name in it or in its copy. Returns a sighting for each. */
struct sighting *listing_take(struct scan *scan, struct place *place, bool with_copy);

/* Whether the place has a `worktrees` in it that jobs share with the host. */
bool listing_shares_worktrees(const struct place *place);

/* ---- config.c: a file of git's configuration ---- */

void config_settle(struct scan *scan, struct place *place);

/* What is held there, as changes to `host`. Returns false if either file cannot be parsed. */
bool config_held(struct scan *scan, const struct place_entry *entry, struct git_config *host,
                 struct git_config *held, struct keydiff *changes);

/* Where the real file and the copy are now. */
const char *config_real_path(struct arena *arena, const struct place *place);
const char *config_copy_path(struct scan *scan, const struct place *place);

/* ---- rebase.c ---- */

void rebase_settle(struct scan *scan, const char *gitdir);

/* ---- tracked.c ---- */

/* The submodules and other repositories that the index names, from the top of the checkout. */
const char *const *tracked_gitlinks(struct scan *scan, const char *gitdir);

/* Whether git tracks anything at or beneath that name in the place. */
bool tracked_beneath(struct scan *scan, const struct place *place, const char *name);

/* Marks the entries that git tracks, and keeps the host's git from committing over held ones. */
void tracked_settle(struct scan *scan);

/* ---- held.c ---- */

/* A file, or one key of a configuration file. */
struct held_item {
    const char *name;
    struct place *place;
    struct place_entry *entry;
    struct key_change change; /* its key is NULL for a whole file */
};

struct held_list {
    struct held_item *items;
    size_t count;
};

struct held_list held_list(struct scan *scan);

/* Gives the host the held version, or forgets it. The next scan brings the copy into line. Returns
 * 0 or -errno. */
int held_accept(struct scan *scan, const struct held_item *item);
int held_drop(struct scan *scan, const struct held_item *item);

/* ---- old_record.c: what the guard of release 0.1.0 left for a job that was lost ---- */

/* Sets scan->old_record if there is one. Returns whether there are files to remove afterwards. */
bool old_record_load(struct scan *scan);
bool old_record_is_owed(const char *state_dir);
void old_record_remove(struct scan *scan);
bool old_record_vouches(struct scan *scan, const char *path, const struct content *content);

/* The settings that it knew for the user's at `path`, as a file; and whether it left that one be.
 */
const char *old_record_settings(struct scan *scan, const char *path);
bool old_record_ignores(struct scan *scan, const struct key_change *change);

#endif
