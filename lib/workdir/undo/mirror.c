#include "workdir/undo/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/stamp.h"

enum {
    FIRST_BUCKETS = 1024,
    REBUILT_LEVELS = 3, /* of directories in one that is left out, in which a change is noticed */
    LISTING_BYTES = 32 << 10,
    PACK_BYTES = 1 << 20,
    PROGRESS_FILES = 256,
    NODES_WORTH_BYTES = 4096, /* reading so much costs as much as opening one more file */
};

/* ---- Nodes ---- */

static struct node **bucket_of(const struct mirror *mirror, const struct node *parent,
                               const char *name)
{
    uint64_t hash = hash_text(HASH_START ^ (uintptr_t)parent, name);

    return &mirror->buckets[(hash ^ hash >> 32) & (mirror->bucket_count - 1)];
}

void mirror_reserve(struct mirror *mirror, size_t node_count)
{
    struct node **old = mirror->buckets;
    size_t old_count = mirror->bucket_count, count = MAX(old_count, FIRST_BUCKETS);

    while (count < node_count)
        count *= 2;
    struct node **buckets = (struct node **)calloc(count, sizeof(void *));

    if (!buckets)
        return;
    mirror->buckets = buckets;
    mirror->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct node *node = old[i], *next; node; node = next) {
            struct node **bucket = bucket_of(mirror, node->parent, node->name);

            next = node->chain;
            node->chain = *bucket;
            *bucket = node;
        }
    }
    free((void *)old);
}

struct node *mirror_child(struct mirror *mirror, struct node *parent, const char *name)
{
    if (mirror->node_count >= mirror->bucket_count)
        mirror_reserve(mirror, mirror->node_count * 4);
    struct node **bucket = bucket_of(mirror, parent, name), *node = *bucket;
    while (node && (node->parent != parent || strcmp(node->name, name) != 0))
        node = node->chain;
    if (node || !(node = malloc(sizeof(*node) + strlen(name) + 1)))
        return node;
    *node = (struct node){parent, .sibling = parent->children, .chain = *bucket};
    memcpy(node->name, name, strlen(name) + 1);
    mirror->node_count++;
    return *bucket = parent->children = node;
}

/* `*place` is a node with no children, in its parent's list. */
static void drop(struct mirror *mirror, struct node **place)
{
    struct node *node = *place, **link = bucket_of(mirror, node->parent, node->name);

    while (*link != node)
        link = &(*link)->chain;
    *link = node->chain;
    *place = node->sibling;
    mirror_unwatch(mirror, node);
    mirror->node_count--;
    free(node);
}

void mirror_mark(struct node *node, unsigned marks)
{
    node->marks |= (uint8_t)marks;
    while ((node = node->parent) && !(node->marks & MARK_BELOW))
        node->marks |= MARK_BELOW;
}

struct node *mirror_next(const struct node *node)
{
    if (node->children)
        return node->children;
    while (node && !node->sibling)
        node = node->parent;
    return node ? node->sibling : NULL;
}

int mirror_open(struct mirror *mirror, struct undo_store *store, struct arena *arena)
{
    *mirror = (struct mirror){store, version_hidden_paths(arena, store->checkout.policy),
                              calloc(1, sizeof(struct node) + 1), .events_fd = -1};
    mirror->repository = repository_outside(arena, store->checkout.policy);
    mirror_reserve(mirror, 0);
    if (!mirror->top || !mirror->buckets || arena->failed)
        return -ENOMEM;
    mirror->top->version.kind = VERSION_DIRECTORY;
    mirror->lost_track = true;
    return 0;
}

void mirror_close(struct mirror *mirror)
{
    io_close(&mirror->events_fd);
    for (size_t i = 0; i < mirror->bucket_count; i++) {
        for (struct node *node = mirror->buckets[i], *next; node; node = next) {
            next = node->chain;
            mirror_unwatch(mirror, node);
            free(node);
        }
    }
    if (mirror->top)
        mirror_unwatch(mirror, mirror->top);
    free(mirror->top);
    free((void *)mirror->buckets);
    buffer_free(&mirror->path);
    buffer_free(&mirror->log);
    buffer_free(&mirror->linked_inodes);
    *mirror = (struct mirror){.events_fd = -1};
}

/* ---- Looking ---- */

static void fail(struct mirror *mirror, int rc)
{
    if (!mirror->failure && (path_has_failed(rc) || rc == -ENOSPC || rc == -EDQUOT ||
                             rc == -ETIMEDOUT || rc == -EROFS || rc == -EPROTO || rc == -EFBIG))
        mirror->failure = rc;
}

/* Adds the node's name to the path, and returns the length to go back to. */
static size_t enter(struct mirror *mirror, const struct node *node)
{
    size_t length = mirror->path.length;

    if (length)
        buffer_append_byte(&mirror->path, '/');
    buffer_append_string(&mirror->path, node->name);
    return length;
}

