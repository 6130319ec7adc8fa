#include "sandbox/lasting.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/message.h"
#include "policy/path.h"
#include "sandbox/files.h"

#define LITTER_PATH "stores/" LASTING_LITTER
#define SCRATCH_PREFIX "scratch-" /* of litter that may still be locked by its user */

enum {
    MAX_HELD = 8,
    TICKETS = 16,
};

/* Format 1 led these tools to directories in the cache. */
static const char *const moves[][2] = {
    {"cache/npm", "home/npm"},       {"cache/go", "home/go"},   {"cache/cargo", "home/cargo"},
    {"cache/gradle", "home/gradle"}, {"cache/bun", "home/bun"},
};

int lasting_lock(int fd, off_t byte, short type, bool wait)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

    while (fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock) < 0) {
        if (errno != EINTR)
            return -errno;
    }
    return 0;
}

bool lasting_is_shared(int hold_fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return fcntl(hold_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* A lock on a byte of the directory above. That can have only shared ones, so two who come at once
 * may get the same. */
int lasting_take_ticket(const char *state_dir)
{
    struct arena arena = {0};
    int fd = path_open(AT_FDCWD, path_parent(&arena, state_dir), O_RDONLY | O_DIRECTORY);

    arena_free(&arena);
    for (off_t byte = 0; fd >= 0 && byte < TICKETS; byte++) {
        struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

        if (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
            lasting_lock(fd, byte, F_RDLCK, false) == 0)
            return fd;
    }
    io_close(&fd);
    return -EAGAIN;
}

/* Each step can be repeated, so that another sandbox can finish what this one began. */
static int migrate(struct arena *arena, const struct policy *policy, int fd)
{
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (renameat(fd, moves[i][0], fd, moves[i][1]) < 0 && errno != ENOENT)
            return -errno;
    }
    /* Virtualenvs in the cache have the path that it had then in their scripts. */
    return files_make(
        fd, text_printf(arena, "cache/agent-sandbox/%s/cache", path_name(policy->state_dir)),
        "../..");
}

static int write_format(struct arena *arena, const struct policy *policy, int directory_fd)
{
    const char *text = text_printf(arena, LASTING_FORMAT "%s", text_or_empty(policy->workdir));
    int fd = io_own(openat(directory_fd, LASTING_FORMAT_NAME,
                           O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));

    /* The text may fail unseen: a full disk must not stop the job that would free it. */
    if (fd >= 0)
        io_write_all(fd, text, strlen(text));
    int rc = MIN(fd, 0);
    io_close(&fd);
    return rc;
}

static int furnish(struct arena *arena, const struct policy *policy, int fd)
{
    bool formatted = faccessat(fd, LASTING_FORMAT_NAME, F_OK, 0) == 0;
    /* This version makes `home` before `cache`, and the format file between the two. */
    bool old = !formatted && faccessat(fd, "cache", F_OK, 0) == 0;
    int rc = 0;

    if (mkdirat(fd, "home", 0700) < 0 && errno != EEXIST)
        return -errno;
    if (old && faccessat(fd, LASTING_FORMAT_NAME, F_OK, 0) < 0)
        rc = migrate(arena, policy, fd);
    if (rc == 0 && !formatted)
        rc = write_format(arena, policy, fd);
    if (rc == 0 && mkdirat(fd, "cache", 0700) < 0 && errno != EEXIST)
        rc = -errno;
    if (rc == 0 &&
        (mkdirat(fd, "tmp", 0700) == 0 ? fchmodat(fd, "tmp", 01777, 0) < 0 : errno != EEXIST))
        rc = -errno;
    return rc;
}

static int make_base(const char *base, struct execd_error *error)
{
    struct stat status;
    int rc = 0;

    if (lstat(base, &status) < 0 && (rc = path_make(AT_FDCWD, base, 0700)) == 0)
        rc = lstat(base, &status) < 0 ? -errno : 0;
    if (rc < 0)
        return error_system(error, rc, "cannot create %s", base);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 022)
        return error_set(error, EPERM, "%s must be a directory that only you can write to", base);
    return 0;
}

int lasting_make(const struct policy *policy, struct execd_error *error)
{
    struct arena arena = {0};
    const char *base = path_parent(&arena, policy->state_dir);
    int rc = arena.failed ? error_no_memory(error) : make_base(base, error);

    /* ENOENT: gc has taken it away meanwhile. */
    for (bool done = rc < 0; !done;) {
        int fd = mkdir(policy->state_dir, 0700) < 0 && errno != EEXIST
                     ? -errno
                     : path_open(AT_FDCWD, policy->state_dir, O_PATH | O_DIRECTORY);

        rc = fd < 0 ? fd : furnish(&arena, policy, fd);
        io_close(&fd);
        if ((done = rc != -ENOENT || !path_exists(base)) && (rc < 0 || arena.failed))
            rc = error_system(error, rc < 0 ? rc : ENOMEM, "cannot set up %s", policy->state_dir);
    }
    arena_free(&arena);
    return rc;
}

