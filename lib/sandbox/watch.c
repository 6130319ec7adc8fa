#include "sandbox/watch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/board.h"
#include "base/io.h"
#include "policy/path.h"
#include "policy/stamp.h"
#include "sandbox/hardlinks.h"

#define UNSETTLED UINT64_C(2) /* a bit of a stamp */

enum {
    POLL_INTERVAL_NS = 20 * 1000 * 1000,
    EVENTS = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR,
};

struct slot {
    const char *path;
    bool rebuild, when_idle, denied, mount_point;
    bool edited; /* a change in place counts too */
    /* The supervisor's. */
    bool changed;
    uint64_t stamp;
    int fd; /* keeps the inode's number from being used again */
};

struct board {
    _Atomic uint64_t generation;
    _Atomic uint32_t ready; /* a futex */
    _Atomic bool quiet;     /* with no event waiting, nothing has changed */
    struct {
        _Atomic uint64_t stamp;
        _Atomic bool adopted;
    } slots[];
};

struct watch {
    struct arena arena;
    struct slot *slots;
    size_t count;
    int fd;
    bool notified; /* `fd` is inotify's, and not a timer */
    bool complete; /* every directory is watched */
    struct board *board;
    const struct board *published;
    struct board **earlier; /* which keepers from before a change of policy read */
    size_t earlier_count;
};

static int compare_slots(const void *left, const void *right)
{
    return strcmp(((const struct slot *)left)->path, ((const struct slot *)right)->path);
}

static void add_rule(struct watch *watch, const struct policy *policy,
                     const struct policy_grants *grants, const struct policy_rule *rule)
{
    struct slot slot = {rule->path, .when_idle = rule->when_idle};
    const char *in_tmp = text_after(rule->path, "/tmp/");

    /* A job in another view can remove the mount point. */
    if (rule->mounts && rule->kind <= POLICY_GRANT && in_tmp && !strchr(in_tmp, '/'))
        LIST_PUSH(&watch->arena, watch->slots, watch->count,
                  {path_join(&watch->arena, policy->tmp_dir, in_tmp), true, .mount_point = true});
    /* A command's right to execute is tied to an inode, mounted or not. */
    if (rule->fixed || rule->kind == POLICY_HOLLOW ||
        !(rule->mounts || (grants->command && rule->access & POLICY_EXECUTE)))
        return;
    if (rule->kind == POLICY_PRIVATE)
        slot.path = rule->source;
    slot.edited = rule->kind == POLICY_SETTINGS;
    slot.rebuild = rule->kind <= POLICY_PIN || slot.edited;
    slot.denied = rule->kind == POLICY_DENY;
    LIST_PUSH(&watch->arena, watch->slots, watch->count, slot);
}

static void collect_slots(struct watch *watch, const struct policy *policy)
{
    size_t count = 0;

    for (size_t i = 0; i < policy->grants_count; i++) {
        for (size_t j = 0; j < policy->grants[i].rule_count; j++)
            add_rule(watch, policy, &policy->grants[i], &policy->grants[i].rules[j]);
    }
    for (size_t i = 0; i < policy->command_count; i++) {
        if (policy->commands[i].executable)
            LIST_PUSH(&watch->arena, watch->slots, watch->count,
                      {.path = policy->commands[i].executable});
    }
    for (const char *const *path = policy->markers; *path; path++)
        LIST_PUSH(&watch->arena, watch->slots, watch->count,
                  {*path, .rebuild = true, .edited = path_means_entries(*path)});
    if (watch->slots)
        qsort(watch->slots, watch->count, sizeof(*watch->slots), compare_slots);
    for (size_t i = 0; watch->slots && i < watch->count; i++) {
        struct slot *slot = &watch->slots[i], *last = &watch->slots[count - !!count];

        if (count && compare_slots(last, slot) == 0) {
            last->rebuild |= slot->rebuild;
            last->when_idle |= slot->when_idle;
            last->denied |= slot->denied;
            last->edited |= slot->edited;
        } else {
            slot->fd = -1;
            watch->slots[count++] = *slot;
        }
    }
    watch->count = count;
}

/* Disposing of an inotify descriptor takes the kernel longer than a short job does, so a sandbox
 * for one job starts with a timer. So does one whose user has no inotify instance left. */
