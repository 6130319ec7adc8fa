#include "shell/state/array.h"

#include <malloc.h>

#include "shell/text.h"

/* Scripts see the order of the buckets, so the table is sized as bash sizes its own. */
enum {
    FIRST_BUCKETS = 1024,
    BUCKET_GROWTH = 4,
    ENTRIES_PER_BUCKET = 2,
};

struct array_entry {
    struct array_entry *next;
    char *value;
    uint32_t hash;
    char key[];
};

struct array *array_create(bool associative)
{
    struct array *array = memory_checked(malloc(sizeof(*array)));

    *array = (struct array){.associative = associative};
    return array;
}

void array_free(struct array *array)
{
    if (!array)
        return;
    for (size_t i = array->first; i < array->end; i++)
        free(array->elements[i].value);
    for (size_t i = 0; i < array->bucket_count; i++) {
        for (struct array_entry *entry = array->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry->value);
            free(entry);
        }
    }
    free(array->elements);
    free(array->buckets);
    free(array);
}

static struct array_entry *entry_create(struct slice key, uint32_t hash)
{
    struct array_entry *entry = memory_checked(malloc(sizeof(*entry) + key.length + 1));

    entry->next = NULL;
    entry->value = NULL;
    entry->hash = hash;
    memory_fill(entry->key, key);
    return entry;
}

struct array *array_copy(const struct array *array)
{
    struct array *copy = array_create(array->associative);

    if (!array->bucket_count) {
        for (struct array_cursor at = array_seek(array, 0); array_next(array, &at);)
            array_set(copy, (struct array_key){at.key.index, ""}, slice_of(at.value), false);
        return copy;
    }
    *copy = *array;
    copy->buckets = memory_checked(calloc(array->bucket_count, sizeof(void *)));
    for (size_t i = 0; i < array->bucket_count; i++) {
        struct array_entry **tail = &copy->buckets[i];

        for (const struct array_entry *entry = array->buckets[i]; entry; entry = entry->next) {
            *tail = entry_create(slice_of(entry->key), entry->hash);
            (*tail)->value = memory_duplicate(slice_of(entry->value));
            tail = &(*tail)->next;
        }
    }
    return copy;
}

