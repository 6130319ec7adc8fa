#include <search.h>

#include "sandbox/stamp.h"
#include "sandbox/walk.h"
#include "sandbox/watch.h"

static void keep(void *text)
{
    (void)text;
}

/* A mount covers a denied file only once it is there, so a job can be the one to make it. */
static void visit_denied(struct survey *survey, const char *path)
{
    bool present = walk_witness(survey, path, false, NULL);

    if (!survey->known && !present)
        walk_accept(survey, path, "absent");
    else if (survey->known && present && walk_is_known(survey, path, "absent"))
        walk_set_aside(survey, path);
}

static void visit_guarded(struct survey *survey, const char *name)
{
    const char *path = walk_resolve_parent(survey, name);

    if (path && watch_is_denied(survey->sandbox->watch, path))
        visit_denied(survey, path);
    walk_trusted(survey, path);
}

static void visit_nested(struct survey *survey, const char *path)
{
    const char *directory = path_parent(survey->arena, path);

    if (!nested_is_repository(path))
        visit_guarded(survey, path);
    else if (strcmp(path_name(path), ".git") == 0)
        walk_checkout(survey, walk_resolve(survey, directory), 0);
    else
        walk_repository(survey, walk_resolve(survey, directory), NULL, 0);
}

/* A prompt or an editor runs git in a new repository unasked. Agent settings wait until an agent is
 * started there, and come with many a clone, so new ones are left alone. */
static void visit_newcomers(struct survey *survey)
{
    struct nested now;

    nested_search(survey->sandbox->policy, survey->arena, &now);
    for (const char *const *path = now.found; *path; path++) {
        survey->newcomer = path_parent(survey->arena, *path);
        if (nested_is_repository(*path) && nested_is_new(&survey->known->nested, *path))
            visit_nested(survey, *path);
    }
}

static int walk(struct survey *survey, const struct nested *nested)
{
    const struct policy *policy = survey->sandbox->policy;

    survey->taken.coverage = watch_coverage(survey->sandbox->watch);
    for (const char *const *path = policy->guarded; *path; path++)
        visit_guarded(survey, *path);
    for (const char *const *root = policy->checkouts; *root; root++) {
        walk_checkout(survey, *root, 0);
        /* Where .git is broken, git takes the directory itself for a repository if it can. */
        if (walk_witness(survey, path_join(survey->arena, *root, "HEAD"), false, NULL))
            walk_repository(survey, *root, NULL, 0);
    }
    for (const char *const *path = nested->found; *path; path++)
        visit_nested(survey, *path);
    if (survey->known)
        visit_newcomers(survey);
    tdestroy(survey->visited, keep);
    return survey->arena->failed ? -ENOMEM : survey->rc;
}

int survey_take(const struct sandbox *sandbox, struct arena *arena, struct inventory *inventory)
{
    struct survey survey = {.sandbox = sandbox, .arena = arena};

    survey.taken.checkouts = sandbox->policy->checkouts;
    survey.taken.guarded = sandbox->policy->guarded;
    nested_search(sandbox->policy, arena, &survey.taken.nested);
    int rc = walk(&survey, &survey.taken.nested);

    list_sort(&survey.findings);
    *inventory = survey.taken;
    inventory->findings = list_texts(&survey.findings);
    inventory->finding_count = survey.findings.count;
    return rc;
}

bool survey_is_current(const struct sandbox *sandbox, const struct inventory *inventory,
                       bool same_names)
{
    for (size_t i = 0; i < inventory->witness_count; i++) {
        const struct witness *seen = &inventory->witnesses[i];

        if (same_names && (!seen->content || seen->stamp == STAMP_ABSENT))
            continue;
        if (stamp_path(seen->path, seen->content) != seen->stamp)
            return false;
    }
    return inventory->coverage == watch_coverage(sandbox->watch);
}

bool survey_watch(const struct sandbox *sandbox, const struct inventory *inventory)
{
    struct arena arena = {0};
    struct list paths = {0};

    for (size_t i = 0; i < inventory->witness_count; i++)
        list_add(&arena, &paths, inventory->witnesses[i].path);
    for (const char *const *directory = inventory->nested.searched; *directory && **directory;
         directory++)
        list_add(&arena, &paths, path_join(&arena, *directory, ".git"));
    list_sort(&paths);
    bool complete = !arena.failed;
    for (size_t i = 0; complete && i < paths.count; i++)
        complete = watch_way_to(sandbox->watch, paths.items[i], i ? paths.items[i - 1] : "");
    arena_free(&arena);
    return complete;
}

void survey_enforce(const struct sandbox *sandbox, const struct inventory *inventory,
                    sandbox_note_fn *note, void *context)
{
    struct arena arena = {0};
    struct survey survey = {sandbox, &arena, inventory, .note = note, .context = context};

    if (walk(&survey, &inventory->nested) < 0)
        note(context,
             "could not finish checking git's configuration and hooks; look at them before "
             "you run git here");
    arena_free(&arena);
}