static int open_events(struct watch *watch, bool single_job)
{
    struct itimerspec interval = {{0, POLL_INTERVAL_NS}, {0, POLL_INTERVAL_NS}};

    watch->fd = single_job ? -1 : io_own(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    watch->notified = watch->fd >= 0;
    if (watch->notified)
        return 0;
    watch->fd = io_own(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    return watch->fd < 0                                        ? watch->fd
           : timerfd_settime(watch->fd, 0, &interval, NULL) < 0 ? -errno
                                                                : 0;
}

/* Watches the directories on the way to `path`, less those on the way to `previous`. Returns
 * whether all that exist are watched. */
static bool watch_way_to(const struct watch *watch, const char *path, const char *previous)
{
    char directory[PATH_MAX];
    bool complete = true;

    for (size_t length = 0; path[length]; length += 1 + strcspn(path + length + 1, "/")) {
        if (length + 1 >= sizeof(directory))
            return false;
        if (strncmp(previous, path, length + 1) == 0)
            continue;
        *(char *)mempcpy(directory, path, length + 1) = '\0';
        if (inotify_add_watch(watch->fd, directory, EVENTS) < 0)
            complete &= errno == ENOENT || errno == ENOTDIR;
    }
    return complete;
}

static void watch_directories(struct watch *watch)
{
    watch->complete = watch->notified;
    for (size_t i = 0; watch->notified && i < watch->count; i++) {
        const struct slot *slot = &watch->slots[i];

        watch->complete &= watch_way_to(watch, slot->path, i ? slot[-1].path : "");
        if (slot->edited &&
            inotify_add_watch(watch->fd, slot->path, IN_MODIFY | IN_MASK_ADD | IN_DONT_FOLLOW) < 0)
            watch->complete &= path_is_missing(-errno);
    }
}

bool watch_closely(struct watch *watch)
{
    int fd = watch->notified ? -1 : io_own(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));

    if (fd < 0)
        return false;
    watch->fd = fd;
    watch->notified = true;
    watch_directories(watch);
    return true;
}

/* A denied file can lose its cover and keep its inode, if it is linked back into place. An
 * installer goes on filling the directories that it has made, so these change once more when they
 * settle. */
static uint64_t stamp_slot(const struct slot *slot, const struct stat *status)
{
    uint64_t stamp = stamp_of(status, slot->edited || (slot->denied && !S_ISDIR(status->st_mode)));

    if (!path_means_entries(slot->path))
        return stamp;
    return hardlinks_is_settled(status) ? stamp & ~UNSETTLED : stamp | UNSETTLED;
}

static uint64_t stamp_now(const struct slot *slot)
{
    struct stat status;

    return lstat(slot->path, &status) < 0 ? STAMP_ABSENT : stamp_slot(slot, &status);
}

static int hold(struct slot *slot)
{
    int fd = io_own(open(slot->path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (fd < 0 && !path_is_missing(fd))
        return fd;
    io_close(&slot->fd);
    slot->fd = fd;
    slot->stamp = fd >= 0 && fstat(fd, &status) == 0 ? stamp_slot(slot, &status) : STAMP_ABSENT;
    return 0;
}

static int map_board(struct watch *watch)
{
    return board_map(sizeof(struct board) + watch->count * sizeof(watch->board->slots[0]),
                     (void **)&watch->board, (const void **)&watch->published);
}

int watch_create(const struct policy *policy, struct watch **made)
{
    struct watch *watch = *made = calloc(1, sizeof(*watch));

    if (!watch)
        return -ENOMEM;
    collect_slots(watch, policy);
    int rc = watch->arena.failed ? -ENOMEM : map_board(watch);
    if (rc < 0 || (rc = open_events(watch, policy->single_job)) < 0)
        return rc;
    watch_directories(watch);
    for (size_t i = 0; rc == 0 && i < watch->count; i++) {
        rc = hold(&watch->slots[i]);
        watch->board->slots[i].adopted = watch->slots[i].stamp != STAMP_ABSENT;
    }
    watch_commit(watch, false);
    return rc;
}

static const struct slot *find(const struct watch *watch, const char *path)
{
    if (!watch || !watch->slots)
        return NULL;
    return bsearch(&(struct slot){.path = path}, watch->slots, watch->count, sizeof(struct slot),
                   compare_slots);
}

int watch_amend(struct watch *watch, const struct policy *policy)
{
    struct watch old = *watch;

    watch->slots = NULL;
    watch->count = 0;
    for (size_t i = 0; i < old.count; i++)
        LIST_PUSH(&watch->arena, watch->slots, watch->count, old.slots[i]);
    collect_slots(watch, policy);
    LIST_PUSH(&watch->arena, watch->earlier, watch->earlier_count, old.board);
    int rc = watch->arena.failed ? -ENOMEM : map_board(watch);
    if (rc < 0) {
        old.arena = watch->arena;
        *watch = old;
        return rc;
    }
    old.board->quiet = false;
    watch->board->ready = true;
    watch_directories(watch);
    for (size_t i = 0; i < watch->count; i++) {
        struct slot *slot = &watch->slots[i];
        const struct slot *known = find(&old, slot->path);

        if (known) {
            slot->fd = known->fd;
            slot->stamp = known->stamp;
            slot->changed = known->changed;
        } else if (rc == 0) {
            rc = hold(slot);
        }
        watch->board->slots[i].stamp =
            known ? old.board->slots[known - old.slots].stamp : slot->stamp;
        watch->board->slots[i].adopted =
            known ? old.board->slots[known - old.slots].adopted : slot->stamp != STAMP_ABSENT;
    }
    return rc;
}

static bool concerns_us(const struct watch *watch, const struct inotify_event *event)
{
    for (size_t i = 0; event->len && i < watch->count; i++) {
        if (strstr(watch->slots[i].path, event->name))
            return true;
    }
    return !event->len;
}

static bool drain_events(struct watch *watch)
{
    _Alignas(struct inotify_event) char events[4096];
    bool found = false;
    ssize_t got;

    /* Bounded, since a job can make events as fast as they are read. */
    for (int round = 0; round < 16 && (got = read(watch->fd, events, sizeof(events))) > 0;
         round++) {
        for (const struct inotify_event *event = (void *)events;
             watch->notified && !found && (char *)event < events + got;
             event = (void *)((char *)(event + 1) + event->len))
            found = concerns_us(watch, event);
    }
    return found;
}

/* A build makes many files in the directories that we watch, and few have a name of ours. */
bool watch_dismiss_events(struct watch *watch)
{
    bool quiet = atomic_exchange(&watch->board->quiet, false);

    if (drain_events(watch)) {
        watch_directories(watch);
        return false;
    }
    for (const struct slot *slot = watch->slots; quiet && slot < watch->slots + watch->count;
         slot++)
        quiet = !path_means_entries(slot->path) || stamp_now(slot) == slot->stamp;
    watch->board->quiet = quiet;
    return quiet;
}

static int look_at(struct watch *watch, size_t index, sandbox_owner_fn *is_users, void *context)
{
    struct slot *slot = &watch->slots[index];
    _Atomic bool *adopted = &watch->board->slots[index].adopted;
    int rc = 0;

    if (stamp_now(slot) != slot->stamp && (rc = hold(slot)) == 0)
        slot->changed |= *adopted || !slot->when_idle;
    /* What appears during a job is that job's: it is vetted, and no mount blesses it. */
    if (slot->stamp == STAMP_ABSENT) {
        *adopted = false;
    } else if (!*adopted && (!slot->when_idle || is_users(context, slot->path))) {
        *adopted = true;
        slot->changed = true;
    }
    return rc;
}

int watch_look(struct watch *watch, sandbox_owner_fn *is_users, void *context,
               struct watch_news *news)
{
    int rc = 0;

    watch->board->quiet = false;
    if (drain_events(watch))
        watch_directories(watch);
    *news = (struct watch_news){0};
    for (size_t i = 0; rc == 0 && i < watch->count; i++) {
        rc = look_at(watch, i, is_users, context);
        news->changed |= watch->slots[i].changed;
        news->rebuild |= watch->slots[i].changed && watch->slots[i].rebuild;
    }
    return rc;
}

void watch_commit(struct watch *watch, bool rebuilt)
{
    bool quiet = watch->complete;

    if (rebuilt)
        watch_announce_views(watch);
    for (size_t i = 0; i < watch->count; i++) {
        struct slot *slot = &watch->slots[i];

        slot->changed = false;
        watch->board->slots[i].stamp = slot->stamp;
        quiet &= !(path_means_entries(slot->path) && slot->stamp & UNSETTLED);
    }
    watch->board->quiet = quiet;
}

void watch_announce_views(struct watch *watch)
{
    watch->board->generation++;
    for (size_t i = 0; i < watch->earlier_count; i++)
        watch->earlier[i]->generation++;
}

void watch_accept_mount_points(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        struct slot *slot = &watch->slots[i];

        if (slot->mount_point && slot->stamp == STAMP_ABSENT && hold(slot) == 0) {
            watch->board->slots[i].stamp = slot->stamp;
            watch->board->slots[i].adopted = slot->stamp != STAMP_ABSENT;
        }
    }
}

void watch_announce_ready(struct watch *watch)
{
    watch->board->ready = true;
    syscall(SYS_futex, &watch->board->ready, FUTEX_WAKE, INT_MAX);
}

void watch_await_ready(const struct watch *watch)
{
    while (!watch->published->ready)
        syscall(SYS_futex, &watch->published->ready, FUTEX_WAIT, 0, NULL);
}

bool watch_has_changed(const struct watch *watch, const char *path)
{
    const struct slot *slot = find(watch, path);

    return slot && slot->changed;
}

bool watch_is_outdated(const struct watch *watch, const char *path)
{
    const struct slot *slot = find(watch, path);

    return slot && (slot->stamp == STAMP_ABSENT || stamp_now(slot) != slot->stamp);
}

bool watch_is_adopted(const struct watch *watch, const char *path)
{
    const struct slot *slot = find(watch, path);

    return slot && watch->published->slots[slot - watch->slots].adopted;
}

int watch_fd(const struct watch *watch)
{
    return watch ? watch->fd : -1;
}

bool watch_is_notified(const struct watch *watch)
{
    return watch && watch->notified;
}

static bool is_quiet(const struct watch *watch)
{
    int waiting = 1;

    /* In this order: the supervisor stops being quiet before it takes the events away. */
    return watch->notified && ioctl(watch->fd, FIONREAD, &waiting) == 0 && !waiting &&
           watch->published->quiet;
}

bool watch_is_stale(const struct watch *watch)
{
    if (!watch || is_quiet(watch))
        return false;
    for (size_t i = 0; i < watch->count; i++) {
        if (stamp_now(&watch->slots[i]) != watch->published->slots[i].stamp)
            return true;
    }
    return false;
}

uint64_t watch_generation(const struct watch *watch)
{
    return watch ? watch->published->generation : 0;
}
