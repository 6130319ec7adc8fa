/* Looks through the user's set-up of Claude Code for what does not go with our hook. */
#ifndef CLAUDE_REVIEW_H
#define CLAUDE_REVIEW_H

#include <execd.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"

struct claude_review {
    bool allow_other_hooks;
    struct buffer *warnings; /* each is appended after a newline */
    struct arena *arena;
    struct execd_error *error;
};

/* Fails if the hook would be skipped or overruled, and warns of permission rules that it puts out
 * of effect. `given` is what --settings holds. */
int claude_review(char **args, struct json_object *given, const struct claude_review *review);

#endif
