/* The life of a place: it is found, gets a cover or goes without, and is forgotten. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "policy/hash.h"
#include "workdir/divert.h"
#include "workdir/history.h"
#include "workdir/places.h"

static uint64_t identity_at(struct arena *arena, const char *path, enum place_kind kind)
{
    return kind == PLACE_TREE
               ? disk_identity(AT_FDCWD, path)
               : hash_text(disk_identity(AT_FDCWD, path_parent(arena, path)), path_name(path));
}

static struct place *find(const struct scan *scan, const char *path)
{
    for (size_t i = 0; i < scan->record.place_count; i++) {
        if (strcmp(scan->record.places[i]->path, path) == 0)
            return scan->record.places[i];
    }
    return NULL;
}

/* A mount moves along with a directory above it, and so must the record. */
static struct place *find_moved(const struct scan *scan, const char *path, uint64_t identity)
{
    for (size_t i = 0; i < scan->record.place_count; i++) {
        struct place *place = scan->record.places[i];

        if (!place->seen && place->identity == identity &&
            strcmp(path_name(place->path), path_name(path)) == 0 &&
            identity_at(scan->arena, place->path, place->kind) != identity)
            return place;
    }
    return NULL;
}

const struct place *place_around(const struct scan *scan, const char *path)
{
    for (size_t i = 0; i < scan->record.place_count; i++) {
        const struct place *place = scan->record.places[i];

        if (!place->seen || place->kind != PLACE_TREE || !path_within(path, place->path))
            continue;
        if (!listing_shares_worktrees(place) ||
            !path_within(path, path_join(scan->arena, place->path, "worktrees")))
            return place;
    }
    return NULL;
}

static void forget_copy(struct scan *scan, struct place *place)
{
    place->copy = 0;
    scan->storage.has_grown = true;
    for (size_t i = 0; i < place->count; i++) {
        place->entries[i].shown = "";
        place->entries[i].copy_stamp = 0;
    }
}

static void set_cover(struct scan *scan, struct place *place, bool wanted)
{
    if (place->copy && (!wanted || !path_exists(storage_copy_path(&scan->storage, place)))) {
        forget_copy(scan, place);
        place->covered = false;
    }
    if (wanted && !place->copy) {
        place->copy =
            hash_number(hash_text(HASH_START, place->path), clock_read_us(CLOCK_REALTIME)) | 1;
        place->failed = path_make(AT_FDCWD, storage_copy_path(&scan->storage, place), 0700) < 0;
    }
    place->exposed |= wanted && !place->covered && scan_was_writable(scan, place->path);
    place->covered = wanted;
}

static bool shows_held_files(const struct place *place)
{
    for (size_t i = 0; i < place->count; i++) {
        const struct place_entry *entry = &place->entries[i];

        if (entry_is_held(entry) && *entry->held && *entry->name && !entry->outdated)
            return true;
    }
    return false;
}

/* A worktree that a job has added must be where the repository says that it is. */
static void hand_over_worktrees(struct scan *scan, const struct place *place)
{
    struct arena *arena = scan->arena;
    const char *from = path_join(arena, storage_copy_path(&scan->storage, place), "worktrees");
    const char *to = path_join(arena, place->path, "worktrees");
    struct list names = {0};

    disk_list(arena, from, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *target = path_join(arena, to, names.items[i]);
        int rc = disk_move_tree(arena, path_join(arena, from, names.items[i]), target);

        if (rc < 0)
            scan_note(scan, "cannot give the host %s: %s", scan_name(scan, target),
                      strerrordesc_np(-rc));
    }
}

