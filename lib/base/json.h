/* JSON text, on top of json-c. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stddef.h>

/* A string in which bytes that are not UTF-8 have become U+FFFD. NULL for NULL. */
struct json_object *json_text(const char *text);
struct json_object *json_text_sized(const char *text, size_t length);

/* An array of json_text, from a list that ends with NULL. */
struct json_object *json_texts(const char *const *list);

/* Add `value`, taking it over, and return false if it or the container is NULL or memory ran out.
 */
bool json_put(struct json_object *object, const char *key, struct json_object *value);
bool json_push(struct json_object *array, struct json_object *value);

/* The object on one line. The text belongs to the object. NULL when memory runs out. */
const char *json_line(struct json_object *object, size_t *length);

/* Appends a record to an audit file in one write, with "time" and "event" added, and releases it.
 */
int json_audit(int fd, const char *event, struct json_object *record);

#endif
