/* Decides what to put back, and keeps the steps in an order that survives a kill. */
#include "workdir/undo/restore.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "workdir/undo/repository.h"

enum {
    PATIENCE_MS = 10000,
};

static const struct action {
    const char *verb, *subject;
    enum entry_kind kind;
    unsigned by_default, by_id; /* the kinds of entry that it takes: a bit for each */
} actions[] = {
    [EXECD_HISTORY_UNDO] = {"undo", "job", ENTRY_UNDO, 1U << ENTRY_JOB | 1U << ENTRY_APPLY,
                            ~(1U << ENTRY_PREVIEW)},
    [EXECD_HISTORY_UNDO_SINCE] = {"undo --since", "job", ENTRY_UNDO, 0,
                                  1U << ENTRY_JOB | 1U << ENTRY_APPLY},
    [EXECD_HISTORY_REDO] = {"redo", "undo", ENTRY_REDO, 1U << ENTRY_UNDO, 1U << ENTRY_UNDO},
    [EXECD_HISTORY_APPLY] = {"apply", "preview", ENTRY_APPLY, 1U << ENTRY_PREVIEW,
                             1U << ENTRY_PREVIEW},
};

struct plan {
    struct restore *restore;
    struct arena *arena;
    const struct execd_history_request *request;
    struct deltas chain; /* to be reversed: by path, and then in order of time */
    uint64_t from_us, to_us;
    struct list paths;
    struct list stuck; /* git directories whose refs must stay as they are */
    struct packed_refs packed;
};

/* ---- What is asked for ---- */

/* Such an entry may well hold the user's work, so it is undone only by its id, or by force. */
static bool is_doubtful(const struct journal_entry *entry)
{
    return entry->kind == ENTRY_JOB &&
           (entry->flags & (ENTRY_LEFTOVERS | ENTRY_UNBOUNDED) ||
            (entry->flags & ENTRY_MIDWAY && entry->ended_us > entry->started_us + ENTRY_LONG_US));
}

static void add_entry(struct plan *plan, const struct journal_entry *entry)
{
    struct journal_entry *ours = &plan->restore->entry;

    for (size_t i = 0; i < entry->deltas.count; i++) {
        struct delta delta = entry->deltas.items[i];

        if (entry->kind == ENTRY_PREVIEW)
            delta = (struct delta){delta.path, delta.after, delta.before};
        LIST_PUSH(plan->arena, plan->chain.items, plan->chain.count, delta);
    }
    if (!ours->reverses_count || ours->reverses[ours->reverses_count - 1] != entry->id)
        LIST_PUSH(plan->arena, ours->reverses, ours->reverses_count, entry->id);
    plan->to_us = entry->ended_us;
    if (entry->kind == ENTRY_JOB) {
        plan->from_us = MIN(plan->from_us, entry->started_us);
        ours->flags |= entry->flags & ~(uint64_t)ENTRY_TRIVIAL;
    }
}

static void pass_over(struct plan *plan, const struct journal_entry *entry)
{
    struct deltas outline = deltas_outline(plan->arena, entry->deltas);
    const char *why = text_printf(plan->arena,
                                  "it may be the user's work; if it is that of job %" PRIu64
                                  ", undo that by its id",
                                  entry->id);

    for (size_t i = 0; i < outline.count && !(entry->flags & ENTRY_TRIVIAL); i++)
        restore_omit(plan->restore, outline.items[i], why, false);
}

static int choose_entries(struct plan *plan, struct execd_error *error)
{
    const struct action *action = &actions[plan->request->action];
    bool since = plan->request->action == EXECD_HISTORY_UNDO_SINCE;
    struct journal journal = plan->restore->journal;
    struct journal_entry whole;
    const struct journal_entry *last = journal_last(&journal, action->by_default);
    uint64_t id = plan->request->id ? plan->request->id : last ? last->id : 0;
    if (!id)
        return error_set(error, ENOENT, "there is nothing to %s in %s", action->verb,
                         plan->restore->scan->workdir);
    if (!journal_gather(&journal, plan->arena, id, &whole) || !(action->by_id & 1U << whole.kind))
        return error_set(error, ENOENT,
                         "the history has no %s %" PRIu64 "; see `agent-sandbox changes --list`",
                         action->subject, id);
    bool force = plan->request->flags & EXECD_HISTORY_FORCE;
    if (!plan->request->id && is_doubtful(&whole) && !force)
        return error_set(error, EBUSY,
                         "the changes of job %" PRIu64 " may include the user's, since %s; "
                         "look at them, and undo it by its id",
                         id, journal_why_unsure(whole.flags));
    if (whole.undone && !since)
        return error_set(error, EALREADY, "%s %" PRIu64 " is %s already", action->subject, id,
                         action->kind == ENTRY_APPLY ? "applied" : "undone");
    for (const struct journal_entry *each = journal.entries; each < journal.entries + journal.count;
         each++) {
        if (since ? each->id < id || each->undone || !(action->by_id & 1U << each->kind)
                  : each->id != id)
            continue;
        if (each->id != id && is_doubtful(each) && !force)
            pass_over(plan, each);
        else
            add_entry(plan, each);
    }
    plan->restore->entry.kind = action->kind;
    plan->restore->entry.command =
        text_printf(plan->arena, "%s %" PRIu64 ": %s", action->verb, id, whole.command);
    deltas_sort(plan->arena, &plan->chain);
    return 0;
}

