/* When the scans run: around each job unless nothing has happened, and on each event during one. */
#include "workdir/workdir.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/board.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "sandbox/lasting.h"
#include "workdir/checkout.h"
#include "workdir/places.h"

enum {
    POLL_US = 20000, /* without inotify */
    RETRY_US = 1000,
    WRITER_PATIENCE_MS = 100,
    TURN_MS = 50, /* the supervisor has other keepers to serve */
    RECOVERY_PATIENCE_MS = 2000,
    QUIET_MS = 100, /* inotify misses what another machine does to a shared file system */
};

/* What keepers can read. */
struct board {
    _Atomic uint64_t identity, shape;
    _Atomic uint64_t quiet_until_us; /* until then, with no event waiting, no scan is needed */
    _Atomic uint64_t latest_held_us;
    _Atomic bool committed;
    char live_pid_files[PATH_MAX];
};

struct workdir {
    struct checkout checkout;
    struct events events;
    struct board *board;
    const struct board *published;
    struct buffer notes; /* for the next result, each with its NUL */
    uint64_t reported_us, patience_ends_us;
    int orphans_fd;
    bool prepared; /* nothing has changed since the last scan before a job */
    bool scanned;  /* the checkout's scan is whole */
};

static int scan(struct workdir *workdir, enum scan_moment moment, uint64_t deadline_us)
{
    struct checkout *checkout = &workdir->checkout;

    workdir->board->quiet_until_us = 0;
    int rc = moment == SCAN_BEFORE_JOB ? checkout_attach(checkout, true) : 0;
    if (rc == 0 && (rc = checkout_lock(checkout, deadline_us)) != -ETIMEDOUT)
        workdir->scanned = false;
    if (rc < 0) {
        workdir->prepared = false;
        return rc;
    }
    rc = checkout_scan(checkout, moment, clock_now_us() >= workdir->patience_ends_us);
    divert_unlock(&checkout->arena, &checkout->diversions);
    /* No job has made those events. A later job is owed the user's among them, if there is one. */
    if (rc == 0 && moment == SCAN_BEFORE_JOB && !checkout->scan.busy) {
        events_skip(&workdir->events);
        workdir->events.stirred &= !checkout->policy->single_job;
    }
    checkout_unlock(checkout);
    if (!workdir->events.complete)
        events_rest(&workdir->events, POLL_US);
    for (size_t i = 0; i < checkout->scan.notes.count; i++) {
        const char *note = checkout->scan.notes.items[i];

        if (!workdir->notes.length ||
            !memmem(workdir->notes.data, workdir->notes.length, note, strlen(note) + 1))
            buffer_append(&workdir->notes, note, strlen(note) + 1);
    }
    workdir->scanned = rc == 0;
    workdir->prepared =
        rc == 0 && (moment == SCAN_BEFORE_JOB || (workdir->prepared && !checkout->changed));
    if (!checkout->scan.unfinished)
        workdir->patience_ends_us = CLOCK_NEVER;
    else if (workdir->patience_ends_us == CLOCK_NEVER)
        workdir->patience_ends_us = clock_after_ms(WRITER_PATIENCE_MS);
    if (checkout->scan.unfinished && checkout->scan.busy) {
        workdir->events.stirred = true;
        events_rest(&workdir->events, RETRY_US);
    }
    return rc;
}

/* Whether a job could start and end with no scan. */
static bool is_at_rest(const struct workdir *workdir, uint64_t *latest_held_us)
{
    const struct scan *scan = &workdir->checkout.scan;
    bool rest = workdir->prepared && scan->moment != SCAN_DURING_JOB && !scan->unfinished &&
                !workdir->notes.length && workdir->events.complete && !workdir->events.stirred &&
                scan->record.unmounted == !scan->mounts;

    for (size_t i = 0; i < scan->record.place_count; i++) {
        const struct place *place = scan->record.places[i];

        rest &= !(place->covered && (place->exposed || place->failed));
        for (const struct place_entry *entry = place->entries;
             entry < place->entries + place->count; entry++) {
            rest &= !entry->skipped && !(entry_is_held(entry) && entry->tracked);
            *latest_held_us = MAX(*latest_held_us, entry_is_held(entry) ? entry->held_us : 0);
        }
    }
    return rest && *latest_held_us < workdir->reported_us;
}

