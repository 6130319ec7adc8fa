/* Where Claude Code finds its settings. Paths come from `arena`, whose `failed` the caller checks.
 */
#ifndef CLAUDE_FILES_H
#define CLAUDE_FILES_H

#include <execd.h>

#include "cli/payload.h"
#include "policy/list.h"

enum claude_origin {
    CLAUDE_STATE, /* ~/.claude.json, of which only `env` counts as a setting */
    CLAUDE_USER,
    CLAUDE_PROJECT, /* the checkout may have brought it, even a local one */
    CLAUDE_GIVEN,   /* --settings; there is always one */
    CLAUDE_MANAGED,
};

struct claude_source {
    enum claude_origin origin;
    const char *name;
    const char *root; /* what a rule's leading slash stands for */
    struct json_object *settings;
};

/* Each outranks those before it. */
struct claude_sources {
    struct claude_source *items;
    size_t count;
    const char *here;
};

/* The user's own directory. */
const char *claude_files_home(struct arena *arena);

/* The files of the project that the current directory is in, which need not exist. */
const char *const *claude_files_in_project(struct arena *arena);

/* The values that Claude Code's option gets in `args`: one each time, or with `many` all up to the
 * next option. */
const char *const *claude_option(struct arena *arena, const char *const *args, const char *name,
                                 bool many);

/* Reads what Claude Code would, given `args`. Free `sources` even after a failure. */
int claude_sources_read(struct arena *arena, const char *const *args,
                        struct claude_sources *sources, struct execd_error *error);
void claude_sources_free(struct claude_sources *sources);

/* The strings of a list under `permissions`. */
const char *const *claude_permissions(struct arena *arena, const struct claude_source *source,
                                      const char *key);

#endif
