/* The one description of a result, from the keeper to the caller and the report, by any route. A
 * new field is a member of struct execd_result and a row of result_fields. Captured output travels
 * beside it. */
#ifndef WIRE_RESULT_H
#define WIRE_RESULT_H

#include "wire/fields.h"

extern const struct field result_fields[];
extern const char *const result_outcome_names[], *const result_change_names[];

/* What execd_result_free releases: the arena, and the mappings that hold large captures. */
struct result_storage {
    struct execd_result result;
    struct arena arena;
    struct {
        void *address;
        size_t size;
    } mappings[2];
};

/* An empty result: lists with no items, and empty strings. NULL when memory runs out. */
struct result_storage *result_create(void);

#endif
