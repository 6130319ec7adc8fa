/* GNU make shares its job slots through a pipe: `--jobserver-auth=R,W` in MAKEFLAGS gives the ends,
 * and since make 4.4 `--jobserver-auth=fifo:PATH` may give a name. The last one counts. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sh/sh.h"

enum {
    FIFO_FD = 20 /* clear of the numbers that scripts choose */
};

static bool is_inherited_pipe(long fd)
{
    struct stat file;

    return fd > STDERR_FILENO && fd <= INT_MAX && fcntl((int)fd, F_GETFD) == 0 &&
           fstat((int)fd, &file) == 0 && S_ISFIFO(file.st_mode);
}

/* make closes them for a recipe that it does not take for recursive, and leaves the flag. */
static bool pass_ends(struct arena *arena, const char *value, int *passed)
{
    char *end;
    long read_fd = strtol(value, &end, 10), write_fd = *end == ',' ? strtol(end + 1, NULL, 10) : -1;

    return !is_inherited_pipe(read_fd) || !is_inherited_pipe(write_fd) ||
           (cli_pass_fd(text_printf(arena, "%ld", read_fd), passed) &&
            cli_pass_fd(text_printf(arena, "%ld", write_fd), passed));
}

/* It is in the host's /tmp, so jobs open it again by way of a descriptor. */
static bool pass_fifo(struct arena *arena, const char *flags, const char *start, int *passed)
{
    size_t length = strcspn(start, " ");
    const char *path = text_copy(arena, start, length);
    struct stat file;

    if (lstat(path, &file) < 0 || !S_ISFIFO(file.st_mode) || file.st_uid != geteuid())
        return true;
    int opened = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
    int fd = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, FIFO_FD);
    if (fd < 0 || setenv("MAKEFLAGS",
                         text_printf(arena, "%.*s/dev/fd/%d%s", (int)(start - flags), flags, fd,
                                     start + length),
                         1) < 0)
        return !cli_fail("cannot pass make's jobserver %s: %s", path, strerror(errno));
    close(opened);
    return cli_pass_fd(text_printf(arena, "%d", fd), passed);
}

bool sh_pass_jobserver(struct arena *arena, int passed[EXECD_MAX_PASSED_FDS + 1])
{
    const char *flags = text_or_empty(getenv("MAKEFLAGS")), *value = NULL;

    for (const char *at = flags; (at = strstr(at, "--jobserver-")); at++) {
        if (text_after(at, "--jobserver-auth=") || text_after(at, "--jobserver-fds="))
            value = strchr(at, '=') + 1;
    }
    const char *path = value ? text_after(value, "fifo:") : NULL;
    return path ? pass_fifo(arena, flags, path, passed) : !value || pass_ends(arena, value, passed);
}