static void set_version(struct mirror *mirror, struct node *node, struct version version)
{
    if (version_is_same(&node->version, &version))
        return;
    if (mirror->deltas) {
        struct delta delta = {text_printf(mirror->arena, "%s", buffer_string(&mirror->path)),
                              node->version, version};

        delta.before.settled =
            mirror->calm_look >= MAX(node->version.kind ? node->look : mirror->looks - 1, 1);
        LIST_PUSH(mirror->arena, mirror->deltas->items, mirror->deltas->count, delta);
    }
    node->version = version;
    node->look = mirror->looks;
    mirror->unsaved++;
    mirror_log(mirror, node);
}

static void clear(struct mirror *mirror, struct node *node)
{
    while (node->children) {
        size_t length = enter(mirror, node->children);

        clear(mirror, node->children);
        set_version(mirror, node->children, (struct version){0});
        drop(mirror, &node->children);
        mirror->path.length = length;
    }
}

/* The entries of a directory, as struct dirent64. */
static int list(int fd, struct buffer *entries)
{
    ssize_t got = 1;

    while (got > 0 && buffer_reserve(entries, LISTING_BYTES) &&
           (got = getdents64(fd, entries->data + entries->length, LISTING_BYTES)) > 0)
        entries->length += (size_t)got;
    return entries->failed ? -ENOMEM : got < 0 ? -errno : 0;
}

static const struct dirent64 *next_entry(const struct buffer *entries, size_t *at)
{
    while (*at < entries->length) {
        const struct dirent64 *entry = (const void *)(entries->data + *at);

        *at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    }
    return NULL;
}

/* Watches the upper directories of one that is left out, and returns a stamp of them. */
static uint64_t survey(struct mirror *mirror, struct node *node, int parent, const char *name,
                       int levels)
{
    int fd = path_open(parent, name, O_RDONLY | O_DIRECTORY);
    struct buffer entries = {0};
    struct stat status;
    size_t at = 0;

    if (fd < 0)
        return 0;
    mirror_watch(mirror, node, fd);
    uint64_t stamp = fstat(fd, &status) < 0 ? 0 : stamp_of(&status, true);
    if (levels > 1)
        list(fd, &entries);
    for (const struct dirent64 *entry; (entry = next_entry(&entries, &at));) {
        if (entry->d_type == DT_DIR)
            stamp += survey(mirror, node, fd, entry->d_name, levels - 1);
    }
    buffer_free(&entries);
    close(fd);
    return stamp;
}

static void visit_rebuilt(struct mirror *mirror, struct node *node, int parent, unsigned marks)
{
    uint64_t stamp = marks & MARK_WHOLE || node->version.kind != VERSION_REBUILT
                         ? survey(mirror, node, parent, node->name, REBUILT_LEVELS)
                         : node->stamp;

    if (stamp != node->stamp || marks & MARK_SELF || node->version.kind != VERSION_REBUILT)
        set_version(mirror, node, version_left_out(VERSION_REBUILT, clock_read_us(CLOCK_REALTIME)));
    node->stamp = stamp;
}

static void visit_children(struct mirror *mirror, struct node *node, int fd, bool whole, int depth);

/* One that has files in the history stays in it, whatever sign a job puts there. */
static bool is_rebuilt(struct mirror *mirror, const struct node *node, const struct sight *sight)
{
    if (node->version.kind == VERSION_REBUILT && mirror->deltas &&
        node->inode == sight->status.st_ino && !(node->marks & MARK_WHOLE))
        return true;
    for (const struct node *child = node->children; child; child = child->sibling) {
        if (child->version.kind)
            return false;
    }
    return version_is_rebuilt(sight->directory, node->name, buffer_string(&mirror->path));
}

static void visit_directory(struct mirror *mirror, struct node *node, const struct sight *sight,
                            bool whole, int depth)
{
    struct version version = {.mode = (uint16_t)(sight->status.st_mode & 07777),
                              .kind = VERSION_DIRECTORY};
    unsigned marks = node->marks | (whole ? MARK_WHOLE : 0);

    if (is_rebuilt(mirror, node, sight)) {
        clear(mirror, node);
        visit_rebuilt(mirror, node, sight->directory, marks);
        return;
    }
    /* What was left out has no earlier version, so the job has not added it. */
    struct deltas *deltas = mirror->deltas;
    bool unknown = version_why_left_out(&node->version) && node->inode == sight->status.st_ino;
    whole = marks & MARK_WHOLE || !version_is_same(&node->version, &version);
    if (node->version.kind != VERSION_DIRECTORY)
        node->stamp = STAMP_UNSURE;
    int fd = depth >= MIRROR_MAX_DEPTH || mirror->path.length > PATH_MAX / 2
                 ? -ENAMETOOLONG
                 : path_open(sight->directory, node->name, O_RDONLY | O_DIRECTORY);
    fail(mirror, fd);
    if (fd < 0 && !node->children)
        version = version_left_out(VERSION_UNSAVED, stamp_of(&sight->status, true));
    set_version(mirror, node, version);
    mirror->deltas = unknown ? NULL : deltas;
    if (fd >= 0)
        visit_children(mirror, node, fd, whole, depth + 1);
    mirror->deltas = deltas;
    io_close(&fd);
}

