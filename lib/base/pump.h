/* Hands a job's output from a non-blocking pipe to a callback. */
#ifndef BASE_PUMP_H
#define BASE_PUMP_H

#include <stdbool.h>
#include <stddef.h>

enum {
    PUMP_TURN_BYTES = 512 * 1024 /* what a grown pipe holds */
};

enum pump_state {
    PUMP_MORE, /* the limit came first */
    PUMP_EMPTY,
    PUMP_ENDED,
};

typedef void pump_fn(void *context, int stream, const char *data, size_t length);

/* Reads up to `limit` bytes. A busy pipe is grown once, which `*grown` records. */
enum pump_state pump(int fd, bool *grown, size_t limit, pump_fn *take, void *context, int stream);

#endif
