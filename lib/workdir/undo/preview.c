#include "workdir/undo/preview.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "workdir/undo/mirror.h"

struct keeping {
    struct undo_store store;
    struct arena arena;
    const char *const *hidden;
    struct journal_entry entry;
    int rc;
};

static void add(struct keeping *keeping, int layer_fd, const struct change *change)
{
    struct arena *arena = &keeping->arena;
    struct undo_store *store = &keeping->store;
    size_t length = strlen(change->listed.path);
    struct delta delta = {.path = text_copy(arena, change->listed.path,
                                            length - (change->listed.path[length - 1] == '/'))};
    struct stat status;

    if (keeping->rc < 0 || version_is_hidden(keeping->hidden, delta.path) ||
        (change->source && (keeping->rc = version_take_path(store, arena, layer_fd, change->source,
                                                            &delta.after)) < 0))
        return;
    int rc = version_take_path(store, arena, store->checkout.top_fd, delta.path, &delta.before);
    keeping->rc = rc == -EACCES ? 0 : rc;
    /* The job may have seen an earlier version, for which this one stands: no file can equal it. */
    if (version_has_data(&delta.before) && !version_is_same(&delta.before, &delta.after) &&
        fstatat(store->checkout.top_fd, delta.path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        disk_changed_us(&status) > keeping->entry.started_us && !S_ISLNK(status.st_mode))
        delta.before.hash[0] ^= 1;
    LIST_PUSH(arena, keeping->entry.deltas.items, keeping->entry.deltas.count, delta);
}

int preview_keep(const struct policy *policy, const char *command, uint64_t started_us,
                 const struct changes *changes, uint64_t *id, struct execd_error *error)
{
    struct keeping keeping = {
        .entry = {.kind = ENTRY_PREVIEW, .started_us = started_us, .command = command}};
    struct undo_store *store = &keeping.store;

    if ((keeping.rc = undo_store_open(store, policy, true)) == 0 &&
        (keeping.rc = undo_store_lock(store)) == 0)
        keeping.hidden = version_hidden_paths(&keeping.arena, policy);
    /* Where a file and a directory change places, the path comes twice, and the last counts. */
    for (int present = 0; present < 2; present++) {
        for (size_t i = 0; i < changes->count + changes->folder_count; i++) {
            const struct change *change =
                i < changes->count ? &changes->items[i] : &changes->folders[i - changes->count];

            if (!change->source == !present)
                add(&keeping, changes->layer_fd, change);
        }
    }
    deltas_merge(&keeping.arena, &keeping.entry.deltas);
    keeping.entry.ended_us = clock_read_us(CLOCK_REALTIME);
    int rc = keeping.arena.failed ? -ENOMEM : keeping.rc;
    if (rc == 0 && keeping.entry.deltas.count)
        rc = journal_write(store, &keeping.entry);
    *id = rc < 0 ? 0 : keeping.entry.id;
    if (rc < 0)
        undo_store_explain(store, rc, error);
    else
        prune_store(store, NULL);
    undo_store_close(store);
    arena_free(&keeping.arena);
    return rc;
}
