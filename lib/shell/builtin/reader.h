/* Input for `read` and `mapfile`, which must leave what they do not use for the next command. */
#ifndef SHELL_BUILTIN_READER_H
#define SHELL_BUILTIN_READER_H

#include "shell/builtin/builtin.h"

enum {
    READER_NO_DELIMITER = -1
};

struct reading {
    int fd;
    int delimiter;
    uint64_t deadline_us;
    bool to_end; /* the caller will take everything, so reading ahead does no harm */
};

/* Sets `fd` from the operand of -u, which may be NULL, and `delimiter` from that of -d. False after
 * a message. */
bool reader_prepare(struct shell *sh, const struct call *call, const char *fd,
                    const char *delimiter, struct reading *reading);

/* Appends up to `most` bytes, and stops after a delimiter. Returns 1, or 0 if the input ended
 * first, or -errno: -ETIMEDOUT at the deadline, and -EINTR once a trap has started a flow. */
int reader_take(struct shell *sh, const struct reading *reading, size_t most, struct buffer *out);

/* Gives the place of element 0 in the indexed array that is to get the input. False after a
 * message. */
bool reader_array(struct shell *sh, const struct call *call, const char *name, bool clear,
                  struct place *place);

#endif
