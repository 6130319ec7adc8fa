/* Command and process substitution. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

enum {
    TOP_SUBSTITUTION_FD = 63,
    LOW_SUBSTITUTION_FD = 40,
};

/* The redirection of $(<FILE), or NULL. */
static const struct redirect *lone_input(const struct part *part)
{
    const struct node *node = part->kind == PART_COMMAND ? part->commands : NULL;

    if (!node || node->kind != NODE_SIMPLE || node->simple.words || node->simple.assignments ||
        node->next)
        return NULL;
    const struct redirect *redirect = node->redirects;
    bool reads = redirect->kind == REDIRECT_READ && redirect->fd == STDIN_FILENO;
    return reads && !redirect->next && !redirect->variable ? redirect : NULL;
}

static void read_file(struct shell *sh, const struct redirect *redirect, struct buffer *output)
{
    size_t substitutions = sh->substitution_fds.length;
    int fd = redirect_open_input(sh, redirect);
    int rc = fd < 0 ? 0 : subshell_collect(sh, fd, output);

    /* Expanding the name may have handed the subshell to this process. */
    if (!sh->capture && !sh->flow)
        rc = shell_write(sh, STDOUT_FILENO, memory_contents(output));
    if (!sh->flow)
        shell_set_status(sh, fd < 0 || (rc < 0 && rc != -EISDIR));
    io_close(&fd);
    substitute_close(sh, substitutions);
}

static void run_list(struct shell *sh, const struct part *part)
{
    unsigned flags = sh->state.eval_flags | EVAL_LAST;

    if (part->kind == PART_UNPARSED)
        source_run(sh, part->text, SOURCE_TEXT, flags);
    else if (part->source && shell_has_aliases(sh))
        source_run(sh, slice_of(part->source), SOURCE_TEXT, flags);
    else
        eval_list(sh, part->commands, flags);
}

static void run_commands(struct shell *sh, const struct part *part, struct buffer *output)
{
    const struct redirect *input = lone_input(part);

    subshell_reset_state(sh);
    sh->state.trace_depth++;
    sh->state.options[OPTION_ERREXIT] &= shell_option(sh, OPTION_INHERIT_ERREXIT);
    sh->state.options[OPTION_VERBOSE] = sh->state.staged = false;
    if (input)
        read_file(sh, input, output);
    else
        run_list(sh, part);
}

bool substitute_command(struct shell *sh, const struct part *part, struct buffer *output)
{
    const struct node *command = sh->command;
    size_t field_bytes = sh->field_bytes;

    if (part->kind == PART_COMMAND && !part->commands)
        return true;
    if (sh->subshell && (sh->subshell->concurrent || sh->subshell->piped) && !subshell_fork(sh))
        return false;
    struct subshell subshell = {
        .capture = output,
        .label = print_label(part->kind == PART_COMMAND ? part->commands : NULL)};

    shell_flush(sh);
    if (sh->flow)
        return false;
    sh->field_bytes = 0;
    subshell_enter(sh, &subshell);
    run_commands(sh, part, output);
    subshell_leave(sh, &subshell);
    int status = subshell_wait(sh, &subshell);
    sh->command = command;
    sh->field_bytes = field_bytes;
    if (sh->flow)
        return false;
    /* As in bash, the shell shares the fate of a substitution that was interrupted. */
    if (subshell.child.signal == SIGINT && !sh->traps.arrived[SIGINT]) {
        if (!subshell_fork(sh))
            return false;
        raise(SIGINT);
    }
    sh->state.status = status;
    sh->substituted = true;
    if (text_drop_nuls(output))
        shell_error(sh, "warning: command substitution: ignored null byte in input");
    while (output->length && output->data[output->length - 1] == '\n')
        output->length--;
    return true;
}

static _Noreturn void run_process(struct shell *sh, const struct part *part, int fd)
{
    bool writes = part->kind == PART_PROCESS_IN;
    int rc = descriptor_replace(sh, writes ? STDOUT_FILENO : STDIN_FILENO, fd, true);

    subshell_reset_state(sh);
    sh->state.trace_depth++;
    sh->state.stdin_redirected |= !writes;
    if (rc < 0)
        shell_cannot(sh, "wire a pipe", rc);
    run_list(sh, part);
    shell_exit(sh);
}

bool substitute_process(struct shell *sh, const struct part *part, struct buffer *path)
{
    int ends[2], *ours = &ends[part->kind == PART_PROCESS_OUT];
    int *theirs = &ends[part->kind == PART_PROCESS_IN];

    if (!subshell_fork(sh))
        return false;
    int rc = io_pipe(ends);
    if (rc < 0)
        return shell_cannot(sh, "make a pipe", rc);
    struct background *job = background_create(sh, 1);
    if (child_fork(sh, job->children, sh->redirections) == 0) {
        close(*ours);
        run_process(sh, part, *theirs);
    }
    background_add(sh, job, NULL);
    size_t open =
        MIN(sh->substitution_fds.length / sizeof(int), TOP_SUBSTITUTION_FD - LOW_SUBSTITUTION_FD);
    int fd = fcntl(*ours, F_DUPFD, TOP_SUBSTITUTION_FD - (int)open);
    if (fd < 0 && (fd = fcntl(*ours, F_DUPFD, STDERR_FILENO + 1)) < 0)
        shell_cannot(sh, "wire a pipe", errno);
    io_close_all(ends, 2);
    MEMORY_PUSH(&sh->substitution_fds, int) = fd;
    buffer_printf(path, "/dev/fd/%d", fd);
    return !sh->flow;
}

void substitute_close(struct shell *sh, size_t mark)
{
    while (sh->substitution_fds.length > mark) {
        sh->substitution_fds.length -= sizeof(int);
        int fd = *(int *)(sh->substitution_fds.data + sh->substitution_fds.length);

        if (fd >= 0)
            descriptor_replace(sh, fd, -1, false);
    }
}
