/* A file of git's configuration is merged by key. The user's changes go into the private copy, and
 * the jobs' harmless ones into the real file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "policy/hash.h"
#include "workdir/divert.h"
#include "workdir/gitlock.h"
#include "workdir/harmless.h"
#include "workdir/history.h"
#include "workdir/places.h"

enum {
    ROUNDS = 4,
    ABANDONED_US = 5000000, /* a job that has held its lock so long has been killed */
};

struct file {
    struct content content;
    const char *version;
    struct git_config config;
    bool parsed;
};

struct pass {
    struct scan *scan;
    struct place *place;
    struct place_entry *entry;
    const char *real_path;
    bool linked, diverting, last;
    struct file real, host, mine; /* as it is, as it may be, and as jobs want it */
};

static struct file file_of(struct scan *scan, struct content content)
{
    struct file file = {content, content_version(scan->arena, &content), .config.text = ""};

    file.parsed =
        (!content.type || content.type == CONTENT_FILE || content.type == CONTENT_PROGRAM) &&
        git_config_parse(scan->arena, content.data, content.length, &file.config) == 0;
    return file;
}

/* It keeps the mode of `model`. */
static struct file file_of_text(struct scan *scan, const char *text, const struct file *model)
{
    struct content content = content_of_text(text);

    if (model->content.type == CONTENT_PROGRAM)
        content.type = CONTENT_PROGRAM;
    return file_of(scan, content);
}

static struct file read_file(struct scan *scan, const char *path)
{
    struct content content;
    int rc = disk_read(scan->arena, path, GIT_MAX_CONFIG_BYTES, &content);

    scan->rc = rc < 0 ? rc : scan->rc;
    return file_of(scan, content);
}

/* One that the storage has lost is absent. */
static struct file stored_file(struct scan *scan, const char *version)
{
    struct content content;
    int rc = storage_get(&scan->storage, version, &content);

    if (rc < 0 && rc != -ENOENT)
        scan->rc = rc;
    return file_of(scan, rc < 0 ? (struct content){.data = ""} : content);
}

static bool same(const struct file *left, const struct file *right)
{
    return strcmp(text_or_empty(left->version), text_or_empty(right->version)) == 0;
}

const char *config_real_path(struct arena *arena, const struct place *place)
{
    return divert_is_linked(arena, place->path)
               ? path_join(arena, divert_folder(arena, place->path), path_name(place->path))
               : place->path;
}

const char *config_copy_path(struct scan *scan, const struct place *place)
{
    return path_join(scan->arena, storage_copy_path(&scan->storage, place), path_name(place->path));
}

bool config_held(struct scan *scan, const struct place_entry *entry, struct git_config *host,
                 struct git_config *held, struct keydiff *changes)
{
    struct file old = stored_file(scan, entry->host), new = stored_file(scan, entry->held);

    *host = old.config;
    *held = new.config;
    *changes = keydiff_compare(scan->arena, host, held);
    return old.parsed && new.parsed &&new.content.type && (old.content.type || !*entry->host);
}

static size_t count_crossing(const struct keydiff *changes)
{
    size_t count = 0;

    for (size_t i = 0; i < changes->count; i++)
        count += changes->items[i].crosses;
    return count;
}

/* Moves the jobs' changes onto a new version of the real file, which prevails where both differ. */
static void follow(struct pass *pass, const struct file *next)
{
    struct arena *arena = pass->scan->arena;
    struct keydiff jobs = {0}, users = keydiff_compare(arena, &pass->host.config, &next->config);

    if (pass->host.parsed && pass->mine.parsed && next->parsed)
        jobs = keydiff_compare(arena, &pass->host.config, &pass->mine.config);
    for (size_t i = 0; i < jobs.count; i++)
        jobs.items[i].crosses = !keydiff_find(&users, jobs.items[i].key);
    pass->mine =
        count_crossing(&jobs)
            ? file_of_text(pass->scan, keydiff_apply(arena, &next->config, &jobs, true), next)
            : *next;
    pass->host = *next;
}

