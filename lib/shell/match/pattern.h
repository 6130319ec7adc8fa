/* Shell patterns, in which a backslash quotes the next character. */
#ifndef SHELL_MATCH_PATTERN_H
#define SHELL_MATCH_PATTERN_H

#include <sys/types.h>

#include "shell/match/nfa.h"

struct pattern_item;
struct pattern_run;

/* Without extended globs, a pattern is runs of fixed length with a star between each two. */
struct pattern {
    const struct pattern_item *items;
    const struct pattern_run *runs;
    size_t run_count;
    int64_t work;    /* what is left for the runs; negative once a search has been given up */
    struct nfa *nfa; /* in place of the runs; a regular expression has only this */
    unsigned flags;
};

struct pattern *pattern_compile(struct arena *arena, struct slice text, unsigned flags);

/* Whether the text has nothing that makes it a pattern, backslashes aside. */
bool pattern_is_plain(struct slice text, unsigned flags);

/* Call before an operation on `length` bytes; afterwards, pattern_problem is why its answers are
 * worthless, or NULL. */
void pattern_begin(struct pattern *pattern, size_t length);
const char *pattern_problem(const struct pattern *pattern);

bool pattern_matches(struct pattern *pattern, struct slice text);

/* The length of the prefix that matches, and the start of the suffix; -1 if none does. */
ssize_t pattern_prefix(struct pattern *pattern, struct slice text, bool longest);
ssize_t pattern_suffix(struct pattern *pattern, struct slice text, bool longest);

/* The longest of the leftmost matches. */
bool pattern_find(struct pattern *pattern, struct slice text, size_t *start, size_t *end);

/* Compiles each text once. A result is valid until the next call. `*cache` starts as NULL. */
struct pattern_cache;
struct pattern *pattern_cached(struct pattern_cache **cache, struct slice text, unsigned flags);
void pattern_cache_free(struct pattern_cache *cache);

#endif
