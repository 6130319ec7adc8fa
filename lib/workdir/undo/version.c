#include "workdir/undo/version.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/stamp.h"
#include "workdir/gitlock.h"
#include "workdir/index.h"

/* Git's files that are diverted: see divert.h. */
static const struct {
    const char *name, *folder, *real;
} diverted[] = {
    {"config", "config" GITLOCK_FOLDER_SUFFIX, "config" GITLOCK_FOLDER_SUFFIX "/config"},
    {"config.worktree", "config.worktree" GITLOCK_FOLDER_SUFFIX,
     "config.worktree" GITLOCK_FOLDER_SUFFIX "/config.worktree"},
};

/* A directory is rebuilt if a row fits it. */
static const struct {
    const char *name, *holds, *beside;
} rebuilt[] = {
    {.name = "node_modules"},
    {.name = "__pycache__"},
    {.name = "target", .beside = "Cargo.toml"},
    {.name = "target", .beside = "pom.xml"},
    {.name = "target", .beside = "build.sbt"},
    {.holds = "pyvenv.cfg"},
    {.holds = "CACHEDIR.TAG"},
};

const char *version_why_left_out(const struct version *version)
{
    _Static_assert(STORE_MAX_FILE_BYTES == 64 << 20, "a text below gives the figure");
    switch (version->kind) {
    case VERSION_REBUILT:
        return "a tool can rebuild it";
    case VERSION_LARGE:
        return "it is larger than 64 MiB";
    case VERSION_SPECIAL:
        return "it is a socket, a pipe or a device";
    case VERSION_UNSAVED:
        return "it could not be saved";
    default:
        return NULL;
    }
}

struct version version_left_out(enum version_kind kind, uint64_t stamp)
{
    struct version version = {.kind = (uint8_t)kind};

    memcpy(version.hash, &stamp, sizeof(stamp));
    return version;
}

static bool is_the_sandboxs(const char *name)
{
    for (size_t i = 0; *name == 'c' && i < COUNT_OF(diverted); i++) {
        const char *rest = text_after(name, diverted[i].folder);

        if (rest && (!*rest || strcmp(rest, "-old") == 0))
            return true;
    }
    return *name == '.' && text_after(name, DISK_MARK);
}

