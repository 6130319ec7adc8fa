#include "workdir/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>

#include "base/io.h"
#include "policy/stamp.h"

enum {
    MAX_NOTES = 16
};

void scan_note(struct scan *scan, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    if (scan->notes.count < MAX_NOTES)
        list_add_new(scan->arena, &scan->notes,
                     text_printf(scan->arena, "%s", buffer_string(&text)));
    buffer_free(&text);
}

const char *scan_name(const struct scan *scan, const char *path)
{
    const char *rest = scan->workdir ? text_after(path, scan->workdir) : NULL;

    return rest && *rest == '/' ? rest + 1 : path;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

bool scan_is_first_visit(struct scan *scan, const char *role, const char *path)
{
    const char *key = texts_join(scan->arena, WORDS(role, path), " ");
    const char **stored = tsearch(key, &scan->visited, compare_texts);

    scan->arena->failed |= !stored;
    return stored && *stored == key;
}

static bool is_within_any(const struct list *directories, const char *path)
{
    for (size_t i = 0; i < directories->count; i++) {
        if (path_within(path, directories->items[i]))
            return true;
    }
    return false;
}

bool scan_is_writable(const struct scan *scan, const char *path)
{
    return is_within_any(&scan->record.roots, path) || path_within(path, scan->policy->state_dir);
}

bool scan_was_writable(const struct scan *scan, const char *path)
{
    if (texts_have(scan->record.guarded.items, path) &&
        !texts_have(scan->known_guarded.items, path))
        return false;
    return scan->busy &&
           (is_within_any(&scan->known_roots, path) || path_within(path, scan->policy->state_dir));
}

bool scan_is_exposed(const struct scan *scan, const struct place *place)
{
    return (!place->covered || place->exposed || scan->record.unmounted) &&
           scan_was_writable(scan, place->path);
}

static void watch_way(struct scan *scan, const char *path)
{
    const char *parent = path_parent(scan->arena, path);

    events_expect(scan->events, path_name(path));
    if (!scan_is_first_visit(scan, "watch", parent))
        return;
    if (parent[1] && (scan_is_writable(scan, parent) || !path_exists(parent)))
        watch_way(scan, parent);
    events_watch(scan->events, parent, EVENTS_NAMES);
}

mode_t scan_look(struct scan *scan, const char *path, struct stat *status)
{
    struct stat own;

    status = status ? status : &own;
    if (scan->events && scan->events->notify_fd >= 0)
        watch_way(scan, path);
    if (lstat(path, status) == 0)
        return status->st_mode & S_IFMT;
    if (errno == ENOMEM)
        scan->rc = -ENOMEM;
    *status = (struct stat){0};
    return 0;
}

struct memo *scan_memo(struct scan *scan, const char *path, uint64_t topic,
                       const struct stat *status)
{
    struct record *record = &scan->record;
    uint64_t stamp = stamp_settled(status);
    size_t at = 0;

    while (at < record->memo_count &&
           (record->memos[at].topic != topic || strcmp(record->memos[at].path, path) != 0))
        at++;
    if (at == record->memo_count)
        LIST_PUSH(scan->arena, record->memos, record->memo_count, {path, topic, .stamp = 0});
    if (at == record->memo_count)
        return NULL;
    struct memo *memo = &record->memos[at];
    if (stamp == STAMP_UNSURE || stamp != memo->stamp)
        memo->names = NULL;
    memo->stamp = stamp;
    memo->seen = true;
    return memo;
}

void scan_cover(struct scan *scan, struct policy_cover cover)
{
    cover.identity = hash_number(disk_identity(AT_FDCWD, cover.path),
                                 cover.source ? disk_identity(AT_FDCWD, cover.source) : 0);
    LIST_PUSH(scan->arena, scan->covers, scan->cover_count, cover);
}

void scan_set_aside(struct scan *scan, const char *path, int cause)
{
    const char *name = disk_set_aside(scan->arena, path);

    if (name)
        scan_note(scan, "renamed %s to %s, since the host would obey it and it cannot be held (%s)",
                  scan_name(scan, path), name, strerrordesc_np(-cause));
    else if (path_exists(path))
        scan_note(scan, "cannot move %s away (%s); look at it before you run git or an agent here",
                  scan_name(scan, path), strerrordesc_np(-cause));
}

/* A read lease is refused while the file is open for writing: see fcntl(2). */
bool scan_must_wait(struct scan *scan, const char *path)
{
    if (scan->alone || scan->impatient || !scan->events)
        return false;
    int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    bool open = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;

    io_close(&fd);
    scan->unfinished |= open;
    return open;
}

int scan_save(struct scan *scan)
{
    struct buffer bytes = {0};
    int rc = 0;

    record_pack(&scan->record, scan->workdir, &bytes);
    if (bytes.failed || scan->arena->failed) {
        rc = -ENOMEM;
    } else if (bytes.length != scan->saved_length ||
               memcmp(bytes.data, scan->saved, bytes.length) != 0) {
        rc = disk_put(scan->arena, path_join(scan->arena, scan->storage.path, "record"),
                      &(struct content){CONTENT_FILE, bytes.data, bytes.length, {0}}, NULL);
        scan->saved = rc < 0 ? "" : text_copy(scan->arena, bytes.data, bytes.length);
        scan->saved_length = rc < 0 || scan->arena->failed ? 0 : bytes.length;
    }
    buffer_free(&bytes);
    return rc;
}
