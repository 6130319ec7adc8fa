/* The history's entries: a file for each in entries/, named by its number. What one job changed is
 * in several if other jobs began or ended meanwhile, so that the entries are in order of time. */
#ifndef WORKDIR_UNDO_JOURNAL_H
#define WORKDIR_UNDO_JOURNAL_H

#include "workdir/undo/version.h"

/* The numbers of both are stored. */
enum entry_kind {
    ENTRY_JOB,
    ENTRY_UNDO,
    ENTRY_REDO,
    ENTRY_PREVIEW, /* its changes were not made */
    ENTRY_APPLY,
};

enum {
    ENTRY_OVERLAPS = 1,
    ENTRY_LEFTOVERS = 2,  /* of processes that outlived a line, or of a job that runs on and on */
    ENTRY_TRIVIAL = 4,    /* no more than a refreshed index, new objects, or a tool's directory */
    ENTRY_MIDWAY = 8,     /* a file was written well after its start, and well before its end */
    ENTRY_UNBOUNDED = 16, /* the workdir was not seen right before the job, or right after */
};

enum {
    ENTRY_LONG_US = 60000000 /* the user does not sit idle through such a job */
};

struct delta {
    const char *path;
    struct version before, after;
};

/* A zeroed struct has none. */
struct deltas {
    struct delta *items;
    size_t count;
};

struct journal_entry {
    uint64_t number;
    uint64_t id; /* the number of its job's first entry */
    uint64_t kind, flags;
    uint64_t started_us, ended_us; /* since the epoch */
    const char *command;
    uint64_t *reverses; /* the ids that it has undone whole */
    size_t reverses_count;
    struct deltas deltas; /* by path_compare */
    bool undone;          /* from journal_list */
};

struct journal {
    struct journal_entry *entries; /* oldest first */
    size_t count;
};

/* These need the store's lock, and return 0 or -errno. Writing gives the entry its number. */
int journal_write(struct undo_store *store, struct journal_entry *entry);
int journal_read(struct undo_store *store, struct arena *arena, uint64_t number,
                 struct journal_entry *entry);
int journal_list(struct undo_store *store, struct arena *arena, struct journal *journal);
void journal_remove(struct undo_store *store, uint64_t number);

/* The last entry that did anything, is not undone, and is of one of `kinds`: a bit for each. */
const struct journal_entry *journal_last(const struct journal *journal, unsigned kinds);

/* Whether the storage at `path` has a preview with changes that have not been applied. */
bool journal_awaits_apply(struct arena *arena, const char *path);

/* A job's entries as one. Returns false if there is none. */
bool journal_gather(const struct journal *journal, struct arena *arena, uint64_t id,
                    struct journal_entry *whole);

/* Whether it has only git's bookkeeping, which is not worth showing. */
bool journal_is_silent(const struct journal_entry *entry);

/* Why some of the changes may be another's, or NULL. */
const char *journal_why_unsure(uint64_t flags);

/* Sorts by path, and keeps the order of those with one path. */
void deltas_sort(struct arena *arena, struct deltas *deltas);

/* Sorts, and leaves one for each path that differs in the end. */
void deltas_merge(struct arena *arena, struct deltas *deltas);

void deltas_add_all(struct arena *arena, struct deltas *deltas, struct deltas more);

/* Leaves out those whose file is there, and has not changed since that time. */
void deltas_drop_older(const struct undo_store *store, struct deltas *deltas, uint64_t since_us);

/* In sorted deltas; or NULL. */
struct delta *deltas_find(struct deltas deltas, const char *path);

/* For people: one for all of a git directory, and none for a directory that holds another. */
struct deltas deltas_outline(struct arena *arena, struct deltas deltas);

/* Its path, and a slash if it is a directory's. */
const char *delta_name(struct arena *arena, const struct delta *delta);

enum execd_change_kind delta_change(const struct delta *delta);
const char *delta_why_left_out(const struct delta *delta);

#endif