static void take_as_users(struct pass *pass)
{
    struct scan *scan = pass->scan;
    struct keydiff changes = keydiff_compare(scan->arena, &pass->host.config, &pass->real.config);

    for (const struct key_change *each = changes.items; each < changes.items + changes.count;
         each++) {
        for (size_t i = 0; i < each->new.count; i++)
            storage_remember(&scan->storage, each->key, each->new.items[i]);
    }
    history_remember(scan, pass->place, "", pass->real.version);
    pass->place->made &= scan->busy;
    follow(pass, &pass->real);
}

static bool is_writer_unknown(struct pass *pass)
{
    struct scan *scan = pass->scan;
    const struct place *place = pass->place;
    const struct stat *status = &pass->real.content.status;

    if (!scan_was_writable(scan, place->path) || disk_changed_us(status) > scan->lost_us ||
        (!*pass->entry->host && disk_changed_us(status) < scan->users_before_us))
        return false;
    if (scan_is_exposed(scan, place))
        return true;
    return pass->linked ? status->st_nlink > 1
                        : !events_saw_one_save(scan->events, path_parent(scan->arena, place->path));
}

/* A filter that is held may be the user's, and may encrypt. Git must then fail, and not go without.
 */
static struct file require_filters(struct scan *scan, const struct file *file,
                                   const struct keydiff *changes)
{
    struct arena *arena = scan->arena;
    struct buffer text = {0};

    for (const struct key_change *each = changes->items; each < changes->items + changes->count;
         each++) {
        if (each->crosses || each->old.count ||
            !texts_match(WORDS("filter.*.clean", "filter.*.process"), each->key, 0))
            continue;
        struct key_change required = {.key = text_printf(arena, "%.*s.required",
                                                         (int)(strrchr(each->key, '.') - each->key),
                                                         each->key)};
        list_add(arena, &required.new, "true");
        buffer_append_string(&text, keydiff_apply(arena, &(struct git_config){.text = ""},
                                                  &(struct keydiff){&required, 1}, false));
    }
    const char *joined =
        text.length ? text_printf(arena, "%s\n%s", file->content.data, buffer_string(&text)) : NULL;
    arena->failed |= text.failed;
    buffer_free(&text);
    return joined ? file_of_text(scan, joined, file) : *file;
}

/* Leaves in `host` what may stay of the real file, and adds the rest to `mine`. */
static void vet(struct pass *pass)
{
    struct scan *scan = pass->scan;
    const struct file *real = &pass->real;

    if (!real->content.type && scan->moment == SCAN_DURING_JOB)
        return;
    if ((!real->content.type && !path_exists(pass->place->anchor)) ||
        (history_prefix(pass->place) &&
         (real->content.type ? history_has(scan, pass->place, "", real->version)
                             : history_lacks(scan, pass->place, "", pass->host.version)))) {
        follow(pass, real);
        return;
    }
    if (!real->parsed || !pass->host.parsed) {
        pass->mine = *real;
        return;
    }
    struct keydiff changes = keydiff_compare(scan->arena, &pass->host.config, &real->config);
    harmless_settings(scan, pass->place, &pass->host.config, &changes);
    for (size_t i = 0; scan->old_record && i < changes.count; i++)
        changes.items[i].crosses |= old_record_ignores(scan, &changes.items[i]);
    if (count_crossing(&changes) == changes.count) {
        follow(pass, real);
        return;
    }
    struct file next =
        file_of_text(scan, keydiff_apply(scan->arena, &pass->host.config, &changes, true), real);
    next = require_filters(scan, &next, &changes);
    follow(pass, &next);
    pass->mine =
        file_of_text(scan, keydiff_apply(scan->arena, &pass->mine.config, &changes, false), real);
}

/* With no room for another file, the blocks that this one has must do: it gets what may stay, and
 * the rest as comments. */
