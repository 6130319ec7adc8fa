/* Each file of a place has three sides: the real one, the private copy, and what the record says
 * that the real one may be. A change to the copy is a job's. A change to the real file is the
 * user's, unless a job could reach it. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "policy/stamp.h"
#include "workdir/harmless.h"
#include "workdir/history.h"
#include "workdir/places.h"

enum {
    ROUNDS = 3
};

struct pass {
    struct scan *scan;
    struct place *place;
    const char *copy; /* NULL if it is not looked at */
    bool exposed;
    bool last;     /* a file that keeps changing is replaced all the same */
    bool again;    /* something failed that another round may mend */
    bool deleting; /* a deletion has crossed */
    struct rejection {
        struct place_entry *entry;
        struct stat status;
        int rc; /* of keeping what is there */
    } * rejections;
    size_t rejection_count;
};

static bool same(const char *left, const char *right)
{
    return left && right && strcmp(left, right) == 0;
}

static int read_version(struct scan *scan, const char *path, struct content *content,
                        const char **version)
{
    int rc = disk_read(scan->arena, path, DISK_MAX_BYTES, content);

    *version = content_version(scan->arena, content);
    if (rc < 0 || scan->arena->failed)
        scan->rc = rc < 0 ? rc : -ENOMEM;
    return scan->rc;
}

/* The files come before the storage, since they have a mode and a time. */
int tree_load(struct scan *scan, const struct place *place, const struct place_entry *entry,
              const char *version, struct content *content)
{
    struct arena *arena = scan->arena;
    const char *bases[] = {place->path, storage_copy_path(&scan->storage, place)};
    const char *sides[] = {entry->host, entry->shown};

    for (size_t i = 0; *version && i < COUNT_OF(bases); i++) {
        if (same(sides[i], version) &&
            disk_read(arena, entry_path(arena, bases[i], entry), DISK_MAX_BYTES, content) == 0 &&
            same(content_version(arena, content), version))
            return 0;
    }
    return storage_get(&scan->storage, version, content);
}

static bool may_cross(struct pass *pass, const struct place_entry *entry,
                      const struct content *content, const char *version)
{
    struct scan *scan = pass->scan;
    struct content old;

    if (tree_load(scan, pass->place, entry, entry->host, &old) == 0 &&
        harmless_file(scan, entry_path(scan->arena, pass->place->path, entry), &old, content))
        return true;
    if (content->type == CONTENT_ABSENT || content->type == CONTENT_DIRECTORY)
        return history_lacks(scan, pass->place, entry->name, entry->host);
    return history_has(scan, pass->place, entry->name, version);
}

/* A deletion is judged again when the checkout may have moved to another commit. */
static uint64_t verdict_basis(struct pass *pass, const struct place_entry *entry)
{
    if (*entry->held || !pass->place->gitdir)
        return 1;
    return stamp_path(path_join(pass->scan->arena, pass->place->gitdir, "index"), true) | 1;
}

static void hold(struct place_entry *entry, const char *version)
{
    entry->held = version;
    entry->held_us = clock_read_us(CLOCK_REALTIME);
    entry->judged = 0;
    entry->outdated = false;
}

/* While no job runs, nobody should have touched the copy, and it is only mended. */
static void take_copy(struct pass *pass, struct place_entry *entry, const struct sighting *now)
{
    struct scan *scan = pass->scan;
    struct content content;
    const char *version;

    if ((now->copy_stamp == entry->copy_stamp && now->copy_stamp != STAMP_UNSURE) ||
        read_version(scan, entry_path(scan->arena, pass->copy, entry), &content, &version) < 0)
        return;
    if (scan->busy && !same(version, entry->shown)) {
        hold(entry, version);
        storage_put(&scan->storage, version, &content);
    }
    entry->shown = version;
    entry->copy_stamp = now->copy_stamp;
}

static bool is_a_jobs(struct pass *pass, const struct place_entry *entry,
                      const struct sighting *now, const struct content *content)
{
    struct scan *scan = pass->scan;

    if (!pass->exposed && !(now->aliased && scan_was_writable(scan, pass->place->path)))
        return false;
    if (!*entry->host && disk_changed_us(&content->status) < scan->users_before_us)
        return false;
    if (content->type && disk_changed_us(&content->status) > scan->lost_us)
        return false;
    if (scan->old_record)
        return !old_record_vouches(scan, entry_path(scan->arena, pass->place->path, entry),
                                   content);
    return !now->bulk;
}

