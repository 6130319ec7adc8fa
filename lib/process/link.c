#include "process/link_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/list.h"
#include "process/launch.h"

enum {
    LABEL_BYTES = 120,
    NOTE_BYTES = 2000,
    UNSKIPPED_STAGES = 1024,
};

int *link_descriptor(struct link *link)
{
    return &link->fd;
}

const char *link_shell_program(const struct link *link)
{
    return link->shell_program;
}

void link_started(struct link *link)
{
    if (link->announces)
        message_send(link->fd, WIRE_STARTED, NULL, NULL, 0);
    link->announces = false;
}

void link_give_up(struct link *link)
{
    link->progress->gave_up = getpid();
}

bool link_gave_up(const struct link *link, pid_t pid)
{
    return pid > 0 && link->progress->gave_up == pid;
}

int link_pipe_open(const struct link *link, struct link_pipe *pipe)
{
    int upstream[2], downstream[2] = {-1, -1};
    int rc = io_pipe(upstream);

    if (link->fd < 0) {
        *pipe = (struct link_pipe){upstream[0], upstream[1], -1, -1};
        return rc;
    }
    if (rc == 0)
        rc = io_pipe(downstream);
    if (rc < 0)
        io_close_all(upstream, 2);
    *pipe = (struct link_pipe){.write_fd = upstream[1],
                               .source = upstream[0],
                               .sink = downstream[1],
                               .read_fd = downstream[0]};
    return rc;
}

void link_pipe_leave(struct link_pipe *pipe)
{
    io_close(&pipe->source);
    io_close(&pipe->sink);
}

static int send_pipe(struct link *link, struct link_pipe *pipe, int ended_fd, pid_t id,
                     const char *label)
{
    char bytes[LABEL_BYTES + 32];
    struct buffer body = {.data = bytes, .capacity = sizeof(bytes)};
    int rc = ended_fd;

    pack_number(&body, (uint64_t)id);
    pack_bytes(&body, label, strnlen(label, LABEL_BYTES));
    if (ended_fd >= 0)
        rc = message_send(link->fd, WIRE_STAGE_PIPE, &body,
                          (int[]){pipe->source, pipe->sink, ended_fd}, 3);
    link_pipe_leave(pipe);
    return rc;
}

int link_pipe_start(struct link *link, struct link_pipe *pipe, int ended_fd, const char *label)
{
    return link->fd < 0 ? 0 : send_pipe(link, pipe, ended_fd, 0, label);
}

int link_pipe_adopt(struct link *link, struct link_pipe *pipe, const char *label)
{
    if (link->fd < 0)
        return 0;
    pid_t self = getpid();
    int pidfd = io_own(pidfd_open(self, 0));
    int rc = send_pipe(link, pipe, pidfd, self, label);

    io_close(&pidfd);
    link->enclosing[link->depth++ % COUNT_OF(link->enclosing)] = self;
    return rc;
}

void link_background(struct link *link, pid_t pid, bool substitution)
{
    char bytes[WIRE_MAX_ENCLOSING_PIPES * 5 + 16];
    struct buffer body = {.data = bytes, .capacity = sizeof(bytes)};
    size_t count = MIN(link->depth, COUNT_OF(link->enclosing));

    if (count == 0 && !(substitution && link->reports_substitutions))
        return;
    /* Without the hold the drain clock starts early, and any output that it cuts earns a note. */
    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0)
        return;
    pack_number(&body, substitution);
    pack_number(&body, count);
    for (size_t i = 0; i < count; i++)
        pack_number(&body, (uint64_t)link->enclosing[i]);
    message_send(link->fd, WIRE_HOLD, &body, &pidfd, 1);
    close(pidfd);
}

bool link_is_controlled(const struct link *link, const char *path)
{
    struct stat file;

    return link->has_shim && stat(path, &file) == 0 && file.st_dev == link->shim_device &&
           file.st_ino == link->shim_inode;
}