static int overwrite(struct pass *pass)
{
    struct arena *arena = pass->scan->arena;
    struct keydiff changes = keydiff_compare(arena, &pass->host.config, &pass->real.config);
    const char *rest = keydiff_apply(arena, &(struct git_config){.text = ""}, &changes, false);
    const char *text = text_printf(arena, "%s\n# %s\n", pass->host.content.data,
                                   texts_join(arena, text_split(arena, rest, "\n"), "\n# "));
    int fd = pass->real.parsed && pass->host.parsed && !arena->failed
                 ? path_open(AT_FDCWD, pass->real_path, O_WRONLY | O_NONBLOCK)
                 : -EINVAL;
    int rc = fd < 0 ? fd : io_write_all(fd, text, strlen(text));

    if (rc == 0 && ftruncate(fd, (off_t)strlen(text)) < 0)
        rc = -errno;
    io_close(&fd);
    return rc;
}

/* Our lock would make a running job's git fail. What that git then writes is vetted in its turn. */
static int replace(struct pass *pass, const struct stat *expected)
{
    struct arena *arena = pass->scan->arena;
    const struct content *content = &pass->host.content;

    if (pass->scan->alone)
        return gitlock_put(arena, pass->real_path, content, expected);
    return expected && content_has_data(content->type)
               ? disk_exchange(arena, pass->real_path, content, expected)
               : disk_put(arena, pass->real_path, content, expected);
}

/* Makes the real file what it may be. `kept` says whether what it has now is safe in the store. */
static int restore(struct pass *pass, int kept)
{
    struct scan *scan = pass->scan;
    const struct stat *expected = pass->last ? NULL : &pass->real.content.status;
    const char *path = pass->real_path;
    int rc = pass->real.content.type == CONTENT_ODD ? -EFBIG : kept;

    if (rc == 0 && pass->diverting && !pass->linked)
        rc = divert_link(scan->arena, path, &pass->host.content, expected);
    else if (rc == 0 && (rc = replace(pass, expected)) < 0 && rc != -EAGAIN)
        rc = disk_put(scan->arena, path, &pass->host.content, expected);
    if (rc == 0 || rc == -EAGAIN)
        return rc;
    if (overwrite(pass) == 0) {
        scan_note(scan, "made comments of the new settings in %s, since they cannot be held (%s)",
                  scan_name(scan, pass->place->path), strerrordesc_np(-rc));
    } else {
        scan_set_aside(scan, path, rc);
        disk_put(scan->arena, path, &pass->host.content, NULL);
    }
    return 0;
}

static int show(struct pass *pass, const struct file *copy)
{
    struct scan *scan = pass->scan;
    const char *path = config_copy_path(scan, pass->place), *lock = gitlock_name(scan->arena, path);
    struct stat status;

    if (lstat(lock, &status) == 0 &&
        (scan->alone || disk_changed_us(&status) + ABANDONED_US < clock_read_us(CLOCK_REALTIME)))
        disk_remove_tree(scan->arena, lock);
    if (same(copy, &pass->mine))
        return 0;
    if (copy->content.type == CONTENT_DIRECTORY)
        disk_remove_tree(scan->arena, path);
    return gitlock_put(scan->arena, path, &pass->mine.content,
                       copy->content.type == CONTENT_DIRECTORY ? NULL : &copy->content.status);
}

static int publish(struct pass *pass)
{
    struct scan *scan = pass->scan;
    struct arena *arena = scan->arena;
    const char *path = pass->place->path;

    if (!pass->host.parsed || !pass->mine.parsed || !pass->mine.content.type)
        return 0;
    struct keydiff changes = keydiff_compare(arena, &pass->host.config, &pass->mine.config);
    harmless_settings(scan, pass->place, &pass->host.config, &changes);
    if (!count_crossing(&changes))
        return 0;
    struct file next =
        file_of_text(scan, keydiff_apply(arena, &pass->host.config, &changes, true), &pass->host);
    int rc = arena->failed ? -ENOMEM
             : path_type(gitlock_name(arena, path)) == S_IFREG && pass->linked
                 ? -EBUSY
                 : storage_put(&scan->storage, next.version, &next.content);
    if (rc == 0)
        rc = gitlock_put(arena, pass->real_path, &next.content, &pass->real.content.status);
    /* Nothing is left unvetted by giving up, so the user's next edits must still count as theirs.
     */
    if (rc == -EAGAIN && pass->last)
        rc = -EBUSY;
    if (rc == 0)
        pass->host = next;
    else if (rc != -EAGAIN)
        scan_note(scan, "cannot write %s now (%s); a later job will", scan_name(scan, path),
                  rc == -EBUSY ? "it is locked" : strerrordesc_np(-rc));
    return rc;
}

