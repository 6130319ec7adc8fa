#include "workdir/undo/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"

struct name {
    char text[32];
};

static struct name name_of(uint64_t number)
{
    struct name name;

    snprintf(name.text, sizeof(name.text), "entries/%012" PRIu64, number);
    return name;
}

int journal_write(struct undo_store *store, struct journal_entry *entry)
{
    struct buffer out = {0};

    entry->number = ++store->head.last_entry;
    entry->id = entry->id ? entry->id : entry->number;
    pack_number(&out, entry->id);
    pack_number(&out, entry->kind);
    pack_number(&out, entry->flags);
    pack_number(&out, entry->started_us);
    pack_number(&out, entry->ended_us);
    pack_string(&out, entry->command);
    pack_number(&out, entry->reverses_count);
    for (size_t i = 0; i < entry->reverses_count; i++)
        pack_number(&out, entry->reverses[i]);
    pack_number(&out, entry->deltas.count);
    for (size_t i = 0; i < entry->deltas.count; i++) {
        const struct delta *delta = &entry->deltas.items[i];

        pack_string(&out, delta->path);
        pack_bytes(&out, &delta->before, sizeof(delta->before));
        pack_bytes(&out, &delta->after, sizeof(delta->after));
    }
    int rc = undo_store_flush(store);
    if (rc == 0 && (rc = undo_store_save_head(store)) == 0)
        rc = undo_store_save_file(store, name_of(entry->number).text, &out);
    buffer_free(&out);
    return rc;
}

int journal_read(struct undo_store *store, struct arena *arena, uint64_t number,
                 struct journal_entry *entry)
{
    struct buffer file = {0};
    int rc = buffer_read_file(&file, store->fd, name_of(number).text, INT32_MAX);
    size_t length = rc < 0 ? 0 : file.length;
    struct unpack in = {text_copy(arena, buffer_string(&file), length), length, false};

    buffer_free(&file);
    if (rc < 0 || arena->failed)
        return rc < 0 ? rc : -ENOMEM;
    *entry = (struct journal_entry){.number = number, .id = unpack_number(&in)};
    entry->kind = unpack_number(&in);
    entry->flags = unpack_number(&in);
    entry->started_us = unpack_number(&in);
    entry->ended_us = unpack_number(&in);
    entry->command = unpack_string(&in);
    for (size_t left = unpack_count(&in); left; left--)
        LIST_PUSH(arena, entry->reverses, entry->reverses_count, unpack_number(&in));
    size_t count = unpack_count(&in);
    struct delta *items = arena_array(arena, count + 1, sizeof(*items));
    if (!items || arena->failed)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        items[i].path = unpack_string(&in);
        unpack_struct(&in, &items[i].before, sizeof(items[i].before));
        unpack_struct(&in, &items[i].after, sizeof(items[i].after));
    }
    entry->deltas = (struct deltas){items, count};
    return in.failed || entry->kind > ENTRY_APPLY ? -EBADMSG : 0;
}

static void mark_undone(struct journal *journal)
{
    for (size_t at = journal->count; at--;) {
        const struct journal_entry *later = &journal->entries[at];

        for (size_t i = 0; !later->undone && i < later->reverses_count; i++) {
            for (size_t j = 0; j < at; j++)
                journal->entries[j].undone |= journal->entries[j].id == later->reverses[i];
        }
    }
}

int journal_list(struct undo_store *store, struct arena *arena, struct journal *journal)
{
    struct list names = {0};
    int rc = path_list_at(arena, store->fd, "entries", &names);

    *journal = (struct journal){0};
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        struct journal_entry entry;

        rc = journal_read(store, arena, strtoull(names.items[i], NULL, 10), &entry);
        if (rc == 0)
            LIST_PUSH(arena, journal->entries, journal->count, entry);
        else if (rc == -EBADMSG || rc == -ENOENT) /* a power cut can leave one empty */
            rc = 0;
    }
    mark_undone(journal);
    return arena->failed ? -ENOMEM : rc;
}

void journal_remove(struct undo_store *store, uint64_t number)
{
    unlinkat(store->fd, name_of(number).text, 0);
}

const struct journal_entry *journal_last(const struct journal *journal, unsigned kinds)
{
    const struct journal_entry *last = NULL;

    for (size_t i = 0; i < journal->count; i++) {
        const struct journal_entry *entry = &journal->entries[i];

        if (kinds & 1U << entry->kind && !entry->undone && (!last || entry->id > last->id) &&
            (entry->kind != ENTRY_JOB || !(entry->flags & (ENTRY_TRIVIAL | ENTRY_LEFTOVERS))))
            last = entry;
    }
    return last;
}

bool journal_awaits_apply(struct arena *arena, const char *path)
{
    struct undo_store store = {.fd =
                                   path_open(AT_FDCWD, path_join(arena, path, "history"), O_PATH)};
    struct journal journal;
    bool found = journal_list(&store, arena, &journal) < 0;

    io_close(&store.fd);
    for (size_t i = 0; i < journal.count; i++) {
        const struct journal_entry *entry = &journal.entries[i];

        found |= entry->kind == ENTRY_PREVIEW && !entry->undone && entry->deltas.count &&
                 !journal_is_silent(entry);
    }
    return found;
}

bool journal_gather(const struct journal *journal, struct arena *arena, uint64_t id,
                    struct journal_entry *whole)
{
    struct deltas deltas = {0};
    uint64_t flags = 0;

