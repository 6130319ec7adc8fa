#include <execd/history.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/backend.h"
#include "base/error.h"
#include "policy/handle.h"
#include "sandbox/mark.h"
#include "wire/result.h"
#include "workdir/diff.h"
#include "workdir/undo/mirror.h"
#include "workdir/undo/restore.h"

struct answer {
    struct execd_history_entry first;
    struct arena arena;
};

struct call {
    struct undo_store store;
    struct arena scratch;
    struct answer *answer;
    struct arena *arena; /* the answer's */
    int rc;              /* a failure to read a version */
};

static int take_snapshot(struct call *call, execd_history_progress_fn *progress, void *context)
{
    struct mirror mirror;
    int rc = mirror_open(&mirror, &call->store, &call->scratch);

    mirror.progress = progress;
    mirror.context = context;
    if (rc == 0)
        rc = mirror_start(&mirror, &call->scratch);
    mirror_close(&mirror);
    return rc;
}

/* -ENOENT says that there is no history. Call `end` either way. */
static int begin(struct call *call, const struct policy *policy, bool create,
                 struct execd_error *error)
{
    *call = (struct call){.answer = calloc(1, sizeof(struct answer))};
    bool in_job = mark_is_in_job();
    int rc = undo_store_open(&call->store, policy, create && !in_job);

    if (!call->answer)
        return error_no_memory(error);
    call->arena = &call->answer->arena;
    if (in_job)
        return error_set(error, EPERM, "only the host can use the history; this is a job");
    if (rc == -ENOENT)
        return error_set(error, rc,
                         "%s has no history; `up`, `mcp`, `launch` and `claude` keep one, and so "
                         "does `exec --history`",
                         policy->workdir ? policy->workdir : "a sandbox with no workdir");
    if (rc < 0 || (rc = undo_store_lock(&call->store)) < 0)
        return undo_store_explain(&call->store, rc, error);
    if (undo_store_has_lost_job(&call->store))
        take_snapshot(call, NULL, NULL);
    return 0;
}

static int end(struct call *call, int rc, struct execd_history_entry **result,
               struct execd_error *error)
{
    if (rc == 0 && (call->scratch.failed || call->arena->failed))
        rc = error_no_memory(error);
    undo_store_close(&call->store);
    arena_free(&call->scratch);
    *result = call->answer ? &call->answer->first : NULL;
    if (rc < 0 || (*result && !(*result)->kind)) {
        execd_history_free(*result);
        *result = NULL;
    }
    return rc;
}

void execd_history_free(struct execd_history_entry *entries)
{
    struct answer *answer = (struct answer *)entries;

    if (answer)
        arena_free(&answer->arena);
    free(answer);
}

static struct execd_history_entry describe(struct call *call, const struct journal_entry *entry)
{
    static const char *const kinds[] = {"job", "undo", "redo", "preview", "apply"};

    return (struct execd_history_entry){.id = entry->id,
                                        .kind = kinds[entry->kind],
                                        .command = text_printf(call->arena, "%s", entry->command),
                                        .unsure = journal_why_unsure(entry->flags),
                                        .started_us = entry->started_us,
                                        .undone = entry->undone};
}

static struct content content_of(struct call *call, struct arena *arena,
                                 const struct version *version)
{
    const struct undo_store_object *object = undo_store_find(&call->store, version->hash);
    struct content content = {version->kind == VERSION_LINK ? CONTENT_LINK
                              : version->mode & S_IXUSR     ? CONTENT_PROGRAM
                                                            : CONTENT_FILE,
                              .data = ""};

    if (!version_has_data(version))
        content.type = version->kind ? CONTENT_DIRECTORY : CONTENT_ABSENT;
    else if (!object || object->size > DISK_MAX_BYTES)
        content.type = CONTENT_BULK;
    else if (call->rc == 0)
        call->rc =
            undo_store_read(&call->store, arena, version->hash, &content.data, &content.length);
    return content;
}

static const char *diff_of(struct call *call, const struct delta *delta)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct content old = content_of(call, &arena, &delta->before);
    struct content new = content_of(call, &arena, &delta->after);

    if (delta->before.kind == delta->after.kind && delta->before.mode != delta->after.mode)
        buffer_printf(&text, "old mode %o\nnew mode %o\n", delta->before.mode, delta->after.mode);
    if (version_has_data(&delta->before) || version_has_data(&delta->after))
        diff_append(&text, delta->path, &old, &new);
    const char *diff = text_printf(call->arena, "%s", buffer_string(&text));
    call->arena->failed |= text.failed || arena.failed;
    buffer_free(&text);
    arena_free(&arena);
    return diff;
}

