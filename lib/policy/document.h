/* A JSON text with comments, as a tree that knows where each value stands. json-c decodes the
 * strings and numbers, but keeps no positions and lets a repeated key replace the first. */
#ifndef POLICY_DOCUMENT_H
#define POLICY_DOCUMENT_H

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum node_type {
    NODE_NULL,
    NODE_BOOLEAN,
    NODE_NUMBER, /* whole, and not negative */
    NODE_STRING,
    NODE_ARRAY,
    NODE_OBJECT,
};

struct node {
    enum node_type type;
    const char *key; /* NULL in an array */
    const char *text;
    uint64_t number; /* also a boolean's value */
    struct node *parent, *first, *next;
    const char *file;
    unsigned line, column; /* of the key, if there is one */
};

int document_parse(struct arena *arena, const char *file, const char *text, size_t length,
                   struct node **root, struct execd_error *error);

/* The member, or NULL if it is missing or null, or `object` is NULL or no object. */
struct node *node_get(const struct node *object, const char *key);
const char *node_text(const struct node *object, const char *key);
uint64_t node_number(const struct node *object, const char *key);

/* `container` may be NULL. */
struct node *node_first(const struct node *container);

/* The first item of the member `key`, or NULL. */
struct node *node_items(const struct node *object, const char *key);

/* The strings of an array, which may be NULL. */
const char *const *node_texts(struct arena *arena, const struct node *array);

/* The keys from the root, such as "filesystem.allow". */
const char *node_path(struct arena *arena, const struct node *node);

/* Fills in `error` with "FILE:LINE:COLUMN: KEYS: text", and returns -EINVAL. */
int node_error(struct arena *arena, const struct node *node, const char *text,
               struct execd_error *error);

#endif