void workdir_commit(struct workdir *workdir)
{
    uint64_t latest_held_us = 0;

    if (!workdir || !workdir->scanned)
        return;
    bool rest = is_at_rest(workdir, &latest_held_us);
    workdir->board->identity = workdir->checkout.identity;
    workdir->board->latest_held_us = latest_held_us;
    workdir->board->committed = true;
    workdir->board->shape = record_shape(&workdir->checkout.scan.record);
    snprintf(workdir->board->live_pid_files, PATH_MAX, "%s",
             texts_join(&workdir->checkout.arena,
                        list_texts(&workdir->checkout.scan.live_pid_files), "\n"));
    workdir->board->quiet_until_us = rest ? clock_after_ms(QUIET_MS) : 0;
}

static bool is_needed(const struct policy *policy)
{
    return policy->isolation != POLICY_UNCONFINED && (*policy->checkouts || *policy->guarded);
}

int workdir_open(const struct policy *policy, int host_proc_fd, struct workdir **made,
                 struct execd_error *error)
{
    struct workdir *workdir = *made = is_needed(policy) ? malloc(sizeof(*workdir)) : NULL;

    if (!workdir)
        return is_needed(policy) ? error_no_memory(error) : 0;
    *workdir = (struct workdir){checkout_of(policy), .reported_us = clock_read_us(CLOCK_REALTIME),
                                .patience_ends_us = CLOCK_NEVER, .orphans_fd = -1};
    workdir->checkout.mounts = policy->isolation == POLICY_NAMESPACES;
    workdir->checkout.diversions.state_dir = policy->state_dir;
    workdir->checkout.host_proc_fd = host_proc_fd;
    workdir->checkout.events = &workdir->events;
    int rc = board_map(sizeof(struct board), (void **)&workdir->board,
                       (const void **)&workdir->published);
    if (rc < 0 || (rc = events_open(&workdir->events)) < 0)
        return error_system(error, rc, "cannot watch git's files");
    /* With no ticket to be had, a single job gets inotify only if it lasts until the first poll. */
    int ticket = policy->single_job ? lasting_take_ticket(policy->state_dir) : -1;
    if (!policy->single_job || ticket >= 0)
        events_arm(&workdir->events);
    io_close(&ticket);
    return 0;
}

int workdir_before_job(struct workdir *workdir, struct execd_error *error)
{
    int rc = workdir ? scan(workdir, SCAN_BEFORE_JOB, clock_after_ms(TURN_MS)) : 0;

    return rc < 0 ? checkout_explain(&workdir->checkout, rc, error) : 0;
}

static void note_failure(const struct checkout *checkout, int rc, struct arena *arena,
                         struct workdir_report *report)
{
    struct execd_error error;

    checkout_explain(checkout, rc, &error);
    list_add(
        arena, &report->notes,
        text_printf(arena, "%s; run `agent-sandbox held` before you run git here", error.message));
}

int workdir_after_job(struct workdir *workdir, uint64_t since_us, struct arena *arena,
                      struct workdir_report *report)
{
    if (!workdir || workdir->checkout.lock_fd < 0)
        return 0;
    int rc = scan(workdir, SCAN_AFTER_JOB, clock_after_ms(TURN_MS));
    for (size_t at = 0; at < workdir->notes.length; at += strlen(workdir->notes.data + at) + 1)
        list_add(arena, &report->notes, text_printf(arena, "%s", workdir->notes.data + at));
    if (rc != -ETIMEDOUT)
        buffer_free(&workdir->notes);
    if (rc < 0) {
        note_failure(&workdir->checkout, rc, arena, report);
        return rc;
    }
    checkout_report(&workdir->checkout, MIN(since_us, workdir->reported_us), arena, report);
    workdir->reported_us = clock_read_us(CLOCK_REALTIME);
    return 0;
}

static int open_lock(const struct policy *policy, uint64_t identity)
{
    char path[PATH_MAX + sizeof("/lock")];

    checkout_storage_path(policy->state_dir, identity, path);
    memcpy(path + strlen(path), "/lock", sizeof("/lock"));
    return path_open(AT_FDCWD, path, O_RDWR);
}

