/* A search for the tools' marker files, repeated only when the top of the workdir has changed. Its
 * record is the text of a link in the lasting directory, which one call reads: the kinds and the
 * top's stamp, in hexadecimal, and then a line for each directory that may have packages. */
#include "sandbox/projects.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "policy/path.h"
#include "policy/stamp.h"
#include "policy/tools.h"
#include "sandbox/files.h"
#include "sandbox/hardlinks.h"

#define RECORD "stores/projects"

enum {
    MAX_LEVELS = 3,
    MAX_DIRECTORIES = 64,
    MAX_ENTRIES = 4096, /* of one directory */
};

struct findings {
    struct arena arena;
    const char *top;
    unsigned kinds;
    uint64_t stamp;
    struct list directories; /* beneath the top, each from its first slash on */
    int rc;
    struct execd_error *error;
};

/* Adds its subdirectories to `queue`, unless that is NULL. */
static void look_in(struct findings *found, const char *path, struct list *queue)
{
    DIR *directory = files_open(AT_FDCWD, path);
    const struct dirent *entry = NULL;
    unsigned kinds = 0;

    for (int i = 0; directory && i < MAX_ENTRIES && (entry = files_next(directory)); i++) {
        kinds |= tools_marked_by(entry->d_name);
        if (queue && queue->count < MAX_DIRECTORIES && entry->d_type == DT_DIR &&
            *entry->d_name != '.' && !texts_have(WORDS("node_modules", "vendor"), entry->d_name))
            list_add(&found->arena, queue, path_join(&found->arena, path, entry->d_name));
    }
    if (!entry && path_has_failed(-errno))
        found->rc = error_system(found->error, errno, "cannot look for projects in %s", path);
    if (directory)
        closedir(directory);
    found->kinds |= kinds;
    if (kinds & (TOOL_PNPM | TOOL_PYTHON) && strcmp(path, found->top) != 0)
        list_add_new(&found->arena, &found->directories, path + strlen(found->top));
}

static void search(struct findings *found)
{
    struct list queue = {0};
    size_t next = 0;

    found->directories = (struct list){0};
    list_add(&found->arena, &queue, found->top);
    for (int level = 1; level <= MAX_LEVELS; level++) {
        for (size_t end = queue.count; next < end; next++)
            look_in(found, queue.items[next], level < MAX_LEVELS ? &queue : NULL);
    }
}

/* A job that has written to a store's place shows its use as well as a marker does. */
static unsigned add_used_stores(const struct policy_grants *floor, unsigned projects)
{
    for (size_t i = 0; i < floor->rule_count; i++) {
        const struct policy_rule *rule = &floor->rules[i];

        if (rule->kind == POLICY_STORE && !(rule->detail & projects) &&
            files_has_entries(AT_FDCWD, rule->source))
            projects |= rule->detail;
    }
    return projects;
}

/* Returns the text. */
static const char *read_record(const struct policy *policy, struct findings *found)
{
    char text[PATH_MAX] = "", *end;

    (void)!readlink(path_join(&found->arena, policy->state_dir, RECORD), text, sizeof(text) - 1);
    found->kinds = (unsigned)strtoumax(text, &end, 16);
    found->stamp = strtoumax(end, &end, 16);
    list_add_all(&found->arena, &found->directories, text_split(&found->arena, end, "\n"));
    return text_copy(&found->arena, text, strlen(text));
}

/* If this fails, the next sandbox searches again. */
static void write_record(const struct policy *policy, struct findings *found, const char *old)
{
    struct arena *arena = &found->arena;
    const char *path = path_join(arena, policy->state_dir, RECORD);
    const char *lines = texts_join(arena, list_texts(&found->directories), "\n");
    bool fits = strlen(lines) < PATH_MAX - sizeof("ffffffff ffffffffffffffff\n");
    const char *text = text_printf(arena, "%x %" PRIx64 "\n%s", found->kinds,
                                   fits ? found->stamp : STAMP_UNSURE, fits ? lines : "");

    if (strcmp(text, old) == 0 || arena->failed)
        return;
    /* Another sandbox may be about to read it. */
    const char *fresh = text_printf(arena, "%s.%x", path, arc4random());
    path_make(AT_FDCWD, path_parent(arena, path), 0700);
    if (symlink(text, fresh) == 0 && rename(fresh, path) < 0)
        unlink(fresh);
}

int projects_prepare(const struct policy *policy, bool with_top, struct execd_error *error)
{
    struct findings found = {.top = policy->workdir, .error = error};
    uint64_t now_us = stamp_clock_us();
    struct stat status;

    if (!found.top || lstat(found.top, &status) < 0)
        return 0;
    const char *old = read_record(policy, &found);
    uint64_t stamp = stamp_is_fresh(&status, now_us) ? STAMP_UNSURE : stamp_of(&status, true);
    if (stamp == STAMP_UNSURE || stamp != found.stamp)
        search(&found);
    found.stamp = stamp;
    for (const char *at = policy->default_cwd;
         path_within(at, found.top) && strcmp(at, found.top) != 0;
         at = path_parent(&found.arena, at))
        look_in(&found, at, NULL);
    found.kinds = add_used_stores(&policy->grants[POLICY_FLOOR], found.kinds);

    int rc = found.arena.failed ? -ENOMEM : found.rc;
    if (rc == 0)
        write_record(policy, &found, old);
    if (rc == 0 && with_top)
        rc = hardlinks_separate(policy, found.top, error);
    for (size_t i = 0; rc == 0 && i < found.directories.count; i++) {
        const char *rest = found.directories.items[i];

        /* A name with a newline in it has come back in pieces. */
        if (*rest == '/' && !strstr(rest, "/.."))
            rc = hardlinks_separate(policy, text_printf(&found.arena, "%s%s", found.top, rest),
                                    error);
    }
    if (found.arena.failed)
        rc = error_no_memory(error);
    arena_free(&found.arena);
    return rc;
}

unsigned projects_recall(const struct policy *policy)
{
    struct findings found = {0};

    read_record(policy, &found);
    arena_free(&found.arena);
    return found.kinds;
}
