#include "sandbox/walk.h"

#include <fnmatch.h>
#include <search.h>

#include "policy/rules.h"
#include "sandbox/stamp.h"
#include "sandbox/watch.h"

enum {
    MAX_QUOTED_BYTES = 32 << 10
};

void walk_tell(struct survey *survey, const char *text)
{
    if (++survey->notes <= WALK_MAX_NOTES)
        survey->note(survey->context, survey->notes < WALK_MAX_NOTES ? text : "more was set aside");
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

bool walk_is_first_visit(struct survey *survey, const char *role, const char *path)
{
    const char *key = text_printf(survey->arena, "%s %s", role, path);
    const char **stored = tsearch(key, &survey->visited, compare_texts);

    survey->arena->failed |= !stored;
    return stored && *stored == key;
}

bool walk_is_writable(const struct survey *survey, const char *path)
{
    const struct policy *policy = survey->sandbox->policy;

    for (size_t i = 0; i < policy->grants_count; i++) {
        struct policy_reach reach = policy_reach(&policy->grants[i], path);

        if (reach.access & POLICY_WRITE ||
            (reach.rule && reach.rule->kind == POLICY_READ_ONLY &&
             !watch_is_adopted(survey->sandbox->watch, reach.rule->path)))
            return true;
    }
    return path_within(path, policy->tmp_dir);
}

mode_t walk_witness(struct survey *survey, const char *path, bool content, uint64_t *stamp)
{
    uint64_t now_us = stamp_clock_us();
    struct stat status = {0};
    struct witness seen = {path, STAMP_ABSENT, content};

    if (lstat(path, &status) == 0)
        seen.stamp = stamp_of(&status, content);
    else if (errno == EACCES && survey->known)
        walk_tell(survey, text_printf(survey->arena, "cannot check %s: permission denied", path));
    if (stamp)
        *stamp = seen.stamp;
    if (content && stamp_is_fresh(&status, now_us))
        seen.stamp = STAMP_UNSURE;
    LIST_PUSH(survey->arena, survey->taken.witnesses, survey->taken.witness_count, seen);
    return status.st_mode & S_IFMT;
}

const char *walk_witness_links(struct survey *survey, const char *path, const struct list *links)
{
    for (size_t i = 0; i < links->count; i += 2)
        walk_witness(survey, links->items[i], true, NULL);
    return path;
}

const char *walk_resolve(struct survey *survey, const char *path)
{
    struct list links = {0};

    return path ? walk_witness_links(survey, path_resolve(survey->arena, path, &links), &links)
                : NULL;
}

size_t walk_position_of(const struct inventory *known, const char *finding)
{
    size_t low = 0, high = known->finding_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(known->findings[middle], finding) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool walk_is_known(const struct survey *survey, const char *finding)
{
    const char *found = survey->known->findings[walk_position_of(survey->known, finding)];

    return found && strcmp(found, finding) == 0;
}

/* Once memory has run out, a finding may be garbled. */
bool walk_accept(struct survey *survey, const char *finding)
{
    if (!survey->known)
        list_add(survey->arena, &survey->findings, finding);
    return !survey->known || survey->arena->failed || walk_is_known(survey, finding);
}

void walk_set_aside(struct survey *survey, const char *path)
{
    const char *name = NULL;
    int rc = remedy_rename(survey->arena, path, &name);

    if (rc == 0)
        walk_tell(survey,
                  text_printf(survey->arena,
                              "set aside %s as %s, since the host's git or agent would have run "
                              "or trusted it; rename it back if you want it",
                              path, name));
    else if (rc != -ENOENT)
        walk_tell(survey, text_printf(survey->arena,
                                      "could not set aside %s (%s); look at it before you "
                                      "run git or an agent here",
                                      path, strerrordesc_np(-rc)));
}

/* An inventory lists what its own sandbox cannot write too, since another may be held to it. */
static bool judge(struct survey *survey, const char *path, const char *finding)
{
    if (walk_accept(survey, finding) || !walk_is_writable(survey, path))
        return true;
    walk_set_aside(survey, path);
    return false;
}

bool walk_judge_file(struct survey *survey, const char *path, uint64_t stamp)
{
    return judge(survey, path, text_printf(survey->arena, "file %jx %s", (uintmax_t)stamp, path));
}

/* A short text is known by its content, so that `chmod -R` or `git stash` does not condemn it. */
static void judge_content(struct survey *survey, const char *path, uint64_t stamp)
{
    struct buffer text = {0};
    struct stat status;
    int rc = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? path_read(path, MAX_QUOTED_BYTES, &text)
                 : -EINVAL;

    survey->arena->failed |= rc == -ENOMEM;
    if (rc == 0 && strlen(buffer_string(&text)) == text.length)
        judge(survey, path,
              text_printf(survey->arena, "text %d %zu %s%s", !!(status.st_mode & 0111),
                          strlen(path), path, buffer_string(&text)));
    else
        walk_judge_file(survey, path, stamp);
    buffer_free(&text);
}

struct list walk_children(struct survey *survey, const char *directory)
{
    struct list names = {0};
    int rc = path_list(survey->arena, directory, &names);

    if (rc == -EACCES && survey->known)
        walk_judge_file(survey, directory, 0);
    else if (rc < 0 && !path_is_missing(rc))
        survey->rc = rc;
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = path_join(survey->arena, directory, names.items[i]);
    return names;
}

static void visit_tree(struct survey *survey, const char *path, int depth)
{
    uint64_t stamp;

    if (fnmatch("*/hooks/*.sample", path, 0) == 0 || fnmatch("*/.claude/worktrees", path, 0) == 0)
        return;
    mode_t type = walk_witness(survey, path, true, &stamp);
    if (type == S_IFDIR && depth < WALK_MAX_DEPTH) {
        struct list entries = walk_children(survey, path);

        for (size_t i = 0; i < entries.count; i++)
            visit_tree(survey, entries.items[i], depth + 1);
    } else if (type && !remedy_is_set_aside(path)) {
        judge_content(survey, path, stamp);
    }
}

void walk_trusted(struct survey *survey, const char *path)
{
    if (!path || !walk_is_first_visit(survey, "tree", path))
        return;
    /* Another sandbox may have taken the inventory, and have had a mount over this. */
    const char *covered =
        text_printf(survey->arena, "covered %jx %s", (uintmax_t)stamp_path(path, false), path);
    if (!walk_is_writable(survey, path)) {
        if (!survey->known && path_exists(path))
            list_add(survey->arena, &survey->findings, covered);
    } else if (!survey->known || !walk_is_known(survey, covered)) {
        visit_tree(survey, path, 0);
    }
}

const char *walk_resolve_parent(struct survey *survey, const char *path)
{
    const char *parent = walk_resolve(survey, path_parent(survey->arena, path));

    return parent ? path_join(survey->arena, parent, path_name(path)) : NULL;
}
