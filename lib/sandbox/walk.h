/* The steps of a survey. Each both takes an inventory and holds files to one. */
#ifndef SANDBOX_WALK_H
#define SANDBOX_WALK_H

#include "sandbox/survey.h"

enum {
    WALK_MAX_DEPTH = 16,
    WALK_MAX_NOTES = 20,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

struct survey {
    const struct sandbox *sandbox;
    struct arena *arena;
    const struct inventory *known; /* NULL while one is being taken */
    struct inventory taken;
    struct list findings;
    const char *newcomer; /* the top of the repository in hand, if the jobs have made it */
    void *visited;
    sandbox_note_fn *note;
    void *context;
    unsigned notes;
    int rc;
};

/* What a repository's configuration says about where its other files are. */
struct repository {
    const char *dir, *top;
    size_t hash_bytes;
};

/* ---- walk.c ---- */

void walk_tell(struct survey *survey, const char *text);
bool walk_is_first_visit(struct survey *survey, const char *role, const char *path);
bool walk_is_writable(const struct survey *survey, const char *path);

/* Returns the type of what is at `path`, or 0. `stamp` may be NULL. */
mode_t walk_witness(struct survey *survey, const char *path, bool content, uint64_t *stamp);

/* `links` is from path_resolve. Returns `path`. */
const char *walk_witness_links(struct survey *survey, const char *path, const struct list *links);

/* As path_resolve, with the links as witnesses. The second does not follow the last component. */
const char *walk_resolve(struct survey *survey, const char *path);
const char *walk_resolve_parent(struct survey *survey, const char *path);

struct list walk_children(struct survey *survey, const char *directory);

/* A finding is a fact about a path. This lists the rest of each known one that starts so. */
struct list walk_known_facts(const struct survey *survey, const char *path, const char *start);
bool walk_is_known(const struct survey *survey, const char *path, const char *fact);

/* Whether the fact may stay. While an inventory is being taken, adds it. */
bool walk_accept(struct survey *survey, const char *path, const char *fact);
void walk_set_aside(struct survey *survey, const char *path);

/* Whether what is at `path`, as a whole, may stay. If not, sets it aside. */
bool walk_judge_file(struct survey *survey, const char *path, uint64_t stamp);

/* Hooks or settings, of which nothing may be added or changed. */
void walk_trusted(struct survey *survey, const char *path);

/* ---- walk_config.c ---- */

void walk_config(struct survey *survey, struct repository *repository, const char *path, int depth);

/* ---- walk_repository.c ---- */

void walk_repository(struct survey *survey, const char *dir, const char *top, int depth);
void walk_checkout(struct survey *survey, const char *top, int depth);

#endif
