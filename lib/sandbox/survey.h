/* Walks what the host's git or agent would run code from. Before jobs it takes an inventory; after
 * them it sets aside whatever the inventory lacks. */
#ifndef SANDBOX_SURVEY_H
#define SANDBOX_SURVEY_H

#include "policy/git.h"
#include "sandbox/state.h"

/* A path that the survey depended on. While no witness changes, the survey would not either. */
struct witness {
    const char *path;
    uint64_t stamp;
    bool content;
};

/* The repositories and agent settings that lie a little below the top of the workdir. */
struct nested {
    const char *const *found;    /* each a .git, .claude, .mcp.json or repository's HEAD; sorted */
    const char *const *searched; /* directories, level by level; a last "" if it stopped short */
    uint64_t stamp;              /* of all those */
};

struct inventory {
    const char *const *checkouts, *const *guarded; /* of the policy that it was taken under */
    struct nested nested;
    const char *const *findings; /* sorted */
    size_t finding_count;
    struct witness *witnesses;
    size_t witness_count;
    uint64_t coverage;
};

/* Returns 0 or -errno. */
int survey_take(const struct sandbox *sandbox, struct arena *arena, struct inventory *inventory);

/* With `same_names`, the caller knows that no file has come or gone, so only contents are looked
 * at. It can know that from the watch, once survey_watch has succeeded. */
bool survey_is_current(const struct sandbox *sandbox, const struct inventory *inventory,
                       bool same_names);
bool survey_watch(const struct sandbox *sandbox, const struct inventory *inventory);
void survey_enforce(const struct sandbox *sandbox, const struct inventory *inventory,
                    sandbox_note_fn *note, void *context);

/* ---- nested.c ---- */

/* When memory runs out, the arena says so. */
void nested_search(const struct policy *policy, struct arena *arena, struct nested *nested);
bool nested_is_current(const struct nested *nested);

/* Whether a path that was found stands for a repository, and not for agent settings. */
bool nested_is_repository(const char *path);

/* Whether `path`, which a later search has found, cannot have been there for this one. */
bool nested_is_new(const struct nested *nested, const char *path);

/* ---- remedy.c ---- */

/* Whether git would run a program, or read more settings, because of this one. */
bool remedy_is_risky(const struct git_setting *setting);

bool remedy_is_set_aside(const char *path);

/* Renames canonical `path`. `name` gets its new one. Returns 0 or -errno. */
int remedy_rename(struct arena *arena, const char *path, const char **name);

/* Puts `text` in place of the file at canonical `path`, or in a new one. Returns 0 or -errno. */
int remedy_write(struct arena *arena, const char *path, const char *text, size_t length);

/* Appends the setting as a comment, and then sets it to each of `values` again. */
void remedy_comment_out(const struct git_config *config, const struct git_setting *setting,
                        const char *const *values, struct buffer *out);

/* ---- gitlinks.c ---- */

/* Adds the paths of the submodules in a git index, or else every path: see gitformat-index(5). An
 * entry that stands in for one of a shared index has the path "". Returns 0 or -errno. */
int gitlinks_read(struct arena *arena, const char *index, size_t hash_bytes, struct list *paths,
                  bool every_path, bool *split);

#endif