static int hold_file(const char *path)
{
    char format[sizeof(LASTING_FORMAT)] = LASTING_FORMAT;
    int fd = path_open(AT_FDCWD, path, O_RDONLY);
    int rc = fd < 0 ? fd : lasting_lock(fd, 0, F_RDLCK, true);

    if (rc == 0 && !path_names(path, fd))
        rc = -ENOENT;
    if (rc == 0 && read(fd, format, strlen(format)) > 0 && strcmp(format, LASTING_FORMAT) != 0)
        rc = -EPROTO;
    if (rc < 0)
        io_close(&fd);
    else
        futimens(fd, NULL);
    return rc < 0 ? rc : fd;
}

int lasting_hold(const struct policy *policy, struct execd_error *error)
{
    char path[PATH_MAX];
    int rc;

    snprintf(path, sizeof(path), "%s/" LASTING_FORMAT_NAME, policy->state_dir);
    while ((rc = hold_file(path)) == -ENOENT) {
        if ((rc = lasting_make(policy, error)) < 0)
            return rc;
    }
    if (rc == -EPROTO)
        return error_set(error, EPROTO, "%s is of a later release's format; use that, or delete it",
                         policy->state_dir);
    return rc < 0 ? error_system(error, rc, "cannot lock %s", path) : rc;
}

int lasting_discard(const char *state_dir, int directory_fd, const char *name)
{
    struct arena arena = {0};
    const char *litter = path_join(&arena, state_dir, LITTER_PATH);
    const char *place = text_printf(&arena, "%s/%jx", litter, (uintmax_t)clock_now_us());
    int rc = renameat(directory_fd, name, AT_FDCWD, place) < 0 ? -errno : 0;

    if (rc == -ENOENT && mkdir(litter, 0700) == 0)
        rc = renameat(directory_fd, name, AT_FDCWD, place) < 0 ? -errno : 0;
    arena_free(&arena);
    return rc;
}

int lasting_make_scratch(struct arena *arena, const char *state_dir, const char **path)
{
    for (struct stat status;;) {
        *path = text_printf(arena, "%s/" LITTER_PATH "/" SCRATCH_PREFIX "%08x%08x", state_dir,
                            arc4random(), arc4random());
        int rc = arena->failed ? -ENOMEM : path_make(AT_FDCWD, *path, 0700);
        if (rc < 0)
            return rc;
        int fd = path_open(AT_FDCWD, *path, O_RDONLY | O_DIRECTORY);
        rc = fd < 0 ? fd : flock(fd, LOCK_EX) < 0 || stat(*path, &status) < 0 ? -errno : 0;
        if (rc == 0)
            return fd;
        io_close(&fd);
        if (rc != -ENOENT) /* else another sandbox has tidied it away before it was locked */
            return rc;
    }
}

static void remove_litter(int litter_fd, const char *name)
{
    bool scratch = text_after(name, SCRATCH_PREFIX);
    int fd = scratch ? path_open(litter_fd, name, O_RDONLY) : -1;

    if (!scratch || flock(fd, LOCK_SH | LOCK_NB) == 0)
        files_remove(litter_fd, name);
    io_close(&fd);
}

/* A directory's blocks are freed, which can wait for the disk, only once nothing in it is open. */
void lasting_tidy(const struct policy *policy, size_t tolerated)
{
    char path[PATH_MAX];
    int held[MAX_HELD];
    size_t count = 0;

    if (!policy->state_dir)
        return;
    snprintf(path, sizeof(path), "%s/" LITTER_PATH, policy->state_dir);
    DIR *litter = files_open(AT_FDCWD, path);
    size_t pieces = 0;
    while (litter && files_next(litter))
        pieces++;
    if (pieces > tolerated)
        rewinddir(litter);
    for (const struct dirent *entry; pieces > tolerated && (entry = files_next(litter));) {
        snprintf(path, sizeof(path), "%s/incompat/volatile", entry->d_name);
        if (count < COUNT_OF(held) && (held[count++] = path_open(dirfd(litter), path, O_PATH)) < 0)
            held[count - 1] = path_open(dirfd(litter), entry->d_name, O_PATH);
        remove_litter(dirfd(litter), entry->d_name);
    }
    if (litter)
        closedir(litter);
    message_close_later(held, count);
}
