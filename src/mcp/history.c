/* The tools that show, undo and apply a command's changes. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/history.h"
#include "cli/payload.h"
#include "policy/path.h"
#include "tools.h"

enum {
    MOST_CHANGES = 200,
    DIFF_BYTES = 32 * 1024, /* in one answer */
};

static uint64_t id_of(const struct rpc_call *call)
{
    return json_object_get_uint64(json_object_object_get(call->arguments, "history_id"));
}

static const char *path_of(const struct rpc_call *call)
{
    const char *path = payload_string(call->arguments, "path");

    return path && *path ? path : NULL;
}

static void answer(struct rpc_call *call, const struct execd_history_entry *entry)
{
    struct json_object *fields = history_entry_json(entry, MOST_CHANGES);
    struct buffer text = {0};

    history_append_entry(&text, entry, MOST_CHANGES);
    buffer_printf(&text, "[history_id %" PRIu64 "]\n", entry->id);
    bool whole = json_put(fields, "history_id", json_object_new_uint64(entry->id));
    if (fields)
        json_object_object_del(fields, "id");
    rpc_answer(call, payload_if(whole, fields), payload_take_text(&text));
}

/* A copy with only the changes beneath `path`, which may be NULL, and with the diffs cut short. */
static struct execd_history_entry narrow(struct arena *arena, struct execd_history_entry entry,
                                         const char *workdir, const char *path)
{
    const char *wanted = path_simplify(arena, path_join(arena, workdir, path ? path : "."));
    const struct execd_history_change *all = entry.changes, **end = &entry.changes;
    size_t room = DIFF_BYTES;

    entry.changes = NULL;
    entry.change_count = 0;
    for (struct execd_history_change *copy; all; all = all->next) {
        if ((path && !path_within(path_join(arena, workdir, all->path), wanted)) ||
            !(copy = ARENA_NEW(arena, struct execd_history_change)))
            continue;
        *copy = *all;
        copy->next = NULL;
        size_t length = all->diff ? strlen(all->diff) : 0;
        if (length > room) {
            const char *last = memrchr(all->diff, '\n', room);

            copy->diff =
                text_printf(arena, "%.*s[the diff is cut here; `path` asks for one file]\n",
                            last ? (int)(last + 1 - all->diff) : 0, all->diff);
        }
        room -= MIN(room, length);
        *end = copy;
        end = &copy->next;
        entry.change_count++;
    }
    return entry;
}

void tools_show_changes(const struct tools *tools, struct rpc_call *call)
{
    bool diff = json_object_get_boolean(json_object_object_get(call->arguments, "diff"));
    struct execd_history_entry *entry;
    struct execd_error error;
    struct arena arena = {0};

    if (execd_history_show(tools->policy, id_of(call), diff, &entry, &error) < 0) {
        rpc_fail(call, "%s", error.message);
        return;
    }
    struct execd_history_entry shown =
        narrow(&arena, *entry, execd_policy_workdir(tools->policy), path_of(call));
    if (arena.failed)
        rpc_fail(call, "out of memory");
    else
        answer(call, &shown);
    arena_free(&arena);
    execd_history_free(entry);
}

/* A model gets no `force`: what has changed since may be the user's. */
void tools_restore(const struct tools *tools, struct rpc_call *call)
{
    struct execd_history_request request = {
        sizeof(request), id_of(call), (const char *const[]){path_of(call), NULL},
        .action = call->tool == CATALOG_APPLY_PREVIEW ? EXECD_HISTORY_APPLY : EXECD_HISTORY_UNDO};
    struct execd_history_entry *done;
    struct execd_error error;

    if (execd_history_restore(tools->policy, &request, &done, &error) < 0)
        rpc_fail(call, "%s", error.message);
    else
        answer(call, done);
    execd_history_free(done);
}
