/* The descriptor table: what scripts may not see of it, and changes that can be undone. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

enum {
    FIRST_HIDDEN_FD = 32 /* clear of the numbers that scripts choose, and those of {NAME}> */
};

static int **hidden_list(const struct shell *sh, size_t *count)
{
    *count = sh->hidden.length / sizeof(int *);
    return (int **)sh->hidden.data;
}

void descriptor_hide(struct shell *sh, int *fd)
{
    MEMORY_PUSH(&sh->hidden, int *) = fd;
}

int descriptor_take(struct shell *sh, int *fd)
{
    size_t count;
    int **list = hidden_list(sh, &count);

    for (size_t i = count; i-- > 0;) {
        if (list[i] == fd) {
            list[i] = list[count - 1];
            sh->hidden.length -= sizeof(int *);
            break;
        }
    }
    return io_take(fd);
}

void descriptor_close(struct shell *sh, int *fd)
{
    int taken = descriptor_take(sh, fd);

    io_close(&taken);
}

static int *find_hidden(const struct shell *sh, int fd)
{
    size_t count;
    int **list = hidden_list(sh, &count);

    while (count-- > 0) {
        if (*list[count] == fd)
            return list[count];
    }
    return NULL;
}

bool descriptor_is_open(const struct shell *sh, int fd)
{
    return fd >= 0 && !find_hidden(sh, fd) && fcntl(fd, F_GETFD) >= 0;
}

static int copy_aside(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_HIDDEN_FD);

    if (copy < 0 && errno != EBADF)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 ? -errno : copy;
}

static int vacate(struct shell *sh, int fd)
{
    int *hidden = fd > STDERR_FILENO ? find_hidden(sh, fd) : NULL;
    int copy = hidden ? copy_aside(fd) : 0;

    if (hidden && copy >= 0) {
        close(fd);
        *hidden = copy;
    }
    return MIN(copy, 0);
}

static int place(struct shell *sh, int fd, int from)
{
    int rc = vacate(sh, fd);

    if (sh->reader)
        reader_forget(sh, fd);
    if (rc < 0)
        return rc;
    if (from < 0)
        close(fd);
    else if ((from == fd ? fcntl(fd, F_SETFD, 0) : dup2(from, fd)) < 0)
        return -errno;
    return 0;
}

int descriptor_replace(struct shell *sh, int fd, int from, bool move)
{
    int rc = place(sh, fd, from);

    if (move && from != fd)
        close(from);
    if (fd == STDOUT_FILENO)
        sh->capture = NULL;
    return rc;
}

int descriptor_redirect(struct shell *sh, int fd, int from, bool move)
{
    int saved = (move && from == fd) || find_hidden(sh, fd) ? -EBADF : copy_aside(fd);

    if (saved < 0 && saved != -EBADF) {
        if (move)
            close(from);
        return saved;
    }
    struct redirection *entry = memory_take(&sh->scratch, sizeof(*entry));
    *entry = (struct redirection){.outer = sh->redirections,
                                  .fd = fd,
                                  .saved = MAX(saved, -1),
                                  .capture = sh->capture,
                                  .stdin_redirected = sh->state.stdin_redirected};
    sh->redirections = entry;
    descriptor_hide(sh, &entry->saved);
    sh->state.stdin_redirected |= fd == STDIN_FILENO;
    return descriptor_replace(sh, fd, from, move);
}

static void undo(struct shell *sh, struct redirection *entry)
{
    int saved = descriptor_take(sh, &entry->saved), fd = io_take(&entry->fd);

    if (fd >= 0)
        descriptor_replace(sh, fd, saved, saved >= 0);
    sh->capture = entry->capture;
    sh->state.stdin_redirected = entry->stdin_redirected;
}

void descriptors_restore(struct shell *sh, const struct redirection *mark)
{
    for (; sh->redirections != mark; sh->redirections = sh->redirections->outer)
        undo(sh, sh->redirections);
}

void descriptors_abandon(struct shell *sh)
{
    for (struct redirection *entry = sh->redirections; entry && entry != sh->inherited_redirections;
         entry = entry->outer)
        undo(sh, entry);
}

bool descriptors_divert_errors(const struct shell *sh)
{
    const struct redirection *entry = sh->redirections;

    while (entry && entry->fd != STDERR_FILENO)
        entry = entry->outer;
    return entry || sh->errors_diverted;
}

int descriptors_outer_errors(const struct shell *sh)
{
    int fd = -1;

    for (const struct redirection *entry = sh->redirections; entry; entry = entry->outer)
        fd = entry->fd == STDERR_FILENO ? entry->saved : fd;
    return fd;
}

void descriptors_keep(struct shell *sh, const struct redirection *mark)
{
    sh->errors_diverted = descriptors_divert_errors(sh);
    for (; sh->redirections != mark; sh->redirections = sh->redirections->outer)
        descriptor_close(sh, &sh->redirections->saved);
}

int descriptor_underlay_output(struct shell *sh, int fd, const struct redirection *mark)
{
    struct redirection *oldest = NULL;

    for (struct redirection *entry = sh->redirections; entry != mark; entry = entry->outer)
        oldest = entry->fd == STDOUT_FILENO ? entry : oldest;
    if (!oldest)
        return descriptor_replace(sh, STDOUT_FILENO, fd, true);
    io_close(&oldest->saved);
    oldest->saved = fd;
    return 0;
}

void descriptors_enter_child(struct shell *sh, const struct redirection *mark)
{
    int *link = link_descriptor(sh->link);
    size_t count;

    for (struct redirection *entry = sh->redirections; entry != mark; entry = entry->outer) {
        entry->saved = descriptor_take(sh, &entry->saved);
        entry->capture = NULL;
    }
    int **list = hidden_list(sh, &count);
    for (size_t i = 0; i < count; i++) {
        if (list[i] != link)
            io_close(list[i]);
    }
    sh->hidden.length = 0;
    sh->inherited_redirections = mark;
    descriptor_hide(sh, link);
    for (struct redirection *entry = sh->redirections; entry != mark; entry = entry->outer)
        descriptor_hide(sh, &entry->saved);
    sh->capture = NULL;
}
