/* Finds the projects within the workdir. The directories that were searched are looked at again
 * before jobs, so the search is kept shallow. */
#include <dirent.h>

#include "sandbox/stamp.h"
#include "sandbox/survey.h"

enum {
    MAX_LEVELS = 2, /* below the workdir */
    MAX_DIRECTORIES = 128,
    MAX_ENTRIES = 16384,
};

struct search {
    struct arena *arena;
    struct list directories, found;
    size_t entries;
    uint64_t stamp;
};

static bool is_worth_entering(const struct dirent *entry, const char *directory,
                              struct arena *arena)
{
    struct stat status;

    if (*entry->d_name == '.' || strcmp(entry->d_name, "node_modules") == 0)
        return false;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return lstat(path_join(arena, directory, entry->d_name), &status) == 0 &&
           S_ISDIR(status.st_mode);
}

static void stamp_directory(struct search *search, const char *directory)
{
    uint64_t now_us = stamp_clock_us(), stamp = STAMP_ABSENT;
    struct stat status;

    if (lstat(directory, &status) == 0)
        stamp = stamp_is_fresh(&status, now_us) ? STAMP_UNSURE : stamp_of(&status, true);
    search->stamp = hash_number(search->stamp, stamp);
}

static void search_directory(struct search *search, const char *directory, int level)
{
    static const char *const wanted[] = {".git", ".claude", ".mcp.json", NULL};
    struct arena *arena = search->arena;

    stamp_directory(search, directory);
    DIR *stream = opendir(directory);
    if (!stream) {
        arena->failed |= errno == ENOMEM;
        return;
    }
    for (const struct dirent *entry;
         search->entries++ < MAX_ENTRIES && (entry = readdir(stream));) {
        if (level > 0 && texts_have(wanted, entry->d_name))
            list_add(arena, &search->found, path_join(arena, directory, entry->d_name));
        else if (level < MAX_LEVELS && search->directories.count < MAX_DIRECTORIES &&
                 is_worth_entering(entry, directory, arena))
            list_add(arena, &search->directories, path_join(arena, directory, entry->d_name));
    }
    closedir(stream);
}

void nested_search(const struct policy *policy, struct arena *arena, struct nested *nested)
{
    struct search search = {arena, .stamp = HASH_START};
    size_t next = 0;

    if (policy->workdir && texts_have(policy->checkouts, policy->workdir))
        list_add(arena, &search.directories, policy->workdir);
    for (int level = 0; level <= MAX_LEVELS; level++) {
        for (size_t end = search.directories.count; next < end; next++)
            search_directory(&search, search.directories.items[next], level);
    }
    list_sort(&search.found);
    *nested =
        (struct nested){list_texts(&search.found), list_texts(&search.directories), search.stamp};
}

bool nested_is_current(const struct nested *nested)
{
    uint64_t stamp = HASH_START;

    for (const char *const *directory = nested->searched; *directory; directory++)
        stamp = hash_number(stamp, stamp_path(*directory, true));
    return stamp == nested->stamp;
}
