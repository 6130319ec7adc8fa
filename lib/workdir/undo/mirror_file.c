/* The file `mirror` has a struct saved_head, and then each node, parents first, as a struct
 * saved_node and a name. `mirror-log` has what changed since, as packed paths and versions. They
 * spare the next sandbox from reading unchanged files, and show what a lost job has changed. Any
 * start of either is of use. */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "policy/stamp.h"
#include "workdir/undo/mirror.h"

#define LOG "mirror-log"

enum {
    LEAST_LOG_BYTES = 1 << 20,
    NODES_PER_FILE = 64, /* that are saved in the time that it takes to read a small file */
};

struct saved_head {
    uint64_t prunings, node_count;
};

struct saved_node {
    uint64_t stamp, inode;
    struct version version;
    uint16_t depth;
    uint8_t linked, name_length;
};

static void save_children(const struct node *parent, uint16_t depth, struct buffer *out)
{
    for (const struct node *node = parent->children; node; node = node->sibling) {
        struct saved_node saved = {node->stamp, node->inode,  node->version,
                                   depth,       node->linked, (uint8_t)strlen(node->name)};

        buffer_append(out, &saved, sizeof(saved));
        buffer_append(out, node->name, saved.name_length);
        save_children(node, depth + 1, out);
    }
}

int mirror_save(struct mirror *mirror)
{
    struct buffer out = {0};

    if (mirror->logs && mirror->unsaved <= mirror->node_count / NODES_PER_FILE)
        return 0;
    int rc = undo_store_lock(mirror->store);
    if (rc < 0 || (rc = undo_store_flush(mirror->store)) < 0)
        return rc;
    buffer_append(&out, &(struct saved_head){mirror->prunings, mirror->node_count},
                  sizeof(struct saved_head));
    save_children(mirror->top, 0, &out);
    rc = undo_store_save_file(mirror->store, "mirror", &out);
    if (rc == 0)
        unlinkat(mirror->store->fd, LOG, 0);
    mirror->unsaved *= rc < 0;
    mirror->logs |= rc == 0;
    buffer_free(&out);
    return rc;
}

void mirror_log(struct mirror *mirror, const struct node *node)
{
    if (!mirror->logs)
        return;
    pack_string(&mirror->log, buffer_string(&mirror->path));
    pack_bytes(&mirror->log, &node->version, sizeof(node->version));
}

void mirror_flush_log(struct mirror *mirror)
{
    if (!mirror->log.length || undo_store_lock(mirror->store) < 0)
        return;
    int fd =
        io_own(openat(mirror->store->fd, LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    bool long_enough = fd >= 0 && !mirror->log.failed &&
                       io_write_all(fd, mirror->log.data, mirror->log.length) == 0 &&
                       (size_t)lseek(fd, 0, SEEK_CUR) >
                           LEAST_LOG_BYTES + mirror->node_count * sizeof(struct saved_node);
    io_close(&fd);
    buffer_free(&mirror->log);
    if (long_enough) {
        mirror->unsaved += mirror->node_count;
        mirror_save(mirror);
    }
}

static void load_log(struct mirror *mirror)
{
    struct buffer file = {0};
    struct arena arena = {0};
    struct version version;

    buffer_read_file(&file, mirror->store->fd, LOG, INT32_MAX);
    for (struct unpack in = {file.data, file.length, false}; in.left && !in.failed;) {
        const char *path = unpack_string(&in), *common = mirror->repository.common;
        struct node *node = mirror->top;

        if (*path == '/') {
            node = common && path_within(path, common) ? mirror_child(mirror, node, common) : NULL;
            path += node ? strlen(common) : 0;
        }
        const char *const *names = text_split(&arena, path, "/");
        unpack_struct(&in, &version, sizeof(version));
        for (size_t i = 0; !in.failed && node && names[i]; i++)
            node = i <= MIRROR_MAX_DEPTH && strlen(names[i]) <= NAME_MAX
                       ? mirror_child(mirror, node, names[i])
                       : NULL;
        if (node && node != mirror->top) {
            node->version = version;
            node->stamp = STAMP_UNSURE;
            node->parent->stamp = STAMP_UNSURE;
            mirror->unsaved++;
        }
        arena_release(&arena, (struct arena_mark){0});
    }
    arena_free(&arena);
    buffer_free(&file);
}

void mirror_load(struct mirror *mirror)
{
    struct node *parents[MIRROR_MAX_DEPTH + 2] = {mirror->top};
    struct buffer file = {0};
    struct saved_head head = {0};
    struct saved_node saved;
    char name[NAME_MAX + 1];
    size_t known = 0;

    buffer_read_file(&file, mirror->store->fd, "mirror", INT32_MAX);
    if (file.length >= sizeof(head))
        memcpy(&head, file.data, sizeof(head));
    mirror_reserve(mirror, file.length / sizeof(saved));
    for (size_t at = sizeof(head); at + sizeof(saved) <= file.length;
         at += sizeof(saved) + saved.name_length) {
        memcpy(&saved, file.data + at, sizeof(saved));
        if (saved.depth > MIN(known, MIRROR_MAX_DEPTH) || !saved.name_length ||
            at + sizeof(saved) + saved.name_length > file.length)
            break;
        *(char *)mempcpy(name, file.data + at + sizeof(saved), saved.name_length) = '\0';
        struct node *node = mirror_child(mirror, parents[saved.depth], name);
        if (!node)
            break;
        node->stamp = saved.stamp;
        node->inode = saved.inode;
        node->version = saved.version;
        node->linked = saved.linked;
        parents[known = saved.depth + 1U] = node;
    }
    for (struct node *node = mirror->top; node && mirror->node_count != head.node_count;
         node = mirror_next(node))
        node->stamp = node->version.kind == VERSION_DIRECTORY ? STAMP_UNSURE : node->stamp;
    mirror->prunings = head.prunings;
    mirror->logs = file.length;
    buffer_free(&file);
    load_log(mirror);
}

int mirror_start(struct mirror *mirror, struct arena *arena)
{
    struct undo_store *store = mirror->store;
    struct journal_entry entry = {.kind = ENTRY_JOB, .flags = ENTRY_UNBOUNDED};
    int rc = undo_store_lock(store);

    if (rc < 0)
        return rc;
    mirror_load(mirror);
    bool first = !mirror->logs, lost = undo_store_has_lost_job(store);
    struct undo_store_job job = store->head.job;
    rc = mirror_look(mirror, !storage_header(store->checkout.lock_fd).busy_us, arena,
                     lost && !first ? &entry.deltas : NULL);
    deltas_merge(arena, &entry.deltas);
    deltas_drop_older(store, &entry.deltas, job.started_us);
    repository_drop_others(arena, store->checkout.policy->workdir, &entry.deltas);
    entry.started_us = job.started_us;
    entry.ended_us = clock_read_us(CLOCK_REALTIME);
    entry.command = text_printf(arena, "%.*s", (int)sizeof(job.command), job.command);
    int saved = entry.deltas.count ? journal_write(store, &entry) : 0;
    if (lost && undo_store_has_lost_job(store)) {
        store->head.job.running = false;
        undo_store_save_job(store);
    }
    if (first && saved == 0)
        saved = mirror_save(mirror);
    return saved < 0 ? saved : rc;
}