/* Git touches a pack whenever it wants one of the objects in it. */
static bool is_known_pack(struct mirror *mirror, const struct node *node, const struct stat *status)
{
    const struct undo_store_object *object =
        status->st_size > PACK_BYTES && node->inode == status->st_ino &&
                node->version.mode == (status->st_mode & 07555) &&
                version_is_git_object(buffer_string(&mirror->path)) &&
                undo_store_lock(mirror->store) == 0
            ? undo_store_find(mirror->store, node->version.hash)
            : NULL;

    return object && object->size == (uint64_t)status->st_size && !(status->st_mode & 0222);
}

static void visit_file(struct mirror *mirror, struct node *node, const struct sight *sight)
{
    const struct stat *status = &sight->status;
    uint64_t stamp = status->st_mode ? stamp_settled(status) : STAMP_ABSENT;
    struct version version = node->version;

    clear(mirror, node);
    if (sight->diverted)
        mirror_watch_diverted(mirror, node, sight);
    else
        mirror_unwatch(mirror, node);
    if (stamp == node->stamp && stamp != STAMP_UNSURE && !(node->marks & MARK_SELF) &&
        !node->version.kind == !status->st_mode)
        return;
    int rc = is_known_pack(mirror, node, status)
                 ? 0
                 : version_take(mirror->store, sight, buffer_string(&mirror->path), &version);
    /* What had no room waits until there is some. */
    bool starved = rc < 0 && rc == mirror->store->shortage;
    fail(mirror, starved ? 0 : rc);
    /* No event comes for a file's other names. */
    if ((node->linked || status->st_nlink > 1) && !version_is_same(&node->version, &version)) {
        buffer_append(&mirror->linked_inodes, &node->inode, sizeof(node->inode));
        buffer_append(&mirror->linked_inodes, &(uint64_t){status->st_ino}, sizeof(uint64_t));
    }
    struct deltas *deltas = mirror->deltas;
    if (node->version.kind == VERSION_UNSAVED && stamp == node->stamp && stamp != STAMP_UNSURE)
        mirror->deltas = NULL; /* it is saved at last, and has not changed */
    set_version(mirror, node, version);
    mirror->deltas = deltas;
    mirror->unsaved += 1 + (uint64_t)status->st_size / NODES_WORTH_BYTES;
    node->stamp = rc < 0 && !starved ? STAMP_UNSURE : stamp;
    node->linked = status->st_nlink > 1;
    if (mirror->progress && ++mirror->files % PROGRESS_FILES == 0)
        mirror->stopped = !mirror->progress(mirror->context, mirror->files, mirror->store->bytes);
}

static void visit(struct mirror *mirror, struct node *node, int parent, bool whole, int depth)
{
    struct sight sight = {0};
    size_t length = enter(mirror, node);
    const char *path = buffer_string(&mirror->path);
    bool gone = (whole && !(node->marks & MARK_LISTED)) ||
                version_is_hidden(mirror->hidden, path) ||
                (*path == '/' && !repository_covers(&mirror->repository, path));
    int rc = gone ? 0 : version_look(parent, node->name, &sight);

    if (rc == 0 && S_ISDIR(sight.status.st_mode))
        visit_directory(mirror, node, &sight, whole, depth);
    else if (rc == 0)
        visit_file(mirror, node, &sight);
    if (rc == 0)
        node->inode = sight.status.st_ino;
    fail(mirror, rc);
    node->marks = 0;
    mirror->path.length = length;
}

/* Marks the children that are there, and makes the new ones. Returns 0 or -errno. */
static int mark_listed(struct mirror *mirror, struct node *node, int fd, uint64_t stamp)
{
    struct buffer entries = {0};
    bool known = stamp != STAMP_UNSURE && stamp == node->stamp;
    int rc = known ? 0 : list(fd, &entries);
    size_t at = 0;

    for (struct node *child = node->children; known && child; child = child->sibling)
        child->marks |= MARK_LISTED;
    for (const struct dirent64 *entry; (entry = next_entry(&entries, &at));) {
        struct node *child = mirror_child(mirror, node, entry->d_name);

        if (child)
            child->marks |= MARK_LISTED;
        else
            rc = -ENOMEM;
    }
    buffer_free(&entries);
    return rc;
}

