#include "output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "cli.h"

static int complain(const struct output_file *file, int rc)
{
    return rc < 0 ? cli_fail("cannot write %s: %s", file->path, strerror(-rc)) : 0;
}

static bool is_at(int fd, int directory, const char *path)
{
    struct stat held, named;

    return fstat(fd, &held) == 0 && fstatat(directory, path, &named, 0) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static int pin(struct output_file *file)
{
    const char *name = basename(file->path);
    char directory[PATH_MAX];

    /* Opening one of these anew would write over the job's output, and fails on a socket. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (is_at(fd, AT_FDCWD, file->path))
            return file->fd = io_duplicate(fd);
    }
    file->fd = io_own(open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (file->fd < 0 && (file->fd != -ENOENT || !*name))
        return file->fd;
    snprintf(directory, sizeof(directory), "%.*s.", (int)(name - file->path), file->path);
    file->directory = io_own(open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (file->directory >= 0 && file->fd < 0 && access(directory, W_OK) < 0)
        return -errno;
    return file->directory;
}

int output_file_open(struct output_file *file)
{
    return file->path ? complain(file, pin(file)) : 0;
}

/* Whatever the job has put in the file's place, a link above all, is removed and not opened. */
static int make_room(struct output_file *file)
{
    const char *name = basename(file->path);

    if (file->directory < 0)
        return 0;
    if (is_at(file->fd, file->directory, name))
        return ftruncate(file->fd, 0) < 0 && errno != EINVAL ? -errno : 0;
    io_close(&file->fd);
    unlinkat(file->directory, name, 0);
    return file->fd =
               io_own(openat(file->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

int output_file_write(struct output_file *file, const char *line)
{
    if (!file->path)
        return 0;
    int rc = line ? make_room(file) : -ENOMEM;
    if (line && rc >= 0 && (rc = io_write_all(file->fd, line, strlen(line))) == 0)
        rc = io_write_all(file->fd, "\n", 1);
    return complain(file, rc);
}

void output_file_close(struct output_file *file)
{
    io_close(&file->fd);
    io_close(&file->directory);
}
