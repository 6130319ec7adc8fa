#include "workdir/checkout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "policy/stamp.h"
#include "workdir/places.h"

enum {
    MAX_RECORD_BYTES = 1 << 30,
    MAX_NAMED = 8, /* in a note */
    MAX_ATTEMPTS = 100,
    PAUSE_US = 100,
    AFTERLIFE_US = 30000000, /* for a supervisor that was too busy to give a sign */
};

void checkout_storage_path(const char *state_dir, uint64_t identity, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.*s" STORAGE_CHECKOUTS "/%016" PRIx64,
             (int)(path_name(state_dir) - state_dir), state_dir, identity);
}

int checkout_explain(const struct checkout *checkout, int rc, struct execd_error *error)
{
    if (rc == -ETIMEDOUT)
        return error_set(error, rc, "another sandbox in this workdir holds the lock in %s",
                         checkout->path);
    if (rc == -EPROTO || rc == -EINVAL)
        return error_set(error, rc, "%s/record is damaged, or is from a later release",
                         checkout->path);
    return error_system(error, rc, "cannot keep private copies of git's files in %s",
                        checkout->path);
}

void checkout_detach(struct checkout *checkout)
{
    struct arena arena = {0};

    divert_close(&arena, &checkout->diversions, checkout->lock_fd);
    arena_free(&arena);
    /* A child that another thread has forked would keep the lock past our close. */
    if (checkout->lock_fd >= 0)
        storage_lock(checkout->lock_fd, STORAGE_OPEN, F_UNLCK, 0);
    io_close(&checkout->lock_fd);
    io_close(&checkout->top_fd);
    buffer_free(&checkout->unsaved);
}

static int open_lock(struct checkout *checkout, const char *path, bool create)
{
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
    struct storage_header header = {0};

    int fd = io_own(open(path, flags)), rc, attempts = 0;
    if (fd != -ENOENT || !create)
        return fd;
    do /* `gc` may take the directory away in between */
        rc = path_make(AT_FDCWD, checkout->path, 0700);
    while (rc == 0 && (rc = fd = io_own(open(path, flags | O_CREAT, 0600))) == -ENOENT &&
           ++attempts < MAX_ATTEMPTS);
    if (rc < 0)
        return rc;
    /* Its block is taken now, so that a full disk cannot refuse the mark of a job. */
    if ((rc = -posix_fallocate(fd, 0, sizeof(header))) < 0)
        io_close(&fd);
    return rc < 0 ? rc : fd;
}

static bool is_deleted(int fd)
{
    struct stat status;

    return fstat(fd, &status) < 0 || status.st_nlink == 0;
}

int checkout_attach(struct checkout *checkout, bool create)
{
    char lock[PATH_MAX + sizeof("/lock")];
    const char *workdir = checkout->policy->workdir;
    int top = workdir ? path_open(AT_FDCWD, workdir, O_PATH | O_DIRECTORY) : -ENOENT;
    uint64_t identity = top < 0 ? 0 : disk_identity(top, "");

    if (checkout->lock_fd >= 0 && (top < 0 || identity == checkout->identity) &&
        !is_deleted(checkout->lock_fd)) {
        io_close(&top);
        return 0;
    }
    checkout_detach(checkout);
    checkout->top_fd = top;
    checkout->identity = identity;
    checkout_storage_path(checkout->policy->state_dir, identity, checkout->path);
    snprintf(lock, sizeof(lock), "%s/lock", checkout->path);
    int rc = top < 0 && !path_is_missing(top)
                 ? top
                 : (checkout->lock_fd = open_lock(checkout, lock, create));
    if (rc >= 0)
        rc = storage_lock(checkout->lock_fd, STORAGE_OPEN, F_RDLCK, clock_after_ms(1000));
    if (rc < 0 || !create || path_names(lock, checkout->lock_fd))
        return rc;
    /* `gc` has just renamed it, and is about to remove it. */
    checkout_detach(checkout);
    return checkout_attach(checkout, true);
}

/* The user may rename the checkout while a job runs in it. */
static const char *find_workdir(struct checkout *checkout)
{
    const char *given = checkout->policy->workdir;
    char name[32], path[PATH_MAX];

    if (checkout->top_fd < 0 || disk_identity(AT_FDCWD, given) == checkout->identity)
        return given;
    snprintf(name, sizeof(name), "/proc/self/fd/%d", checkout->top_fd);
    ssize_t length = readlink(name, path, sizeof(path));
    return length > 0 ? text_copy(&checkout->arena, path, (size_t)length) : given;
}

static const char *record_path(struct checkout *checkout)
{
    return path_join(&checkout->arena, checkout->path, "record");
}