int version_look(int directory, const char *name, struct sight *sight)
{
    char text[NAME_MAX + 1] = "";

    *sight = (struct sight){directory, name, .diverted = false};
    if (is_the_sandboxs(name))
        return 0;
    if (fstatat(directory, name, &sight->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (!S_ISLNK(sight->status.st_mode) || readlinkat(directory, name, text, NAME_MAX) < 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(diverted); i++) {
        const char *rest = text_after(name, diverted[i].name);

        if (!rest || strcmp(text, diverted[i].real) != 0)
            continue;
        int fd = *rest ? -ENOENT : path_open(directory, diverted[i].real, O_PATH);
        if (fd < 0 || fstat(fd, &sight->status) < 0 || !S_ISREG(sight->status.st_mode))
            sight->status = (struct stat){0};
        sight->name = diverted[i].real;
        sight->diverted = true;
        io_close(&fd);
    }
    return 0;
}

/* A job may have taken the owner's right to read away. */
static int open_to_read(const struct sight *sight)
{
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
    int fd = path_open(sight->directory, sight->name, flags);
    struct stat status;
    char link[32];

    if (fd != -EACCES)
        return fd;
    int held = path_open(sight->directory, sight->name, O_PATH);
    snprintf(link, sizeof(link), "/proc/self/fd/%d", held);
    if (held >= 0 && fstat(held, &status) == 0 && chmod(link, status.st_mode | S_IRUSR) == 0) {
        fd = io_own(open(link, flags | O_CLOEXEC));
        chmod(link, status.st_mode);
    }
    io_close(&held);
    return fd;
}

static int take_data(struct undo_store *store, const struct sight *sight, uint8_t *hash)
{
    struct stat status;
    int rc = undo_store_lock(store);

    if (rc == 0 && S_ISLNK(sight->status.st_mode)) {
        ssize_t length = readlinkat(sight->directory, sight->name, store->block, PATH_MAX);

        return length < 0 ? -errno : undo_store_add(store, store->block, (size_t)length, hash);
    }
    int fd = rc < 0 ? rc : open_to_read(sight);
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        rc = -EAGAIN;
    else
        rc = undo_store_add_file(store, fd, &status, hash);
    io_close(&fd);
    return rc;
}

int version_take(struct undo_store *store, const struct sight *sight, const char *path,
                 struct version *version)
{
    const struct stat *status = &sight->status;
    mode_t type = status->st_mode & S_IFMT;
    int rc = 0;

    *version = (struct version){.mode = (uint16_t)(status->st_mode & 07777)};
    if (type == S_IFDIR)
        version->kind = VERSION_DIRECTORY;
    else if (type && type != S_IFREG && type != S_IFLNK)
        *version = version_left_out(VERSION_SPECIAL, stamp_of(status, false));
    else if ((uint64_t)status->st_size > STORE_MAX_FILE_BYTES && !version_is_git_object(path))
        *version = version_left_out(VERSION_LARGE, stamp_of(status, true));
    else if (type && (rc = take_data(store, sight, version->hash)) < 0)
        *version = version_left_out(VERSION_UNSAVED, stamp_of(status, true));
    else if (type)
        version->kind = type == S_IFREG ? VERSION_FILE : VERSION_LINK;
    return rc;
}

int version_take_path(struct undo_store *store, struct arena *arena, int top, const char *path,
                      struct version *version)
{
    const char *slash = strrchr(path, '/');
    int parent = path_open(top, slash ? text_copy(arena, path, (size_t)(slash - path)) : ".",
                           O_PATH | O_DIRECTORY);
    struct sight sight;
    int rc = parent < 0 ? parent : version_look(parent, slash ? slash + 1 : path, &sight);

    if (rc == 0)
        rc = version_take(store, &sight, path, version);
    else if (rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP)
        *version = (struct version){.kind = VERSION_ABSENT}, rc = 0;
    else
        *version = version_left_out(VERSION_UNSAVED, 0);
    io_close(&parent);
    return rc;
}

bool version_is_rebuilt(int parent, const char *name, const char *path)
{
    char inner[NAME_MAX + 32];

    for (size_t i = 0; i < COUNT_OF(rebuilt); i++) {
        if (rebuilt[i].holds)
            snprintf(inner, sizeof(inner), "%s/%s", name, rebuilt[i].holds);
        const char *sign = rebuilt[i].holds ? inner : rebuilt[i].beside;
        if ((!rebuilt[i].name || strcmp(rebuilt[i].name, name) == 0) &&
            (!sign || faccessat(parent, sign, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0))
            return !version_gitdir_length(path);
    }
    return false;
}

size_t version_gitdir_length(const char *path)
{
    for (const char *at = path; (at = strstr(at, ".git")); at++) {
        const char *end = at + strlen(".git");

        if (*end == '/' || (!*end && (at == path || at[-1] == '/')))
            return (size_t)(end - path);
    }
    return 0;
}

bool version_is_git_object(const char *path)
{
    size_t length = version_gitdir_length(path);

    for (const char *at = path + length; length && (at = strstr(at, "/objects/")); at++) {
        const char *rest = at + strlen("/objects/");

        if ((strspn(rest, "0123456789abcdef") == 2 && rest[2] == '/') ||
            text_after(rest, "pack/pack-"))
            return true;
    }
    return false;
}

bool version_is_alike(struct undo_store *store, const char *path, const struct version *left,
                      const struct version *right)
{
    const char *slash = strrchr(path, '/');
    bool same = version_is_same(left, right);

    if (same || !slash || strcmp(slash, "/index") != 0 || !version_gitdir_length(path) ||
        left->kind != VERSION_FILE || right->kind != VERSION_FILE || undo_store_lock(store) < 0)
        return same;
    struct arena arena = {0};
    const char *data[2];
    size_t size[2];
    size_t hash_bytes = index_hash_bytes(
        &arena, path_parent(&arena, path_join(&arena, store->checkout.policy->workdir, path)));
    if (undo_store_read(store, &arena, left->hash, &data[0], &size[0]) == 0 &&
        undo_store_read(store, &arena, right->hash, &data[1], &size[1]) == 0)
        same = index_stage_the_same(data, size, hash_bytes);
    arena_free(&arena);
    return same;
}

bool version_is_writable(const struct policy *policy, const char *path)
{
    const struct policy_grants *floor = &policy->grants[POLICY_FLOOR];

    for (size_t i = floor->rule_count; i--;) {
        if (path_within(path, floor->rules[i].path))
            return floor->rules[i].writable && floor->rules[i].kind != POLICY_PRIVATE;
    }
    return false;
}

static void add_within(struct arena *arena, struct list *paths, const char *workdir,
                       const char *path)
{
    const char *rest = text_after(path, workdir);

    if (rest && *rest == '/')
        list_add_new(arena, paths, rest + 1);
    else if (version_gitdir_length(path))
        list_add_new(arena, paths, path);
}

const char *const *version_hidden_paths(struct arena *arena, const struct policy *policy)
{
    const struct policy_grants *floor = &policy->grants[POLICY_FLOOR];
    struct list paths = {0};

    for (size_t i = 0; i < floor->rule_count; i++) {
        enum policy_rule_kind kind = floor->rules[i].kind;

        if (kind == POLICY_DENY || kind == POLICY_SETTINGS || kind == POLICY_PRIVATE)
            add_within(arena, &paths, policy->workdir, floor->rules[i].path);
    }
    for (const char *const *path = policy->closed; *path; path++)
        add_within(arena, &paths, policy->workdir, *path);
    add_within(arena, &paths, policy->workdir, path_parent(arena, policy->state_dir));
    return list_texts(&paths);
}

bool version_is_hidden(const char *const *hidden, const char *path)
{
    while (*hidden && !path_within(path, *hidden))
        hidden++;
    return *hidden;
}
