/* What the MCP server keeps of a job's output, in bounded memory. */
#ifndef MCP_CAPTURE_H
#define MCP_CAPTURE_H

#include "overflow.h"

enum {
    CAPTURE_HEAD_BYTES = 8 * 1024,
    CAPTURE_TAIL_BYTES = 16 * 1024,
};

/* The end of a stream. A zeroed struct is an empty one. */
struct window {
    struct buffer bytes;
    uint64_t total;
};

/* Keeps at least the last `keep` bytes, and at most twice that. */
void window_append(struct window *window, size_t keep, const char *data, size_t length);

/* Notes that bytes were missed, so that what is kept starts after them. */
void window_skip(struct window *window, uint64_t length);

struct window_part {
    const char *data;
    size_t length;
    uint64_t offset; /* past the one asked for if bytes have been dropped */
};

/* Up to `size` bytes from `offset`, cut between characters. An unfinished one at the very end is
 * included only if the stream has `ended`. */
struct window_part window_read(const struct window *window, uint64_t offset, size_t size,
                               bool ended);

/* One stream's head and tail, and a file once it is longer than those. Start it zeroed. */
struct capture {
    struct buffer head;
    struct window tail;
    int64_t file; /* 0 until it is needed, then a number or -errno */
};

void capture_append(struct capture *capture, struct overflow *overflow, const char *data,
                    size_t length);

/* Appends the output, with a line that stands for whatever is left out, and returns how many bytes
 * that is. */
uint64_t capture_show(const struct capture *capture, const struct overflow *overflow, bool ended,
                      struct buffer *out);

/* The file lasts. */
void capture_free(struct capture *capture, struct overflow *overflow);

#endif
