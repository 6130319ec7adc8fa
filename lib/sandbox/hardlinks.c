#include "sandbox/hardlinks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "policy/stamp.h"
#include "policy/tools.h"
#include "sandbox/files.h"

enum {
    MAX_DEPTH = 64,
    SETTLE_S = 2, /* an installer that has been at work since then may still be */
};

static int copy_to(int directory_fd, const char *name, int source, const struct stat *status)
{
    int copy = io_own(openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    ssize_t sent = 1;

    if (copy < 0)
        return copy;
    for (off_t done = 0; sent > 0 && done < status->st_size;)
        sent = sendfile(copy, source, &done, (size_t)(status->st_size - done));
    int rc = sent < 0 ? -errno : 0;
    (void)!fchown(copy, status->st_uid, status->st_gid); /* only root may give it away */
    if (rc == 0 && (fchmod(copy, status->st_mode & 0777) < 0 ||
                    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}) < 0))
        rc = -errno;
    io_close(&copy);
    return rc;
}

static bool is_unchanged(int directory_fd, const char *name, const struct stat *old)
{
    struct stat now;

    return fstatat(directory_fd, name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
           now.st_ino == old->st_ino && now.st_size == old->st_size &&
           memcmp(&now.st_mtim, &old->st_mtim, sizeof(now.st_mtim)) == 0;
}

/* An exchange, and not a rename, so that what someone wrote there meanwhile can be put back. */
static int swap_in(int fd, const char *copy, const char *name, const struct stat *old)
{
    if (renameat2(fd, copy, fd, name, RENAME_EXCHANGE) == 0)
        return is_unchanged(fd, copy, old) || renameat(fd, copy, fd, name) == 0 ? 0 : -errno;
    if (errno != EINVAL) /* NFS has none */
        return -errno;
    return !is_unchanged(fd, name, old) || renameat(fd, copy, fd, name) == 0 ? 0 : -errno;
}

static int separate_file(int directory_fd, const char *name)
{
    char copy[sizeof(".agent-sandbox-ffffffff")];
    struct stat status;

    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_nlink < 2 ||
        (status.st_uid != geteuid() && faccessat(directory_fd, name, W_OK, 0) < 0))
        return 0;
    int source = path_open(directory_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (source < 0 || fstat(source, &status) < 0 || !S_ISREG(status.st_mode)) {
        int rc = source == -ENOENT ? 0 : MIN(source, 0);

        io_close(&source);
        return rc;
    }
    snprintf(copy, sizeof(copy), ".agent-sandbox-%x", arc4random());
    int rc = copy_to(directory_fd, copy, source, &status);
    if (rc == 0)
        rc = swap_in(directory_fd, copy, name, &status);
    if (unlinkat(directory_fd, copy, 0) < 0 && rc == 0) /* that name now has the link */
        rc = -errno;
    io_close(&source);
    return rc == -ENOENT ? 0 : rc;
}

static int separate_all(int parent_fd, const char *name, int depth)
{
    DIR *directory = depth < MAX_DEPTH ? files_open(parent_fd, name) : NULL;
    int rc =
        directory || depth == MAX_DEPTH || path_is_missing(-errno) || errno == EXDEV ? 0 : -errno;

    for (const struct dirent *entry; directory && rc == 0;) {
        if (!(entry = files_next(directory))) {
            rc = -errno;
            break;
        }
        if (entry->d_type == DT_DIR)
            rc = separate_all(dirfd(directory), entry->d_name, depth + 1);
        else if (entry->d_type == DT_REG)
            rc = separate_file(dirfd(directory), entry->d_name);
    }
    if (directory)
        closedir(directory);
    return rc;
}

/* What says whether anything has been installed since: the installer's record, or else the
 * directory itself. */
static bool stat_record(struct arena *arena, const char *path, const char *const *records,
                        struct stat *status)
{
    for (; *records; records++) {
        if (lstat(path_join(arena, path, *records), status) == 0)
            return true;
    }
    return lstat(path, status) == 0;
}

bool hardlinks_is_settled(const struct stat *status)
{
    return status->st_ctime + SETTLE_S < time(NULL);
}

static int separate_packages(struct arena *arena, const struct policy *policy, const char *path,
                             const char *const *records)
{
    const char *note = text_printf(arena, "%s/stores/separated-%016" PRIx64, policy->state_dir,
                                   hash_text(HASH_START, path));
    struct stat status;
    char old[32] = "";

    if (!(policy_reach(&policy->grants[POLICY_FLOOR], path).access & POLICY_WRITE) ||
        !stat_record(arena, path, records, &status))
        return 0;
    const char *stamp = text_printf(arena, "%" PRIx64, stamp_of(&status, true));
    if (readlink(note, old, sizeof(old) - 1) > 0 && strcmp(old, stamp) == 0)
        return 0;
    bool settled = hardlinks_is_settled(&status);
    int rc = separate_all(AT_FDCWD, path, 0);
    unlink(note);
    if (rc == 0 && settled)
        (void)!symlink(stamp, note); /* without it, the next sandbox looks again */
    return rc;
}

int hardlinks_separate(const struct policy *policy, const char *directory,
                       struct execd_error *error)
{
    struct arena arena = {0};
    int rc = 0;

    for (const struct tool_packages *row = tool_packages; rc == 0 && row->pattern; row++) {
        struct list found = {0}, unread = {0};

        if (!row->only_with || path_exists(path_join(&arena, directory, row->only_with)))
            path_glob(&arena, directory, row->pattern, &found, &unread);
        /* Nothing is installed in one that is locked. */
        for (size_t i = 0; i < unread.count; i++) {
            if (!path_locked(&arena, unread.items[i]))
                rc = error_set(error, EIO, "cannot look for packages in %s", unread.items[i]);
        }
        for (size_t i = 0; rc == 0 && i < found.count; i++) {
            if ((rc = separate_packages(&arena, policy, found.items[i], row->records)) < 0)
                rc = error_system(error, rc,
                                  "%s has hard links, through which a job could change files "
                                  "elsewhere, and they cannot be replaced by copies",
                                  found.items[i]);
        }
    }
    if (arena.failed)
        rc = error_no_memory(error);
    arena_free(&arena);
    return rc;
}