/* Returns whether the store has both versions. */
static int record_outcome(struct pass *pass, bool owed)
{
    struct scan *scan = pass->scan;
    struct place_entry *entry = pass->entry;
    struct keydiff changes = {0};
    uint64_t held = 0;

    if (!same(&pass->host, &pass->mine))
        changes = keydiff_compare(scan->arena, &pass->host.config, &pass->mine.config);
    for (size_t i = 0; i < changes.count; i++)
        held = hash_text(hash_text(held, changes.items[i].key),
                         texts_join(scan->arena, list_texts(&changes.items[i].new), "\n")) |
               1;
    if (!same(&pass->host, &pass->mine) && (!pass->host.parsed || !pass->mine.parsed))
        held = hash_text(HASH_START, pass->mine.version) | 1;
    if (held && held != entry->judged && scan->busy)
        entry->held_us = clock_read_us(CLOCK_REALTIME);
    entry->host = pass->host.version;
    entry->held = held ? pass->mine.version : NULL;
    entry->shown = pass->place->covered ? pass->mine.version : "";
    entry->copy_stamp = pass->place->covered; /* the copy has been made */
    entry->judged = held;
    entry->pending = owed;
    int rc = storage_put(&scan->storage, entry->host, &pass->host.content);
    return rc == 0 && held ? storage_put(&scan->storage, entry->held, &pass->mine.content) : rc;
}

static void load(struct pass *pass, struct file *copy)
{
    struct scan *scan = pass->scan;
    const struct place_entry *entry = pass->entry;

    pass->real = read_file(scan, pass->real_path);
    if (scan->old_record && !*entry->host)
        pass->host = file_of_text(scan, old_record_settings(scan, pass->place->path), &pass->real);
    else
        pass->host = strcmp(pass->real.version, entry->host) == 0 ? pass->real
                                                                  : stored_file(scan, entry->host);
    if (pass->place->covered)
        *copy = read_file(scan, config_copy_path(scan, pass->place));
    if (pass->place->covered && entry->copy_stamp &&
        (scan->busy || strcmp(copy->version, entry->shown) == 0))
        pass->mine = *copy;
    else
        pass->mine = entry->held ? stored_file(scan, entry->held) : pass->host;
}

static bool is_contention(int rc)
{
    return rc == -EAGAIN || rc == -EBUSY;
}

static int reject(struct pass *pass, const struct file *copy)
{
    struct scan *scan = pass->scan;

    if (pass->real.content.type ? scan_must_wait(scan, pass->real_path)
                                : scan->moment == SCAN_DURING_JOB)
        return 0;
    if (!pass->last && disk_has_changed(AT_FDCWD, pass->real_path, &pass->real.content.status))
        return -EAGAIN;
    int rc = pass->place->covered ? show(pass, copy) : 0;
    if (is_contention(rc) && !pass->last)
        return -EAGAIN;
    if (is_contention(rc))
        rc = disk_put(scan->arena, config_copy_path(scan, pass->place), &pass->mine.content, NULL);
    if (rc == 0)
        rc = record_outcome(pass, true);
    return restore(pass, rc < 0 ? rc : scan_save(scan));
}

/* Returns -EAGAIN if a file changed meanwhile. */
static int settle_round(struct pass *pass)
{
    struct scan *scan = pass->scan;
    struct place *place = pass->place;
    struct file copy = {.version = ""};

    load(pass, &copy);
    bool changed = !same(&pass->real, &pass->host), unknown = changed && is_writer_unknown(pass);
    bool midway = scan->moment == SCAN_DURING_JOB;
    /* Our lock on the copy could make a running job's git fail, and only the next job is owed it.
     */
    if (scan->rc < 0 || (midway && !unknown && (!changed || pass->linked)))
        return 0;
    if (unknown)
        vet(pass);
    else if (changed)
        take_as_users(pass);
    if (scan->arena->failed)
        return 0;
    if (!same(&pass->real, &pass->host))
        return reject(pass, &copy);
    /* The record moves on only with the copy, or the user's change would seem undone by a job. */
    int rc = place->covered ? show(pass, &copy) : 0;
    if (rc < 0) {
        place->failed = !is_contention(rc);
        scan->unfinished = true;
        return rc;
    }
    bool owed = changed || strcmp(pass->mine.version, pass->entry->shown) != 0 ||
                (pass->entry->held && pass->entry->pending);
    if (place->covered && owed && !place->gutted && !same(&pass->host, &pass->mine))
        rc = midway ? -EBUSY : publish(pass);
    record_outcome(pass, rc < 0);
    return rc;
}

