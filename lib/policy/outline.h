/* Reports that are built once, as JSON, and printed either way. */
#ifndef POLICY_OUTLINE_H
#define POLICY_OUTLINE_H

#include <execd/policy.h>

#include "base/json.h"

/* Sets `*failed` if the value cannot be added. Returns the value, or NULL. */
struct json_object *outline_put(bool *failed, struct json_object *object, const char *key,
                                struct json_object *value);
struct json_object *outline_push(bool *failed, struct json_object *array,
                                 struct json_object *value);

/* Releases the report, and returns it as text that ends with a newline, to be released with free().
 * NULL if `failed`, or when memory runs out. As text, an array of flat objects is a table. */
char *outline_finish(struct json_object *report, bool failed, enum execd_format format);

#endif