static int load_record(struct checkout *checkout)
{
    struct arena *arena = &checkout->arena;
    struct scan *scan = &checkout->scan;
    struct content file;

    /* This keeps the first block, whose pages would be faulted in again by each scan. */
    arena_release(arena, (struct arena_mark){0});
    arena->failed = false;
    *scan = (struct scan){checkout->policy,
                          find_workdir(checkout),
                          .mounts = checkout->mounts,
                          .host_proc_fd = checkout->host_proc_fd,
                          .arena = arena,
                          .storage = {arena, checkout->path, .facts = NULL},
                          .events = checkout->events,
                          .diversions = &checkout->diversions};
    int rc = disk_read(arena, record_path(checkout), MAX_RECORD_BYTES, &file);
    scan->saved = file.data;
    scan->saved_length = file.length;
    if (checkout->unsaved.length &&
        checkout->unsaved_over == stamp_path(record_path(checkout), true)) {
        file.length = checkout->unsaved.length;
        file.data = arena_copy(arena, checkout->unsaved.data, file.length);
    }
    buffer_free(&checkout->unsaved);
    if (rc == 0)
        rc = arena->failed
                 ? -ENOMEM
                 : record_unpack(arena, file.data, file.length, scan->workdir, &scan->record);
    return rc;
}

int checkout_lock(struct checkout *checkout, uint64_t deadline_us)
{
    int fd = checkout->lock_fd, rc = storage_lock(fd, STORAGE_RECORD, F_WRLCK, deadline_us);
    bool alone = false;

    /* A keeper that has the lock but has left no mark is about to leave one, or to let go. */
    while (rc == 0 && !(alone = storage_lock(fd, STORAGE_JOBS, F_WRLCK, 0) == 0) &&
           !storage_header(fd).busy_us) {
        rc = clock_now_us() < deadline_us ? 0 : -ETIMEDOUT;
        usleep(PAUSE_US);
    }
    if (rc == 0)
        rc = load_record(checkout);
    if (rc < 0) {
        checkout_unlock(checkout);
        return rc;
    }
    checkout->changed = false;
    checkout->scan.alone = alone;
    struct storage_header header = storage_header(fd);
    checkout->scan.busy_us = header.busy_us;
    /* Jobs die with their PID namespace, so with no sandbox open their last sign of life counts. */
    bool lost = alone && header.busy_us && !checkout->has_scanned &&
                !checkout->scan.record.unmounted && !storage_is_locked(fd, STORAGE_OPEN);
    checkout->scan.lost_us =
        lost ? MAX(header.busy_us, header.alive_us) + AFTERLIFE_US : CLOCK_NEVER;
    checkout->has_scanned = true;
    return 0;
}

void checkout_unlock(struct checkout *checkout)
{
    storage_lock(checkout->lock_fd, STORAGE_JOBS, F_UNLCK, 0);
    storage_lock(checkout->lock_fd, STORAGE_RECORD, F_UNLCK, 0);
}

/* A guarded file that exists is read-only where there are mounts, and needs no more. */
static void add_policy(struct scan *scan)
{
    const struct policy *policy = scan->policy;
    struct record *record = &scan->record;
    bool unmounted = policy->isolation == POLICY_LANDLOCK;

    if (scan->moment == SCAN_BEFORE_JOB && !scan->busy)
        record->roots = record->guarded = (struct list){0};
    list_add_all(scan->arena, &scan->known_roots, record->roots.items);
    list_add_all(scan->arena, &scan->known_guarded, record->guarded.items);
    if (scan->moment == SCAN_BEFORE_JOB) {
        record->unmounted = unmounted || (scan->busy && record->unmounted);
        for (const char *const *root = policy->checkouts; *root; root++)
            list_add_new(scan->arena, &record->roots, *root);
    }
    for (const char *const *path = policy->guarded; scan->moment != SCAN_REVIEW && *path; path++) {
        if ((unmounted && scan->moment == SCAN_BEFORE_JOB) || !scan_look(scan, *path, NULL))
            list_add_new(scan->arena, &record->guarded, *path);
    }
}

static void keep(void *text)
{
    (void)text;
}

