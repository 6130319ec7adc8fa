/* Other shells read a byte at a time, so as never to take too much. This looks ahead without taking
 * (pread for a file, tee for a pipe, MSG_PEEK for a socket) and then takes a whole line by one
 * call. An old view only tells how much to take: the text is always what the input holds now. */
#include "shell/builtin/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "shell/eval/process.h"

enum {
    FIRST_VIEW_BYTES = 512,
    LARGEST_VIEW_BYTES = 64 << 10,
    SINGLE_BYTES = 16, /* cheaper to read one by one than to look ahead in a pipe */
};

enum input_kind {
    INPUT_UNKNOWN,
    INPUT_FILE,
    INPUT_PIPE,
    INPUT_SOCKET,
    INPUT_ENDLESS, /* /dev/zero and its kin, from which no one misses what is taken in excess */
    INPUT_OTHER,
};

struct reader {
    int fd;
    enum input_kind kind;
    unsigned singles;
    size_t view_bytes;
    off_t offset; /* of the view, in a file */
    /* The bytes before `taken` have left the descriptor. Those from there to `end` are only seen.
     */
    size_t start, taken, end;
    char data[LARGEST_VIEW_BYTES];
};

void reader_forget(struct shell *sh, int fd)
{
    struct reader *reader = sh->reader;

    if (!reader || (fd >= 0 && fd != reader->fd))
        return;
    reader->kind = INPUT_UNKNOWN;
    reader->start = reader->taken = reader->end = reader->singles = 0;
    reader->view_bytes = FIRST_VIEW_BYTES;
}

void reader_free(struct shell *sh)
{
    free(sh->reader);
    sh->reader = NULL;
}

bool reader_prepare(struct shell *sh, const struct call *call, const char *fd,
                    const char *delimiter, struct reading *reading)
{
    int64_t number = STDIN_FILENO;

    if (!builtin_count(sh, call, fd, "file descriptor specification", INT_MAX, &number))
        return false;
    *reading = (struct reading){.fd = (int)number,
                                .delimiter = delimiter ? (unsigned char)*delimiter : '\n',
                                .deadline_us = CLOCK_NEVER};
    return !fd || descriptor_is_open(sh, reading->fd) ||
           builtin_fail(sh, call, 0, "%s: invalid file descriptor: %s", fd, strerror(EBADF));
}

/* Linux gives zero, full, random and urandom these fixed numbers. */
static bool is_endless(const struct stat *file)
{
    unsigned number = minor(file->st_rdev);

    return S_ISCHR(file->st_mode) && major(file->st_rdev) == 1 &&
           (number == 5 || (number >= 7 && number <= 9));
}

static struct reader *attach(struct shell *sh, int fd)
{
    struct reader *reader = sh->reader;
    struct stat file;

    if (reader && reader->fd == fd && reader->kind != INPUT_UNKNOWN)
        return reader;
    if (!reader)
        reader = sh->reader = memory_checked(malloc(sizeof(*reader)));
    reader->fd = fd;
    reader_forget(sh, -1);
    reader->kind = fstat(fd, &file) != 0    ? INPUT_OTHER
                   : S_ISREG(file.st_mode)  ? INPUT_FILE
                   : S_ISFIFO(file.st_mode) ? INPUT_PIPE
                   : S_ISSOCK(file.st_mode) ? INPUT_SOCKET
                   : is_endless(&file)      ? INPUT_ENDLESS
                                            : INPUT_OTHER;
    return reader;
}

static ssize_t view_pipe(struct reader *reader)
{
    int copy[2];

    if (io_pipe(copy) < 0)
        return -1;
    ssize_t size = tee(reader->fd, copy[1], reader->view_bytes, 0);
    if (size > 0)
        size = read(copy[0], reader->data, (size_t)size);
    io_close_all(copy, 2);
    return size;
}

static ssize_t view(struct reader *reader)
{
    if (reader->kind == INPUT_PIPE)
        return view_pipe(reader);
    if (reader->kind == INPUT_SOCKET)
        return recv(reader->fd, reader->data, reader->view_bytes, MSG_PEEK);
    if (reader->kind == INPUT_ENDLESS)
        return read(reader->fd, reader->data, reader->view_bytes);
    reader->offset = lseek(reader->fd, 0, SEEK_CUR);
    return reader->offset < 0 ? -1
                              : pread(reader->fd, reader->data, reader->view_bytes, reader->offset);
}

