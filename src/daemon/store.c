#include "store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

#define ROOT_NAME "agent-sandbox-daemons"

enum {
    MAX_FILE_BYTES = 64 * 1024,
    MAX_ID_BYTES = 32,
};

static bool is_private_directory(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

int store_root(char root[PATH_MAX], struct execd_error *error)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");

    /* After su, the variable may still name the other user's directory. */
    if (runtime && runtime[0] == '/' && is_private_directory(runtime))
        snprintf(root, PATH_MAX, "%s/" ROOT_NAME, runtime);
    else
        snprintf(root, PATH_MAX, "/tmp/" ROOT_NAME "-%u", geteuid());
    if (mkdir(root, 0700) < 0 && errno != EEXIST)
        return error_system(error, errno, "cannot create %s", root);
    if (!is_private_directory(root))
        return error_set(error, EPERM,
                         "%s is not a directory that only you can use; remove it, or set "
                         "XDG_RUNTIME_DIR",
                         root);
    return 0;
}

/* FNV-1a. */
uint64_t store_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

int store_open(struct store *store, const char *socket_path, struct execd_error *error)
{
    struct stat status = {0};
    int rc = store_root(store->root, error);

    if (rc < 0)
        return rc;
    snprintf(store->path, sizeof(store->path), "%s/%016" PRIx64 ".state", store->root,
             store_hash(socket_path));
    /* A daemon that is ending may remove the directory between our open and our lock. */
    while (status.st_nlink == 0) {
        io_close(&store->fd);
        if (mkdir(store->path, 0700) < 0 && errno != EEXIST)
            return error_system(error, errno, "cannot create %s", store->path);
        store->fd = io_own(open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (store->fd < 0)
            return error_system(error, store->fd, "cannot open %s", store->path);
        if (flock(store->fd, LOCK_EX | LOCK_NB) < 0 || fstat(store->fd, &status) < 0) {
            io_close(&store->fd);
            return errno == EWOULDBLOCK
                       ? error_set(error, EADDRINUSE, "a daemon already serves %s", socket_path)
                       : error_system(error, errno, "cannot lock %s", store->path);
        }
    }
    return 0;
}

void store_sift(const struct store *store, const char *suffix,
                bool (*visit)(void *context, const char *id), void *context)
{
    DIR *directory = opendir(store->path);

    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char id[sizeof(entry->d_name)];
        size_t length = strlen(entry->d_name);

        if (length < strlen(suffix) || strcmp(entry->d_name + length - strlen(suffix), suffix) != 0)
            continue;
        snprintf(id, sizeof(id), "%.*s", (int)(length - strlen(suffix)), entry->d_name);
        if (!visit || !visit(context, id))
            unlinkat(store->fd, entry->d_name, 0);
    }
    closedir(directory);
}

void store_close(struct store *store, bool purge)
{
    struct stat status;

    /* If ours has been removed, the path may name another daemon's by now. */
    if (store->fd >= 0 && fstat(store->fd, &status) == 0 && status.st_nlink) {
        if (purge)
            store_sift(store, "", NULL, NULL);
        rmdir(store->path);
    }
    io_close(&store->fd);
}

static int name_file(char path[PATH_MAX], const char *directory, const char *id, const char *suffix,
                     struct execd_error *error)
{
    size_t length = strspn(id, "0123456789abcdef");

    if (length == 0 || length > MAX_ID_BYTES || id[length])
        return error_set(error, EINVAL, "'%.80s' is not a job's id; see `agent-sandbox jobs`", id);
    if (snprintf(path, PATH_MAX, "%s/%s%s", directory, id, suffix) >= PATH_MAX)
        return error_system(error, ENAMETOOLONG, "%s", directory);
    return 0;
}

/* By rename, so that a reader never finds half a file. */
static int replace_file(const char *path, const struct buffer *text)
{
    char temporary[PATH_MAX + 8];

    if (text->failed)
        return -ENOMEM;
    snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int rc = io_write_all(fd, text->data, text->length);
    if ((close(fd) < 0 || (rc == 0 && rename(temporary, path) < 0)) && rc == 0)
        rc = -errno;
    if (rc < 0)
        unlink(temporary);
    return rc;
}

struct heading {
    int format;
    const char *token;
};

static const struct field heading_fields[] = {
    {"format", FIELD_INT, offsetof(struct heading, format), NULL},
    {"token", FIELD_TEXT, offsetof(struct heading, token), NULL},
    {0},
};

int store_write(const char *directory, const char *id, const char *suffix, const char *token,
                struct json_object *object, struct execd_error *error)
{
    char path[PATH_MAX];
    struct buffer text = {0};

    text.failed = !json_put(object, "format", json_object_new_int(STORE_FORMAT)) ||
                  !json_put(object, "token", json_text(token));
    fields_append_json(&text, object);
    int rc = name_file(path, directory, id, suffix, error);
    if (rc == 0) {
        rc = replace_file(path, &text);
        if (rc < 0)
            rc = error_system(error, rc, "cannot write %s", path);
    }
    buffer_free(&text);
    return rc;
}

int store_read(const char *directory, const char *id, const char *suffix, struct arena *arena,
               const char **token, struct json_object **object, struct execd_error *error)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    struct heading heading = {0};
    int rc = name_file(path, directory, id, suffix, error);

    *object = NULL;
    if (rc < 0)
        return rc;
    rc = buffer_read_file(&text, AT_FDCWD, path, MAX_FILE_BYTES);
    if (rc < 0)
        rc = error_system(error, rc, "cannot read %s", path);
    else if (fields_parse(&text, object, NULL) < 0 ||
             fields_from_json(heading_fields, *object, &heading, 0, arena, NULL) < 0 ||
             heading.format != STORE_FORMAT || !heading.token)
        rc = error_set(error, EPROTO, "%s is damaged, or is not in format %d", path, STORE_FORMAT);
    buffer_free(&text);
    *token = heading.token;
    if (rc < 0) {
        json_object_put(*object);
        *object = NULL;
    }
    return rc;
}

void store_remove(const char *directory, const char *id, const char *suffix)
{
    char path[PATH_MAX];

    if (name_file(path, directory, id, suffix, NULL) == 0)
        unlink(path);
}
