/* Bracket expressions, for patterns and for regular expressions. */
#ifndef SHELL_MATCH_CHARSET_H
#define SHELL_MATCH_CHARSET_H

#include "shell/text.h"

enum match_flag {
    MATCH_UTF8 = 1 << 0,
    MATCH_NOCASE = 1 << 1,
    MATCH_EXTENDED = 1 << 2,  /* a pattern may hold extended globs */
    MATCH_HIDE_DOTS = 1 << 3, /* only a dot in the pattern matches a leading dot */
    MATCH_REGEX = 1 << 4,
};

struct charset_range {
    struct charset_range *next;
    uint32_t low, high;
};

struct charset {
    uint64_t ascii[2]; /* the answers for those characters */
    struct charset_range *ranges;
    unsigned classes;
    uint32_t (*fold)(uint32_t code); /* what has been done to the ranges' ends, or NULL */
    bool negated;
};

/* Reads what follows a `[`. Returns NULL if that is no bracket expression; otherwise `*text` is
 * moved past the `]`. */
const struct charset *charset_parse(struct arena *arena, struct slice *text, unsigned flags);

bool charset_search(const struct charset *set, uint32_t code);

static inline bool charset_has(const struct charset *set, uint32_t code)
{
    return code < 0x80 ? set->ascii[code >> 6] >> (code & 63) & 1 : charset_search(set, code);
}

#endif
