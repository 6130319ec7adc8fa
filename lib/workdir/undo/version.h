/* What is at a path of the workdir, and what a path means. Paths are relative to the workdir,
 * but for those of repository.h. */
#ifndef WORKDIR_UNDO_VERSION_H
#define WORKDIR_UNDO_VERSION_H

#include "workdir/undo/store.h"

/* The letters are stored. */
enum version_kind {
    VERSION_ABSENT = 0,
    VERSION_FILE = 'f',
    VERSION_LINK = 'l',
    VERSION_DIRECTORY = 'd',
    /* These are left out: the store has nothing of them. */
    VERSION_REBUILT = 'r', /* a directory that a tool can rebuild */
    VERSION_LARGE = 'b',
    VERSION_SPECIAL = 's', /* a socket, a pipe or a device */
    VERSION_UNSAVED = 'u', /* it could not be read or stored */
};

struct version {
    uint8_t hash[STORE_HASH_BYTES]; /* of the content; for what is left out, a stamp */
    uint16_t mode;
    uint8_t kind;
    uint8_t settled; /* the host had it at a time when no job ran, or was yet to be vetted */
};

static inline bool version_has_data(const struct version *version)
{
    return version->kind == VERSION_FILE || version->kind == VERSION_LINK;
}

static inline bool version_is_same(const struct version *left, const struct version *right)
{
    return memcmp(left, right, offsetof(struct version, settled)) == 0;
}

/* Why it is left out, or NULL. */
const char *version_why_left_out(const struct version *version);

struct version version_left_out(enum version_kind kind, uint64_t stamp);

/* An entry of a directory. For git's configuration while it is diverted, it is the real file. */
struct sight {
    int directory;
    const char *name;
    struct stat status; /* zero if nothing is there, or only what belongs to the sandbox */
    bool diverted;
};

/* Returns 0 or -errno. */
int version_look(int directory, const char *name, struct sight *sight);

/* Puts the content in the store. Returns 0, or -errno with a VERSION_UNSAVED. */
int version_take(struct undo_store *store, const struct sight *sight, const char *path,
                 struct version *version);

/* Both, through no link, for a path beneath `top`. */
int version_take_path(struct undo_store *store, struct arena *arena, int top, const char *path,
                      struct version *version);

bool version_is_rebuilt(int parent, const char *name, const char *path);

/* The length of the start of `path` that names a git directory, or 0. */
size_t version_gitdir_length(const char *path);
bool version_is_git_object(const char *path);

/* As version_is_same, but an index that git has only refreshed counts as unchanged. */
bool version_is_alike(struct undo_store *store, const char *path, const struct version *left,
                      const struct version *right);

/* Whether jobs may write at an absolute path. */
bool version_is_writable(const struct policy *policy, const char *path);

/* The paths in the history's reach that jobs may not read as they are. */
const char *const *version_hidden_paths(struct arena *arena, const struct policy *policy);
bool version_is_hidden(const char *const *hidden, const char *path);

#endif
