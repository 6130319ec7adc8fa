/* Files that hold long output whole, in a private directory under the sandbox's /tmp. Jobs can
 * tamper with that directory, so no link in it is followed and nothing in it is read. */
#ifndef JOBS_OVERFLOW_H
#define JOBS_OVERFLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#define OVERFLOW_FILE_BYTES ((uint64_t)64 << 20)
#define OVERFLOW_TOTAL_BYTES ((uint64_t)256 << 20) /* past it, the oldest files go */

enum {
    OVERFLOW_MAX_FILES = 256
};

struct overflow;

/* `tmp` is the directory's name on the host, and `tmp_inside` what jobs call it; both stay the
 * caller's. Removes what killed servers left there. NULL when memory runs out. */
struct overflow *overflow_create(const char *tmp, const char *tmp_inside);

/* Removes every file. NULL is ignored. */
void overflow_destroy(struct overflow *overflow);

/* Returns the number of a new file, or -errno. Calls on a file that has gone do nothing. */
int64_t overflow_open(struct overflow *overflow);
void overflow_write(struct overflow *overflow, int64_t number, const char *data, size_t length);
void overflow_close(struct overflow *overflow, int64_t number);

/* Appends the path as jobs see it and returns the file's size, or returns 0 if it has gone. */
uint64_t overflow_locate(const struct overflow *overflow, int64_t number, struct buffer *path);

#endif
