/* Indexed and associative arrays of text. An array owns its keys and values. */
#ifndef SHELL_STATE_ARRAY_H
#define SHELL_STATE_ARRAY_H

#include "shell/memory.h"

struct array_block;
struct array_entry;

struct array {
    bool associative;
    size_t count;
    size_t bytes; /* of all keys and values */

    /* Indexed: runs of elements in order. None is empty, and an insertion moves only one. */
    struct array_block *blocks;
    size_t block_count, block_capacity;

    struct array_entry **buckets;
    size_t bucket_count;
};

/* An element's address: `key` in an associative array, else `index`. */
struct array_key {
    int64_t index;
    const char *key;
};

struct array_cursor {
    size_t position; /* of a block or a bucket */
    size_t offset;   /* in the block */
    const struct array_entry *entry;
    struct array_key key;
    char *value;
};

struct array *array_create(bool associative);
struct array *array_copy(const struct array *array);
void array_free(struct array *array); /* NULL is ignored */

char *array_get(const struct array *array, struct array_key key);
void array_set(struct array *array, struct array_key key, struct slice value, bool append);
void array_remove(struct array *array, struct array_key key);

/* For a value that an array holds, or NULL: the same with its length, at once. */
struct slice array_value(const char *value);

/* Marks such a value, and returns whether it was marked. Only appending can leave the mark. */
bool array_mark_value(const char *value);

/* The highest index in use, or -1. */
int64_t array_last_index(const struct array *array);

/* Sets the element after the last. */
void array_push(struct array *array, struct slice value);

/* A cursor before the first element, or in an indexed array, before the first from `index` on. */
struct array_cursor array_seek(const struct array *array, int64_t index);
bool array_next(const struct array *array, struct array_cursor *cursor);

#endif