    *whole = (struct journal_entry){0};
    for (size_t i = 0; i < journal->count; i++) {
        if (journal->entries[i].id != id)
            continue;
        *whole = journal->entries[i];
        flags |= whole->flags ^ ENTRY_TRIVIAL;
        deltas_add_all(arena, &deltas, whole->deltas);
    }
    deltas_merge(arena, &deltas);
    whole->deltas = deltas;
    whole->flags = flags ^ ENTRY_TRIVIAL; /* it is trivial only if each part is */
    return whole->id;
}

bool journal_is_silent(const struct journal_entry *entry)
{
    bool silent = entry->flags & ENTRY_TRIVIAL;

    for (size_t i = 0; silent && i < entry->deltas.count; i++)
        silent = version_gitdir_length(entry->deltas.items[i].path);
    return silent;
}

const char *journal_why_unsure(uint64_t flags)
{
    return flags & ENTRY_UNBOUNDED   ? "it was not watched from start to end"
           : flags & ENTRY_LEFTOVERS ? "all that changed while it ran on is counted as its own"
           : flags & ENTRY_OVERLAPS  ? "another job ran at the same time"
           : flags & ENTRY_MIDWAY
               ? "files were written midway through the job, and any that the user "
                 "saved then count as its own"
               : NULL;
}

static int compare_places(const void *left, const void *right)
{
    const struct delta *a = *(const struct delta *const *)left;
    const struct delta *b = *(const struct delta *const *)right;
    int order = path_compare(a->path, b->path);

    return order ? order : (a > b) - (a < b);
}

void deltas_sort(struct arena *arena, struct deltas *deltas)
{
    const struct delta **order = arena_array(arena, deltas->count + 1, sizeof(void *));
    struct deltas sorted = {0};

    if (!order)
        return;
    for (size_t i = 0; i < deltas->count; i++)
        order[i] = &deltas->items[i];
    qsort((void *)order, deltas->count, sizeof(void *), compare_places);
    for (size_t i = 0; i < deltas->count; i++)
        LIST_PUSH(arena, sorted.items, sorted.count, *order[i]);
    *deltas = sorted;
}

void deltas_merge(struct arena *arena, struct deltas *deltas)
{
    size_t kept = 0;

    deltas_sort(arena, deltas);
    for (size_t at = 0; at < deltas->count;) {
        struct delta whole = deltas->items[at];

        for (; at < deltas->count && strcmp(deltas->items[at].path, whole.path) == 0; at++)
            whole.after = deltas->items[at].after;
        if (!version_is_same(&whole.before, &whole.after))
            deltas->items[kept++] = whole;
    }
    deltas->count = kept;
}

void deltas_add_all(struct arena *arena, struct deltas *deltas, struct deltas more)
{
    for (size_t i = 0; i < more.count; i++)
        LIST_PUSH(arena, deltas->items, deltas->count, more.items[i]);
}

void deltas_drop_older(const struct undo_store *store, struct deltas *deltas, uint64_t since_us)
{
    enum {
        TICK_US = 10000 /* of the clock that stamps files */
    };
    struct stat status;
    size_t kept = 0;

    for (size_t i = 0; i < deltas->count; i++) {
        if (fstatat(store->checkout.top_fd, deltas->items[i].path, &status, AT_SYMLINK_NOFOLLOW) <
                0 ||
            disk_changed_us(&status) + TICK_US >= since_us)
            deltas->items[kept++] = deltas->items[i];
    }
    deltas->count = kept;
}

static int compare_with_path(const void *path, const void *delta)
{
    return path_compare(path, ((const struct delta *)delta)->path);
}

struct delta *deltas_find(struct deltas deltas, const char *path)
{
    return deltas.count
               ? bsearch(path, deltas.items, deltas.count, sizeof(struct delta), compare_with_path)
               : NULL;
}

struct deltas deltas_outline(struct arena *arena, struct deltas deltas)
{
    struct deltas outline = {0};

    for (size_t at = 0; at < deltas.count;) {
        struct delta delta = deltas.items[at++];
        size_t length = version_gitdir_length(delta.path);
        bool holds = at < deltas.count && path_within(deltas.items[at].path, delta.path);

        if (length && delta.path[length])
            delta = (struct delta){text_copy(arena, delta.path, length),
                                   {.kind = VERSION_DIRECTORY},
                                   {.kind = VERSION_DIRECTORY}};
        while (length && at < deltas.count && path_within(deltas.items[at].path, delta.path))
            at++;
        if (length || !holds || (delta.before.kind && delta.after.kind))
            LIST_PUSH(arena, outline.items, outline.count, delta);
    }
    return outline;
}

const char *delta_name(struct arena *arena, const struct delta *delta)
{
    uint8_t kind = delta->after.kind ? delta->after.kind : delta->before.kind;

    return text_printf(arena, "%s%s", delta->path,
                       kind == VERSION_DIRECTORY || kind == VERSION_REBUILT ? "/" : "");
}

enum execd_change_kind delta_change(const struct delta *delta)
{
    return !delta->before.kind ? EXECD_ADDED : delta->after.kind ? EXECD_MODIFIED : EXECD_DELETED;
}

const char *delta_why_left_out(const struct delta *delta)
{
    const char *why = version_why_left_out(&delta->before);

    return why ? why : version_why_left_out(&delta->after);
}
