/* Grants that are made after a sandbox has opened: their description, as JSON and in words. */
#ifndef WIRE_GRANT_H
#define WIRE_GRANT_H

#include <execd/grant.h>

#include "wire/fields.h"

/* What a user types ahead of the flags. */
#define GRANT_COMMAND "agent-sandbox grant"

/* A zeroed struct is an empty list, whose `items` is NULL. */
struct grant_list {
    const struct execd_grant **items;
    size_t count;
};

/* With no grants, it asks only for the list. */
struct grant_change {
    const struct execd_grant *const *grants; /* paths are absolute */
    bool revoke, save;
    bool check;          /* change nothing, and give the grants back with their targets */
    const char *command; /* that was denied, to show the user; or NULL */
    const char *reason;  /* the asker's words, likewise */
    const char *by;      /* for the audit: who has decided. A daemon's client cannot set it. */
};

struct grant_reply {
    struct execd_grants list;
    bool confirms; /* the daemon would ask its user itself */
    struct arena arena;
};

extern const struct field_record grant_record;
extern const struct field grant_reply_fields[];

/* Adds a copy, with copies of its texts. Returns that, or NULL when memory runs out. */
struct execd_grant *grant_list_add(struct arena *arena, struct grant_list *list,
                                   const struct execd_grant *grant);

static inline bool grant_is_path(const struct execd_grant *grant)
{
    return grant->kind == EXECD_GRANT_ALLOW || grant->kind == EXECD_GRANT_READ;
}

/* Appends " --flag VALUE" for each, as shell words. */
void grant_append_flags(struct buffer *out, const struct execd_grant *const *grants);

/* Appends the question that asks the user for a change whose grants have their targets. */
void grant_append_question(struct buffer *out, const struct grant_change *change);

#endif