static const char *gitdir_of(struct arena *arena, const char *path)
{
    return text_copy(arena, path, version_gitdir_length(path));
}

/* Refs, HEAD and the index, which go back together or not at all. */
static bool is_git_state(const char *path)
{
    size_t length = version_gitdir_length(path);

    return length &&
           texts_match(WORDS("*/HEAD", "*/index", "*/packed-refs", "*/refs/*", "*/reftable/*"),
                       path + length, 0);
}

static int choose_paths(struct plan *plan, struct execd_error *error)
{
    const char *workdir = plan->restore->scan->workdir;

    for (const char *const *given = plan->request->paths; given && *given; given++) {
        const char *whole = path_simplify(plan->arena, path_join(plan->arena, workdir, *given));
        const char *path = path_within(whole, workdir) && **given ? whole + strlen(workdir) : NULL;
        bool found = false;

        if (path && !*path) {
            plan->paths = (struct list){0};
            return 0;
        }
        for (size_t i = 0; path && i < plan->chain.count; i++) {
            const char *changed = plan->chain.items[i].path;

            found |= path_within(changed, path + 1);
            if (path_within(changed, path + 1) && is_git_state(changed))
                list_add_new(plan->arena, &plan->paths, gitdir_of(plan->arena, changed));
        }
        if (!found)
            return error_set(error, ENOENT, "%.300s is not among the changes", *given);
        list_add(plan->arena, &plan->paths, path + 1);
    }
    return 0;
}

/* ---- What can be done ---- */

static bool is_chosen(const struct plan *plan, const struct delta *delta)
{
    bool chosen = !plan->paths.count;

    for (size_t i = 0; i < plan->paths.count; i++)
        chosen |=
            path_within(delta->path, plan->paths.items[i]) ||
            (delta->before.kind == VERSION_DIRECTORY && delta->after.kind != VERSION_DIRECTORY &&
             path_within(plan->paths.items[i], delta->path));
    return chosen;
}

/* Where it is a repository's ref, HEAD or index, they all stay as they are. */
static void conflict(struct plan *plan, struct delta delta, const char *why)
{
    restore_omit(plan->restore, delta, why, true);
    if (is_git_state(delta.path))
        list_add_new(plan->arena, &plan->stuck, gitdir_of(plan->arena, delta.path));
}

/* Whether every change since `links`, which are all of one path, is one of theirs. */
static bool is_unbroken(struct plan *plan, struct deltas links, struct version now)
{
    struct undo_store *store = plan->restore->store;

    for (const struct delta *link = links.items + links.count; link-- > links.items;) {
        if (!version_is_alike(store, link->path, &now, &link->after) &&
            !version_is_alike(store, link->path, &now, &link->before))
            return false;
        now = link->before;
    }
    return true;
}

static void plan_path(struct plan *plan, struct deltas links)
{
    struct restore *restore = plan->restore;
    struct delta delta = {links.items->path, links.items[links.count - 1].after,
                          links.items->before};
    /* A saved version can come back once the user has moved what is left out from its place. */
    const char *why = version_why_left_out(delta.after.kind ? &delta.after : &delta.before);

    if (version_is_same(&delta.before, &delta.after) ||
        (!delta.after.kind && version_is_git_object(delta.path)))
        return;
    if (why ||
        !version_is_writable(restore->scan->policy,
                             path_join(plan->arena, restore->scan->policy->workdir, delta.path))) {
        restore_omit(restore, delta, why ? why : "the profile does not let jobs write it", false);
        return;
    }
    struct version left = delta.before;
    delta.before = restore_take(restore, delta.path);
    delta.before.settled = restore_is_settled(restore, delta.path);
    int packed =
        delta.before.kind || delta.after.kind
            ? 0
            : repository_has_packed(restore->store, plan->arena, &plan->packed, delta.path, &left);
    if (packed < 0)
        restore->rc = packed;
    else if (packed)
        conflict(plan, (struct delta){delta.path, left, delta.after}, "git has packed it since");
    if (version_is_same(&delta.before, &delta.after))
        return;
    why = version_why_left_out(&delta.before);
    if (!why && !(plan->request->flags & EXECD_HISTORY_FORCE) &&
        !is_unbroken(plan, links, delta.before))
        why = "it has changed since";
    if (why)
        conflict(plan, delta, why);
    else if (!restore_may_write(restore, &delta))
        restore_omit(restore, delta, "the host would obey it", false);
    else
        LIST_PUSH(plan->arena, restore->entry.deltas.items, restore->entry.deltas.count, delta);
}

