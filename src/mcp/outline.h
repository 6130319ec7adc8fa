/* What can be said of a message that cannot be kept or parsed whole: the members at its top, which
 * include its id. Clients put that before or after `params`, so all of it has to be looked at. */
#ifndef MCP_OUTLINE_H
#define MCP_OUTLINE_H

#include "base/buffer.h"

/* Start it zeroed, and free `text`. That is the message with its inner objects and lists emptied,
 * and with null for each long string. A batch keeps the top of each of its messages. */
struct outline {
    struct buffer text;
    size_t depth;
    size_t string_start, string_bytes; /* of the one that is open; 0 bytes outside */
    bool escaped;
};

void outline_add(struct outline *outline, const char *data, size_t length);

#endif