/* A directory has a stamp only while its children are all that it held at that stamp. */
static void visit_children(struct mirror *mirror, struct node *node, int fd, bool whole, int depth)
{
    struct stat status;

    if (whole) {
        mirror_watch(mirror, node, fd);
        uint64_t stamp =
            mirror->events_fd < 0 || fstat(fd, &status) < 0 ? STAMP_UNSURE : stamp_settled(&status);
        int rc = mark_listed(mirror, node, fd, stamp);
        fail(mirror, rc);
        whole = rc == 0 || rc == -ENOENT;
        node->stamp = rc < 0 ? STAMP_UNSURE : stamp;
    }
    for (struct node **place = &node->children; *place;) {
        if (!mirror->stopped && (whole || (*place)->marks))
            visit(mirror, *place, fd, whole, depth);
        if ((*place)->version.kind) {
            place = &(*place)->sibling;
            continue;
        }
        drop(mirror, place);
        node->stamp = STAMP_UNSURE;
    }
}

static void visit_top(struct mirror *mirror)
{
    bool whole = mirror->lost_track;

    if (!whole && !mirror->top->marks)
        return;
    int fd = path_open(mirror->store->checkout.top_fd, ".", O_RDONLY | O_DIRECTORY);
    mirror->lost_track = false;
    if (whole && mirror->repository.covered) {
        struct node *repository = mirror_child(mirror, mirror->top, mirror->repository.common);

        if (repository)
            repository->marks |= MARK_LISTED;
        else
            fail(mirror, -ENOMEM);
    }
    mirror->top->marks = 0;
    if (fd >= 0)
        visit_children(mirror, mirror->top, fd, whole, 0);
    else
        mirror->failure = fd;
    io_close(&fd);
}

static int compare_inodes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void mark_other_names(struct mirror *mirror)
{
    size_t count = mirror->linked_inodes.length / sizeof(uint64_t);
    void *inodes = mirror->linked_inodes.data;

    qsort(inodes, count, sizeof(uint64_t), compare_inodes);
    for (struct node *node = mirror->top; node; node = mirror_next(node)) {
        if (node->version.kind == VERSION_FILE && node->look != mirror->looks &&
            bsearch(&node->inode, inodes, count, sizeof(uint64_t), compare_inodes))
            mirror_mark(node, MARK_SELF);
    }
}

/* Another sandbox has pruned the store by a mirror of its own, or there is room again. */
static void mark_the_missing(struct mirror *mirror)
{
    for (struct node *node = mirror->top; node; node = mirror_next(node)) {
        if (node->version.kind == VERSION_UNSAVED ||
            (version_has_data(&node->version) &&
             !undo_store_find(mirror->store, node->version.hash)))
            mirror_mark(node, MARK_SELF);
    }
    mirror->prunings = mirror->store->head.prunings;
}

static void mark_the_blind(struct mirror *mirror)
{
    mirror->has_blind = false;
    mirror->lost_track |= mirror->top->blind;
    for (struct node *node = mirror->top; node; node = mirror_next(node)) {
        if (node->blind)
            mirror_mark(node, MARK_WHOLE);
        node->blind = false;
    }
}

bool mirror_is_stirred(struct mirror *mirror)
{
    mirror_take_events(mirror);
    return mirror->top->marks || mirror->lost_track;
}

int mirror_look(struct mirror *mirror, bool calm, struct arena *arena, struct deltas *deltas)
{
    struct undo_store *store = mirror->store;

    mirror->looks++;
    mirror->arena = arena;
    mirror->deltas = deltas;
    mirror->failure = 0;
    mirror_take_events(mirror);
    if (mirror->has_blind)
        mark_the_blind(mirror);
    if (mirror->prunings != store->head.prunings || (calm && undo_store_has_recovered(store))) {
        if ((mirror->failure = undo_store_lock(store)) < 0)
            return mirror->failure;
        mark_the_missing(mirror);
    }
    bool walks = mirror->lost_track |= mirror->events_fd < 0;
    visit_top(mirror);
    if (mirror->linked_inodes.length && !walks) {
        mark_other_names(mirror);
        visit_top(mirror);
    }
    if (store->locked && undo_store_flush(store) < 0) {
        fail(mirror, -ENOSPC);
        mirror->prunings = UINT64_MAX;
    }
    mirror_flush_log(mirror);
    if (arena->failed || mirror->path.failed || mirror->linked_inodes.failed)
        fail(mirror, -ENOMEM);
    buffer_free(&mirror->linked_inodes);
    mirror->new_names = 0;
    mirror->lost_track |= mirror->failure < 0;
    mirror->calm_look = calm ? mirror->looks : mirror->calm_look;
    return mirror->failure ? mirror->failure : store->shortage;
}