/* The request is queued before the keeper gets the connection, so that it wakes only once. */
static int launch(struct link *link, const struct link_command *command, bool stand_in)
{
    char executable[PATH_MAX];
    struct launch_request request = {
        .facts = {.ignored_signals = command->ignored_signals, .stage = command->stage},
        .executable = executable,
        .argv = (const char *const *)command->argv,
        .envp = (const char *const *)command->envp};
    int ends[2];

    if (!realpath(command->path, executable))
        return -errno;
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc == 0 && !stand_in)
        rc = launch_send(ends[0], &request, command->stdin_fd, command->stdout_fd);
    if (rc == 0)
        rc = message_send(link->fd, WIRE_CALLER, NULL, &ends[1], 1);
    io_close(&ends[1]);
    if (rc == 0 && stand_in)
        rc = launch_stand_in(ends[0], &request, command->stdin_fd, command->stdout_fd);
    if (rc == 0)
        return ends[0];
    io_close(&ends[0]);
    return rc;
}

int link_launch(struct link *link, const struct link_command *command)
{
    return launch(link, command, false);
}

int link_launch_instead(struct link *link, const struct link_command *command)
{
    return launch(link, command, true);
}

int link_launch_wait(int fd)
{
    int status = launch_wait(fd);

    close(fd);
    return status;
}

int link_stage_begin(struct link *link, char *const *argv, bool piped)
{
    return progress_begin(link->progress, (const char *const *)argv, link->directory, piped);
}

bool link_stage_skip(struct link *link)
{
    bool skipped = link->progress->stage_count >= UNSKIPPED_STAGES;

    if (skipped)
        link->progress->skipped_count++;
    return skipped;
}

void link_stage_unskip(struct link *link, char *const *argv, int status)
{
    link->progress->skipped_count--;
    progress_add_ended(link->progress, (const char *const *)argv, link->directory, status);
}

void link_stage_end(struct link *link, int stage, int status, int signal)
{
    progress_end(link->progress, stage, signal ? signal : W_EXITCODE(status & 0xff, 0));
}

void link_stage_exec(struct link *link, int stage, pid_t pid)
{
    struct progress_stage *record = progress_stage(link->progress, stage);

    if (record)
        record->pid = pid;
}

void link_stage_reaped(struct link *link, pid_t pid, int wait_status)
{
    progress_reaped(link->progress, pid, wait_status);
}

void link_note(struct link *link, const char *text)
{
    struct buffer body = {0};

    pack_bytes(&body, text, strnlen(text, NOTE_BYTES));
    message_send(link->fd, WIRE_NOTE, &body, NULL, 0);
    buffer_free(&body);
}

/* It goes in pieces, since one large message would be a file, and so under the job's limit on
 * files. Each begins with its offset, and the whole with its length. */
void link_keep_session(struct link *link, size_t kept, const char *rest, size_t length)
{
    struct buffer head = {0}, piece = {0};
    size_t sent = 0, offset = 0;
    int rc;

    pack_number(&head, kept);
    do {
        size_t count = MIN(length - sent, MESSAGE_INLINE_BYTES - 8 * sizeof(uint64_t));

        piece.length = 0;
        pack_number(&piece, offset);
        size_t start = piece.length;
        if (!sent) {
            pack_number(&piece, head.length + length);
            buffer_append(&piece, head.data, head.length);
        }
        if (count)
            buffer_append(&piece, rest + sent, count);
        rc = head.failed ? -ENOMEM : message_send(link->fd, WIRE_SESSION, &piece, NULL, 0);
        offset += piece.length - start;
        sent += count;
    } while (rc == 0 && sent < length);
    buffer_free(&head);
    buffer_free(&piece);
}

void link_set_cwd(struct link *link, const char *path, bool top)
{
    link->directory = clues_add(&link->progress->directories, CLUE_DIRECTORY, NULL, path);
    if (!top)
        return;
    snprintf(link->progress->cwd, sizeof(link->progress->cwd), "%s", path);
    link->progress->moved = true;
}

void link_missed_variable(struct link *link, const char *name)
{
    if (texts_value(link->withheld, name))
        clues_add(&link->progress->clues, CLUE_VARIABLE, NULL, name);
}

void link_missed_file(struct link *link, const char *directory, const char *path, bool write)
{
    clues_add(&link->progress->clues, write ? CLUE_WRITE : CLUE_READ,
              *path == '/' ? NULL : directory, path);
}

/* A loop of tests must leave room for the other clues. */
void link_missed_in_test(struct link *link, const char *directory, const char *path)
{
    if ((*path == '/' || text_after(path, "../")) && link->progress->clues.used < CLUES_BYTES / 2)
        link_missed_file(link, directory, path, false);
}