/* No job can remove or rename a mount point. So if its parent is still there, the user has. */
static void notice_replacement(struct scan *scan, struct place *place)
{
    uint64_t identity = identity_at(scan->arena, place->path, place->kind);
    uint64_t parent = disk_identity(AT_FDCWD, path_parent(scan->arena, place->path));
    bool had_files = false;

    if (identity != place->identity && parent == place->parent && place->kind == PLACE_TREE &&
        place->covered && !scan_is_exposed(scan, place)) {
        for (size_t i = 0; i < place->count; i++)
            had_files |= content_has_data((enum content_type)place->entries[i].host[0]);
        for (size_t i = 0; i < place->count; i++) {
            place->entries[i].host = "";
            place->entries[i].real_stamp = 0;
            place->entries[i].outdated |= had_files && place->entries[i].held;
        }
    }
    place->exposed = scan->busy && (place->exposed || identity != place->identity);
    place->identity = identity;
    place->parent = parent;
}

static void settle(struct scan *scan, struct place *place, enum coverage coverage)
{
    struct arena *arena = scan->arena;
    bool choosing = scan->moment == SCAN_BEFORE_JOB && scan->mounts;
    bool wanted = coverage == COVER_ALWAYS || (coverage == COVER_USERS && !place->made);
    mode_t type = scan_look(scan, place->path, NULL);

    place->seen = true;
    place->failed &= !choosing;
    notice_replacement(scan, place);
    /* An empty mount point is nothing to the user, who may have cleaned it away. */
    if (!type && choosing && wanted && place->kind == PLACE_TREE && shows_held_files(place) &&
        path_exists(place->anchor) && path_exists(path_parent(arena, place->path)) &&
        disk_put(arena, place->path, &(struct content){.type = CONTENT_DIRECTORY}, NULL) == 0) {
        place->identity = identity_at(arena, place->path, place->kind);
        type = S_IFDIR;
    }
    if (place->kind == PLACE_CONFIG)
        wanted &= type == S_IFREG || (type == S_IFLNK && divert_is_linked(arena, place->path));
    else
        wanted &= place->kind == PLACE_TREE && type == S_IFDIR;
    /* A job that runs may have work in the copy. */
    set_cover(scan, place, !choosing ? place->covered : wanted || (place->covered && scan->busy));
    if (place->covered && listing_shares_worktrees(place) && scan->busy &&
        scan->moment != SCAN_DURING_JOB)
        hand_over_worktrees(scan, place);
    if (place->kind == PLACE_CONFIG)
        config_settle(scan, place);
    else
        tree_settle(scan, place);
}

struct place *place_visit(struct scan *scan, const char *path, enum place_kind kind,
                          const struct project *project)
{
    struct arena *arena = scan->arena;
    struct place *place = find(scan, path);

    if (place && place->seen)
        return place;
    /* One that is missing waits for the end of the walk, which may find where it has gone. */
    if (!scan_look(scan, path, NULL) && (!place || !path_exists(path_parent(arena, path))))
        return NULL;
    uint64_t identity = identity_at(arena, path, kind);
    if (!place && !(place = find_moved(scan, path, identity))) {
        if (!(place = ARENA_NEW(arena, struct place)))
            return NULL;
        *place = (struct place){.kind = kind,
                                .identity = identity,
                                .made = scan_was_writable(scan, path) && !scan->users_before_us};
        LIST_PUSH(arena, scan->record.places, scan->record.place_count, place);
    }
    place->path = path;
    place->anchor = project->anchor;
    place->top = project->top;
    place->gitdir = project->gitdir;
    if (!place->covered && place->kind != PLACE_CONFIG && kind != PLACE_CONFIG)
        place->kind = kind;
    settle(scan, place, project->coverage);
    return place;
}

void place_revisit(struct scan *scan, struct place *place)
{
    const char *parent = path_parent(scan->arena, place->path);
    const char *real = path_resolve(scan->arena, parent, NULL);

    /* Where a link has taken the place of a directory above it, nothing is ours to touch. */
    if (real && strcmp(real, parent) == 0 && (scan->busy || place_holds(place)))
        settle(scan, place, COVER_NEVER);
    place->seen = false;
}

/* `git clean` and `git stash -u` remove a directory in which nothing is tracked, and fail at a
 * mount point. They spare one that holds a repository, and never look into a `.git`. */
