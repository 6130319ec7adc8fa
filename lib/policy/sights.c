#include "policy/sights.h"

#include <limits.h>
#include <unistd.h>

#include "policy/loader.h"
#include "policy/path_memory.h"
#include "policy/stamp.h"
#include "policy/variables.h"

uint64_t sights_stamp(const char *const *places, uint64_t since_us)
{
    uint64_t stamp = HASH_START;
    struct stat status;

    for (; *places; places++) {
        bool exists = lstat(*places, &status) == 0;

        if (exists && stamp_is_fresh(&status, since_us))
            return STAMP_UNSURE;
        stamp = hash_number(stamp, exists ? stamp_of(&status, true) : STAMP_ABSENT);
    }
    return stamp | 1;
}

static uint64_t hash_link(uint64_t hash, const char *path)
{
    char text[PATH_MAX] = "";

    (void)!readlink(path, text, sizeof(text) - 1);
    return hash_text(hash, text);
}

static uint64_t hash_choices(uint64_t hash, const struct wishes *wishes)
{
    for (size_t i = 0; i < wishes->count; i++) {
        if (wishes->items[i].source != WISH_BUILT_IN)
            hash = hash_number(hash_text(hash, wishes->items[i].path), wishes->items[i].access);
    }
    return hash;
}

static uint64_t hash_all_choices(const struct loader *loader)
{
    const struct wishes *lists[] = {&loader->denied, &loader->bypassed, &loader->protected};
    uint64_t hash = hash_text(HASH_START, text_or_empty(loader->checkout.common));

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        hash = hash_choices(hash, lists[i]);
    for (size_t i = 0; i < loader->policy->grants_count; i++)
        hash = hash_choices(hash, &loader->sets[i]);
    return hash;
}

void loader_keep_sights(struct loader *loader, uint64_t since_us)
{
    struct arena *arena = loader->arena;
    struct policy *policy = loader->policy;
    struct list places = {0}, environment = {0};
    uint64_t *found = &policy->sights.found;

    for (const char *const *each = list_texts(&loader->asked); *each; each++) {
        mode_t type;
        bool link = !path_recall(*each, &type);

        /* Jobs change the one, and opening a sandbox may make the way to the other. */
        if (path_within(*each, text_or_empty(policy->workdir)) ||
            path_within(policy->state_dir, *each))
            continue;
        if (link)
            *found = hash_link(hash_text(*found, *each), *each);
        else if (type)
            *found = hash_number(hash_text(*found, *each), type);
        /* Each job looks at every place, and the system's seldom name other files. */
        if ((link || type != S_IFDIR) && !path_within(*each, "/etc"))
            list_add_new(arena, &places,
                         link || !type ? path_parent(arena, *each)
                                       : text_printf(arena, "%s", *each));
    }
    /* A setting can move one to where nothing is yet. */
    for (size_t i = 0; i < loader->homes.count; i++)
        *found = hash_text(*found, loader->homes.items[i].path);
    policy->sights.chosen = hash_all_choices(loader);
    policy->sights.places = list_texts(&places);
    policy->sights.stamp = sights_stamp(policy->sights.places, since_us);
    for (const char *const *entry = variables_all(); *entry; entry++)
        list_add(arena, &environment, text_copy(arena, *entry, strlen(*entry)));
    policy->host_environment = list_texts(&environment);
}
