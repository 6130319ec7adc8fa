#include "jobs/overflow.h"

#include <bsd/stdlib.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

#define DIRECTORY_PREFIX "agent-sandbox-output-"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    NAME_SIZE = 32
};

struct file {
    int fd;
    uint64_t size;
};

struct overflow {
    const char *tmp, *tmp_inside;
    char name[NAME_SIZE];
    int directory_fd; /* locked, which shows that its server lives */
    int64_t oldest, next;
    uint64_t total;
    struct file files[OVERFLOW_MAX_FILES];
};

static const char *file_name(int64_t number, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%" PRId64 ".txt", number);
    return name;
}

static void remove_if_abandoned(int tmp_fd, const char *name)
{
    int fd = openat(tmp_fd, name, DIRECTORY_FLAGS);
    struct stat status;
    DIR *files = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                         flock(fd, LOCK_EX | LOCK_NB) == 0
                     ? fdopendir(fd)
                     : NULL;

    if (!files) {
        io_close(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(files));)
        unlinkat(fd, entry->d_name, 0);
    unlinkat(tmp_fd, name, AT_REMOVEDIR);
    closedir(files);
}

static void sweep(const char *tmp)
{
    DIR *entries = opendir(tmp);

    if (!entries)
        return;
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (strncmp(entry->d_name, DIRECTORY_PREFIX, strlen(DIRECTORY_PREFIX)) == 0)
            remove_if_abandoned(dirfd(entries), entry->d_name);
    }
    closedir(entries);
}

struct overflow *overflow_create(const char *tmp, const char *tmp_inside)
{
    struct overflow *overflow = malloc(sizeof(*overflow));

    if (overflow) {
        *overflow = (struct overflow){
            .tmp = tmp, .tmp_inside = tmp_inside, .directory_fd = -1, .oldest = 1, .next = 1};
    }
    sweep(tmp);
    return overflow;
}

static void drop_oldest(struct overflow *overflow)
{
    struct file *file = &overflow->files[overflow->oldest % OVERFLOW_MAX_FILES];
    char name[NAME_SIZE];

    io_close(&file->fd);
    unlinkat(overflow->directory_fd, file_name(overflow->oldest++, name), 0);
    overflow->total -= file->size;
}

static void leave_directory(struct overflow *overflow)
{
    while (overflow->oldest < overflow->next)
        drop_oldest(overflow);
    io_close(&overflow->directory_fd);
}

void overflow_destroy(struct overflow *overflow)
{
    if (!overflow)
        return;
    leave_directory(overflow);
    sweep(overflow->tmp);
    free(overflow);
}

static int make_directory(struct overflow *overflow)
{
    int tmp_fd = open(overflow->tmp, O_PATH | O_DIRECTORY | O_CLOEXEC);

    leave_directory(overflow);
    snprintf(overflow->name, sizeof(overflow->name), DIRECTORY_PREFIX "%08x", arc4random());
    if (tmp_fd >= 0 && mkdirat(tmp_fd, overflow->name, 0700) == 0)
        overflow->directory_fd = openat(tmp_fd, overflow->name, DIRECTORY_FLAGS);
    io_close(&tmp_fd);
    return overflow->directory_fd < 0 || flock(overflow->directory_fd, LOCK_SH | LOCK_NB) < 0
               ? -errno
               : 0;
}

static int create_file(const struct overflow *overflow)
{
    char name[NAME_SIZE];

    return io_own(openat(overflow->directory_fd, file_name(overflow->next, name),
                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

int64_t overflow_open(struct overflow *overflow)
{
    if (overflow->next - overflow->oldest == OVERFLOW_MAX_FILES)
        drop_oldest(overflow);
    int fd = create_file(overflow);
    /* There is no directory yet, or a job has removed it or taken the name. */
    if ((fd == -EBADF || fd == -ENOENT || fd == -EEXIST || fd == -EACCES) &&
        (fd = make_directory(overflow)) == 0)
        fd = create_file(overflow);
    if (fd < 0)
        return fd;
    overflow->files[overflow->next % OVERFLOW_MAX_FILES] = (struct file){.fd = fd};
    return overflow->next++;
}

void overflow_write(struct overflow *overflow, int64_t number, const char *data, size_t length)
{
    if (number < overflow->oldest)
        return;
    struct file *file = &overflow->files[number % OVERFLOW_MAX_FILES];
    if (file->fd < 0)
        return;
    length = (size_t)MIN(length, OVERFLOW_FILE_BYTES - file->size);
    while (overflow->total + length > OVERFLOW_TOTAL_BYTES && overflow->oldest < number)
        drop_oldest(overflow);
    bool written = overflow->total + length <= OVERFLOW_TOTAL_BYTES &&
                   io_write_all(file->fd, data, length) == 0;
    if (written) {
        file->size += length;
        overflow->total += length;
    }
    if (!written || file->size == OVERFLOW_FILE_BYTES)
        io_close(&file->fd);
}

void overflow_close(struct overflow *overflow, int64_t number)
{
    if (number >= overflow->oldest)
        io_close(&overflow->files[number % OVERFLOW_MAX_FILES].fd);
}

uint64_t overflow_locate(const struct overflow *overflow, int64_t number, struct buffer *path)
{
    char name[NAME_SIZE];
    uint64_t size =
        number < overflow->oldest ? 0 : overflow->files[number % OVERFLOW_MAX_FILES].size;

    if (size)
        buffer_printf(path, "%s/%s/%s", overflow->tmp_inside, overflow->name,
                      file_name(number, name));
    return size;
}