/* A lock that the job left is among what goes. Any other may be that of a git at work. */
static void check_lock(struct plan *plan, struct delta delta)
{
    const char *lock = text_printf(plan->arena, "%s.lock", delta.path);

    if (is_git_state(delta.path) && !deltas_find(plan->chain, lock) &&
        faccessat(plan->restore->store->checkout.top_fd, lock, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        conflict(plan, delta, "git has locked it");
}

/* An SQLite database and its journal are damaged unless they go back together. */
static bool parts_a_database(struct plan *plan, const char *path)
{
    static const char *const suffixes[] = {"-wal", "-journal", "-shm"};
    const struct restore *restore = plan->restore;
    size_t stem = strlen(path);
    char name[PATH_MAX];
    struct stat status;

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *dash = strrchr(path, '-');

        stem = dash && strcmp(dash, suffixes[i]) == 0 ? (size_t)(dash - path) : stem;
    }
    for (size_t i = 0; i < 2; i++) {
        snprintf(name, sizeof(name), "%.*s%s", (int)stem, path, suffixes[i]);
        if (!deltas_find(restore->entry.deltas, name) && strcmp(name, path) != 0 &&
            fstatat(restore->store->checkout.top_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_size && disk_changed_us(&status) > plan->to_us)
            return true;
    }
    name[MIN(stem, sizeof(name) - 1)] = '\0';
    return path[stem] && !deltas_find(restore->entry.deltas, name) &&
           fstatat(restore->store->checkout.top_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && disk_changed_us(&status) > plan->to_us;
}

static void spare_databases(struct plan *plan)
{
    struct deltas *deltas = &plan->restore->entry.deltas, kept = {0};

    for (const struct delta *each = deltas->items; each < deltas->items + deltas->count; each++) {
        if (parts_a_database(plan, each->path))
            restore_omit(plan->restore, *each, "its database has been written to since", true);
        else
            LIST_PUSH(plan->arena, kept.items, kept.count, *each);
    }
    *deltas = kept;
}

static void omit_repository(struct plan *plan, const char *path, const char *why, bool conflict)
{
    struct version directory = {.kind = VERSION_DIRECTORY};

    restore_omit(plan->restore, (struct delta){path, directory, directory}, why, conflict);
}

static void spare_stuck_repositories(struct plan *plan)
{
    struct deltas *deltas = &plan->restore->entry.deltas;
    struct deltas dangling = repository_dangling(plan->restore->store, plan->arena, *deltas);
    size_t kept = 0;

    for (size_t i = 0; i < dangling.count; i++)
        conflict(plan, dangling.items[i], "git no longer has its commit");
    for (size_t i = 0; i < deltas->count; i++)
        check_lock(plan, deltas->items[i]);
    for (size_t i = 0; i < deltas->count; i++) {
        const char *path = deltas->items[i].path;

        if (!version_is_hidden(list_texts(&plan->stuck), path) || version_is_git_object(path))
            deltas->items[kept++] = deltas->items[i];
    }
    deltas->count = kept;
    for (size_t i = 0; i < plan->stuck.count; i++)
        omit_repository(plan, plan->stuck.items[i],
                        "refs, HEAD and the index go back together or not at all", true);
}

static void plan_all(struct plan *plan)
{
    struct restore *restore = plan->restore;
    struct deltas chain = plan->chain;

    for (size_t at = 0, end = 0; restore->rc == 0 && at < chain.count; at = end) {
        while (end < chain.count && strcmp(chain.items[end].path, chain.items[at].path) == 0)
            end++;
        if (is_chosen(plan, &chain.items[at]))
            plan_path(plan, (struct deltas){chain.items + at, end - at});
    }
    spare_stuck_repositories(plan);
    struct repository outside = repository_outside(plan->arena, restore->scan->policy);
    if (outside.common && (!outside.covered || restore->entry.kind == ENTRY_APPLY))
        omit_repository(plan, outside.common, "changes to it were not kept", false);
    if (!(plan->request->flags & EXECD_HISTORY_FORCE))
        spare_databases(plan);
    /* What is undone only in part stays the last, so that a second try means the same job. */
    for (size_t i = 0; i < restore->omission_count; i++)
        restore->entry.reverses_count *= !restore->omissions[i].conflict;
    restore->entry.reverses_count *= !plan->paths.count;
}

/* ---- Doing it ---- */

/* Files that were harmless apart may make a place together, so what follows is vetted as a job's.
 * The user's configuration goes before that, and reaches jobs' copies as any edit of theirs does.
 */
static int start_vetting(struct restore *restore)
{
    struct checkout *checkout = &restore->store->checkout;
    struct deltas deltas = restore->entry.deltas;
    int rc = 0;

    for (struct delta *each = deltas.items; rc == 0 && each < deltas.items + deltas.count; each++) {
        if (!restore_is_users_config(restore, each))
            continue;
        restore_files(restore, (struct deltas){each, 1});
        rc = restore->rc < 0 ? restore->rc : checkout_scan(checkout, SCAN_REVIEW, true);
    }
    return rc < 0 ? rc
                  : storage_set_busy(checkout->lock_fd,
                                     restore->scan->busy_us = clock_read_us(CLOCK_REALTIME_COARSE));
}

static int carry_out(struct restore *restore, struct execd_error *error)
{
    struct undo_store *store = restore->store;
    struct journal_entry *entry = &restore->entry;
    int rc = restore->scan->busy_us ? 0 : start_vetting(restore);

    restore->scan->busy = true;
    for (size_t i = 0; i < entry->deltas.count; i++)
        restore_vouch(restore, &entry->deltas.items[i]);
    restore->rc = rc < 0 ? rc : scan_save(restore->scan);
    restore_files(restore, entry->deltas);
    restore_modes(restore);
    if ((rc = restore->arena->failed ? -ENOMEM : restore->rc) == 0) {
        store->head.unfinished = 0;
        rc = undo_store_save_head(store);
    }
    if (rc < 0)
        return error_system(error, rc, "the %s stopped halfway, and the next will complete it",
                            entry->kind == ENTRY_APPLY  ? "apply"
                            : entry->kind == ENTRY_REDO ? "redo"
                                                        : "undo");
    return 0;
}

static int start_anew(struct restore *restore, const struct execd_history_request *request,
                      struct execd_error *error)
{
    struct plan plan = {restore, restore->arena, request, .from_us = UINT64_MAX};
    struct undo_store *store = restore->store;
    struct journal_entry *entry = &restore->entry;
    int rc;

    *entry = (struct journal_entry){.started_us = clock_read_us(CLOCK_REALTIME)};
    if ((rc = choose_entries(&plan, error)) < 0 || (rc = choose_paths(&plan, error)) < 0)
        return rc;
    plan_all(&plan);
    rc = restore->arena->failed ? -ENOMEM : restore->rc;
    if (rc == 0 && !entry->deltas.count && !entry->reverses_count)
        return 0;
    entry->ended_us = entry->started_us;
    store->head.unfinished = store->head.last_entry + 1;
    if (rc < 0 || (rc = journal_write(store, entry)) < 0)
        return error_system(error, rc, "nothing was changed, since it cannot be saved first in %s",
                            store->checkout.path);
    if (!plan.paths.count)
        restore_copies(restore, plan.from_us, plan.to_us);
    return carry_out(restore, error);
}

static int run_locked(struct restore *restore, const struct execd_history_request *request,
                      struct execd_error *error)
{
    struct undo_store *store = restore->store;
    int rc = journal_list(store, restore->arena, &restore->journal);

    if (rc < 0)
        return undo_store_explain(store, rc, error);
    if (store->head.unfinished &&
        journal_read(store, restore->arena, store->head.unfinished, &restore->entry) == 0) {
        rc = carry_out(restore, error);
        if (rc < 0 || restore->entry.kind == actions[request->action].kind)
            return rc;
        if ((rc = checkout_scan(&store->checkout, SCAN_REVIEW, true)) < 0)
            return checkout_explain(&store->checkout, rc, error);
    }
    return start_anew(restore, request, error);
}

int restore_run(struct restore *restore, const struct execd_history_request *request,
                struct execd_error *error)
{
    struct checkout *checkout = &restore->store->checkout;

    if ((size_t)request->action >= COUNT_OF(actions) || request->flags & ~EXECD_HISTORY_FORCE)
        return error_set(error, EINVAL, "the request has an unknown action or flag");
    /* No job starts while this is held. */
    int rc = checkout_lock(checkout, clock_after_ms(PATIENCE_MS));
    if (rc < 0)
        return checkout_explain(checkout, rc, error);
    restore->scan = &checkout->scan;
    restore->store->durable = true;
    int scanned = checkout_scan(checkout, SCAN_REVIEW, true);
    if (scanned == 0) {
        uint64_t began_us = clock_read_us(CLOCK_REALTIME);

        rc = run_locked(restore, request, error);
        restore_modes(restore);
        scanned = checkout_scan(checkout, SCAN_REVIEW, true);
        restore_name_held(restore, began_us);
    }
    checkout_unlock(checkout);
    deltas_merge(restore->arena, &restore->entry.deltas);
    return rc == 0 && scanned < 0 ? checkout_explain(checkout, scanned, error) : rc;
}
