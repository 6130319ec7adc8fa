/* The encoding of messages between our own processes, which are of one build. Unpacking trusts
 * nothing: bad input sets `failed` and yields zeros and empty values, so a reader checks once, at
 * the end. What it returns points into the input. */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

void pack_number(struct buffer *out, uint64_t value);
void pack_bytes(struct buffer *out, const void *data, size_t length);
void pack_string(struct buffer *out, const char *text);         /* may be NULL */
void pack_strings(struct buffer *out, const char *const *list); /* NULL packs as empty */

struct unpack {
    const char *next;
    size_t left;
    bool failed;
};

uint64_t unpack_number(struct unpack *in);
const char *unpack_bytes(struct unpack *in, size_t *length); /* a NUL follows them */
const char *unpack_string(struct unpack *in);                /* never NULL */
const char *unpack_optional(struct unpack *in);              /* NULL if NULL was packed */

/* A number of items that each take at least a byte, so that it is safe to allocate for. */
size_t unpack_count(struct unpack *in);

/* Never NULL, and ends with NULL. The array comes from `arena`. */
const char *const *unpack_strings(struct unpack *in, struct arena *arena);

/* For what pack_bytes made of a struct without pointers. */
void unpack_struct(struct unpack *in, void *object, size_t size);

#endif