/* Returns as read does. */
static ssize_t refill(struct reader *reader, const struct reading *reading, size_t most)
{
    bool exact = reading->to_end || reading->delimiter == READER_NO_DELIMITER || most == 1;
    ssize_t size;

    reader->start = reader->taken = reader->end = 0;
    if (exact || reader->kind == INPUT_OTHER ||
        (reader->kind == INPUT_PIPE && reader->singles++ < SINGLE_BYTES)) {
        size = read(reader->fd, reader->data, exact ? MIN(most, sizeof(reader->data)) : 1);
        reader->taken = reader->end = (size_t)MAX(size, 0);
        return size;
    }
    if ((size = view(reader)) < 0 && errno != EINTR && errno != EAGAIN) {
        reader->kind = INPUT_OTHER;
        return refill(reader, reading, most);
    }
    reader->end = (size_t)MAX(size, 0);
    reader->taken = reader->kind == INPUT_ENDLESS ? reader->end : 0;
    reader->view_bytes = MIN(reader->view_bytes * 4, sizeof(reader->data));
    return size;
}

/* How many of the bytes before `end` the caller wants. */
static size_t span(const struct reader *reader, size_t end, int delimiter, size_t most)
{
    const char *bytes = reader->data + reader->start;
    size_t size = MIN(end - reader->start, most);
    const char *found = delimiter == READER_NO_DELIMITER ? NULL : memchr(bytes, delimiter, size);

    return found ? (size_t)(found + 1 - bytes) : size;
}

/* Drops the view of a file, and undoes having moved `size` bytes on. Returns 1, or -1. */
static ssize_t step_back(struct reader *reader, ssize_t size)
{
    reader->end = reader->taken = reader->start;
    return lseek(reader->fd, -size, SEEK_CUR) < 0 ? -1 : 1;
}

/* Takes the start of a view of a file that has just been made, unless another process has read. */
static ssize_t pass_over(struct reader *reader, size_t size)
{
    off_t offset = lseek(reader->fd, (off_t)size, SEEK_CUR);

    if (offset != reader->offset + (off_t)size)
        return offset < 0 ? -1 : step_back(reader, (ssize_t)size);
    reader->taken = size;
    return 1;
}

/* Reads bytes that have been seen. If the line now ends elsewhere, the view is dropped. */
static ssize_t claim(struct reader *reader, int delimiter, size_t size)
{
    char *bytes = reader->data + reader->start, last = bytes[size - 1];
    ssize_t got = read(reader->fd, bytes, size);

    if (got < 0)
        return got;
    reader->taken += (size_t)got;
    if ((size_t)got == size && bytes[size - 1] == last &&
        span(reader, reader->taken, delimiter, size) == size)
        return got;
    if (reader->kind == INPUT_FILE)
        return step_back(reader, got);
    reader->end = reader->taken;
    return got;
}

/* Not io_wait, because a signal must end the wait for its trap to run. Returns 1, or -1. */
static int await(const struct reading *reading)
{
    int timeout_ms = clock_timeout_ms(reading->deadline_us);
    int ready = poll(&(struct pollfd){.fd = reading->fd, .events = POLLIN}, 1, timeout_ms);

    if (ready == 0 || timeout_ms == 0) {
        errno = ETIMEDOUT;
        return -1;
    }
    return ready;
}

/* One step toward having bytes that are taken. Returns a positive number, 0 at the end, or -errno.
 */
static int advance(struct reader *reader, const struct reading *reading, size_t most)
{
    ssize_t result = reading->deadline_us == CLOCK_NEVER ? 1 : await(reading);
    bool fresh = reader->start == reader->end;

    if (result > 0 && fresh)
        result = refill(reader, reading, most);
    if (result > 0 && reader->start == reader->taken) {
        size_t size = span(reader, reader->end, reading->delimiter, most);

        result = fresh && reader->kind == INPUT_FILE ? pass_over(reader, size)
                                                     : claim(reader, reading->delimiter, size);
    }
    if (result < 0 && errno == EAGAIN)
        result = await(reading);
    return result >= 0 ? result > 0 : errno == EINTR ? 1 : -errno;
}

int reader_take(struct shell *sh, const struct reading *reading, size_t most, struct buffer *out)
{
    while (most) {
        if (sh->traps.pending && !traps_run(sh))
            return -EINTR;
        struct reader *reader = attach(sh, reading->fd);
        int result = reader->start < reader->taken ? 1 : advance(reader, reading, most);
        if (result <= 0)
            return result;
        size_t size = span(reader, reader->taken, reading->delimiter, most);
        buffer_append(out, reader->data + reader->start, size);
        reader->start += size;
        most -= size;
        if (size && (unsigned char)reader->data[reader->start - 1] == reading->delimiter)
            break;
    }
    return 1;
}

bool reader_array(struct shell *sh, const struct call *call, const char *name, bool clear,
                  struct place *place)
{
    if (!syntax_is_name(name))
        return builtin_fail(sh, call, 0, "`%s': not a valid identifier", name);
    if (!place_parse(sh, name, place) || !variable_is_writable(sh, place->variable))
        return false;
    if (place->subscripted || place->variable->flags & VARIABLE_ASSOCIATIVE)
        return builtin_fail(sh, call, 0, "%s: not an indexed array", name);
    if (clear)
        variable_fresh_array(sh, place->variable);
    else
        variable_array(sh, place->variable, false);
    place->subscripted = true;
    return true;
}