void workdir_count_orphans(struct workdir *workdir, bool any)
{
    if (!workdir || (any && workdir->orphans_fd >= 0))
        return;
    io_close(&workdir->orphans_fd);
    int fd = any ? open_lock(workdir->checkout.policy, workdir->checkout.identity) : -1;
    if (fd >= 0 && storage_header(fd).busy_us &&
        storage_lock(fd, STORAGE_JOBS, F_RDLCK, clock_after_ms(TURN_MS)) == 0)
        workdir->orphans_fd = io_take(&fd);
    io_close(&fd);
}

void workdir_tick(struct workdir *workdir)
{
    if (workdir && workdir->checkout.lock_fd >= 0 &&
        storage_header(workdir->checkout.lock_fd).busy_us)
        storage_set_alive(workdir->checkout.lock_fd);
}

int workdir_fd(const struct workdir *workdir)
{
    return workdir ? workdir->events.fd : -1;
}

bool workdir_react(struct workdir *workdir)
{
    struct events *events = &workdir->events;
    /* Before the events are taken, since a keeper looks at both in the other order. */
    uint64_t quiet_until_us = atomic_exchange(&workdir->board->quiet_until_us, 0);

    events_take(events);
    events_arm(events);
    if (!events->stirred && events->complete) {
        workdir->board->quiet_until_us = quiet_until_us;
        return false;
    }
    uint64_t start_us = clock_now_us(), rest_us = events->complete ? 0 : POLL_US;
    bool busy = workdir->checkout.lock_fd >= 0 && storage_header(workdir->checkout.lock_fd).busy_us;
    if (busy) {
        int rc = scan(workdir, SCAN_DURING_JOB, 0);

        /* A job that makes events without end gets a third of a core spent on them, and no more. */
        rest_us = rc == -ETIMEDOUT || workdir->checkout.scan.unfinished ? RETRY_US
                  : rc < 0 || !events->complete                         ? POLL_US
                                                                        : 0;
        rest_us = MAX(rest_us, MIN(2 * (clock_now_us() - start_us), POLL_US));
        events->stirred |= rc < 0;
    }
    if (rest_us)
        events_rest(events, rest_us);
    return busy;
}

struct policy_covers workdir_covers(const struct workdir *workdir)
{
    struct policy_covers covers = {.known = !workdir || workdir->scanned};

    if (workdir && workdir->scanned) {
        covers.items = workdir->checkout.scan.covers;
        covers.count = workdir->checkout.scan.cover_count;
    }
    return covers;
}

bool workdir_is_users(const struct workdir *workdir, const char *path)
{
    if (!workdir || workdir->checkout.lock_fd < 0 ||
        !storage_header(workdir->checkout.lock_fd).busy_us)
        return true;
    return workdir->scanned && texts_have(workdir->checkout.policy->guarded, path) &&
           !texts_have(workdir->checkout.scan.record.guarded.items, path);
}

int workdir_close(struct workdir *workdir)
{
    if (!workdir)
        return -1;
    checkout_detach(&workdir->checkout);
    return workdir->events.notify_fd;
}

int workdir_kept_fd(const struct workdir *workdir)
{
    return workdir ? workdir->events.notify_fd : -1;
}

const char *workdir_live_pid_files(const struct workdir *workdir)
{
    return workdir ? workdir->published->live_pid_files : "";
}

static bool is_quiet(const struct workdir *workdir)
{
    int waiting = 1;

    return workdir->events.notify_fd >= 0 &&
           ioctl(workdir->events.notify_fd, FIONREAD, &waiting) == 0 && !waiting &&
           clock_now_us() < workdir->published->quiet_until_us;
}