/* The position of the first element from `index` on. */
static size_t position_of(const struct array *array, int64_t index)
{
    size_t low = array->first, high = array->end;

    if (low == high || index <= array->elements[low].index)
        return low;
    if (index > array->elements[high - 1].index)
        return high;
    uint64_t dense = low + (uint64_t)(index - array->elements[low].index);
    if (dense < high && array->elements[dense].index == index)
        return dense;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (array->elements[middle].index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct element *find_element(const struct array *array, int64_t index)
{
    size_t at = position_of(array, index);

    return at < array->end && array->elements[at].index == index ? &array->elements[at] : NULL;
}

/* Drops the elements that have been unset, and leaves room at the end, or at both. */
static void repack(struct array *array, bool room_in_front)
{
    size_t room = array->count + 4, first = room_in_front ? room / 2 : 0, end = first;
    struct element *elements = memory_checked(calloc(array->count + room, sizeof(*elements)));

    for (size_t i = array->first; i < array->end; i++) {
        if (array->elements[i].value)
            elements[end++] = array->elements[i];
    }
    free(array->elements);
    array->elements = elements;
    array->capacity = array->count + room;
    array->first = first;
    array->end = end;
}

static char **insert_element(struct array *array, int64_t index)
{
    size_t at = position_of(array, index);

    if (at < array->end && array->elements[at].index == index)
        return &array->elements[at].value;
    bool leftward = at - array->first < array->end - at;
    if (leftward ? array->first == 0 : array->end == array->capacity) {
        repack(array, leftward || array->first > 0);
        at = position_of(array, index);
    }
    struct element *elements = array->elements;
    if (leftward) {
        memmove(elements + array->first - 1, elements + array->first,
                (at - array->first) * sizeof(*elements));
        array->first--;
        at--;
    } else {
        memmove(elements + at + 1, elements + at, (array->end++ - at) * sizeof(*elements));
    }
    elements[at] = (struct element){index, NULL};
    return &elements[at].value;
}

static struct array_entry **find_entry(const struct array *array, const char *key, uint32_t hash)
{
    struct array_entry **link = &array->buckets[hash & (array->bucket_count - 1)];

    while (*link && ((*link)->hash != hash || strcmp((*link)->key, key) != 0))
        link = &(*link)->next;
    return link;
}

static void link_entry(struct array *array, struct array_entry *entry)
{
    struct array_entry **bucket = &array->buckets[entry->hash & (array->bucket_count - 1)];

    entry->next = *bucket;
    *bucket = entry;
}

static void grow_buckets(struct array *array)
{
    struct array_entry **old = array->buckets;
    size_t old_count = array->bucket_count;

    array->bucket_count = old_count ? old_count * BUCKET_GROWTH : FIRST_BUCKETS;
    array->buckets = memory_checked(calloc(array->bucket_count, sizeof(void *)));
    for (size_t i = 0; i < old_count; i++) {
        for (struct array_entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(array, entry);
        }
    }
    free(old);
}

static char **insert_entry(struct array *array, struct slice key)
{
    uint32_t hash = text_hash(key);
    struct array_entry *entry = array->count ? *find_entry(array, key.data, hash) : NULL;

    if (!entry) {
        if (array->count >= array->bucket_count * ENTRIES_PER_BUCKET)
            grow_buckets(array);
        entry = entry_create(key, hash);
        link_entry(array, entry);
        array->bytes += key.length;
    }
    return &entry->value;
}

char *array_get(const struct array *array, struct array_key key)
{
    if (!array->count)
        return NULL;
    if (array->associative) {
        struct array_entry *entry = *find_entry(array, key.key, text_hash(slice_of(key.key)));

        return entry ? entry->value : NULL;
    }
    struct element *element = find_element(array, key.index);
    return element ? element->value : NULL;
}

void array_set(struct array *array, struct array_key key, struct slice value, bool append)
{
    char **slot = array->associative ? insert_entry(array, slice_of(key.key))
                                     : insert_element(array, key.index);
    size_t old = *slot ? strlen(*slot) : 0, kept = append ? old : 0;
    size_t size = kept + value.length + 1, room = *slot ? malloc_usable_size(*slot) : 0;

    array->count += !*slot;
    array->bytes += kept + value.length - old;
    if (!*slot || size > room || size < room / 4)
        *slot = memory_checked(realloc(*slot, size + kept / 2));
    memory_fill(*slot + kept, value);
}

static void forget(struct array *array, char **value)
{
    array->count--;
    array->bytes -= strlen(*value);
    free(*value);
    *value = NULL;
}

void array_remove(struct array *array, struct array_key key)
{
    if (!array->count)
        return;
    if (array->associative) {
        struct array_entry **link = find_entry(array, key.key, text_hash(slice_of(key.key)));
        struct array_entry *entry = *link;

        if (!entry)
            return;
        *link = entry->next;
        array->bytes -= strlen(entry->key);
        forget(array, &entry->value);
        free(entry);
        return;
    }
    struct element *element = find_element(array, key.index);
    if (!element || !element->value)
        return;
    forget(array, &element->value);
    while (array->first < array->end && !array->elements[array->first].value)
        array->first++;
    while (array->first < array->end && !array->elements[array->end - 1].value)
        array->end--;
    if (array->end - array->first > 4 * array->count + 16)
        repack(array, false);
}

int64_t array_last_index(const struct array *array)
{
    return array->first < array->end ? array->elements[array->end - 1].index : -1;
}

void array_push(struct array *array, struct slice value)
{
    array_set(array, (struct array_key){array_last_index(array) + 1, ""}, value, false);
}

struct array_cursor array_seek(const struct array *array, int64_t index)
{
    return (struct array_cursor){.position = array->associative ? 0 : position_of(array, index)};
}

bool array_next(const struct array *array, struct array_cursor *cursor)
{
    while (cursor->position < array->end) {
        const struct element *element = &array->elements[cursor->position++];

        cursor->key.index = element->index;
        if ((cursor->value = element->value))
            return true;
    }
    const struct array_entry *entry = cursor->entry ? cursor->entry->next : NULL;
    while (!entry && cursor->position < array->bucket_count)
        entry = array->buckets[cursor->position++];
    cursor->entry = entry;
    if (entry) {
        cursor->key.key = entry->key;
        cursor->value = entry->value;
    }
    return entry != NULL;
}
