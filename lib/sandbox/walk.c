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

static const char *finding_of(const struct survey *survey, const char *path, const char *fact)
{
    return text_printf(survey->arena, "%zu %s %s", strlen(path), path, fact);
}

/* The first known finding that does not sort before `finding`. */
static const char *const *seek(const struct inventory *known, const char *finding)
{
    size_t low = 0, high = known->finding_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(known->findings[middle], finding) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return known->findings + low;
}

struct list walk_known_facts(const struct survey *survey, const char *path, const char *start)
{
    const char *prefix = finding_of(survey, path, start), *rest;
    struct list facts = {0};

    for (const char *const *known = seek(survey->known, prefix);
         *known && (rest = text_after(*known, prefix)); known++)
        list_add(survey->arena, &facts, rest);
    return facts;
}

bool walk_is_known(const struct survey *survey, const char *path, const char *fact)
{
    const char *finding = finding_of(survey, path, fact), *found = *seek(survey->known, finding);

    return found && strcmp(found, finding) == 0;
}

/* A short text is known by its content, so that `chmod -R` or `git stash` does not condemn it.
 * NULL for anything else. */
static const char *content_fact(const struct survey *survey, const char *path)
{
    struct buffer text = {0};
    struct stat status;
    const char *fact = NULL;
    int rc = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? path_read(path, MAX_QUOTED_BYTES, &text)
                 : -EINVAL;

    survey->arena->failed |= rc == -ENOMEM;
    if (rc == 0 && strlen(buffer_string(&text)) == text.length)
        fact = text_printf(survey->arena, "text %d %s", !!(status.st_mode & 0111),
                           buffer_string(&text));
    buffer_free(&text);
    return fact;
}

/* Whether the fact holds in the checkout at `top` by the user's doing. */
static bool has_twin(const struct survey *survey, const char *top, const char *rest,
                     const char *fact)
{
    const char *twin = text_printf(survey->arena, "%s%s", top, rest);
    const char *real = path_resolve(survey->arena, twin, NULL);

    return walk_is_known(survey, twin, fact) ||
           (real && strcmp(real, twin) == 0 && !walk_is_writable(survey, twin) &&
            strcmp(text_or_empty(content_fact(survey, twin)), fact) == 0);
}

/* A copy, a move or a new worktree takes the user's hooks and settings along. */
static bool is_carried_over(const struct survey *survey, const char *path, const char *fact)
{
    if (!survey->newcomer || !path_within(path, survey->newcomer))
        return false;
    const char *rest = path + strlen(survey->newcomer);
    bool found = has_twin(survey, survey->sandbox->policy->workdir, rest, fact);

    for (const char *const *old = survey->known->nested.found; *old && !found; old++)
        found = nested_is_repository(*old) &&
                has_twin(survey, path_parent(survey->arena, *old), rest, fact);
    return found;
}

/* Once memory has run out, a finding may be garbled. */
bool walk_accept(struct survey *survey, const char *path, const char *fact)
{
    if (!survey->known)
        list_add(survey->arena, &survey->findings, finding_of(survey, path, fact));
    return !survey->known || walk_is_known(survey, path, fact) ||
           is_carried_over(survey, path, fact) || survey->arena->failed;
}

void walk_set_aside(struct survey *survey, const char *path)
{
    const char *name = NULL;
    int rc = remedy_rename(survey->arena, path, &name);

    if (rc == 0)
        walk_tell(survey,
                  text_printf(survey->arena,
                              "set aside %s as %s, since the host's git or agent would have run "
                              "or trusted it; if you want it, rename it back when no job runs",
                              path, name));
    else if (rc != -ENOENT)
        walk_tell(survey, text_printf(survey->arena,
                                      "could not set aside %s (%s); look at it before you "
                                      "run git or an agent here",
                                      path, strerrordesc_np(-rc)));
}

/* An inventory lists what its own sandbox cannot write too, since another may be held to it. */
static bool judge(struct survey *survey, const char *path, const char *fact)
{
    if (walk_accept(survey, path, fact) || !walk_is_writable(survey, path))
        return true;
    walk_set_aside(survey, path);
    return false;
}

bool walk_judge_file(struct survey *survey, const char *path, uint64_t stamp)
{
    return judge(survey, path, text_printf(survey->arena, "file %jx", (uintmax_t)stamp));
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
        const char *fact = content_fact(survey, path);

        if (fact)
            judge(survey, path, fact);
        else
            walk_judge_file(survey, path, stamp);
    }
}

void walk_trusted(struct survey *survey, const char *path)
{
    if (!path || !walk_is_first_visit(survey, "tree", path))
        return;
    /* Another sandbox may have taken the inventory, and have had a mount over this. */
    const char *covered =
        text_printf(survey->arena, "covered %jx", (uintmax_t)stamp_path(path, false));
    if (!walk_is_writable(survey, path)) {
        if (!survey->known && path_exists(path))
            walk_accept(survey, path, covered);
    } else if (!survey->known || !walk_is_known(survey, path, covered)) {
        visit_tree(survey, path, 0);
    }
}

const char *walk_resolve_parent(struct survey *survey, const char *path)
{
    const char *parent = walk_resolve(survey, path_parent(survey->arena, path));

    return parent ? path_join(survey->arena, parent, path_name(path)) : NULL;
}
