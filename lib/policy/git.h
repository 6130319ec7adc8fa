/* Git's files, read without running git: see gitrepository-layout(5) and git-config(1). */
#ifndef POLICY_GIT_H
#define POLICY_GIT_H

#include "policy/path.h"

enum {
    GIT_MAX_CONFIG_BYTES = 4 << 20
};

struct git_setting {
    const char *key;   /* section.subsection.name, in lower case but for the subsection */
    const char *value; /* NULL for a name alone */
    size_t start, end; /* its bytes, from the name up to the last line's end */
    size_t header;     /* where its section begins */
};

struct git_config {
    const char *text;
    size_t length;
    struct git_setting *settings;
    size_t count;
};

/* Returns 0, or -EINVAL where git would refuse the text or read it in an odd way. */
int git_config_parse(struct arena *arena, const char *text, size_t length,
                     struct git_config *config);
int git_config_read(struct arena *arena, const char *path, struct git_config *config);

/* The last value of `key`, or NULL. */
const char *git_config_get(const struct git_config *config, const char *key);

bool git_is_include(const char *key);

/* Whether the value is the path of a file that git reads, but does not obey. */
bool git_names_file(const char *key);

/* A path-valued setting: `~/` is `home`, and a relative path starts at `base`. NULL if it is empty,
 * or needs a `home` that is NULL. */
const char *git_config_path(struct arena *arena, const char *value, const char *home,
                            const char *base);

/* The absolute path that a one-line file holds after `prefix`, as it is written, or NULL. */
const char *git_pointer_text(struct arena *arena, const char *file, const char *prefix);

/* The same, canonical. `links` is as for path_resolve. */
const char *git_read_pointer(struct arena *arena, const char *file, const char *prefix,
                             struct list *links);

/* The directory that a git directory takes its objects, refs and configuration from. */
const char *git_common_directory(struct arena *arena, const char *gitdir);

/* The first directory that the repository borrows objects from, or NULL. */
const char *git_alternate(struct arena *arena, const char *repository);

/* Whether the directory is a git directory with objects of its own, as a bare repository is. */
bool git_is_repository(struct arena *arena, const char *directory);

struct git_checkout {
    const char *top;    /* NULL outside a checkout */
    const char *dir;    /* NULL if the checkout's claim to it does not hold */
    const char *common; /* the same as `dir`, but for a linked worktree */
};

/* A `.git` file can name any directory, so it is believed only if that directory names it back. */
struct git_checkout git_checkout_at(struct arena *arena, const char *top);
struct git_checkout git_checkout_around(struct arena *arena, const char *directory);

#endif
