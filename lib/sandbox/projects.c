/* A search for the tools' marker files. It is repeated only when the top of the workdir has
 * changed; its result is the text of a link in the lasting directory. */
#include "sandbox/projects.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/path.h"
#include "policy/tools.h"
#include "sandbox/files.h"
#include "sandbox/stamp.h"

enum {
    MAX_LEVELS = 3,
    MAX_DIRECTORIES = 64,
    MAX_ENTRIES = 4096, /* of one directory */
};

/* Adds its subdirectories to `queue`, unless that is NULL. */
static unsigned look_in(struct arena *arena, const char *path, struct list *queue)
{
    DIR *directory = files_open(AT_FDCWD, path);
    const struct dirent *entry;
    unsigned projects = 0;

    for (int i = 0; directory && i < MAX_ENTRIES && (entry = files_next(directory)); i++) {
        projects |= tools_marked_by(entry->d_name);
        if (queue && queue->count < MAX_DIRECTORIES && entry->d_type == DT_DIR &&
            *entry->d_name != '.' && !texts_have(WORDS("node_modules", "vendor"), entry->d_name))
            list_add(arena, queue, path_join(arena, path, entry->d_name));
    }
    if (directory)
        closedir(directory);
    return projects;
}

static unsigned search(struct arena *arena, const char *top)
{
    struct list queue = {0};
    unsigned projects = 0;
    size_t next = 0;

    list_add(arena, &queue, top);
    for (int level = 1; level <= MAX_LEVELS; level++) {
        for (size_t end = queue.count; next < end; next++)
            projects |= look_in(arena, queue.items[next], level < MAX_LEVELS ? &queue : NULL);
    }
    return projects;
}

/* A job that has written to a store's place shows its use as well as a marker does. */
static unsigned add_used_stores(const struct policy_grants *floor, unsigned projects)
{
    for (size_t i = 0; i < floor->rule_count; i++) {
        const struct policy_rule *rule = &floor->rules[i];
        DIR *own = rule->kind == POLICY_STORE && !(rule->detail & projects)
                       ? files_open(AT_FDCWD, rule->source)
                       : NULL;

        if (own && files_next(own))
            projects |= rule->detail;
        if (own)
            closedir(own);
    }
    return projects;
}

unsigned projects_find(const struct policy *policy)
{
    struct arena arena = {0};
    const char *record = path_join(&arena, policy->state_dir, "stores/projects");
    const char *top = text_or_empty(policy->workdir);
    uint64_t now_us = stamp_clock_us(), stamp = STAMP_ABSENT;
    struct stat status;
    char old[64] = "", *end;

    (void)!readlink(record, old, sizeof(old) - 1);
    unsigned projects = (unsigned)strtoumax(old, &end, 16);
    if (lstat(top, &status) == 0)
        stamp = stamp_is_fresh(&status, now_us) ? STAMP_UNSURE : stamp_of(&status, true);
    if (stamp != STAMP_ABSENT && (stamp == STAMP_UNSURE || stamp != strtoumax(end, NULL, 16)))
        projects |= search(&arena, top);
    for (const char *at = policy->default_cwd; path_within(at, top) && strcmp(at, top) != 0;
         at = path_parent(&arena, at))
        projects |= look_in(&arena, at, NULL);
    projects = add_used_stores(&policy->grants[POLICY_FLOOR], projects);
    const char *text = text_printf(&arena, "%x %" PRIx64, projects, stamp);
    if (strcmp(text, old) != 0) {
        path_make(AT_FDCWD, path_parent(&arena, record), 0700);
        unlink(record);
        (void)!symlink(text, record); /* without it, the next sandbox searches again */
    }
    arena_free(&arena);
    return projects;
}
