#include "policy/sights.h"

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

void loader_keep_sights(struct loader *loader, uint64_t since_us)
{
    struct arena *arena = loader->arena;
    struct policy *policy = loader->policy;
    struct list places = {0}, environment = {0};

    for (const char *const *each = list_texts(&loader->asked); *each; each++) {
        mode_t type;
        bool link = !path_recall(*each, &type);

        /* Jobs change the one, and opening a sandbox may make the way to the other. */
        if (path_within(*each, text_or_empty(policy->workdir)) ||
            path_within(policy->state_dir, *each))
            continue;
        if (link || type)
            policy->sights.found = hash_number(hash_text(policy->sights.found, *each),
                                               link ? stamp_path(*each, true) : type);
        /* Each job looks at every place, and the system's seldom name other files. */
        if ((link || type != S_IFDIR) && !path_within(*each, "/etc"))
            list_add_new(arena, &places,
                         link || !type ? path_parent(arena, *each)
                                       : text_printf(arena, "%s", *each));
    }
    /* A setting can move one to where nothing is yet. */
    for (size_t i = 0; i < loader->homes.count; i++)
        policy->sights.found = hash_text(policy->sights.found, loader->homes.items[i].path);
    policy->sights.places = list_texts(&places);
    policy->sights.stamp = sights_stamp(policy->sights.places, since_us);
    for (const char *const *entry = variables_all(); *entry; entry++)
        list_add(arena, &environment, text_copy(arena, *entry, strlen(*entry)));
    policy->host_environment = list_texts(&environment);
}
