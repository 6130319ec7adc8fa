/* Subshells, which get a process only when they need one. */
#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

enum {
    READ_BYTES = 4096
};

void subshell_reset_state(struct shell *sh)
{
    sh->state.subshells++;
    sh->state.random = 0;
    sh->state.monitoring = false;
    if (sh->state.hooks)
        sh->state.hooks = traps_inherited_hooks(sh);
}

void subshell_enter(struct shell *sh, struct subshell *subshell)
{
    subshell->outer = sh->subshell;
    subshell->state = sh->state;
    subshell->outer_capture = sh->capture;
    subshell->redirections = sh->redirections;
    subshell->journal_length = sh->journal.length;
    subshell->epoch = sh->epoch;
    sh->subshell = subshell;
    sh->capture = subshell->capture;
    sh->epoch = ++sh->epochs;
    sh->state.arguments.memory = NULL;
}

void subshell_leave(struct shell *sh, struct subshell *subshell)
{
    int status = sh->state.status;

    if (subshell->forked)
        shell_exit(sh);
    if (sh->flow != FLOW_HANDED_OFF)
        subshell->child.status = status;
    descriptors_restore(sh, subshell->redirections);
    variable_roll_back(sh, subshell->journal_length);
    free(sh->state.arguments.memory);
    sh->state = subshell->state;
    sh->epoch = subshell->epoch;
    sh->capture = subshell->outer_capture;
    sh->subshell = subshell->outer;
    sh->flow = FLOW_NONE;
    if (sh->giving_up)
        shell_unwind(sh, FLOW_EXIT, status);
}

static bool make_pipe(struct shell *sh, struct subshell *subshell)
{
    int rc = link_pipe_open(sh->link, &subshell->pipe);

    if (rc < 0)
        return shell_cannot(sh, "make a pipe", rc);
    descriptor_hide(sh, &subshell->pipe.read_fd);
    descriptor_hide(sh, &subshell->pipe.source);
    descriptor_hide(sh, &subshell->pipe.sink);
    return subshell->piped = true;
}

/* The ends that go to the keeper. */
static struct link_pipe take_relay_ends(struct shell *sh, struct subshell *subshell)
{
    subshell->relayed = true;
    return (struct link_pipe){.source = descriptor_take(sh, &subshell->pipe.source),
                              .sink = descriptor_take(sh, &subshell->pipe.sink)};
}

bool subshell_open_pipe(struct shell *sh)
{
    struct subshell *subshell = sh->subshell;

    if (!make_pipe(sh, subshell))
        return false;
    int rc = descriptor_redirect(sh, STDOUT_FILENO, io_take(&subshell->pipe.write_fd), true);
    sh->state.piped = true;
    return rc == 0 || shell_cannot(sh, "wire a pipe", rc);
}

void subshell_hand_off(struct shell *sh, int ended_fd, const char *label)
{
    if (sh->subshell->piped) {
        struct link_pipe ends = take_relay_ends(sh, sh->subshell);
        int rc = link_pipe_start(sh->link, &ends, ended_fd, label);

        if (rc < 0)
            shell_cannot(sh, "wire a pipe", rc);
    }
    shell_unwind(sh, FLOW_HANDED_OFF, 0);
}

static void take_over(struct shell *sh, struct subshell *subshell, struct link_pipe *ends)
{
    int output = subshell->pipe.write_fd;
    int rc = link_pipe_adopt(sh->link, ends, subshell->label);

    if (rc == 0 && output >= 0)
        rc = descriptor_underlay_output(sh, output, subshell->redirections);
    if (rc < 0) {
        shell_cannot(sh, "wire a pipe", rc);
        shell_exit(sh);
    }
    sh->state.piped = true;
    if (subshell->concurrent)
        shell_write(sh, STDOUT_FILENO, memory_contents(subshell->capture));
}

bool subshell_fork(struct shell *sh)
{
    struct subshell *subshell = sh->subshell;
    struct link_pipe ends = {.source = -1, .sink = -1};

    if (!subshell)
        return true;
    if (sh->flow || (subshell->capture && !subshell->piped && !make_pipe(sh, subshell)))
        return false;
    if (subshell->piped)
        ends = take_relay_ends(sh, subshell);
    pid_t pid = child_fork(sh, &subshell->child, subshell->redirections);
    if (pid == 0) {
        subshell->forked = true;
        if (subshell->piped)
            take_over(sh, subshell, &ends);
        return true;
    }
    link_pipe_leave(&ends);
    if (subshell->piped)
        io_close(&subshell->pipe.write_fd);
    sh->out.length = 0;
    return shell_unwind(sh, FLOW_HANDED_OFF, 0);
}

int subshell_take_output(struct shell *sh, struct subshell *subshell)
{
    struct link_pipe *pipe = &subshell->pipe;

    if (!subshell->piped)
        return -1;
    if (subshell->relayed || pipe->source < 0) {
        descriptor_close(sh, &pipe->source);
        descriptor_close(sh, &pipe->sink);
        return descriptor_take(sh, &pipe->read_fd);
    }
    /* No program started, so the pipe holds at most a message. */
    descriptor_close(sh, &pipe->read_fd);
    descriptor_close(sh, &pipe->sink);
    return descriptor_take(sh, &pipe->source);
}

int subshell_collect(struct shell *sh, int fd, struct buffer *capture)
{
    while (!sh->giving_up && traps_allow_waiting(sh)) {
        if (!buffer_reserve(capture, READ_BYTES))
            memory_exhausted();
        ssize_t count =
            read(fd, capture->data + capture->length, capture->capacity - capture->length - 1);

        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -errno;
        if ((capture->length += (size_t)MAX(count, 0)) > SHELL_MAX_VALUE_BYTES)
            shell_too_large(sh, "a command substitution");
    }
    return 0;
}

int subshell_wait(struct shell *sh, struct subshell *subshell)
{
    const struct child *child = &subshell->child;
    int fd = subshell_take_output(sh, subshell);
    int rc = fd < 0 ? 0 : subshell_collect(sh, fd, subshell->capture);

    io_close(&fd);
    if (rc < 0)
        shell_cannot(sh, "read a pipe", rc);
    child_wait(sh, &subshell->child);
    if (child->status && link_gave_up(sh->link, child->pid) && !sh->flow) {
        sh->giving_up = true;
        shell_unwind(sh, FLOW_EXIT, child->status);
    }
    sh->signal = child->signal;
    if (!subshell->capture)
        child_report(sh, child);
    return child->status;
}