/* Puts it before the others. */
static struct execd_history_change *add_change(struct call *call, const struct delta *delta,
                                               const char *left, bool conflict)
{
    struct execd_history_entry *entry = &call->answer->first;
    struct execd_history_change *change = ARENA_NEW(call->arena, struct execd_history_change);

    if (change) {
        *change = (struct execd_history_change){
            entry->changes, delta_name(call->arena, delta),
            result_change_names[delta_change(delta)],
            .left = left ? text_printf(call->arena, "%s", left) : NULL, .conflict = conflict};
        entry->changes = change;
        entry->change_count++;
    }
    return change;
}

static void add_changes(struct call *call, struct deltas deltas, bool diff)
{
    const char *const *hidden = version_hidden_paths(&call->scratch, call->store.checkout.policy);
    struct deltas outline = deltas_outline(&call->scratch, deltas);

    for (size_t i = outline.count; i--;) {
        const struct delta *delta = &outline.items[i];
        const char *left = delta_why_left_out(delta);
        struct execd_history_change *change = add_change(call, delta, left, false);

        if (change && diff && !left && !version_is_hidden(hidden, delta->path))
            change->diff = diff_of(call, delta);
    }
}

int execd_history_list(const struct execd_policy *handle, struct execd_history_entry **list,
                       struct execd_error *error)
{
    struct call call;
    struct journal journal = {0};
    struct execd_history_entry *last = NULL;
    struct journal_entry whole;
    int rc = begin(&call, handle->policy, false, error);

    if (rc == 0 && (rc = journal_list(&call.store, &call.scratch, &journal)) < 0)
        undo_store_explain(&call.store, rc, error);
    for (size_t i = 0; rc == 0 && i < journal.count; i++) {
        if (journal.entries[i].id != journal.entries[i].number ||
            !journal_gather(&journal, &call.scratch, journal.entries[i].id, &whole) ||
            journal_is_silent(&whole))
            continue;
        struct execd_history_entry *item =
            last ? ARENA_NEW(call.arena, struct execd_history_entry) : &call.answer->first;
        if (!item)
            break;
        *item = describe(&call, &whole);
        item->change_count = deltas_outline(&call.scratch, whole.deltas).count;
        if (last)
            last->next = item;
        last = item;
    }
    return end(&call, rc == -ENOENT ? 0 : rc, list, error);
}

static int show(struct call *call, uint64_t id, bool diff, struct execd_error *error)
{
    struct journal journal;
    struct journal_entry whole;
    int rc = journal_list(&call->store, &call->scratch, &journal);

    if (rc < 0)
        return undo_store_explain(&call->store, rc, error);
    const struct journal_entry *last =
        journal_last(&journal, 1U << ENTRY_JOB | 1U << ENTRY_APPLY | 1U << ENTRY_PREVIEW);
    if (!id && !last)
        return error_set(error, ENOENT, "no job has changes that stand in %s",
                         call->store.checkout.policy->workdir);
    if (!journal_gather(&journal, &call->scratch, id ? id : last->id, &whole))
        return error_set(error, ENOENT,
                         "the history has no job %" PRIu64 "; see `agent-sandbox changes --list`",
                         id);
    call->answer->first = describe(call, &whole);
    add_changes(call, whole.deltas, diff);
    return call->rc < 0 ? undo_store_explain(&call->store, call->rc, error) : 0;
}

int execd_history_show(const struct execd_policy *handle, uint64_t id, bool diff,
                       struct execd_history_entry **entry, struct execd_error *error)
{
    struct call call;
    int rc = begin(&call, handle->policy, false, error);

    return end(&call, rc < 0 ? rc : show(&call, id, diff, error), entry, error);
}

int execd_history_restore(const struct execd_policy *handle,
                          const struct execd_history_request *request,
                          struct execd_history_entry **done, struct execd_error *error)
{
    struct execd_history_request whole;
    struct call call;
    struct restore restore = {&call.store, .arena = &call.scratch};
    int rc = begin(&call, handle->policy, false, error);

    if (rc == 0 && (rc = options_import(&whole, sizeof(whole), request, error)) == 0 &&
        (rc = restore_run(&restore, &whole, error)) == 0) {
        call.answer->first = describe(&call, &restore.entry);
        for (size_t i = restore.omission_count; i--;)
            add_change(&call, &restore.omissions[i].delta, restore.omissions[i].why,
                       restore.omissions[i].conflict);
        add_changes(&call, restore.entry.deltas, false);
    }
    return end(&call, rc, done, error);
}

int execd_history_prepare(const struct execd_policy *handle, execd_history_progress_fn *progress,
                          void *context, struct execd_error *error)
{
    struct execd_history_entry *none;
    struct call call;
    int rc = begin(&call, handle->policy, true, error);

    if (rc == 0 && faccessat(call.store.fd, "mirror", F_OK, 0) < 0 &&
        (rc = take_snapshot(&call, progress, context)) < 0)
        undo_store_explain(&call.store, rc, error);
    return end(&call, rc, &none, error);
}