/* Returns whether the real file may stay as it is. */
static bool vet(struct pass *pass, struct place_entry *entry, const struct content *content,
                const char *version)
{
    struct scan *scan = pass->scan;

    /* Git deletes a file before it writes the next version, and a project before its directory. */
    if (!content->type && scan->moment == SCAN_DURING_JOB)
        return false;
    if ((!content->type && !path_exists(pass->place->anchor)) ||
        may_cross(pass, entry, content, version))
        return true;
    const char *path = entry_path(scan->arena, pass->place->path, entry);
    if (scan_must_wait(scan, path))
        return false;
    /* What was read may have been half of a file. */
    if (!pass->last && disk_has_changed(AT_FDCWD, path, &content->status)) {
        pass->again = true;
        return false;
    }
    int rc = content->type == CONTENT_ODD ? -EFBIG : storage_put(&scan->storage, version, content);
    if (rc == 0) {
        hold(entry, version);
        entry->judged = verdict_basis(pass, entry);
    }
    LIST_PUSH(scan->arena, pass->rejections, pass->rejection_count, {entry, content->status, rc});
    return false;
}

static void take_real(struct pass *pass, struct place_entry *entry, const struct sighting *now)
{
    struct scan *scan = pass->scan;
    struct content content = {CONTENT_BULK, "", 0, {0}};
    const char *version = now->bulk;

    if (now->real_stamp == entry->real_stamp && now->real_stamp != STAMP_UNSURE &&
        !now->bulk == (*entry->host != CONTENT_BULK))
        return;
    if (now->real_stamp == STAMP_ABSENT) {
        content.type = CONTENT_ABSENT;
        version = "";
    } else if (!version && read_version(scan, entry_path(scan->arena, pass->place->path, entry),
                                        &content, &version) < 0) {
        return;
    }
    if (!same(version, entry->host)) {
        if (!is_a_jobs(pass, entry, now, &content)) {
            history_remember(scan, pass->place, entry->name, version);
            pass->place->made &= scan->busy;
        } else if (!vet(pass, entry, &content, version)) {
            return;
        }
        storage_put(&scan->storage, version, &content);
        entry->host = version;
        entry->outdated = entry->held;
    }
    entry->real_stamp = now->real_stamp;
}

static void restore(struct pass *pass, const struct rejection *rejection, int saving)
{
    struct scan *scan = pass->scan;
    struct place_entry *entry = rejection->entry;
    const char *path = entry_path(scan->arena, pass->place->path, entry);
    struct content content;
    int loading = storage_get(&scan->storage, entry->host, &content);

    if (loading < 0 && loading != -ENOENT && !pass->last) {
        pass->again = true;
        return;
    }
    bool lost = loading < 0 || (content.type && content.type != CONTENT_DIRECTORY &&
                                !content_has_data(content.type));
    int rc = !rejection->status.st_mode ? 0 : rejection->rc < 0 ? rejection->rc : saving;

    if (lost)
        content = (struct content){0};
    if (rc == 0)
        rc = disk_put(scan->arena, path, &content, pass->last ? NULL : &rejection->status);
    pass->again |= rc == -EAGAIN || rc == -ENOTDIR;
    if (rc < 0 && rc != -EAGAIN && (rc != -ENOTDIR || pass->last)) {
        scan_set_aside(scan, path, rc);
        disk_put(scan->arena, path, &content, NULL);
    }
    if (lost && rc != -EAGAIN)
        entry->host = "";
    entry->real_stamp = STAMP_UNSURE;
}

static void publish(struct pass *pass, struct place_entry *entry)
{
    struct scan *scan = pass->scan;
    const char *path = entry_path(scan->arena, pass->place->path, entry), *found;
    uint64_t basis = verdict_basis(pass, entry);
    struct content content, real;

    if (entry->judged == basis || tree_load(scan, pass->place, entry, entry->held, &content) < 0)
        return;
    if (!may_cross(pass, entry, &content, entry->held)) {
        entry->judged = basis;
        return;
    }
    if (read_version(scan, path, &real, &found) < 0)
        return;
    content.status.st_mtim.tv_nsec = UTIME_NOW;
    int rc =
        same(found, entry->host) ? disk_put(scan->arena, path, &content, &real.status) : -EAGAIN;
    if (rc == 0) {
        storage_put(&scan->storage, entry->held, &content);
        pass->deleting |= !content.type;
        entry->host = entry->held;
        entry->real_stamp = STAMP_UNSURE;
    } else if (rc == -EAGAIN || rc == -ENOTDIR) {
        pass->again = true;
    } else if (rc != -ENOTEMPTY) {
        scan_note(scan, "cannot write %s: %s", scan_name(scan, path), strerrordesc_np(-rc));
    }
}

