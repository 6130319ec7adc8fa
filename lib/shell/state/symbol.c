#include "shell/eval/eval.h"

enum {
    FIRST_BUCKETS = 64
};

static struct symbol *lookup(const struct shell *sh, struct slice name, uint32_t hash)
{
    struct symbol *symbol = sh->buckets ? sh->buckets[hash & (sh->bucket_count - 1)] : NULL;

    while (symbol && (symbol->hash != hash ||
                      !slice_equal(name, (struct slice){symbol->name, symbol->length})))
        symbol = symbol->chain;
    return symbol;
}

struct symbol *symbol_find(const struct shell *sh, struct slice name)
{
    return lookup(sh, name, text_hash(name));
}

static void chain(struct shell *sh, struct symbol *symbol)
{
    struct symbol **bucket = &sh->buckets[symbol->hash & (sh->bucket_count - 1)];

    symbol->chain = *bucket;
    *bucket = symbol;
}

static void grow(struct shell *sh)
{
    free(sh->buckets);
    sh->bucket_count = MAX(sh->bucket_count * 4, FIRST_BUCKETS);
    sh->buckets = memory_checked(calloc(sh->bucket_count, sizeof(void *)));
    for (struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next)
        chain(sh, symbol);
}

struct symbol *symbol_intern(struct shell *sh, struct slice name)
{
    uint32_t hash = text_hash(name);
    struct symbol *symbol = lookup(sh, name, hash);

    if (symbol)
        return symbol;
    if (sh->symbol_count++ == sh->bucket_count)
        grow(sh);
    symbol = memory_take(&sh->lasting, sizeof(*symbol) + name.length + 1);
    *symbol = (struct symbol){
        .variable = &symbol->global, .global.symbol = symbol, .hash = hash, .length = name.length};
    memory_fill(symbol->name, name);
    chain(sh, symbol);
    *sh->symbols_end = symbol;
    sh->symbols_end = &symbol->next;
    if (symbol->name[0] >= 'A' && symbol->name[0] <= 'Z')
        special_attach(sh, symbol);
    return symbol;
}

static int compare_symbols(const void *left, const void *right)
{
    return strcmp((*(struct symbol *const *)left)->name, (*(struct symbol *const *)right)->name);
}

struct symbol **symbol_list(struct shell *sh)
{
    special_intern_all(sh);
    struct symbol **list = memory_take(&sh->scratch, (sh->symbol_count + 1) * sizeof(void *));
    size_t count = 0;

    for (struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next)
        list[count++] = symbol;
    qsort(list, count, sizeof(void *), compare_symbols);
    list[count] = NULL;
    return list;
}

static int compare_buckets(const void *left, const void *right, void *buckets)
{
    uint32_t mask = *(uint32_t *)buckets - 1;

    return (int)((*(struct symbol *const *)left)->hash & mask) -
           (int)((*(struct symbol *const *)right)->hash & mask);
}

struct symbol **symbol_list_hashed(struct shell *sh, uint32_t buckets)
{
    struct symbol **list = symbol_list(sh);

    qsort_r(list, sh->symbol_count, sizeof(void *), compare_buckets, &buckets);
    return list;
}

void symbol_set_alias(struct shell *sh, struct symbol *symbol, const char *text)
{
    sh->alias_count += (size_t)((text != NULL) - (symbol->alias != NULL));
    free(symbol->alias);
    symbol->alias = text ? memory_duplicate(slice_of(text)) : NULL;
}

void symbol_free_all(struct shell *sh)
{
    for (struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next) {
        variable_clear(sh, &symbol->global);
        function_remove(sh, symbol);
        free(symbol->alias);
        free(symbol->path);
        free(symbol->completion);
    }
    free(sh->buckets);
    arena_free(&sh->lasting);
}
