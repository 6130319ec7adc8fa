#include "sandbox/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"

enum {
    MAX_DEPTH = 64, /* of recursion, and so of open directories */
    MAX_ATTEMPTS = 3,
};

DIR *files_open(int directory_fd, const char *name)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS | (*name == '/' ? 0 : RESOLVE_NO_XDEV)};
    int fd = (int)syscall(SYS_openat2, directory_fd, name, &how, sizeof(how));
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory)
        io_close(&fd);
    return directory;
}

const struct dirent *files_next(DIR *directory)
{
    struct dirent *entry;
    struct stat status;

    errno = 0;
    while ((entry = readdir(directory)) && texts_have(WORDS(".", ".."), entry->d_name))
        continue;
    if (entry && entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        entry->d_type = (unsigned char)IFTODT(status.st_mode);
    return entry;
}

bool files_has_entries(int directory_fd, const char *name)
{
    /* Room for `.`, `..` and the longest name. */
    _Alignas(struct dirent64) char entries[2 * sizeof(struct dirent64)];
    int fd = path_open(directory_fd, name, O_RDONLY | O_DIRECTORY);
    ssize_t got = fd < 0 ? 0 : getdents64(fd, entries, sizeof(entries));
    bool found = false;

    for (const struct dirent64 *entry = (void *)entries; (char *)entry < entries + MAX(got, 0);
         entry = (void *)((char *)entry + entry->d_reclen))
        found |= !texts_have(WORDS(".", ".."), entry->d_name);
    io_close(&fd);
    return found;
}

static bool is_link_to(int directory_fd, const char *name, const char *text)
{
    char found[PATH_MAX];
    ssize_t length = readlinkat(directory_fd, name, found, sizeof(found));

    return length == (ssize_t)strlen(text) && memcmp(found, text, (size_t)length) == 0;
}

static int make_entry(int directory_fd, const char *name, const char *link_text)
{
    char aside[NAME_MAX + 1];
    struct stat status;

    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            if (link_text ? is_link_to(directory_fd, name, link_text) : S_ISDIR(status.st_mode))
                return 0;
            snprintf(aside, sizeof(aside), "%.200s.%ju", name, (uintmax_t)status.st_ino);
            if (renameat(directory_fd, name, directory_fd, aside) < 0 && errno != ENOENT)
                return -errno;
        }
        if (link_text ? symlinkat(link_text, directory_fd, name) == 0
                      : mkdirat(directory_fd, name, 0755) == 0)
            return 0;
        if (errno != EEXIST) /* else another sandbox is doing the same */
            break;
    }
    return -errno;
}

int files_make(int directory_fd, const char *path, const char *link_text)
{
    size_t length = strcspn(path, "/");
    char name[NAME_MAX + 1];

    if (length >= sizeof(name))
        return -ENAMETOOLONG;
    *(char *)mempcpy(name, path, length) = '\0';
    int rc = make_entry(directory_fd, name, path[length] ? NULL : link_text);
    if (rc < 0 || !path[length])
        return rc;
    int fd = path_open(directory_fd, name, O_PATH | O_DIRECTORY);
    rc = fd < 0 ? fd : files_make(fd, path + length + 1, link_text);
    io_close(&fd);
    return rc;
}

/* What lies too deep is moved up into `top_fd`, to be removed from there. */
static int remove_entry(int directory_fd, const char *name, int top_fd, int depth)
{
    char raised[sizeof("18446744073709551615.deep")];
    struct stat status;

    if (unlinkat(directory_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR || fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(directory_fd, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    snprintf(raised, sizeof(raised), "%ju.deep", (uintmax_t)status.st_ino);
    if (depth == MAX_DEPTH)
        return renameat(directory_fd, name, top_fd, raised) < 0 ? -errno : 0;
    DIR *directory = files_open(directory_fd, name);
    if (!directory)
        return -errno;
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && (entry = files_next(directory));)
        rc = remove_entry(dirfd(directory), entry->d_name, depth ? top_fd : dirfd(directory),
                          depth + 1);
    closedir(directory);
    return rc == 0 && unlinkat(directory_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno
                                                                                        : rc;
}

int files_remove(int directory_fd, const char *name)
{
    int rc;

    while ((rc = remove_entry(directory_fd, name, -1, 0)) == -ENOTEMPTY)
        continue;
    return rc;
}

static int copy_data(int from, int to, off_t size)
{
    off_t at = 0;

    while ((at = lseek(from, at, SEEK_DATA)) >= 0) {
        off_t end = lseek(from, at, SEEK_HOLE);

        if (end < 0 || lseek(to, at, SEEK_SET) < 0 ||
            sendfile(to, from, &at, (size_t)(end - at)) < 0)
            return -errno;
    }
    return errno != ENXIO || ftruncate(to, size) < 0 ? -errno : 0;
}

int files_copy(int from_fd, const char *from, int to_fd, const char *to)
{
    char text[PATH_MAX] = "";
    struct stat status;

    if (fstatat(from_fd, from, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (S_ISLNK(status.st_mode))
        return readlinkat(from_fd, from, text, sizeof(text) - 1) < 0 ||
                       symlinkat(text, to_fd, to) < 0
                   ? -errno
                   : 0;
    if (!S_ISREG(status.st_mode))
        return 0;
    int source = path_open(from_fd, from, O_RDONLY | O_NONBLOCK);
    int copy = source < 0
                   ? source
                   : io_own(openat(to_fd, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int rc = copy < 0 ? copy : copy_data(source, copy, status.st_size);
    if (rc == 0 && (fchmod(copy, status.st_mode & ACCESSPERMS) < 0 ||
                    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) < 0))
        rc = -errno;
    io_close_all((int[]){source, copy}, 2);
    return rc;
}

static uint64_t measure(int directory_fd, const char *name, int depth)
{
    struct stat status;

    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    DIR *directory =
        S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? files_open(directory_fd, name) : NULL;
    uint64_t bytes = (uint64_t)status.st_blocks * S_BLKSIZE;
    for (const struct dirent *entry; directory && (entry = files_next(directory));)
        bytes += measure(dirfd(directory), entry->d_name, depth + 1);
    if (directory)
        closedir(directory);
    return bytes;
}

uint64_t files_measure(int directory_fd, const char *name)
{
    return measure(directory_fd, name, 0);
}

static bool is_opaque(DIR *directory)
{
    char value = 0;

    return fgetxattr(dirfd(directory), "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

static int merge(int from_fd, const char *from, int to_fd, const char *to, int depth)
{
    if (depth && renameat2(from_fd, from, to_fd, to, RENAME_NOREPLACE) == 0)
        return 0;
    DIR *source = depth < MAX_DEPTH ? files_open(from_fd, from) : NULL;
    DIR *target = source && !(depth && is_opaque(source)) ? files_open(to_fd, to) : NULL;
    int rc = target ? 0 : depth ? files_remove(to_fd, to) : -errno;

    for (const struct dirent *entry; target && rc == 0 && (entry = files_next(source));)
        rc = merge(dirfd(source), entry->d_name, dirfd(target), entry->d_name, depth + 1);
    if (rc == 0 && depth &&
        (target ? unlinkat(from_fd, from, AT_REMOVEDIR) : renameat(from_fd, from, to_fd, to)) < 0)
        rc = -errno;
    if (target)
        closedir(target);
    if (source)
        closedir(source);
    return rc;
}

int files_merge(int from_fd, const char *from, int to_fd, const char *to)
{
    return merge(from_fd, from, to_fd, to, 0);
}
