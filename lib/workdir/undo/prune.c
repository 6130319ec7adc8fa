/* Keeps the history within its caps. */
#include "base/clock.h"
#include "workdir/undo/mirror.h"

#define DAY_US (UINT64_C(24) * 60 * 60 * 1000000)

struct tally {
    struct undo_store *store;
    bool *live;
    uint64_t bytes;
};

static void keep(struct tally *tally, const struct version *version)
{
    const struct undo_store_object *object =
        version_has_data(version) ? undo_store_find(tally->store, version->hash) : NULL;

    if (object && !tally->live[object - tally->store->objects]) {
        tally->live[object - tally->store->objects] = true;
        tally->bytes += object->size;
    }
}

static bool is_due(const struct undo_store *store, uint64_t now_us)
{
    const struct undo_store_head *head = &store->head;

    return now_us > head->pruned_us + DAY_US ||
           store->bytes > head->pruned_bytes + STORE_MAX_PAST_BYTES / 8 ||
           head->last_entry > head->pruned_entry + STORE_MAX_ENTRIES / 8;
}

/* The newest entries stay, and with them the last job that did anything, whatever its size. */
static void keep_entries(struct tally *tally, const struct journal *journal, uint64_t now_us)
{
    bool keeping = true, has_job = false;

    for (size_t at = journal->count; at--;) {
        const struct journal_entry *entry = &journal->entries[at];

        keeping &= entry->ended_us + STORE_MAX_DAYS * DAY_US > now_us &&
                   journal->count - at <= STORE_MAX_ENTRIES &&
                   (tally->bytes < STORE_MAX_PAST_BYTES || !has_job);
        has_job |= entry->kind == ENTRY_JOB && !(entry->flags & (ENTRY_TRIVIAL | ENTRY_LEFTOVERS));
        if (!keeping && entry->number != tally->store->head.unfinished) {
            journal_remove(tally->store, entry->number);
            continue;
        }
        for (size_t i = 0; i < entry->deltas.count; i++) {
            keep(tally, &entry->deltas.items[i].before);
            keep(tally, &entry->deltas.items[i].after);
        }
    }
}

void prune_store(struct undo_store *store, const struct mirror *mirror)
{
    uint64_t now_us = clock_read_us(CLOCK_REALTIME);
    struct arena arena = {0};
    struct journal journal;
    struct mirror saved = {.events_fd = -1};

    /* Another sandbox's running job needs versions that only its mirror knows. */
    if (!is_due(store, now_us) || undo_store_lock(store) < 0 || !is_due(store, now_us) ||
        storage_is_locked(store->head_fd, STORE_RUNNING))
        return;
    if (!mirror && mirror_open(&saved, store, &arena) == 0) {
        mirror_load(&saved);
        mirror = &saved;
    }
    struct tally tally = {store, arena_array(&arena, store->count + 1, sizeof(bool)), 0};
    if (mirror && tally.live && journal_list(store, &arena, &journal) == 0) {
        for (const struct node *node = mirror->top; node; node = mirror_next(node))
            keep(&tally, &node->version);
        tally.bytes = 0;
        keep_entries(&tally, &journal, now_us);
        if (undo_store_sweep(store, tally.live) == 0) {
            store->head.pruned_us = now_us;
            store->head.pruned_bytes = store->bytes;
            store->head.pruned_entry = store->head.last_entry;
            undo_store_save_head(store);
        }
    }
    mirror_close(&saved);
    arena_free(&arena);
}