int workdir_job_begin(const struct workdir *workdir, struct workdir_job *job, bool asked,
                      uint64_t deadline_us, struct execd_error *error)
{
    if (!workdir)
        return 0;
    const struct board *board = workdir->published;
    uint64_t now_us = clock_read_us(CLOCK_REALTIME);

    job->since_us = asked ? job->since_us : now_us;
    bool fresh = job->follows_open && workdir->events.notify_fd < 0 && board->committed;
    if (!asked && !fresh && !is_quiet(workdir))
        return 1;
    /* The storage may have been made anew, which takes a scan. */
    if (asked || job->lock_fd < 0 || job->storage != (board->identity | 1)) {
        io_close(&job->lock_fd);
        job->lock_fd = open_lock(workdir->checkout.policy, board->identity);
        job->storage = board->identity | 1;
    }
    int rc = job->lock_fd < 0 ? job->lock_fd
                              : storage_lock(job->lock_fd, STORAGE_JOBS, F_RDLCK, deadline_us);
    if (rc == -ENOENT)
        return 1;
    struct storage_header header =
        rc < 0 ? (struct storage_header){0} : storage_header(job->lock_fd);
    /* Another sandbox may have covered a place, and counts on all jobs having that cover. */
    if (rc == 0 && header.shape != board->shape)
        rc = 1;
    else if (rc == 0 && !header.busy_us)
        rc = storage_set_busy(job->lock_fd, clock_read_us(CLOCK_REALTIME_COARSE));
    job->running = rc == 0;
    if (rc != 0 && job->lock_fd >= 0)
        storage_lock(job->lock_fd, STORAGE_JOBS, F_UNLCK, 0);
    if (rc >= 0)
        return rc;
    struct checkout checkout = checkout_of(workdir->checkout.policy);
    checkout_storage_path(checkout.policy->state_dir, board->identity, checkout.path);
    return checkout_explain(&checkout, rc, error);
}

static bool owes_no_scan(const struct workdir *workdir, int fd, uint64_t since_us)
{
    const struct board *board = workdir->published;

    return is_quiet(workdir) && board->latest_held_us < since_us &&
           storage_header(fd).shape == board->shape;
}

/* Returns whether no scan is owed after a job. The last of the jobs then takes their mark away. */
static bool conclude(const struct workdir *workdir, int fd, uint64_t since_us)
{
    /* The lock comes first, so that no job can start and end between the look and the mark. */
    bool alone = storage_lock(fd, STORAGE_JOBS, F_WRLCK, 0) == 0;
    bool quiet = owes_no_scan(workdir, fd, since_us);

    if (alone && quiet)
        storage_set_busy(fd, 0);
    if (alone)
        storage_lock(fd, STORAGE_JOBS, F_UNLCK, 0);
    return quiet;
}

bool workdir_is_prepared(const struct workdir *workdir)
{
    return workdir && workdir->checkout.lock_fd >= 0 &&
           owes_no_scan(workdir, workdir->checkout.lock_fd, CLOCK_NEVER);
}

bool workdir_conclude_job(const struct workdir *workdir, uint64_t since_us)
{
    return workdir && workdir->checkout.lock_fd >= 0 &&
           conclude(workdir, workdir->checkout.lock_fd, since_us);
}

bool workdir_job_end(const struct workdir *workdir, struct workdir_job *job, bool lingers)
{
    if (!job->running)
        return false;
    if (lingers)
        return !owes_no_scan(workdir, job->lock_fd, job->since_us);
    job->running = false;
    storage_lock(job->lock_fd, STORAGE_JOBS, F_UNLCK, 0);
    return !conclude(workdir, job->lock_fd, job->since_us);
}

bool workdir_holds_something(const char *state_dir, const char *workdir)
{
    char path[PATH_MAX];

    checkout_storage_path(state_dir, workdir ? disk_identity(AT_FDCWD, workdir) : 0, path);
    return storage_holds_something(path) || old_record_is_owed(state_dir);
}

void workdir_recover(const struct policy *policy, struct arena *arena,
                     struct workdir_report *report)
{
    struct checkout checkout = checkout_of(policy);
    int rc = is_needed(policy) ? checkout_attach(&checkout, false) : -ENOENT;

    if (rc == 0 && (rc = checkout_lock(&checkout, clock_after_ms(RECOVERY_PATIENCE_MS))) == 0) {
        uint64_t since_us = checkout.scan.busy_us ? checkout.scan.busy_us : CLOCK_NEVER;

        rc = checkout_scan(&checkout, SCAN_REVIEW, true);
        checkout_unlock(&checkout);
        for (size_t i = 0; i < checkout.scan.notes.count; i++)
            list_add(arena, &report->notes, text_printf(arena, "%s", checkout.scan.notes.items[i]));
        checkout_report(&checkout, since_us, arena, report);
    }
    if (rc < 0 && rc != -ENOENT)
        note_failure(&checkout, rc, arena, report);
    checkout_detach(&checkout);
    arena_free(&checkout.arena);
}
