/* Finds the projects within the workdir. Its directories are looked at around each job, so the
 * search is kept shallow. */
#include <dirent.h>
#include <errno.h>

#include "policy/obeyed.h"
#include "workdir/pid_files.h"
#include "workdir/places.h"

enum {
    MAX_LEVELS = 2, /* below the workdir */
    MAX_DIRECTORIES = 128,
    MAX_ENTRIES = 16384, /* of one directory */
};

#define CUT_SHORT "/"

static bool is_wanted(const char *name)
{
    return texts_have(WORDS(".git", "HEAD"), name) || obeyed_find(name) || pid_file_find(name);
}

static bool is_worth_entering(struct arena *arena, const char *directory,
                              const struct dirent *entry)
{
    struct stat status;

    if ((*entry->d_name == '.' && !pid_files_may_be_in(entry->d_name)) ||
        strcmp(entry->d_name, "node_modules") == 0)
        return false;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return lstat(path_join(arena, directory, entry->d_name), &status) == 0 &&
           S_ISDIR(status.st_mode);
}

/* The wanted names, and those of directories with a slash after them. */
static const char *const *read_directory(struct scan *scan, const char *directory, bool deeper)
{
    struct arena *arena = scan->arena;
    struct list names = {0};
    DIR *stream = opendir(directory);
    size_t count = 0, directories = 0;

    for (const struct dirent *entry;
         stream && (errno = 0, count++ < MAX_ENTRIES) && (entry = readdir(stream));) {
        if (is_wanted(entry->d_name))
            list_add(arena, &names, text_printf(arena, "%s", entry->d_name));
        else if (deeper && is_worth_entering(arena, directory, entry) &&
                 directories++ <= MAX_DIRECTORIES)
            list_add(arena, &names, text_printf(arena, "%s/", entry->d_name));
    }
    if (path_has_failed(-errno))
        scan->rc = -errno;
    if (count > MAX_ENTRIES)
        list_add(arena, &names, CUT_SHORT);
    if (stream)
        closedir(stream);
    list_sort(&names);
    return list_texts(&names);
}

static const char *const *names_in(struct scan *scan, const char *directory, bool deeper)
{
    struct stat status;

    events_watch(scan->events, directory, deeper ? EVENTS_DIRECTORIES : EVENTS_NAMES);
    struct memo *memo = lstat(directory, &status) == 0 && S_ISDIR(status.st_mode)
                            ? scan_memo(scan, directory, deeper, &status)
                            : NULL;
    if (memo && !memo->names)
        memo->names = read_directory(scan, directory, deeper);
    return memo ? memo->names : list_texts(&(struct list){0});
}

struct list search_workdir(struct scan *scan, bool *cut)
{
    struct arena *arena = scan->arena;
    struct list directories = {0}, found = {0};

    events_expect(scan->events, ".git");
    events_expect(scan->events, "HEAD");
    for (const struct obeyed *row = obeyed_rows; row->name; row++)
        events_expect(scan->events, row->name);
    for (const struct pid_file *row = pid_files; row->name; row++)
        events_expect(scan->events, row->name);
    list_add(arena, &directories, scan->workdir);
    *cut = false;
    for (size_t at = 0; at < directories.count; at++) {
        const char *directory = directories.items[at];
        const char *const *way = text_split(arena, directory + strlen(scan->workdir), "/");
        size_t level = 0;

        while (way[level])
            level++;
        /* Servers' data lies a level deeper, in directories that are known for it. */
        bool deeper = level < MAX_LEVELS || (level == MAX_LEVELS && pid_files_may_be_in(*way));
        for (const char *const *name = names_in(scan, directory, deeper); *name; name++) {
            size_t length = strcspn(*name, "/");

            if (!(*name)[length])
                list_add(arena, &found, path_join(arena, directory, *name));
            else if (length && directories.count <= MAX_DIRECTORIES)
                list_add(arena, &directories,
                         path_join(arena, directory, text_copy(arena, *name, length)));
            else
                *cut |= level < MAX_LEVELS;
        }
    }
    return found;
}
