/* A policy with the grants that the user has added to it: the saved ones, and a sandbox's own. */
#ifndef API_GRANTED_H
#define API_GRANTED_H

#include "policy/list.h"
#include "policy/policy.h"
#include "wire/grant.h"

/* In a workdir's lasting directory, which no job can reach. */
#define GRANTED_FILE_NAME "grants.json"

/* What a policy is loaded from. */
struct granted_source {
    struct execd_sandbox_options options;
    const char *helper_dir;
    const char *directory; /* the current one at the first load, which NULL stands for */
};

/* As policy_load, with the workdir's saved grants, which `saved` gets. */
int granted_load(const struct granted_source *source, struct arena *arena, struct grant_list *saved,
                 struct policy **policy, struct execd_error *error);

/* Replaces `policy`, which was loaded from `source`, by one with the grants. Each that cannot be
 * put in force is left out, and gets a `problem`. A path that has no `target` gets one. Returns 0
 * or -ENOMEM. */
int granted_widen(const struct granted_source *source, struct arena *arena,
                  const struct grant_list *grants, struct policy **policy);

/* Adds those that have no `problem`. */
void granted_add_to_options(struct arena *arena, const struct grant_list *grants,
                            struct execd_sandbox_options *options);

/* The path that an option stands for. */
const char *granted_absolute(struct arena *arena, const char *directory, const char *path);

/* Reading adds to the list. Writing keeps only the `saved` ones. */
int granted_read(struct arena *arena, const char *state_dir, struct grant_list *list,
                 struct execd_error *error);
int granted_write(struct arena *arena, const char *state_dir, const struct grant_list *list,
                  struct execd_error *error);

#endif
