#include "workdir/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sha2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/stamp.h"

const char *content_version(struct arena *arena, const struct content *content)
{
    char text[1 + SHA256_DIGEST_STRING_LENGTH] = {(char)content->type};

    if (content_has_data(content->type))
        SHA256Data((const uint8_t *)content->data, content->length, text + 1);
    else if (content->type == CONTENT_ODD)
        snprintf(text + 1, sizeof(text) - 1, "%jx", (uintmax_t)stamp_of(&content->status, true));
    return text_copy(arena, text, strlen(text));
}

static int read_data(struct arena *arena, int fd, struct content *content)
{
    size_t size = (size_t)content->status.st_size;
    char *data = arena_alloc(arena, size + 1);
    ssize_t got = 1;

    if (!data)
        return -ENOMEM;
    while (content->length < size &&
           (got = read(fd, data + content->length, size - content->length)) > 0)
        content->length += (size_t)got;
    data[content->length] = '\0';
    content->data = data;
    content->type = content->status.st_mode & S_IXUSR ? CONTENT_PROGRAM : CONTENT_FILE;
    return got < 0 ? -errno : 0;
}

static int read_link(struct arena *arena, const char *path, struct content *content)
{
    char text[PATH_MAX];
    int fd = path_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    ssize_t got = fd < 0 ? -1 : readlinkat(fd, "", text, sizeof(text));

    io_close(&fd);
    if (got > 0) {
        content->type = CONTENT_LINK;
        content->length = (size_t)got;
        content->data = text_copy(arena, text, content->length);
    }
    return arena->failed ? -ENOMEM : 0;
}

int disk_read(struct arena *arena, const char *path, size_t limit, struct content *content)
{
    struct stat *status = &content->status;

    *content = (struct content){.data = ""};
    if (lstat(path, status) < 0)
        return path_is_missing(-errno) ? 0 : -errno;
    content->type = S_ISDIR(status->st_mode) ? CONTENT_DIRECTORY : CONTENT_ODD;
    if (S_ISLNK(status->st_mode))
        return read_link(arena, path, content);
    if (!S_ISREG(status->st_mode))
        return 0;
    int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    int rc = fd < 0 ? fd : fstat(fd, status) < 0 ? -errno : 0;
    if (rc == 0 && S_ISREG(status->st_mode) && (uint64_t)status->st_size <= limit)
        rc = read_data(arena, fd, content);
    io_close(&fd);
    if (rc != -EACCES && path_is_missing(rc))
        *content = (struct content){.data = ""};
    return path_is_missing(rc) || rc == -EAGAIN ? 0 : rc;
}

/* A job may have taken the owner's rights away, to keep something where it is. */
static int open_directory(const char *path, int needed)
{
    int fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    struct stat status;
    char name[32];

    if (fd >= 0 && faccessat(fd, ".", needed, AT_EACCESS) < 0 && errno == EACCES &&
        fstat(fd, &status) == 0) {
        snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
        chmod(name, status.st_mode | S_IRWXU);
    }
    return fd;
}

int disk_open_parent(struct arena *arena, const char *path)
{
    return open_directory(path_parent(arena, path), W_OK | X_OK);
}

static int make_parent(struct arena *arena, const char *path)
{
    int fd = disk_open_parent(arena, path);

    if (fd != -ENOENT)
        return fd;
    int rc = disk_put(arena, path_parent(arena, path), &(struct content){.type = CONTENT_DIRECTORY},
                      NULL);
    return rc < 0 ? rc : disk_open_parent(arena, path);
}

/* Writers in two PID namespaces may have one pid, but not one inode for /proc/self. */
static const char *draft_name(struct arena *arena)
{
    return text_printf(
        arena, DISK_MARK "draft-%jx",
        (uintmax_t)(hash_number(stamp_path("/proc/self", false), (uint64_t)gettid())));
}

