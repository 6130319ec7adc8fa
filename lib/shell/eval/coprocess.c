/* `coproc`: an `&` command with a pipe to it and a pipe from it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"
#include "shell/expand/expand.h"

enum {
    READ_FD = 63, /* as in bash, where they are free */
    WRITE_FD = 60,
};

static struct variable *pid_variable(struct shell *sh, const struct symbol *name)
{
    return variable_named(sh, memory_checked(arena_printf(&sh->scratch, "%s_PID", name->name)));
}

void coprocess_close(struct shell *sh)
{
    struct coprocess *coprocess = &sh->coprocess;
    struct stat file;

    for (size_t i = 0; coprocess->job && i < 2; i++) {
        /* The script may have closed it, and used the number again. */
        if (descriptor_is_open(sh, coprocess->fds[i]) && fstat(coprocess->fds[i], &file) == 0 &&
            S_ISFIFO(file.st_mode) && file.st_ino == coprocess->pipes[i])
            descriptor_replace(sh, coprocess->fds[i], -1, false);
    }
    coprocess->job = NULL;
}

void coprocess_forget(struct shell *sh)
{
    const struct coprocess *coprocess = &sh->coprocess;

    if (!coprocess->job || sh->subshell || sh->jobs->inherited ||
        background_is_running(coprocess->job))
        return;
    coprocess_close(sh);
    variable_unset(sh, coprocess->name->variable);
    variable_unset(sh, pid_variable(sh, coprocess->name));
}

static _Noreturn void run(struct shell *sh, const struct node *node, int input, int output)
{
    int rc = descriptor_replace(sh, STDIN_FILENO, input, true);

    if (rc < 0 || (rc = descriptor_replace(sh, STDOUT_FILENO, output, true)) < 0)
        shell_cannot(sh, "wire a pipe", rc);
    coprocess_close(sh);
    if (sh->state.monitoring)
        setpgid(0, 0);
    else
        trap_ignore_keyboard(sh);
    subshell_reset_state(sh);
    sh->state.loops = 0;
    sh->state.stdin_redirected = true;
    eval_list(sh, node->body, EVAL_LAST);
    shell_exit(sh);
}

/* Gives the script the shell's two ends. */
static void publish(struct shell *sh, struct symbol *name, struct background *job, const int *ends)
{
    struct coprocess *coprocess = &sh->coprocess;
    struct place place;
    struct stat file;

    *coprocess = (struct coprocess){.job = job, .name = name};
    if (!place_find(sh, name, &place) || !variable_is_writable(sh, place.variable))
        place.variable = NULL;
    else
        variable_fresh_array(sh, place.variable);
    for (size_t i = 0; i < 2; i++) {
        int fd = fcntl(ends[i], F_DUPFD_CLOEXEC, i ? WRITE_FD : READ_FD);

        if ((fd < 0 && (fd = fcntl(ends[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0) ||
            fstat(fd, &file) < 0) {
            shell_cannot(sh, "wire a pipe", errno);
            return;
        }
        coprocess->fds[i] = fd;
        coprocess->pipes[i] = file.st_ino;
        if (place.variable)
            array_push(place.variable->array, number_format((char[NUMBER_BYTES]){0}, fd));
    }
    place_set_number(sh, &(struct place){.variable = pid_variable(sh, name)}, job->children->pid);
}

void eval_coprocess(struct shell *sh, const struct node *node, unsigned flags)
{
    struct slice name = slice_of("COPROC");
    int from[2] = {-1, -1}, to[2] = {-1, -1}, rc;

    sh->state.line = node->line;
    if (!subshell_fork(sh) || (node->name && !expand_text(sh, node->name, &name)))
        return;
    if (!syntax_is_name(name.data)) {
        shell_set_status(sh, !shell_error(sh, "`%s': not a valid identifier", name.data));
        eval_check_status(sh, flags);
        return;
    }
    if ((rc = io_pipe(from)) < 0 || (rc = io_pipe(to)) < 0) {
        shell_cannot(sh, "make a pipe", rc);
    } else {
        struct background *job = background_create(sh, 1);
        pid_t pid = child_fork(sh, job->children, sh->redirections);

        if (pid == 0) {
            close(from[0]);
            close(to[1]);
            run(sh, node, to[0], from[1]);
        }
        if (pid > 0 && sh->state.monitoring)
            setpgid(pid, job->children->group = pid);
        background_add(sh, job, node);
        publish(sh, symbol_intern(sh, name), job, (int[]){from[0], to[1]});
    }
    io_close_all(from, 2);
    io_close_all(to, 2);
    if (!sh->flow)
        shell_set_status(sh, 0);
}
