/* Removes the lasting directories that nobody needs. */
#include <execd/policy.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/granted.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "policy/path.h"
#include "sandbox/files.h"
#include "sandbox/lasting.h"
#include "workdir/undo/journal.h"

/* A directory gets this before its name at once, so that no sandbox opens on half of it. */
#define DOOMED ".removing-"

#define HOLDS_SOMETHING "holds something for you"

struct collector {
    struct arena arena;
    uint64_t older_than_ms;
    bool dry_run;
    execd_gc_fn *report;
    void *context;
    struct execd_error *error;
    int rc; /* the first failure; the other directories are still seen to */
};

static bool is_lasting_name(const char *name)
{
    const char *dash = strrchr(name, '-'), *digits = dash ? dash + 1 : name;

    return strlen(digits) == 16 && strspn(digits, "0123456789abcdef") == 16;
}

/* Format 1 has no record of its last use, but each job changed one of its files. */
static uint64_t idle_ms(struct arena *arena, const char *path)
{
    struct list names = {0};
    struct stat status;
    uint64_t last_us = 0, now_us = clock_read_us(CLOCK_REALTIME);

    path_list(arena, path, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (lstat(path_join(arena, path, names.items[i]), &status) == 0 && status.st_mtime > 0)
            last_us = MAX(last_us, (uint64_t)status.st_mtim.tv_sec * 1000000 +
                                       (uint64_t)status.st_mtim.tv_nsec / 1000);
    }
    return (now_us - MIN(last_us, now_us)) / 1000;
}

/* Why it must stay, or NULL. `fd` is its format file, if it has one. */
static const char *judge(struct collector *collector, int fd, struct execd_lasting *found)
{
    char text[sizeof(LASTING_FORMAT) + PATH_MAX] = "";

    if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && !text_after(text, LASTING_FORMAT))
        return "of a later release";
    if (*text && text[strlen(LASTING_FORMAT)])
        found->workdir = arena_strdup(&collector->arena, text + strlen(LASTING_FORMAT));
    if (fd >= 0 && lasting_lock(fd, 0, F_WRLCK, false) < 0)
        return "in use";
    if (found->workdir && path_exists(found->workdir) &&
        path_exists(path_join(&collector->arena, found->path, GRANTED_FILE_NAME)))
        return "has saved grants";
    if (workdir_holds_something(found->path, found->workdir))
        return HOLDS_SOMETHING;
    return found->idle_ms < collector->older_than_ms ? "used lately" : NULL;
}

/* The same, for the storage of a workdir's private copies. `fd` is its lock file. */
static const char *judge_storage(struct collector *collector, int fd, struct execd_lasting *found)
{
    struct content link;

    disk_read(&collector->arena, path_join(&collector->arena, found->path, "workdir"), 0, &link);
    found->workdir = link.length ? link.data : NULL;
    if (fd >= 0 && storage_lock(fd, STORAGE_OPEN, F_WRLCK, 0) < 0)
        return "in use";
    if (storage_holds_something(found->path))
        return HOLDS_SOMETHING;
    bool recent = undo_store_is_recent(&collector->arena, found->path) && found->workdir &&
                  path_exists(found->workdir);
    if (recent && journal_awaits_apply(&collector->arena, found->path))
        return "has a preview that is not applied";
    if (recent && !collector->older_than_ms)
        return "has a history; --older-than removes it";
    return found->idle_ms < collector->older_than_ms ? "used lately" : NULL;
}

static void check(struct collector *collector, int rc, const char *path)
{
    if (rc < 0 && collector->rc == 0)
        collector->rc = error_system(collector->error, rc, "cannot remove %s", path);
}

static void collect(struct collector *collector, const char *base, const char *name)
{
    struct arena *arena = &collector->arena;
    const char *path = path_join(arena, base, name), *now_at = path;
    bool storage = strcmp(path_name(base), STORAGE_CHECKOUTS) == 0;
    const char *format = path_join(arena, path, storage ? "lock" : LASTING_FORMAT_NAME);
    struct execd_lasting found = {.path = path, .idle_ms = idle_ms(arena, path)};
    int fd = path_open(AT_FDCWD, format, O_RDWR), rc = fd == -ENOENT ? 0 : MIN(fd, 0);

    found.kept = (storage ? judge_storage : judge)(collector, fd, &found);
    bool remove = rc == 0 && !found.kept && !collector->dry_run && !arena->failed;
    /* If it has gained a format file meanwhile, a sandbox is opening it. */
    if (remove && fd < 0 &&
        ((fd = open(format, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
         lasting_lock(fd, 0, F_WRLCK, false) < 0) &&
        (errno == EEXIST || errno == EAGAIN))
        found.kept = "in use";
    if (remove && !found.kept &&
        rename(path, now_at = text_printf(arena, "%s/" DOOMED "%d-%s", base, getpid(), name)) < 0)
        rc = -errno;
    if (fd >= 0) /* a child that another thread has forked would keep the lock past our close */
        lasting_lock(fd, storage ? STORAGE_OPEN : 0, F_UNLCK, false);
    io_close(&fd);
    found.bytes = files_measure(AT_FDCWD, now_at);
    if (rc == 0 && now_at != path)
        rc = files_remove(AT_FDCWD, now_at);
    if (rc == 0)
        collector->report(collector->context, &found);
    check(collector, rc == -ENOENT ? 0 : rc, path);
}

static void collect_all(struct collector *collector, const char *base)
{
    struct arena *arena = &collector->arena;
    struct list names = {0};
    struct stat status;

    /* Where others can write, they choose what a name leads to. */
    if (lstat(base, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & 022)
        return;
    check(collector, path_list(arena, base, &names), base);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_join(arena, base, name);

        if (!is_lasting_name(name) || lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
            continue;
        if (!text_after(name, DOOMED))
            collect(collector, base, name);
        else if (!collector->dry_run) /* an earlier run was interrupted, or is still at it */
            files_remove(AT_FDCWD, path);
    }
}

int execd_gc(uint64_t older_than_ms, bool dry_run, execd_gc_fn *report, void *context,
             struct execd_error *error)
{
    struct collector collector = {{0}, older_than_ms, dry_run, report, context, error, 0};

    for (const char *const *base = policy_lasting_bases(&collector.arena); *base; base++) {
        collect_all(&collector, *base);
        collect_all(&collector, path_join(&collector.arena, *base, STORAGE_CHECKOUTS));
    }
    int rc = collector.arena.failed ? error_no_memory(error) : collector.rc;
    arena_free(&collector.arena);
    return rc;
}
