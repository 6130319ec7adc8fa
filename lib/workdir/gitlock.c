#include "workdir/gitlock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

enum {
    PAUSE_US = 250,
    IN_USE_US = 1000000, /* a lock that is older will not go away by itself */
};

const char *gitlock_name(struct arena *arena, const char *name)
{
    return text_printf(arena, "%s.lock", name);
}

const char *gitlock_text(struct arena *arena, const char *name)
{
    return text_printf(arena, "%s" GITLOCK_FOLDER_SUFFIX "/%s", name, name);
}

int gitlock_take(struct arena *arena, int directory_fd, const char *name, unsigned patience_ms)
{
    const char *lock = gitlock_name(arena, name), *text = gitlock_text(arena, name);
    uint64_t deadline_us = clock_after_ms(patience_ms);

    while (symlinkat(text, directory_fd, lock) < 0) {
        char found[PATH_MAX] = "";
        struct stat status;

        if (errno != EEXIST)
            return -errno;
        if (clock_now_us() >= deadline_us)
            return -EBUSY;
        if (fstatat(directory_fd, lock, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (disk_changed_us(&status) + IN_USE_US > clock_read_us(CLOCK_REALTIME))
            usleep(PAUSE_US);
        else if (readlinkat(directory_fd, lock, found, sizeof(found) - 1) < 0 ||
                 strcmp(found, text) != 0 || unlinkat(directory_fd, lock, 0) < 0)
            return -EBUSY;
    }
    return 0;
}

int gitlock_put(struct arena *arena, const char *path, const struct content *content,
                const struct stat *expected)
{
    if (!content_has_data(content->type))
        return disk_put(arena, path, content, expected);
    /* The draft comes first, so that the lock is held for three system calls. */
    int rc = disk_draft(arena, path, content);
    if (rc < 0)
        return rc;
    int directory = disk_open_parent(arena, path);
    rc = directory < 0 ? directory
                       : gitlock_take(arena, directory, path_name(path), GITLOCK_MOMENT_MS);
    if (rc == 0) {
        rc = disk_commit(arena, path, expected);
        unlinkat(directory, gitlock_name(arena, path_name(path)), 0);
    } else {
        disk_discard(arena, path);
    }
    io_close(&directory);
    return rc;
}
