#include "policy/sights.h"

#include <limits.h>
#include <unistd.h>

#include "policy/loader.h"
#include "policy/path_memory.h"
#include "policy/stamp.h"
#include "policy/variables.h"

/* STAMP_UNSURE if one has changed since `since_us`. */
static uint64_t stamp_all(const char *const *paths, uint64_t since_us)
{
    uint64_t stamp = HASH_START;
    struct stat status;

    for (; paths && *paths; paths++) {
        bool exists = lstat(*paths, &status) == 0;
        bool content = exists && (!S_ISDIR(status.st_mode) || path_means_entries(*paths));

        if (content && stamp_is_fresh(&status, since_us))
            return STAMP_UNSURE;
        stamp = hash_number(stamp, exists ? stamp_of(&status, content) : STAMP_ABSENT);
    }
    return stamp | 1;
}

bool sights_are_stale(struct policy_sights *sights)
{
    uint64_t now_us = stamp_clock_us();

    for (struct sights_look *look = sights->looks; look < sights->looks + SIGHTS_LOOKS; look++) {
        uint64_t stamp = stamp_all(look->paths, now_us);

        if (stamp == look->stamp && stamp != STAMP_UNSURE)
            return false;
        look->stamp = stamp;
    }
    return true;
}

static const char *const *copy_all(struct arena *arena, const char *const *texts)
{
    struct list copies = {0};

    for (; texts && *texts; texts++)
        list_add(arena, &copies, text_copy(arena, *texts, strlen(*texts)));
    return list_texts(&copies);
}

struct policy_sights sights_copy(struct arena *arena, const struct policy_sights *sights)
{
    struct policy_sights copy = *sights;

    for (size_t i = 0; i < SIGHTS_LOOKS; i++)
        copy.looks[i].paths = copy_all(arena, sights->looks[i].paths);
    return copy;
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

static void add_sight(struct loader *loader, const char *path, struct list looks[SIGHTS_LOOKS])
{
    struct arena *arena = loader->arena;
    const char *parent = path_join(arena, path_parent(arena, path), ".");
    uint64_t *found = &loader->policy->sights.found;
    mode_t type;
    bool link = !path_recall(path, &type);

    list_add(arena, &looks[SIGHTS_ALL], strcmp(path_name(path), "*") == 0 ? parent : path);
    /* Each job takes this look, and the system's files seldom name others. */
    if ((link || type != S_IFDIR) && !path_within(path, "/etc"))
        list_add_new(arena, &looks[SIGHTS_FEW], link || !type ? parent : path);
    /* Opening a sandbox may make the way to its lasting directory. */
    if (link)
        *found = hash_link(hash_text(*found, path), path);
    else if (type && !path_within(loader->policy->state_dir, path))
        *found = hash_number(hash_text(*found, path), type);
}

void loader_keep_sights(struct loader *loader, uint64_t since_us)
{
    struct policy *policy = loader->policy;
    struct policy_sights *sights = &policy->sights;
    struct list looks[SIGHTS_LOOKS] = {{0}};

    for (const char *const *path = copy_all(loader->arena, loader->asked.items); *path; path++) {
        if (!path_within(*path, text_or_empty(policy->workdir)))
            add_sight(loader, *path, looks);
    }
    /* A setting can move one to where nothing is yet. */
    for (size_t i = 0; i < loader->homes.count; i++)
        sights->found = hash_text(sights->found, loader->homes.items[i].path);
    sights->chosen = hash_all_choices(loader);
    for (size_t i = 0; i < SIGHTS_LOOKS; i++) {
        bool unsure = i && sights->looks[i - 1].stamp == STAMP_UNSURE;

        sights->looks[i] = (struct sights_look){
            looks[i].items, unsure ? STAMP_UNSURE : stamp_all(looks[i].items, since_us)};
    }
    policy->host_environment = copy_all(loader->arena, variables_all());
}
