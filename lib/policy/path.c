#include "policy/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path_memory.h"

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

bool path_within(const char *path, const char *directory)
{
    if (!*directory || *path != *directory || (directory[1] && path[1] != directory[1]))
        return false;
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 &&
           (length == 1 || !path[length] || path[length] == '/');
}

static int rank(char byte)
{
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int path_compare(const char *left, const char *right)
{
    for (; *left && *left == *right; left++)
        right++;
    return rank(*left) - rank(*right);
}

const char *path_parent(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash && slash != path ? text_copy(arena, path, (size_t)(slash - path)) : "/";
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_join(struct arena *arena, const char *directory, const char *path)
{
    if (*path == '/')
        return path;
    return texts_join(arena, (const char *[]){strcmp(directory, "/") ? directory : "", path, NULL},
                      "/");
}

mode_t path_type(const char *path)
{
    struct stat status;
    mode_t type;

    return path_recall(path, &type) ? type : stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool path_exists(const char *path)
{
    mode_t type;

    return path_recall(path, &type) ? type != 0 : lstat(path, &(struct stat){0}) == 0;
}

int path_open(int directory_fd, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = RESOLVE_NO_SYMLINKS};

    return io_own((int)syscall(SYS_openat2, directory_fd, path, &how, sizeof(how)));
}

bool path_is_missing(int rc)
{
    return rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP || rc == -EACCES;
}

bool path_has_failed(int rc)
{
    return rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM || rc == -EIO;
}

bool path_means_entries(const char *path)
{
    return strcmp(path_name(path), ".") == 0;
}

bool path_names(const char *path, int fd)
{
    struct stat held, named;

    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

int path_read(const char *path, size_t limit, struct buffer *out)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    int fd = io_own(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    int rc = fd < 0 ? fd : buffer_read_fd(out, fd, limit);
    io_close(&fd);
    return rc;
}

/* One lookup, in place of one for each component, settles the usual case. */
static bool is_canonical(const char *path)
{
    size_t length = strlen(path);

    if (length < 2 || strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") ||
        path[length - 1] == '/' || path[length - 1] == '.')
        return false;
    if (path_recall(path, &(mode_t){0}))
        return true;
    /* Asking for a directory leaves nothing to close where it is a file. */
    int fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    bool plain = fd >= 0 || fd == -ENOENT || fd == -ENOTDIR;
    io_close(&fd);
    return plain;
}

static bool is_automounter(const char *path)
{
    struct statfs system;

    return statfs(path, &system) == 0 && system.f_type == AUTOFS_SUPER_MAGIC;
}

static const char *resolve(struct arena *arena, const char *path, struct list *links, bool wary)
{
    char done[PATH_MAX] = "", text[PATH_MAX];
    size_t length = 0;
    int followed = 0;

    while (*(path += strspn(path, "/"))) {
        size_t size = strcspn(path, "/"), before = length;
        const char *name = path;

        path += size;
        if (size <= 2 && strncmp(name, "..", size) == 0) {
            while (size == 2 && length && done[--length] != '/')
                continue;
            continue;
        }
        if (length + size + 2 > sizeof(done))
            return NULL;
        done[length++] = '/';
        *(char *)mempcpy(done + length, name, size) = '\0';
        length += size;
        ssize_t got = path_recall(done, &(mode_t){0}) ? 0 : readlink(done, text, sizeof(text));
        if (got <= 0 && wary && is_automounter(done))
            return NULL;
        if (got <= 0)
            continue;
        if (++followed > MAX_LINKS)
            return NULL;
        if (links) {
            list_add(arena, links, text_copy(arena, done, length));
            list_add(arena, links, text_copy(arena, text, (size_t)got));
        }
        path = text_printf(arena, "%.*s%s", (int)got, text, path);
        length = *text == '/' ? 0 : before;
    }
    return length ? text_copy(arena, done, length) : "/";
}

const char *path_resolve(struct arena *arena, const char *path, struct list *links)
{
    return is_canonical(path) ? path : resolve(arena, path, links, false);
}

const char *path_resolve_untrusted(struct arena *arena, const char *path, struct list *links)
{
    return resolve(arena, path, links, true);
}

const char *path_simplify(struct arena *arena, const char *path)
{
    const char *done = "/";

    for (const char *const *name = text_split(arena, path, "/"); *name; name++) {
        if (strcmp(*name, ".") != 0)
            done =
                strcmp(*name, "..") == 0 ? path_parent(arena, done) : path_join(arena, done, *name);
    }
    return done;
}

int path_list(struct arena *arena, const char *directory, struct list *names)
{
    return path_list_at(arena, AT_FDCWD, directory, names);
}

int path_list_at(struct arena *arena, int directory_fd, const char *path, struct list *names)
{
    _Alignas(struct dirent64) char entries[4096];
    int fd = io_own(openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    ssize_t got;

    if (fd < 0)
        return fd;
    while ((got = getdents64(fd, entries, sizeof(entries))) > 0) {
        for (const struct dirent64 *entry = (void *)entries; (char *)entry < entries + got;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                list_add(arena, names, text_or_empty(arena_strdup(arena, entry->d_name)));
        }
    }
    io_close(&fd);
    if (got < 0)
        return -errno;
    list_sort(names);
    return arena->failed ? -ENOMEM : 0;
}

/* Only `*` is special in a profile's pattern. */
static const char *escape_pattern(struct arena *arena, const char *pattern, size_t length)
{
    char *escaped = arena_array(arena, length + 1, 2), *end = escaped;

    for (size_t i = 0; escaped && i < length; i++) {
        if (strchr("?[\\", pattern[i]))
            *end++ = '\\';
        *end++ = pattern[i];
    }
    return text_or_empty(escaped);
}

const char *path_locked(struct arena *arena, const char *path)
{
    struct stat status;

    if (access(path, R_OK | X_OK) == 0 || errno != EACCES ||
        !(path = path_resolve(arena, path, NULL)))
        return NULL;
    while (lstat(path, &status) < 0) {
        if (errno != EACCES || !*path_name(path))
            return NULL;
        path = path_parent(arena, path);
    }
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() ? path : NULL;
}

void path_glob(struct arena *arena, const char *directory, const char *pattern, struct list *found,
               struct list *unread)
{
    size_t length = strcspn(pattern += strspn(pattern, "/"), "/");
    bool deep = length == 2 && text_after(pattern, "**"),
         last = !length || (deep && !pattern[length]);
    struct list names = {0};
    struct stat status;

    if (last && path_exists(directory)) {
        list_add(arena, found, directory);
        return;
    }
    if (!last && !memchr(pattern, '*', length)) {
        path_glob(arena, path_join(arena, directory, text_copy(arena, pattern, length)),
                  pattern + length, found, unread);
        return;
    }
    int rc = last ? 0 : path_list(arena, directory, &names);
    const char *locked = unread && rc != -ENOENT ? path_locked(arena, directory) : NULL;
    if (unread && (locked || path_has_failed(rc)))
        list_add_new(arena, unread, locked ? locked : directory);
    if (last || locked)
        return;
    if (deep)
        path_glob(arena, directory, pattern + length, found, unread);
    const char *wanted = escape_pattern(arena, pattern, length);
    for (size_t i = 0; i < names.count && !arena->failed; i++) {
        if (fnmatch(wanted, names.items[i], 0) != 0)
            continue;
        const char *child = path_join(arena, directory, names.items[i]);
        if (!deep)
            path_glob(arena, child, pattern + length, found, unread);
        else if (lstat(child, &status) == 0 && S_ISDIR(status.st_mode))
            path_glob(arena, child, pattern, found, unread);
    }
}

int path_make(int directory_fd, const char *path, mode_t mode)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);

    if (length >= sizeof(partial))
        return -ENAMETOOLONG;
    memcpy(partial, path, length + 1);
    /* Up to the first that can be made, and then down again. */
    while (mkdirat(directory_fd, partial, mode) < 0 && errno != EEXIST) {
        char *slash = strrchr(partial, '/');

        if (errno != ENOENT || !slash)
            return -errno;
        *slash = '\0';
    }
    for (size_t made; (made = strlen(partial)) < length;) {
        partial[made] = '/';
        if (mkdirat(directory_fd, partial, mode) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}
