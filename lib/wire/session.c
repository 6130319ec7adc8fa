#include "wire/session.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"

static struct flock bytes(short type, uint64_t start, uint64_t count)
{
    return (struct flock){.l_type = type, .l_start = (off_t)start, .l_len = (off_t)count};
}

static int lock(int fd, int command, struct flock range)
{
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) < 0 ? -errno : 0;
}

int session_join(int file, uint64_t turn)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", file);
    int fd = io_own(open(path, O_RDWR | O_CLOEXEC));
    int rc = fd < 0 ? fd : lock(fd, F_OFD_SETLK, bytes(F_WRLCK, turn, 1));
    if (rc < 0)
        io_close(&fd);
    return rc < 0 ? rc : fd;
}

bool session_is_busy(int fd, uint64_t turn)
{
    struct flock range = bytes(F_RDLCK, 0, turn);

    return fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

int session_await(int fd, uint64_t turn)
{
    return lock(fd, F_OFD_SETLKW, bytes(F_RDLCK, 0, turn));
}

/* Closing is not enough, since a child that the host has forked may have a copy. */
void session_leave(int fd)
{
    lock(fd, F_OFD_SETLK, bytes(F_UNLCK, 0, 0));
}

static int read_head(int fd, struct session_head *head)
{
    *head = (struct session_head){0};
    return pread(fd, head, sizeof(*head), 0) < 0 ? -errno : 0;
}

static int read_text(int fd, struct session_head head, bool with_state,
                     struct session_record **record)
{
    if (head.cwd_bytes > PATH_MAX || head.state_bytes > EXECD_MAX_SESSION_BYTES)
        return -EBADMSG;
    size_t size = head.cwd_bytes + (with_state ? head.state_bytes : 0);
    if (!(*record = malloc(sizeof(**record) + size + 1)))
        return -ENOMEM;
    (*record)->head = head;
    (*record)->head.offset = sizeof(head);
    (*record)->text[size] = '\0';
    return pread(fd, (*record)->text, size, (off_t)head.offset) == (ssize_t)size ? 0 : -EBADMSG;
}

int session_read(int fd, bool with_state, struct session_record **record)
{
    struct session_head head, now;
    int rc = read_head(fd, &now);

    *record = NULL;
    /* Whoever lists sessions reads out of turn, so a line may end meanwhile. */
    for (bool changed = rc == 0; changed;) {
        head = now;
        free(*record);
        *record = NULL;
        rc = read_text(fd, head, with_state, record);
        changed = !with_state && read_head(fd, &now) == 0 && memcmp(&head, &now, sizeof(now)) != 0;
    }
    if (rc < 0) {
        free(*record);
        *record = NULL;
    }
    return rc;
}

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    ssize_t written = pwrite(fd, data, size, (off_t)offset);

    return written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
}

static int copy_within(int fd, uint64_t from, uint64_t to, size_t size)
{
    ssize_t copied = copy_file_range(fd, &(off_t){(off_t)from}, fd, &(off_t){(off_t)to}, size, 0);

    return copied < 0 ? -errno : (size_t)copied < size ? -ENOSPC : 0;
}

int session_write(int fd, int status, const char *cwd, struct unpack change)
{
    uint64_t kept = unpack_number(&change);
    struct session_head old;
    int rc = read_head(fd, &old);

    if (rc < 0)
        return rc;
    if (change.failed || kept > old.state_bytes || kept + change.left > EXECD_MAX_SESSION_BYTES)
        return -EBADMSG;
    struct session_head head = {.offset = sizeof(head),
                                .cwd_bytes = strlen(cwd) + 1,
                                .state_bytes = kept + change.left,
                                .lines = old.lines + 1,
                                .status = status};
    if (old.lines && head.offset + head.cwd_bytes + head.state_bytes > old.offset)
        head.offset = old.offset + old.cwd_bytes + old.state_bytes;
    uint64_t state_offset = head.offset + head.cwd_bytes;
    rc = write_at(fd, cwd, head.cwd_bytes, head.offset);
    if (rc == 0 && kept)
        rc = copy_within(fd, old.offset + old.cwd_bytes, state_offset, kept);
    if (rc == 0)
        rc = write_at(fd, change.next, change.left, state_offset + kept);
    return rc < 0 ? rc : write_at(fd, &head, sizeof(head), 0);
}

/* ---- Lists of sessions ---- */

#define SESSION(member) offsetof(struct execd_session, member)

const struct field session_fields[] = {
    {"name", FIELD_BYTES, SESSION(name), NULL},
    {"cwd", FIELD_BYTES, SESSION(cwd), NULL},
    {"lines", FIELD_U64, SESSION(lines), NULL},
    {"status", FIELD_INT, SESSION(status), NULL},
    {"busy", FIELD_BOOL, SESSION(busy), NULL},
    {"state_bytes", FIELD_U64, SESSION(state_bytes), NULL},
    {"used_us", FIELD_U64, SESSION(used_us), NULL},
    {0},
};

struct execd_session *session_list_add(struct session_list *list)
{
    struct execd_session *entry =
        list->last ? ARENA_NEW(&list->arena, struct execd_session) : &list->first;

    if (!entry)
        return NULL;
    *entry = (struct execd_session){.name = "", .cwd = ""};
    if (list->last)
        list->last->next = entry;
    return list->last = entry;
}

void execd_session_list_free(struct execd_session *list)
{
    if (list)
        arena_free(&((struct session_list *)list)->arena);
    free(list);
}
