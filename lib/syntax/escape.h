/* Backslash escapes, in the four dialects that the shell has. */
#ifndef SYNTAX_ESCAPE_H
#define SYNTAX_ESCAPE_H

#include <stdint.h>

#include "base/buffer.h"

enum escape_dialect {
    ESCAPE_QUOTES,   /* $'...' */
    ESCAPE_FORMAT,   /* printf's format */
    ESCAPE_ARGUMENT, /* printf's %b */
    ESCAPE_ECHO,
};

struct escapes {
    enum escape_dialect dialect;
    bool utf8; /* otherwise \u and \U give only ASCII, and stay as they are past it */
};

/* Appends what the escape after a backslash stands for, and returns the text that follows it.
 * Returns NULL for the \c that ends the output of echo and %b. */
const char *escape_decode(const char *text, struct escapes escapes, struct buffer *out);

/* The same for all of a text. Returns false if \c ended it. */
bool escape_decode_all(const char *text, struct escapes escapes, struct buffer *out);

void escape_append_utf8(struct buffer *out, uint32_t code);

/* A digit's value in bases up to 36, or 36. */
static inline unsigned escape_digit(char c)
{
    unsigned letter = (unsigned)((c | 0x20) - 'a');

    return c >= '0' && c <= '9' ? (unsigned)(c - '0') : letter < 26 ? letter + 10 : 36;
}

#endif
