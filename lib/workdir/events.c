#include "workdir/events.h"

#include <errno.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/hash.h"
#include "policy/path.h"

enum {
    NAME_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF,
    CONTENT_EVENTS = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE,
    MAX_READS = 16, /* a job can make events as fast as they are read */
};

/* A watch, by its descriptor; or a name, by its hash. */
struct item {
    uint64_t key;
    unsigned round, interests;
    unsigned saves; /* 0 if unknown, 1 for none, 2 for one save, more for anything else */
};

static int compare_items(const void *left, const void *right)
{
    uint64_t a = ((const struct item *)left)->key, b = ((const struct item *)right)->key;

    return (a > b) - (a < b);
}

static struct item *find(void *const *tree, uint64_t key)
{
    struct item *const *found = tfind(&(struct item){.key = key}, tree, compare_items);

    return found ? *found : NULL;
}

static struct item *add(struct events *events, void **tree, uint64_t key)
{
    struct item *item = find(tree, key);

    if (!item && (item = calloc(1, sizeof(*item)))) {
        item->key = key;
        if (!tsearch(item, tree, compare_items)) {
            free(item);
            item = NULL;
        }
    }
    events->complete &= item != NULL;
    return item;
}

static int listen_to(const struct events *events, int operation, int fd, uint32_t wanted)
{
    return epoll_ctl(events->fd, operation, fd, &(struct epoll_event){wanted, {0}}) < 0 ? -errno
                                                                                        : 0;
}

