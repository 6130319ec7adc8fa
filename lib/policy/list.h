/* Lists and texts in an arena, for code that checks the arena's `failed` once, at the end. */
#ifndef POLICY_LIST_H
#define POLICY_LIST_H

#include "base/arena.h"

/* Returns `items`, or a larger copy, with room for one more cleared item and another after it.
 * `items` is NULL or came from this call. NULL when memory runs out. */
void *list_grow(struct arena *arena, void *items, size_t count, size_t size);

/* Appends `...`, an initializer, to the array `items` of `count` entries. */
#define LIST_PUSH(arena, items, count, ...)                                                        \
    do {                                                                                           \
        __typeof__(*(items)) item_ = __VA_ARGS__;                                                  \
        __typeof__(items) grown_ = list_grow(arena, items, count, sizeof(__typeof__(item_)));      \
                                                                                                   \
        if (grown_) {                                                                              \
            grown_[(count)++] = item_;                                                             \
            (items) = grown_;                                                                      \
        }                                                                                          \
    } while (0)

/* A zeroed struct is an empty list. */
struct list {
    const char **items;
    size_t count;
};

void list_add(struct arena *arena, struct list *list, const char *text);
void list_add_new(struct arena *arena, struct list *list, const char *text);
void list_add_all(struct arena *arena, struct list *list, const char *const *texts);
void list_sort(struct list *list);
bool list_sorted_has(const struct list *list, const char *text);

/* Never NULL, and ends with NULL. */
const char *const *list_texts(const struct list *list);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `texts` may be NULL. */
bool texts_have(const char *const *texts, const char *text);
bool texts_match(const char *const *patterns, const char *text, int fnmatch_flags);

/* These give "" when memory runs out. */
const char *text_or_empty(const char *text);
#define text_printf(arena, ...) text_or_empty(arena_printf(arena, __VA_ARGS__))
#define text_copy(arena, text, length) text_or_empty(arena_copy(arena, text, length))
const char *texts_join(struct arena *arena, const char *const *texts, const char *separator);
const char *text_hex(struct arena *arena, const void *bytes, size_t count);

/* The parts of a list such as PATH, less the empty ones. `text` may be NULL. */
const char *const *text_split(struct arena *arena, const char *text, const char *separators);

/* What follows `prefix` in `text`, or NULL. */
const char *text_after(const char *text, const char *prefix);

/* The value of `name` in a list of NAME=VALUE, or NULL. */
const char *texts_value(const char *const *entries, const char *name);

/* Adds NAME=VALUE, in place of any entry of that name. */
void list_set(struct arena *arena, struct list *entries, const char *entry);

#endif