static void show(struct pass *pass, struct place_entry *entry)
{
    struct scan *scan = pass->scan;
    const char *wanted = entry->held && !entry->outdated ? entry->held : entry->host;
    const char *path = entry_path(scan->arena, pass->copy, entry);
    struct content content = content_of_text("");

    if (!wanted || same(wanted, entry->shown))
        return;
    /* Bulk needs only a mount point, and what else cannot be copied is left out. */
    bool stands_in = *wanted == CONTENT_BULK || *wanted == CONTENT_ODD || !*entry->name;
    if (stands_in) {
        content.type = !*entry->name             ? CONTENT_DIRECTORY
                       : *wanted == CONTENT_BULK ? (enum content_type)wanted[1]
                                                 : CONTENT_ABSENT;
        if (same(wanted = content_version(scan->arena, &content), entry->shown))
            return;
    }
    int rc = stands_in ? 0 : tree_load(scan, pass->place, entry, wanted, &content);
    if (rc == 0)
        rc = disk_put(scan->arena, path, &content, NULL);
    if (rc == 0) {
        entry->shown = wanted;
        entry->copy_stamp = STAMP_UNSURE;
        /* The listing came too early to watch it, and a job that stirs nothing gets no scan. */
        if (content.type == CONTENT_DIRECTORY)
            events_watch(scan->events, path, EVENTS_ALL);
    } else if (rc != -ENOTEMPTY) {
        pass->again = true;
        pass->place->failed |= pass->last;
    }
}

/* Children come before their directory, which can then be removed. */
static void settle_round(struct pass *pass)
{
    struct scan *scan = pass->scan;
    struct place *place = pass->place;
    const struct sighting *sightings = listing_take(scan, place, place->covered);

    for (size_t i = place->count; sightings && i--;) {
        if (pass->copy)
            take_copy(pass, &place->entries[i], &sightings[i]);
        /* The user's change must not be taken before the job's that it outdates. */
        if (pass->copy || !place->covered || pass->exposed || sightings[i].aliased)
            take_real(pass, &place->entries[i], &sightings[i]);
    }
    /* The record must name what is held before it is taken away. */
    int saving = pass->rejection_count ? scan_save(scan) : 0;
    for (size_t i = 0; i < pass->rejection_count; i++)
        restore(pass, &pass->rejections[i], saving);
    for (size_t i = place->count; sightings && i-- && scan->rc == 0;) {
        struct place_entry *entry = &place->entries[i];

        if (entry->held && !entry->outdated && !same(entry->held, entry->host) && !place->gutted &&
            scan->moment != SCAN_DURING_JOB && scan->busy)
            publish(pass, entry);
        if (same(entry->held, entry->host) || (entry->outdated && !entry_is_held(entry)))
            entry->held = NULL;
        if (pass->copy)
            show(pass, entry);
    }
}

static void forget_the_gone(struct place *place)
{
    size_t kept = 0;

    for (size_t i = 0; i < place->count; i++) {
        const struct place_entry *entry = &place->entries[i];

        if (*entry->host || *entry->shown || entry->held || entry->skipped)
            place->entries[kept++] = *entry;
    }
    place->count = kept;
}

void tree_settle(struct scan *scan, struct place *place)
{
    bool with_copy = place->covered && scan->moment != SCAN_DURING_JOB, deleting = false;

    for (int round = 1; scan->rc == 0; round++) {
        struct pass pass = {scan, place,
                            with_copy ? storage_copy_path(&scan->storage, place) : NULL,
                            scan_is_exposed(scan, place), .last = round == ROUNDS};

        settle_round(&pass);
        forget_the_gone(place);
        deleting |= pass.deleting;
        if (!pass.again || pass.last)
            break;
    }
    /* Git removes a directory with its last file, but could not remove a mount point. */
    if (!deleting || !scan->alone || !history_prefix(place) || place_holds(place))
        return;
    for (const char *path = place->path;
         strcmp(path, place->top) != 0 && disk_remove_directory(scan->arena, path) == 0;)
        path = path_parent(scan->arena, path);
}
