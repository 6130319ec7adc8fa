#include "policy/list.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

void *list_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    size_t used = count + 1;

    /* The capacity is always a power of two, so it need not be stored. */
    if (items && (used < FIRST_CAPACITY || (used & (used - 1))))
        return items;
    void *grown = arena_array(arena, MAX(used * 2, FIRST_CAPACITY), size);
    if (grown && items)
        memcpy(grown, items, count * size);
    return grown;
}

void list_add(struct arena *arena, struct list *list, const char *text)
{
    LIST_PUSH(arena, list->items, list->count, text);
}

void list_add_new(struct arena *arena, struct list *list, const char *text)
{
    if (!texts_have(list->items, text))
        list_add(arena, list, text);
}

void list_add_all(struct arena *arena, struct list *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        list_add(arena, list, *texts);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void list_sort(struct list *list)
{
    if (list->items)
        qsort(list->items, list->count, sizeof(*list->items), compare_names);
}

bool list_sorted_has(const struct list *list, const char *text)
{
    return bsearch(&text, list_texts(list), list->count, sizeof(text), compare_names);
}

const char *const *list_texts(const struct list *list)
{
    static const char *const empty[] = {NULL};

    return list->items ? list->items : empty;
}

bool texts_have(const char *const *texts, const char *text)
{
    for (; texts && *texts; texts++) {
        if (strcmp(*texts, text) == 0)
            return true;
    }
    return false;
}

bool texts_match(const char *const *patterns, const char *text, int fnmatch_flags)
{
    for (; patterns && *patterns; patterns++) {
        const char *pattern = *patterns;

        if (!fnmatch_flags && *pattern != *text && !strchr("*?[\\", *pattern))
            continue;
        if (fnmatch(pattern, text, fnmatch_flags) == 0)
            return true;
    }
    return false;
}

const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

const char *texts_join(struct arena *arena, const char *const *texts, const char *separator)
{
    size_t size = 1;

    for (size_t i = 0; texts[i]; i++)
        size += strlen(texts[i]) + strlen(separator);
    char *joined = arena_array(arena, size, 1), *end = joined;
    for (size_t i = 0; joined && texts[i]; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), texts[i]);
    return text_or_empty(joined);
}

const char *const *text_split(struct arena *arena, const char *text, const char *separators)
{
    struct list parts = {0};

    for (size_t length; text && *(text += strspn(text, separators)); text += length) {
        length = strcspn(text, separators);
        list_add(arena, &parts, text_copy(arena, text, length));
    }
    return list_texts(&parts);
}

const char *text_after(const char *text, const char *prefix)
{
    if (*prefix && *text != *prefix)
        return NULL;
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *texts_value(const char *const *entries, const char *name)
{
    for (; entries && *entries; entries++) {
        const char *rest = text_after(*entries, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

void list_set(struct arena *arena, struct list *entries, const char *entry)
{
    size_t length = strcspn(entry, "=") + 1;
    bool found = false;

    for (size_t i = 0; i < entries->count; i++) {
        if (strncmp(entries->items[i], entry, length) == 0) {
            entries->items[i] = entry;
            found = true;
        }
    }
    if (!found)
        list_add(arena, entries, entry);
}

const char *text_hex(struct arena *arena, const void *bytes, size_t count)
{
    char *text = arena_array(arena, count + 1, 2);

    for (size_t i = 0; text && i < 2 * count; i++)
        text[i] = "0123456789abcdef"[((const unsigned char *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text_or_empty(text);
}
