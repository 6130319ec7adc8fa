/* The overlays behind the POLICY_STORE rules. They are mounted in the stage, once, and each view of
 * the floor shows their parts. */
#ifndef SANDBOX_STORES_H
#define SANDBOX_STORES_H

#include "base/message.h"
#include "sandbox/state.h"

/* Call in the supervisor's namespace, once the floor's builder has started: an overlay takes long.
 * Mounts what the project has begun to use, and sends the builder a copy of each part. A store that
 * cannot be mounted is left to the jobs' own directory. */
int stores_lend(struct sandbox *sandbox, int channel, struct execd_error *error);

struct store_loan {
    int channel;
    bool received;
    struct message message; /* the copies, and the numbers of their rules */
};

/* The builder's side. Returns the copy for that rule of the floor, -ENOENT, or -errno. */
int stores_borrow(struct store_loan *loan, struct arena *arena, size_t rule);

/* Where the rule's overlay has it, or NULL if it has none. */
const char *stores_source(const struct sandbox *sandbox, const struct policy_rule *rule);

#endif