/* While a job runs, the file that it could reach is not the one that goes into the folder. */
static int divert(struct pass *pass)
{
    struct scan *scan = pass->scan;

    if (!scan->busy)
        return divert_link(scan->arena, pass->place->path, NULL, NULL);
    struct file real = read_file(scan, pass->place->path);
    if (strcmp(real.version, pass->entry->host) != 0)
        return -EAGAIN;
    return divert_link(scan->arena, pass->place->path, &real.content, &real.content.status);
}

/* Git never takes up a lock file that it finds, but one that is stopped may yet rename its own. */
static void vet_lock(struct scan *scan, const struct place *place, const struct file *host)
{
    const char *path = gitlock_name(scan->arena, place->path);
    struct stat status;

    if (scan_look(scan, path, &status) != S_IFREG || !scan->busy || !scan->alone ||
        disk_changed_us(&status) < scan->busy_us)
        return;
    struct file lock = read_file(scan, path);
    struct keydiff changes = keydiff_compare(scan->arena, &host->config, &lock.config);
    harmless_settings(scan, place, &host->config, &changes);
    for (size_t i = 0; i < changes.count; i++) {
        if (!changes.items[i].crosses && changes.items[i].new.count) {
            scan_set_aside(scan, path, -EBUSY);
            return;
        }
    }
}

void config_settle(struct scan *scan, struct place *place)
{
    struct arena *arena = scan->arena;
    const char *directory = path_parent(arena, place->path);
    struct pass pass = {0};

    if (!place->count)
        LIST_PUSH(arena, place->entries, place->count, {"", "", "", .held = NULL});
    /* The user may be removing the repository, which a new folder would stop. */
    bool vanishing = scan->moment == SCAN_DURING_JOB && !path_type(place->path) &&
                     !path_exists(divert_folder(arena, place->path));
    bool diverting = !vanishing && place->covered && scan->mounts &&
                     divert_keep(arena, scan->diversions, place->path) == 0;
    events_watch(scan->events, directory, place->covered ? EVENTS_SAVES : EVENTS_NAMES);
    if (place->covered)
        events_watch(scan->events, storage_copy_path(&scan->storage, place), EVENTS_ALL);
    int rc = -EAGAIN;
    for (int round = 1; place->count && rc == -EAGAIN && round <= ROUNDS && scan->rc == 0;
         round++) {
        pass = (struct pass){scan,
                             place,
                             place->entries,
                             config_real_path(arena, place),
                             .diverting = diverting,
                             .last = round == ROUNDS};
        pass.linked = pass.real_path != place->path;
        if (pass.linked && round == 1) {
            events_forget_saves(scan->events, directory);
            events_expect(scan->events, path_name(divert_folder(arena, place->path)));
        }
        events_watch(scan->events, pass.linked ? divert_folder(arena, place->path) : place->path,
                     EVENTS_ALL);
        rc = settle_round(&pass);
        if (rc != -EAGAIN && diverting && pass.real.content.type &&
            !divert_is_linked(arena, place->path))
            rc = divert(&pass);
    }
    scan->unfinished |= rc == -EAGAIN;
    place->failed |=
        place->covered && scan->mounts && !(diverting && divert_is_linked(arena, place->path));
    if (pass.scan && pass.host.version)
        vet_lock(scan, place, &pass.host);
    if (pass.linked && !diverting && scan->alone)
        divert_undo(arena, place->path);
}
