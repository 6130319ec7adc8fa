/* Marks the nodes that inotify names. A directory's watch names its children; any other node's
 * stands for the node itself. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/message.h"
#include "sandbox/lasting.h"
#include "workdir/undo/mirror.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)

enum {
    MAX_NEW_NAMES = 1 << 18, /* between two looks; past that a walk is cheaper */
    MAX_READS = 64,          /* at once: more than the kernel's queue holds */
    LEFT_SHARE = 64,         /* so that those of all tickets fit in the quarter that is not ours */
};

struct watch_entry {
    int id; /* -1 once it has ended */
    struct node *node;
    struct watch_entry *next;
};

static int compare_ids(const void *left, const void *right)
{
    return ((const struct watch_entry *)left)->id - ((const struct watch_entry *)right)->id;
}

static struct watch_entry *find(struct mirror *mirror, int id)
{
    struct watch_entry **found = (struct watch_entry **)tfind(&(struct watch_entry){.id = id},
                                                              &mirror->watches, compare_ids);

    return found ? *found : NULL;
}

static void end(struct mirror *mirror, struct watch_entry *watch)
{
    tdelete(watch, &mirror->watches, compare_ids);
    watch->id = -1;
    mirror->watches_left++;
}

/* Another machine's changes make no events. */
static bool is_shared(int fd)
{
    static const uint32_t types[] = {NFS_SUPER_MAGIC,  FUSE_SUPER_MAGIC, V9FS_MAGIC,
                                     CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC};
    struct statfs disk;
    bool shared = fstatfs(fd, &disk) < 0;

    for (size_t i = 0; !shared && i < COUNT_OF(types); i++)
        shared = (uint32_t)disk.f_type == types[i];
    return shared;
}

void mirror_listen(struct mirror *mirror)
{
    struct buffer limit = {0};

    /* The user's editor needs watches too. */
    buffer_read_file(&limit, AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", 32);
    mirror->watches_left = mirror->most_watches = strtoul(buffer_string(&limit), NULL, 10) / 4 * 3;
    buffer_free(&limit);
    if (!is_shared(mirror->store->checkout.top_fd))
        mirror->events_fd = io_own(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
}

/* Watches count against the user's limit until the kernel has got to them, so many do not wait. */
void mirror_stop_listening(struct mirror *mirror)
{
    bool few = mirror->most_watches - mirror->watches_left <= mirror->most_watches / LEFT_SHARE;
    int ticket = few ? lasting_take_ticket(mirror->store->checkout.policy->state_dir) : -1;

    if (ticket >= 0)
        message_close_later((int[]){io_take(&mirror->events_fd), ticket}, 2);
}

void mirror_watch(struct mirror *mirror, struct node *node, int fd)
{
    if (mirror->events_fd < 0)
        return;
    bool may = mirror->watches_left || (node->watches && node->version.kind != VERSION_REBUILT);
    int id = !may || fchdir(fd) < 0 ? -1
                                    : inotify_add_watch(mirror->events_fd, ".",
                                                        NAME_EVENTS | IN_MODIFY | IN_ATTRIB |
                                                            IN_CLOSE_WRITE | IN_EXCL_UNLINK);
    /* One that cannot be entered is watched again when its mode changes. */
    if (id < 0 && may && (errno == EACCES || errno == ENOENT))
        return;
    struct watch_entry *watch = find(mirror, id);
    if (watch && watch->node == node)
        return;
    if (watch)
        end(mirror, watch);
    if (id >= 0 && (watch = malloc(sizeof(*watch))))
        *watch = (struct watch_entry){id, node, node->watches};
    if (!watch || !tsearch(watch, &mirror->watches, compare_ids)) {
        free(watch);
        node->blind = mirror->has_blind = true;
        return;
    }
    node->watches = watch;
    mirror->watches_left -= mirror->watches_left > 0;
}

void mirror_watch_diverted(struct mirror *mirror, struct node *node, const struct sight *sight)
{
    char folder[NAME_MAX + 1];

    snprintf(folder, sizeof(folder), "%.*s", (int)strcspn(sight->name, "/"), sight->name);
    int fd = path_open(sight->directory, folder, O_PATH | O_DIRECTORY);
    if (fd >= 0)
        mirror_watch(mirror, node, fd);
    io_close(&fd);
}

void mirror_unwatch(struct mirror *mirror, struct node *node)
{
    for (struct watch_entry *watch; (watch = node->watches); free(watch)) {
        if (watch->id >= 0 && mirror->events_fd >= 0)
            inotify_rm_watch(mirror->events_fd, watch->id);
        if (watch->id >= 0)
            end(mirror, watch);
        node->watches = watch->next;
    }
}

static void take_event(struct mirror *mirror, const struct inotify_event *event)
{
    struct watch_entry *watch = find(mirror, event->wd);
    bool moves = event->mask & NAME_EVENTS && event->mask & IN_ISDIR;
    size_t count = mirror->node_count;

    mirror->lost_track |= event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT);
    if (watch && event->mask & IN_IGNORED)
        end(mirror, watch);
    if (!watch || !event->len)
        return;
    struct node *node = watch->node;
    if (node->version.kind == VERSION_DIRECTORY)
        node = mirror->new_names < MAX_NEW_NAMES ? mirror_child(mirror, node, event->name) : NULL;
    mirror->new_names += mirror->node_count - count;
    if (node)
        mirror_mark(node, MARK_SELF | (moves ? MARK_WHOLE : 0));
    else
        mirror->lost_track = true;
}

void mirror_take_events(struct mirror *mirror)
{
    _Alignas(struct inotify_event) char events[64 << 10];
    ssize_t got;

    for (int reads = 0; mirror->events_fd >= 0 && reads < MAX_READS &&
                        (got = read(mirror->events_fd, events, sizeof(events))) > 0;
         reads++) {
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);

            take_event(mirror, event);
            at += sizeof(*event) + event->len;
        }
    }
}