int events_open(struct events *events)
{
    *events = (struct events){.notify_fd = -1, .timer_fd = -1};
    if ((events->fd = io_own(epoll_create1(EPOLL_CLOEXEC))) < 0)
        return events->fd;
    events->timer_fd = io_own(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    return events->timer_fd < 0 ? events->timer_fd
                                : listen_to(events, EPOLL_CTL_ADD, events->timer_fd, EPOLLIN);
}

void events_arm(struct events *events)
{
    if (events->notify_fd >= 0)
        return;
    events->notify_fd = io_own(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (events->notify_fd >= 0 && listen_to(events, EPOLL_CTL_ADD, events->notify_fd, EPOLLIN) < 0)
        io_close(&events->notify_fd);
    events->stirred = true;
}

void events_rest(struct events *events, uint64_t us)
{
    struct itimerspec once = {
        .it_value = {(time_t)(us / 1000000), (long)(us % 1000000 * 1000 + 1)}};

    if (timerfd_settime(events->timer_fd, 0, &once, NULL) == 0 && events->notify_fd >= 0)
        events->resting = listen_to(events, EPOLL_CTL_MOD, events->notify_fd, 0) == 0;
}

static void count_save(struct events *events, struct item *watch, const struct inotify_event *event)
{
    if (event->mask & IN_MOVED_FROM && fnmatch("*.lock", event->name, 0) == 0)
        events->lock_cookie = event->cookie;
    if (watch->saves && texts_have(WORDS("config", "config.worktree"), event->name) &&
        !(event->mask & IN_ATTRIB))
        watch->saves += event->mask & IN_MOVED_TO && event->cookie != events->lock_cookie ? 1 : 2;
}

static void set_saves(const void *node, VISIT visit, void *saves)
{
    (void)visit;
    (*(struct item *const *)node)->saves = *(const unsigned *)saves;
}

static bool matters(struct events *events, const struct inotify_event *event)
{
    struct item *watch = find(&events->watches, (uint64_t)event->wd);

    if (event->mask & IN_Q_OVERFLOW)
        twalk_r(events->watches, set_saves, &(unsigned){0});
    if (!watch || !event->len)
        return watch || event->mask & IN_Q_OVERFLOW;
    if (watch->interests & EVENTS_SAVES)
        count_save(events, watch, event);
    return watch->interests & EVENTS_ALL ||
           (watch->interests & EVENTS_DIRECTORIES && event->mask & IN_ISDIR) ||
           find(&events->names, hash_text(HASH_START, event->name));
}

/* Returns whether none is left. */
static bool read_events(struct events *events)
{
    _Alignas(struct inotify_event) char bytes[4096];

    for (int round = 0; round < MAX_READS; round++) {
        ssize_t got = events->notify_fd < 0 ? 0 : read(events->notify_fd, bytes, sizeof(bytes));

        if (got <= 0)
            return true;
        for (const struct inotify_event *event = (void *)bytes; (char *)event < bytes + got;
             event = (void *)((char *)(event + 1) + event->len))
            events->stirred |= matters(events, event);
    }
    return false;
}

bool events_take(struct events *events)
{
    uint64_t ticks;

    if (read(events->timer_fd, &ticks, sizeof(ticks)) > 0 && events->resting)
        events->resting = listen_to(events, EPOLL_CTL_MOD, events->notify_fd, EPOLLIN) < 0;
    read_events(events);
    return events->stirred;
}

void events_begin(struct events *events)
{
    if (!events)
        return;
    read_events(events);
    events->stirred = false;
    events->complete = events->notify_fd >= 0;
    events->round++;
}

static struct item *watch(struct events *events, const char *path, unsigned interests)
{
    uint32_t mask = NAME_EVENTS | (interests & (EVENTS_ALL | EVENTS_SAVES) ? CONTENT_EVENTS : 0) |
                    (interests & EVENTS_REMOVAL ? IN_ATTRIB : 0);

    if (!events || events->notify_fd < 0)
        return NULL;
    int wd = inotify_add_watch(events->notify_fd, path, mask | IN_MASK_ADD | IN_DONT_FOLLOW);
    if (wd < 0) {
        events->complete &= errno == ENOENT || errno == ENOTDIR;
        return NULL;
    }
    struct item *item = add(events, &events->watches, (uint64_t)wd);
    if (item) {
        item->interests = (item->round == events->round ? item->interests : 0) | interests;
        item->round = events->round;
    }
    return item;
}

void events_watch(struct events *events, const char *path, unsigned interests)
{
    watch(events, path, interests);
}

void events_expect(struct events *events, const char *name)
{
    struct item *item = events && events->notify_fd >= 0
                            ? add(events, &events->names, hash_text(HASH_START, name))
                            : NULL;

    if (item)
        item->round = events->round;
}

struct sweep {
    unsigned round;
    struct buffer stale;
};

static void collect_stale(const void *node, VISIT visit, void *context)
{
    const struct item *item = *(struct item *const *)node;
    struct sweep *sweep = context;

    if ((visit == postorder || visit == leaf) && item->round != sweep->round)
        buffer_append(&sweep->stale, &item->key, sizeof(item->key));
}

static void release_stale(struct events *events, void **tree)
{
    struct sweep sweep = {.round = events->round};

    twalk_r(*tree, collect_stale, &sweep);
    for (size_t i = 0; i < sweep.stale.length / sizeof(uint64_t); i++) {
        struct item *item = find(tree, ((const uint64_t *)sweep.stale.data)[i]);

        if (item && tree == &events->watches)
            inotify_rm_watch(events->notify_fd, (int)item->key);
        if (item)
            tdelete(item, tree, compare_items);
        free(item);
    }
    buffer_free(&sweep.stale);
}

void events_end(struct events *events)
{
    if (events) {
        release_stale(events, &events->watches);
        release_stale(events, &events->names);
    }
}

bool events_saw_one_save(struct events *events, const char *directory)
{
    const struct item *item = watch(events, directory, EVENTS_SAVES);

    return item && read_events(events) && item->saves == 2;
}

void events_forget_saves(struct events *events, const char *directory)
{
    struct item *item = watch(events, directory, EVENTS_SAVES);

    if (item)
        item->saves = 1;
}

void events_skip(struct events *events)
{
    read_events(events);
    twalk_r(events->watches, set_saves, &(unsigned){1});
}