static int run_pass(struct checkout *checkout, enum scan_moment moment, bool busy)
{
    struct scan *scan = &checkout->scan;
    struct record *record = &scan->record;
    const char *saved = scan->saved;

    scan->moment = moment;
    scan->busy = busy;
    scan->known_roots = scan->known_guarded = scan->put_off = (struct list){0};
    scan->cover_count = 0;
    scan->live_pid_files = (struct list){0};
    scan->history = NULL;
    for (size_t i = 0; i < record->place_count; i++)
        record->places[i]->seen = false;
    events_begin(scan->events);
    events_watch(scan->events, path_join(scan->arena, checkout->path, "lock"), EVENTS_REMOVAL);
    add_policy(scan);
    walk_all(scan);
    tdestroy(scan->visited, keep);
    scan->visited = NULL;
    if (scan->rc < 0 || scan->arena->failed) {
        storage_finish(&scan->storage, NULL);
        return scan->rc < 0 ? scan->rc : -ENOMEM;
    }
    events_end(scan->events);
    divert_release(scan->arena, &checkout->diversions);
    int rc = scan_save(scan);
    if (rc < 0) {
        record_pack(record, scan->workdir, &checkout->unsaved);
        checkout->unsaved_over = stamp_path(record_path(checkout), true);
        checkout->unsaved.length *= !checkout->unsaved.failed;
    }
    checkout->changed |= scan->saved != saved;
    storage_finish(&scan->storage, rc < 0 ? NULL : record);
    if (storage_header(checkout->lock_fd).shape != record_shape(record))
        return storage_set_shape(checkout->lock_fd, record_shape(record));
    return 0;
}

/* Tells `gc` whose storage this is. */
static void sign(struct checkout *checkout)
{
    struct arena *arena = &checkout->arena;
    const char *path = path_join(arena, checkout->path, "workdir");
    struct content link = content_of_text(text_or_empty(checkout->scan.workdir)), old;

    link.type = CONTENT_LINK;
    if (link.length && disk_read(arena, path, 0, &old) == 0 && strcmp(old.data, link.data) != 0)
        disk_put(arena, path, &link, NULL);
}

static int honour_old_record(struct checkout *checkout)
{
    struct scan *scan = &checkout->scan;

    if (!old_record_load(scan))
        return 0;
    int rc = scan->old_record ? run_pass(checkout, SCAN_REVIEW, true) : 0;
    scan->old_record = NULL;
    if (rc == 0 && !checkout->unsaved.length)
        old_record_remove(scan);
    return rc;
}

int checkout_scan(struct checkout *checkout, enum scan_moment moment, bool impatient)
{
    struct scan *scan = &checkout->scan;
    int rc = 0;

    scan->impatient = impatient;
    if (!scan->saved_length && !scan->record.roots.count && scan->alone)
        rc = honour_old_record(checkout);
    if (rc == 0 && !scan->alone)
        return run_pass(checkout, moment, true);
    /* Whoever finds that the jobs have all ended, or were lost, does what is owed after them. */
    if (rc == 0 && scan->busy_us) {
        rc = run_pass(checkout, moment == SCAN_REVIEW ? SCAN_REVIEW : SCAN_AFTER_JOB, true);
        if (rc == 0 && !scan->unfinished)
            rc = storage_set_busy(checkout->lock_fd, scan->busy_us = 0);
        if (moment != SCAN_BEFORE_JOB)
            return rc;
    }
    if (rc == 0)
        rc = run_pass(checkout, moment == SCAN_DURING_JOB ? SCAN_AFTER_JOB : moment, scan->busy_us);
    if (rc < 0 || moment != SCAN_BEFORE_JOB)
        return rc;
    sign(checkout);
    return scan->tracks_bulk ? run_pass(checkout, moment, scan->busy_us) : 0;
}

static void note_names(struct arena *arena, struct workdir_report *report, struct list names,
                       const char *before, const char *after)
{
    size_t count = names.count;

    if (!count)
        return;
    names.items[MIN(count, MAX_NAMED)] = NULL;
    const char *more =
        count > MAX_NAMED ? text_printf(arena, " and %zu more", count - MAX_NAMED) : "";
    list_add(
        arena, &report->notes,
        text_printf(arena, "%s%s%s%s", before, texts_join(arena, names.items, ", "), more, after));
}

void checkout_report(struct checkout *checkout, uint64_t since_us, struct arena *arena,
                     struct workdir_report *report)
{
    struct scan *scan = &checkout->scan;
    struct held_list held = held_list(scan);
    struct list fresh = {0}, tracked = {0};

    for (const struct held_item *item = held.items; item < held.items + held.count; item++) {
        bool pending = item->entry->tracked && !item->entry->outdated;

        if (!pending && item->entry->held_us < since_us)
            continue;
        const char *name = text_printf(arena, "%s", item->name);
        list_add(arena, &report->held, name);
        list_add(arena, pending ? &tracked : &fresh, name);
    }
    note_names(arena, report, fresh, "held ",
               ", since the host would obey it; see `agent-sandbox held`");
    note_names(arena, report, tracked, "held ",
               ", which git tracks: the host keeps its own version until `agent-sandbox held "
               "accept` or `drop`");
}
