#include "shell/state/array.h"

#include <malloc.h>

#include "shell/text.h"

/* Scripts see the order of the buckets, so the table is sized as bash sizes its own. */
enum {
    FIRST_BUCKETS = 1024,
    BUCKET_GROWTH = 4,
    ENTRIES_PER_BUCKET = 2,
};

enum {
    BLOCK_ELEMENTS = 512
};

/* What comes before the text of a value. */
struct header {
    uint32_t length : 31;
    uint32_t marked : 1;
};

struct element {
    int64_t index;
    char *value;
};

struct array_block {
    struct element *elements;
    uint32_t count, capacity;
};

struct array_entry {
    struct array_entry *next;
    char *value;
    uint32_t hash;
    char key[];
};

static struct header *header_of(const char *value)
{
    return value ? (struct header *)value - 1 : NULL;
}

struct slice array_value(const char *value)
{
    return (struct slice){value, value ? header_of(value)->length : 0};
}

bool array_mark_value(const char *value)
{
    bool marked = header_of(value)->marked;

    header_of(value)->marked = true;
    return marked;
}

/* Keeps the first `kept` bytes, and adds the text. */
static inline void store(char **value, size_t kept, struct slice text)
{
    struct header *header = header_of(*value);
    size_t size = sizeof(*header) + kept + text.length + 1;
    size_t room = header ? malloc_usable_size(header) : 0;
    bool moves = !header || size > room || size < room / 4;

    if (moves)
        header = memory_checked(header ? realloc(header, size + kept / 2) : malloc(size));
    *header = (struct header){(kept + text.length) & INT32_MAX, kept && !moves && header->marked};
    *value = (char *)(header + 1);
    memory_fill(*value + kept, text);
}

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
    for (size_t i = 0; i < array->block_count; i++) {
        for (size_t j = 0; j < array->blocks[i].count; j++)
            free(header_of(array->blocks[i].elements[j].value));
        free(array->blocks[i].elements);
    }
    for (size_t i = 0; i < array->bucket_count; i++) {
        for (struct array_entry *entry = array->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(header_of(entry->value));
            free(entry);
        }
    }
    free(array->blocks);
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
            array_set(copy, (struct array_key){at.key.index, ""}, array_value(at.value), false);
        return copy;
    }
    *copy = *array;
    copy->buckets = memory_checked(calloc(array->bucket_count, sizeof(void *)));
    for (size_t i = 0; i < array->bucket_count; i++) {
        struct array_entry **tail = &copy->buckets[i];

        for (const struct array_entry *entry = array->buckets[i]; entry; entry = entry->next) {
            *tail = entry_create(slice_of(entry->key), entry->hash);
            store(&(*tail)->value, 0, array_value(entry->value));
            tail = &(*tail)->next;
        }
    }
    return copy;
}

/* Where the first element from `index` on stands: past the last block if there is none. */
struct position {
    size_t block, offset;
};

static int64_t last_in(const struct array_block *block)
{
    return block->elements[block->count - 1].index;
}

static struct element *element_at(const struct array *array, struct position at, int64_t index)
{
    if (at.block >= array->block_count || at.offset >= array->blocks[at.block].count)
        return NULL;
    struct element *element = &array->blocks[at.block].elements[at.offset];
    return element->index == index ? element : NULL;
}

static struct position position_of(const struct array *array, int64_t index)
{
    struct position dense = {(size_t)index / BLOCK_ELEMENTS, (size_t)index % BLOCK_ELEMENTS};
    struct position at = {0, 0};

    if (element_at(array, dense, index))
        return dense;
    if (!array->block_count || index > array_last_index(array))
        return (struct position){array->block_count, 0};
    for (size_t high = array->block_count - 1; at.block < high;) {
        size_t middle = (at.block + high) / 2;

        if (last_in(&array->blocks[middle]) < index)
            at.block = middle + 1;
        else
            high = middle;
    }
    const struct array_block *block = &array->blocks[at.block];
    for (size_t high = block->count - 1; at.offset < high;) {
        size_t middle = (at.offset + high) / 2;

        if (block->elements[middle].index < index)
            at.offset = middle + 1;
        else
            high = middle;
    }
    return at;
}

