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
    const char *absent = text_printf(survey->arena, "absent %s", path);
    bool present = walk_witness(survey, path, false, NULL);

    if (!survey->known && !present)
        walk_accept(survey, absent);
    else if (survey->known && present && walk_is_known(survey, absent))
        walk_set_aside(survey, path);
}

static void visit_guarded(struct survey *survey, const char *name)
{
    const char *path = walk_resolve_parent(survey, name);

    if (path && watch_is_denied(survey->sandbox->watch, path))
        visit_denied(survey, path);
    walk_trusted(survey, path);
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
    for (const char *const *path = nested->found; *path; path++) {
        if (strcmp(path_name(*path), ".git") == 0)
            walk_checkout(survey, walk_resolve(survey, path_parent(survey->arena, *path)), 0);
        else
            visit_guarded(survey, *path);
    }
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

bool survey_is_current(const struct sandbox *sandbox, const struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->witness_count; i++) {
        const struct witness *seen = &inventory->witnesses[i];

        if (stamp_path(seen->path, seen->content) != seen->stamp)
            return false;
    }
    return inventory->coverage == watch_coverage(sandbox->watch);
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