static int fill_draft(int fd, const struct content *content, const struct stat *old)
{
    mode_t mode = content->status.st_mode ? content->status.st_mode
                  : S_ISREG(old->st_mode) ? old->st_mode
                                          : 0644;
    int rc = io_write_all(fd, content->data, content->length);

    if (content->type != CONTENT_PROGRAM)
        mode &= ~(mode_t)S_IXUSR & (mode & S_IXUSR ? 0666 : 0777);
    else if (!(mode & S_IXUSR))
        mode |= S_IXUSR | (mode & 0044) >> 2;
    /* An owner that this namespace cannot name stays lost, as when git saves the file. */
    if (rc == 0 && old->st_mode)
        (void)!fchown(fd, old->st_uid, old->st_gid);
    if (rc == 0 && content->status.st_mode)
        futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, content->status.st_mtim});
    return rc == 0 && fchmod(fd, mode & 0777) < 0 ? -errno : rc;
}

int disk_draft(struct arena *arena, const char *path, const struct content *content)
{
    const char *draft = draft_name(arena);
    int directory = make_parent(arena, path), rc;
    struct stat old = {0};

    if (directory < 0)
        return directory;
    unlinkat(directory, draft, 0);
    fstatat(directory, path_name(path), &old, AT_SYMLINK_NOFOLLOW);
    if (content->type == CONTENT_LINK) {
        rc = symlinkat(content->data, directory, draft) < 0 ? -errno : 0;
    } else {
        int fd = io_own(openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

        rc = fd < 0 ? fd : fill_draft(fd, content, &old);
        if (fd >= 0 && close(fd) < 0 && rc == 0)
            rc = -errno;
    }
    if (rc < 0)
        unlinkat(directory, draft, 0);
    io_close(&directory);
    return rc;
}

bool disk_has_changed(int directory, const char *name, const struct stat *expected)
{
    struct stat status;

    if (!expected)
        return false;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return expected->st_mode != 0;
    bool content = !S_ISDIR(status.st_mode);
    return stamp_of(&status, content) != stamp_of(expected, content);
}

int disk_commit(struct arena *arena, const char *path, const struct stat *expected)
{
    const char *draft = draft_name(arena), *name = path_name(path);
    int directory = disk_open_parent(arena, path), rc = 0;

    if (directory < 0)
        return directory;
    if (disk_has_changed(directory, name, expected))
        rc = -EAGAIN;
    else if (renameat(directory, draft, directory, name) < 0 &&
             (errno != EISDIR || unlinkat(directory, name, AT_REMOVEDIR) < 0 ||
              renameat(directory, draft, directory, name) < 0))
        rc = -errno;
    if (rc < 0)
        unlinkat(directory, draft, 0);
    io_close(&directory);
    return rc;
}

int disk_exchange(struct arena *arena, const char *path, const struct content *content,
                  const struct stat *expected)
{
    const char *draft = draft_name(arena), *name = path_name(path);
    int rc = disk_draft(arena, path, content);
    int directory = rc < 0 ? rc : disk_open_parent(arena, path);
    struct stat old;

    if (directory < 0)
        return directory;
    if (disk_has_changed(directory, name, expected)) {
        rc = -EAGAIN;
    } else if (renameat2(directory, draft, directory, name, RENAME_EXCHANGE) < 0) {
        rc = -errno;
    } else if (fstatat(directory, draft, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
               old.st_ino != expected->st_ino) {
        renameat2(directory, draft, directory, name, RENAME_EXCHANGE);
        rc = -EAGAIN;
    }
    unlinkat(directory, draft, 0);
    io_close(&directory);
    return rc;
}

void disk_discard(struct arena *arena, const char *path)
{
    disk_put(arena, path_join(arena, path_parent(arena, path), draft_name(arena)),
             &(struct content){0}, NULL);
}

static int put_without_data(int directory, const char *name, const struct content *content)
{
    bool wanted = content->type == CONTENT_DIRECTORY;
    mode_t mode = content->status.st_mode ? (content->status.st_mode & 0777) | S_IRWXU : 0777;

    if (unlinkat(directory, name, 0) < 0 && errno != ENOENT) {
        if (errno != EISDIR)
            return -errno;
        return wanted || unlinkat(directory, name, AT_REMOVEDIR) == 0 ? 0 : -errno;
    }
    return wanted && mkdirat(directory, name, mode) < 0 && errno != EEXIST ? -errno : 0;
}

int disk_put(struct arena *arena, const char *path, const struct content *content,
             const struct stat *expected)
{
    if (content_has_data(content->type)) {
        int rc = disk_draft(arena, path, content);

        return rc < 0 ? rc : disk_commit(arena, path, expected);
    }
    if (content->type != CONTENT_ABSENT && content->type != CONTENT_DIRECTORY)
        return -EFBIG;
    int directory = content->type ? make_parent(arena, path) : disk_open_parent(arena, path);
    if (directory < 0)
        return !content->type && path_is_missing(directory) ? 0 : directory;
    int rc = disk_has_changed(directory, path_name(path), expected)
                 ? -EAGAIN
                 : put_without_data(directory, path_name(path), content);
    io_close(&directory);
    return rc;
}

int disk_open_directory(const char *path)
{
    return open_directory(path, R_OK | X_OK);
}

int disk_list(struct arena *arena, const char *path, struct list *names)
{
    int fd = disk_open_directory(path);
    int rc = fd < 0 ? fd : path_list_at(arena, fd, ".", names);

    io_close(&fd);
    return rc;
}

bool disk_is_marked(const char *name)
{
    const char *mark = strstr(name, DISK_MARK), *digits = mark ? strrchr(mark, '-') + 1 : NULL;

    return digits && *digits && !digits[strspn(digits, "0123456789abcdef")];
}

const char *disk_set_aside(struct arena *arena, const char *path)
{
    const char *name = text_printf(arena, "%.200s" DISK_MARK "held-%jx", path_name(path),
                                   (uintmax_t)clock_read_us(CLOCK_REALTIME));
    int directory = disk_open_parent(arena, path);
    bool done = directory >= 0 && renameat(directory, path_name(path), directory, name) == 0;

    io_close(&directory);
    return done ? name : NULL;
}

int disk_remove_directory(struct arena *arena, const char *path)
{
    int parent = disk_open_parent(arena, path);
    int rc = parent < 0 ? parent : unlinkat(parent, path_name(path), AT_REMOVEDIR) < 0 ? -errno : 0;

    io_close(&parent);
    return rc;
}

int disk_remove_tree(struct arena *arena, const char *path)
{
    struct arena_mark mark = arena_mark(arena);
    struct list names = {0};

    disk_list(arena, path, &names);
    for (size_t i = 0; i < names.count; i++)
        disk_remove_tree(arena, path_join(arena, path, names.items[i]));
    int rc = disk_put(arena, path, &(struct content){0}, NULL);
    arena_release(arena, mark);
    return rc;
}

static int copy_tree(struct arena *arena, const char *from, const char *to)
{
    struct arena_mark mark = arena_mark(arena);
    struct content content;
    struct list names = {0};
    int rc = disk_read(arena, from, INT32_MAX, &content);

    if (rc == 0)
        rc = disk_put(arena, to, &content, NULL);
    if (rc == 0 && content.type == CONTENT_DIRECTORY)
        rc = disk_list(arena, from, &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        rc = copy_tree(arena, path_join(arena, from, names.items[i]),
                       path_join(arena, to, names.items[i]));
    arena_release(arena, mark);
    return rc;
}

int disk_move_tree(struct arena *arena, const char *from, const char *to)
{
    if (path_exists(to))
        return -EEXIST;
    int source = disk_open_parent(arena, from), target = make_parent(arena, to);
    int rc = MIN(MIN(source, target), 0);

    if (rc == 0 && renameat(source, path_name(from), target, path_name(to)) < 0)
        rc = -errno;
    io_close(&source);
    io_close(&target);
    if (rc == -EXDEV) {
        rc = copy_tree(arena, from, to);
        disk_remove_tree(arena, rc < 0 ? to : from);
    }
    return rc;
}

uint64_t disk_identity(int directory_fd, const char *path)
{
    struct statx status;

    if (statx(directory_fd, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_INO | STATX_BTIME,
              &status) < 0)
        return 0;
    uint64_t hash = hash_number(HASH_START, status.stx_ino);
    /* A device's number may change at boot, so it stands in only for a missing time of birth. */
    if (status.stx_mask & STATX_BTIME)
        return hash_number(hash_number(hash, (uint64_t)status.stx_btime.tv_sec),
                           status.stx_btime.tv_nsec) |
               1;
    return hash_number(hash_number(hash, status.stx_dev_major), status.stx_dev_minor) | 1;
}

uint64_t disk_changed_us(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * 1000000 + (uint64_t)status->st_ctim.tv_nsec / 1000;
}
