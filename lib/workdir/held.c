/* What is held, as the user names and settles it. */
#include <errno.h>

#include "workdir/gitlock.h"
#include "workdir/history.h"
#include "workdir/places.h"

struct held_list held_list(struct scan *scan)
{
    struct arena *arena = scan->arena;
    struct held_list list = {0};

    for (size_t i = 0; i < scan->record.place_count; i++) {
        struct place *place = scan->record.places[i];

        for (struct place_entry *entry = place->entries; entry < place->entries + place->count;
             entry++) {
            struct git_config host, held;
            struct keydiff changes;

            if (!entry_is_held(entry))
                continue;
            const char *name = scan_name(scan, entry_path(arena, place->path, entry));
            if (place->kind != PLACE_CONFIG || !config_held(scan, entry, &host, &held, &changes)) {
                LIST_PUSH(arena, list.items, list.count, {name, place, entry, {0}});
                continue;
            }
            for (size_t j = 0; j < changes.count; j++)
                LIST_PUSH(arena, list.items, list.count,
                          {text_printf(arena, "%s:%s", name, changes.items[j].key), place, entry,
                           changes.items[j]});
        }
    }
    return list;
}

/* A stored configuration file, with one key's values replaced. */
static int with_values(struct scan *scan, const char *version, const char *key, struct list values,
                       struct content *content)
{
    struct key_change change = {key, .new = values};
    struct git_config config;
    int rc = storage_get(&scan->storage, version, content);

    if (rc < 0 || (rc = git_config_parse(scan->arena, content->data, content->length, &config)) < 0)
        return rc;
    enum content_type type = content->type;
    *content =
        content_of_text(keydiff_apply(scan->arena, &config, &(struct keydiff){&change, 1}, false));
    content->type = type ? type : CONTENT_FILE;
    return scan->arena->failed ? -ENOMEM : 0;
}

int held_accept(struct scan *scan, const struct held_item *item)
{
    struct arena *arena = scan->arena;
    const struct key_change *change = &item->change;
    struct place_entry *entry = item->entry;
    bool config = item->place->kind == PLACE_CONFIG;
    const char *path =
        config ? config_real_path(arena, item->place) : entry_path(arena, item->place->path, entry);
    struct content content, real;
    int rc = change->key ? with_values(scan, entry->host, change->key, change->new, &content)
                         : tree_load(scan, item->place, entry, entry->held, &content);

    if (rc < 0 || (rc = disk_read(arena, path, DISK_MAX_BYTES, &real)) < 0)
        return rc;
    if (strcmp(content_version(arena, &real), entry->host) != 0)
        return -EAGAIN;
    const char *version = content_version(arena, &content);
    /* As a fact first, so that no scan which a crash lets in between takes it for a job's. */
    history_remember(scan, item->place, entry->name, version);
    content.status.st_mtim.tv_nsec = UTIME_NOW;
    if ((rc = storage_put(&scan->storage, version, &content)) < 0 ||
        (rc = (config ? gitlock_put : disk_put)(arena, path, &content, &real.status)) < 0)
        return rc;
    for (size_t i = 0; i < change->new.count; i++)
        storage_remember(&scan->storage, change->key, change->new.items[i]);
    entry->host = version;
    entry->real_stamp = 0;
    return 0;
}

static int drop_settings(struct scan *scan, const struct held_item *item)
{
    struct place_entry *entry = item->entry;
    const char *copy = config_copy_path(scan, item->place);
    struct content content;
    int rc = item->change.key
                 ? with_values(scan, entry->held, item->change.key, item->change.old, &content)
                 : storage_get(&scan->storage, entry->host, &content);
    const char *version = content_version(scan->arena, &content);

    if (rc == 0)
        rc = storage_put(&scan->storage, version, &content);
    if (rc == 0 && item->place->covered &&
        (rc = gitlock_put(scan->arena, copy, &content, NULL)) == 0)
        entry->shown = version;
    if (rc == 0)
        entry->held = version;
    return rc;
}

int held_drop(struct scan *scan, const struct held_item *item)
{
    struct place *place = item->place;

    if (place->kind == PLACE_CONFIG)
        return drop_settings(scan, item);
    /* The directories above it wait to be removed with it. */
    for (struct place_entry *above = place->entries; above < item->entry; above++) {
        if (above->held && !entry_is_held(above) && path_within(item->entry->name, above->name))
            above->held = NULL;
    }
    item->entry->held = NULL;
    return 0;
}