/* Puts an empty block at this position. */
static struct array_block *insert_block(struct array *array, size_t at, uint32_t capacity)
{
    if (array->block_count == array->block_capacity) {
        array->block_capacity = 2 * array->block_capacity + 1;
        array->blocks = memory_checked(
            reallocarray(array->blocks, array->block_capacity, sizeof(*array->blocks)));
    }
    struct array_block *block = &array->blocks[at];
    memmove(block + 1, block, (array->block_count++ - at) * sizeof(*block));
    *block = (struct array_block){memory_checked(malloc(capacity * sizeof(struct element))), 0,
                                  capacity};
    return block;
}

/* Returns the same position, in a block that is not full. Appending leaves full blocks behind, so
 * that a dense array needs no search. */
static struct position make_room(struct array *array, struct position at)
{
    const uint32_t half = BLOCK_ELEMENTS / 2;

    if (at.block == array->block_count) {
        if (at.block && array->blocks[at.block - 1].count < BLOCK_ELEMENTS)
            return (struct position){at.block - 1, array->blocks[at.block - 1].count};
        insert_block(array, at.block, at.block ? BLOCK_ELEMENTS : 4);
    } else if (array->blocks[at.block].count == BLOCK_ELEMENTS) {
        struct array_block *upper = insert_block(array, at.block + 1, BLOCK_ELEMENTS);

        memcpy(upper->elements, upper[-1].elements + half, half * sizeof(struct element));
        upper->count = upper[-1].count = half;
        if (at.offset > half)
            return (struct position){at.block + 1, at.offset - half};
    }
    return at;
}

static char **insert_element(struct array *array, int64_t index)
{
    struct position at = position_of(array, index);
    struct element *element = element_at(array, at, index);

    if (element)
        return &element->value;
    at = make_room(array, at);
    struct array_block *block = &array->blocks[at.block];
    if (block->count == block->capacity) {
        block->capacity *= 2;
        block->elements =
            memory_checked(reallocarray(block->elements, block->capacity, sizeof(*element)));
    }
    element = &block->elements[at.offset];
    if (at.offset < block->count++)
        memmove(element + 1, element, (block->count - 1 - at.offset) * sizeof(*element));
    *element = (struct element){index, NULL};
    return &element->value;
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
    struct element *element = element_at(array, position_of(array, key.index), key.index);
    return element ? element->value : NULL;
}

void array_set(struct array *array, struct array_key key, struct slice value, bool append)
{
    char **slot = array->associative ? insert_entry(array, slice_of(key.key))
                                     : insert_element(array, key.index);
    size_t old = array_value(*slot).length, kept = append ? old : 0;

    array->count += !*slot;
    array->bytes += kept + value.length - old;
    store(slot, kept, value);
}

static void forget(struct array *array, char **value)
{
    array->count--;
    array->bytes -= array_value(*value).length;
    free(header_of(*value));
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
    struct position at = position_of(array, key.index);
    struct element *element = element_at(array, at, key.index);
    if (!element)
        return;
    struct array_block *block = &array->blocks[at.block];
    forget(array, &element->value);
    memmove(element, element + 1, (--block->count - at.offset) * sizeof(*element));
    if (!block->count) {
        free(block->elements);
        memmove(block, block + 1, (--array->block_count - at.block) * sizeof(*block));
    }
}

int64_t array_last_index(const struct array *array)
{
    return array->block_count ? last_in(&array->blocks[array->block_count - 1]) : -1;
}

void array_push(struct array *array, struct slice value)
{
    array_set(array, (struct array_key){array_last_index(array) + 1, ""}, value, false);
}

struct array_cursor array_seek(const struct array *array, int64_t index)
{
    struct position at = position_of(array, index);

    return (struct array_cursor){.position = at.block, .offset = at.offset};
}

bool array_next(const struct array *array, struct array_cursor *cursor)
{
    if (cursor->position < array->block_count) {
        const struct array_block *block = &array->blocks[cursor->position];

        cursor->key.index = block->elements[cursor->offset].index;
        cursor->value = block->elements[cursor->offset].value;
        if (++cursor->offset == block->count) {
            cursor->position++;
            cursor->offset = 0;
        }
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
