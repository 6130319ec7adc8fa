/* Lists a place and its copy side by side. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/io.h"
#include "policy/obeyed.h"
#include "policy/stamp.h"
#include "workdir/places.h"

enum {
    MAX_DEPTH = 64,
    /* A folder of the user's with more than this, and nothing that git tracks, is not copied. */
    BULK_ENTRIES = 500,
    BULK_BYTES = 32 << 20,
    STAMP_DIRECTORY = 4, /* no file has it */
};

enum side {
    SIDE_RECORD,
    SIDE_REAL,
    SIDE_COPY,
};

struct item {
    const char *name;
    enum side side;
    struct place_entry *entry;
    struct sighting sighting;
};

struct listing {
    struct scan *scan;
    struct place *place;
    const char *base;
    enum side side;
    struct item *items;
    size_t count;
    uint64_t bytes;
    bool full; /* the place cannot be bulk as a whole, so its further folders are */
};

bool listing_shares_worktrees(const struct place *place)
{
    const struct obeyed *row = obeyed_find(path_name(place->path));

    return row && row->has_worktrees && place->kind == PLACE_TREE;
}

static bool is_left_out(const struct listing *listing, const char *name, mode_t type)
{
    if (type != S_IFDIR)
        return disk_is_marked(path_name(name));
    /* In a copy, `.git` is the one that place.c puts there. */
    return (strcmp(name, "worktrees") == 0 && listing_shares_worktrees(listing->place)) ||
           (strcmp(name, ".git") == 0 && (listing->side == SIDE_COPY || !listing->place->covered));
}

static const char *bulk_version(const struct listing *listing, const char *path, mode_t type)
{
    return text_printf(listing->scan->arena, "%c%c%" PRIx64, CONTENT_BULK,
                       type == S_IFDIR ? CONTENT_DIRECTORY : CONTENT_FILE,
                       disk_identity(AT_FDCWD, path));
}

/* The choice is made only while no job runs, since one may have work in the copy. */
static bool may_choose_bulk(const struct listing *listing)
{
    const struct scan *scan = listing->scan;

    return listing->side == SIDE_REAL && listing->place->covered && !scan->busy &&
           !scan->record.unmounted;
}

static bool stays_bulk(const struct listing *listing, const struct place_entry *entry,
                       const char *path, const struct stat *status)
{
    if (!entry || *entry->host != CONTENT_BULK ||
        strcmp(entry->host, bulk_version(listing, path, status->st_mode & S_IFMT)) != 0)
        return false;
    return listing->scan->busy || (may_choose_bulk(listing) && !entry->tracked &&
                                   entry->real_stamp == stamp_of(status, true));
}

static bool must_be_copied(const struct listing *listing, const char *name)
{
    const struct place *place = listing->place;
    const struct place_entry *known = place_entry(place, name);

    for (const struct place_entry *entry = known; entry && entry < place->entries + place->count;
         entry++) {
        if (entry_is_held(entry) && (!*name || path_within(entry->name, name)))
            return true;
    }
    return (known && known->tracked) || tracked_beneath(listing->scan, place, name);
}

static void add(struct listing *listing, int parent_fd, const char *name, int depth);

/* Returns false if the directory turns out to be bulk. */
static bool add_children(struct listing *listing, const char *path, const char *name, int depth)
{
    struct scan *scan = listing->scan;
    struct list names = {0};
    size_t first = listing->count;
    uint64_t bytes = listing->bytes;
    bool may_be_bulk = may_choose_bulk(listing), bulk = false;

    events_watch(scan->events, path, EVENTS_ALL);
    int fd = disk_open_directory(path);
    int rc = fd < 0 ? fd : path_list_at(scan->arena, fd, ".", &names);
    if (rc < 0 && !path_is_missing(rc))
        scan->rc = rc;
    for (size_t i = 0; !bulk && i < names.count; i++) {
        if (may_be_bulk &&
            ((listing->full && depth == 1) || names.count > BULK_ENTRIES ||
             listing->count - first > BULK_ENTRIES || listing->bytes - bytes > BULK_BYTES)) {
            may_be_bulk = false;
            bulk = !must_be_copied(listing, name);
            listing->full |= !depth;
        }
        if (!bulk)
            add(listing, fd, depth ? path_join(scan->arena, name, names.items[i]) : names.items[i],
                depth + 1);
    }
    io_close(&fd);
    if (bulk) {
        listing->count = first;
        listing->bytes = bytes;
    }
    return !bulk;
}