static void spare_from_cleaning(struct scan *scan, const struct place *place)
{
    struct arena *arena = scan->arena;
    const char *folder = path_join(arena, storage_copy_path(&scan->storage, place), ".git");
    const char *link = path_join(arena, folder, ".git");
    bool wanted =
        history_prefix(place) && !place->entries[0].tracked && !place_entry(place, ".git");
    struct content content = content_of_text(text_or_empty(place->gitdir));

    content.type = CONTENT_LINK;
    if (wanted && !path_type(link))
        disk_put(arena, link, &content, NULL);
    else if (!wanted && path_exists(link))
        disk_remove_tree(arena, folder);
}

static void cover_worktrees(struct scan *scan, const struct place *place)
{
    struct arena *arena = scan->arena;
    const char *real = path_join(arena, place->path, "worktrees");
    const char *point = path_join(arena, storage_copy_path(&scan->storage, place), "worktrees");
    struct list names = {0};

    events_watch(scan->events, real, EVENTS_DIRECTORIES);
    if (scan_look(scan, real, NULL) == S_IFDIR)
        disk_list(arena, real, &names);
    if (names.count &&
        disk_put(arena, point, &(struct content){.type = CONTENT_DIRECTORY}, NULL) == 0)
        scan_cover(scan, (struct policy_cover){real, real, .writable = true});
    else if (!scan->busy)
        disk_put(arena, point,
                 &(struct content){.type = path_type(real) == S_IFDIR ? CONTENT_DIRECTORY
                                                                      : CONTENT_ABSENT},
                 NULL);
    events_watch(scan->events, point, EVENTS_ALL);
}

static void add_covers(struct scan *scan, const struct place *place)
{
    struct arena *arena = scan->arena;
    const char *copy = storage_copy_path(&scan->storage, place), *path = place->path;

    if (place->failed && path_exists(path))
        scan_note(
            scan,
            "%s is read-only to jobs, since its private copy cannot be made; is the disk full?",
            scan_name(scan, path));
    if (place->kind == PLACE_CONFIG) {
        const char *folder = divert_folder(arena, path);

        scan_cover(scan, (struct policy_cover){path, path, .writable = false});
        scan_cover(scan, (struct policy_cover){folder, place->failed ? folder : copy,
                                               .writable = !place->failed});
        return;
    }
    if (!place->count ||
        (*place->entries[0].host != CONTENT_DIRECTORY && *place->entries[0].host != CONTENT_BULK))
        return;
    bool whole = !place->failed && *place->entries[0].host != CONTENT_BULK;
    scan_cover(scan, (struct policy_cover){path, whole ? copy : path, .writable = whole});
    for (size_t i = 1; i < place->count; i++) {
        const char *bulk = entry_path(arena, path, &place->entries[i]);

        if (*place->entries[i].host == CONTENT_BULK)
            scan_cover(scan, (struct policy_cover){bulk, bulk, .writable = false});
    }
    if (listing_shares_worktrees(place))
        cover_worktrees(scan, place);
    if (scan->moment == SCAN_BEFORE_JOB)
        spare_from_cleaning(scan, place);
}

static bool is_of_use(const struct scan *scan, const struct place *place)
{
    bool present = false;

    for (size_t i = 0; i < place->count; i++)
        present |= *place->entries[i].host || place->entries[i].skipped;
    /* What was held in a project goes with it. */
    if (!present && !path_exists(place->anchor))
        return false;
    return place_holds(place) || ((place->seen || scan->busy) && (present || place->covered));
}

void places_conclude(struct scan *scan)
{
    struct record *record = &scan->record;
    size_t kept = 0;

    for (size_t i = 0; i < record->place_count; i++) {
        struct place *place = record->places[i];

        if (!is_of_use(scan, place)) {
            forget_copy(scan, place);
            continue;
        }
        record->places[kept++] = place;
        if (place->covered && scan->mounts)
            add_covers(scan, place);
    }
    record->place_count = kept;
    kept = 0;
    for (size_t i = 0; i < record->memo_count; i++) {
        if (record->memos[i].names && (record->memos[i].seen || scan->moment == SCAN_DURING_JOB))
            record->memos[kept++] = record->memos[i];
    }
    record->memo_count = kept;
}
