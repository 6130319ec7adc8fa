/* Finds the projects within the workdir. The directories that were searched are looked at again
 * around jobs, so the search is kept shallow. */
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

static int depth_of(const char *path)
{
    int depth = 0;

    for (; *path; path++)
        depth += *path == '/' && path[1];
    return depth;
}

static void stamp_directory(struct search *search, const char *directory)
{
    uint64_t now_us = stamp_clock_us(), stamp = STAMP_ABSENT;
    struct stat status;

    if (lstat(directory, &status) == 0)
        stamp = stamp_is_fresh(&status, now_us) ? STAMP_UNSURE : stamp_of(&status, true);
    search->stamp = hash_number(search->stamp, stamp);
}

static bool is_wanted(struct arena *arena, const char *directory, const char *name)
{
    static const char *const names[] = {".git", ".claude", ".mcp.json", NULL};

    /* Git takes such a directory for a bare repository when it is run inside. */
    if (strcmp(name, "HEAD") == 0)
        return path_exists(path_join(arena, directory, "refs")) ||
               path_exists(path_join(arena, directory, "commondir"));
    return texts_have(names, name);
}

/* Returns false if there are too many entries to read. */
static bool search_directory(struct search *search, const char *directory, int level)
{
    struct arena *arena = search->arena;

    stamp_directory(search, directory);
    DIR *stream = opendir(directory);
    if (!stream) {
        arena->failed |= errno == ENOMEM;
        return true;
    }
    for (const struct dirent *entry;
         search->entries++ < MAX_ENTRIES && (entry = readdir(stream));) {
        if (level > 0 && is_wanted(arena, directory, entry->d_name))
            list_add(arena, &search->found, path_join(arena, directory, entry->d_name));
        else if (level < MAX_LEVELS && search->directories.count <= MAX_DIRECTORIES &&
                 is_worth_entering(entry, directory, arena))
            list_add(arena, &search->directories, path_join(arena, directory, entry->d_name));
    }
    closedir(stream);
    return search->entries <= MAX_ENTRIES;
}

void nested_search(const struct policy *policy, struct arena *arena, struct nested *nested)
{
    struct search search = {arena, .stamp = HASH_START};
    struct list searched = {0};
    bool whole = true;

    if (policy->workdir && texts_have(policy->checkouts, policy->workdir))
        list_add(arena, &search.directories, policy->workdir);
    for (size_t next = 0; whole && next < search.directories.count; next++) {
        const char *directory = search.directories.items[next];

        list_add(arena, &searched, directory);
        whole =
            search_directory(&search, directory, depth_of(directory) - depth_of(policy->workdir)) &&
            next < MAX_DIRECTORIES;
    }
    if (!whole)
        list_add(arena, &searched, "");
    list_sort(&search.found);
    *nested = (struct nested){list_texts(&search.found), list_texts(&searched), search.stamp};
}

bool nested_is_repository(const char *path)
{
    return strcmp(path_name(path), ".git") == 0 || strcmp(path_name(path), "HEAD") == 0;
}

bool nested_is_new(const struct nested *nested, const char *path)
{
    const char *const *last = nested->searched;

    if (!*last || texts_have(nested->found, path))
        return false;
    while (last[1] && *last[1])
        last++;
    /* A search that stopped short saw all of only the levels above its last directory. */
    return !last[1] || depth_of(path) <= depth_of(*last);
}

bool nested_is_current(const struct nested *nested)
{
    uint64_t stamp = HASH_START;

    for (const char *const *directory = nested->searched; *directory && **directory; directory++)
        stamp = hash_number(stamp, stamp_path(*directory, true));
    return stamp == nested->stamp;
}