static void add(struct listing *listing, int parent_fd, const char *name, int depth)
{
    struct scan *scan = listing->scan;
    const char *path = depth ? path_join(scan->arena, listing->base, name) : listing->base;
    const struct place_entry *entry = place_entry(listing->place, name);
    struct item item = {name, listing->side, .entry = NULL};
    bool real = listing->side == SIDE_REAL, bulk = false;
    struct stat status;

    if (fstatat(parent_fd, depth ? path_name(name) : path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        is_left_out(listing, name, status.st_mode & S_IFMT))
        return;
    mode_t type = status.st_mode & S_IFMT;
    uint64_t stamp = type == S_IFDIR ? STAMP_DIRECTORY : stamp_settled(&status);
    if (type == S_IFDIR && depth >= MAX_DEPTH && real && scan_is_exposed(scan, listing->place)) {
        scan_set_aside(scan, path, -ELOOP);
        return;
    }
    if (type != S_IFDIR) {
        bulk = real && type == S_IFREG && status.st_size > DISK_MAX_BYTES &&
               listing->place->covered && !scan_is_exposed(scan, listing->place);
        item.sighting.aliased = real && status.st_nlink > 1;
        listing->bytes += bulk ? 0 : (uint64_t)status.st_size;
        /* A write through another name is no event in this directory. */
        if (real && (item.sighting.aliased || !listing->place->covered))
            events_watch(scan->events, path, EVENTS_ALL);
    } else if (real && (strcmp(name, ".git") == 0 || stays_bulk(listing, entry, path, &status))) {
        bulk = true;
    } else if (listing->place->kind == PLACE_TREE && depth < MAX_DEPTH) {
        bulk = !add_children(listing, path, name, depth);
    }
    if (bulk) {
        item.sighting.bulk = bulk_version(listing, path, type);
        stamp = stamp_of(&status, true);
    }
    *(real ? &item.sighting.real_stamp : &item.sighting.copy_stamp) = stamp;
    LIST_PUSH(scan->arena, listing->items, listing->count, item);
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    int order = path_compare(a->name, b->name);

    return order ? order : (int)a->side - (int)b->side;
}

struct sighting *listing_take(struct scan *scan, struct place *place, bool with_copy)
{
    struct arena *arena = scan->arena;
    struct listing listing = {scan, place, place->path, SIDE_REAL, .items = NULL};

    add(&listing, AT_FDCWD, "", 0);
    listing.base = storage_copy_path(&scan->storage, place);
    listing.side = SIDE_COPY;
    if (with_copy)
        add(&listing, AT_FDCWD, "", 0);
    for (size_t i = 0; i < place->count; i++)
        LIST_PUSH(arena, listing.items, listing.count,
                  {place->entries[i].name, .entry = &place->entries[i]});
    struct place_entry *entries = arena_array(arena, listing.count + 1, sizeof(*entries));
    struct sighting *sightings = arena_array(arena, listing.count + 1, sizeof(*sightings));
    if (arena->failed || scan->rc < 0)
        return NULL;
    if (listing.items)
        qsort(listing.items, listing.count, sizeof(*listing.items), compare_items);
    size_t count = 0;
    for (size_t i = 0; listing.items && i < listing.count; i++) {
        const struct item *item = &listing.items[i];

        if (!count || strcmp(entries[count - 1].name, item->name) != 0)
            entries[count++] =
                item->entry ? *item->entry : (struct place_entry){item->name, "", "", .held = NULL};
        if (item->side == SIDE_REAL)
            sightings[count - 1] = item->sighting;
        else if (item->side == SIDE_COPY)
            sightings[count - 1].copy_stamp = item->sighting.copy_stamp;
    }
    place->entries = entries;
    place->count = count;
    return sightings;
}
