/* Starts programs: by vfork, through the broker, or in the shell's own place. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "shell/eval/process.h"
#include "shell/state/session.h"

enum {
    HEAD_BYTES = 256, /* what the kernel reads of a #! line */
};

struct launch {
    struct shell *sh;
    struct link_command command;
};

/* Says why a file that exists was not found: its #! line names something that does not. */
static void blame_interpreter(struct shell *sh, const char *path)
{
    char head[HEAD_BYTES] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool script = fd >= 0 && read(fd, head, sizeof(head) - 1) > 2 && strncmp(head, "#!", 2) == 0;
    const char *name = head + 2 + strspn(head + 2, " \t");
    int length = (int)strcspn(name, " \t\r\n");

    io_close(&fd);
    if (!script)
        shell_error(sh, "%.1000s: cannot execute: required file not found", path);
    else if (name[length] == '\r')
        shell_error(sh, "%.1000s: the script has CRLF (Windows) line ends; save it with LF", path);
    else
        shell_error(sh, "%.1000s: %.*s: bad interpreter: %s", path, length, name, strerror(ENOENT));
}

static int explain_failure(struct shell *sh, const struct program *program, int code)
{
    struct stat file;
    bool exists = program->path && stat(program->path, &file) == 0;

    if (!program->path)
        shell_error(sh, "%.1000s: command not found", program->argv[0]);
    else if (exists && code == ENOENT)
        blame_interpreter(sh, program->path);
    else
        shell_error(sh, "%.1000s: %s", program->path,
                    strerror(exists && S_ISDIR(file.st_mode) ? EISDIR : code));
    return code == ENOENT ? EXECD_STATUS_NOT_FOUND : EXECD_STATUS_CANNOT_RUN;
}

static struct launch prepare(struct shell *sh, const struct program *program)
{
    static char *const nothing[] = {NULL};

    if (program->path)
        children_prepare(sh);
    return (struct launch){
        sh,
        {.path = program->path,
         .argv = program->argv,
         .envp = program->bare || !program->path ? nothing : environment_build(sh, program->path),
         .stdin_fd = -1,
         .stdout_fd = -1,
         .ignored_signals = sh->traps.ignored,
         .stage = link_stage_begin(sh->link, program->argv, sh->state.piped)}};
}

static int fail(const struct launch *launch, const struct program *program, int rc)
{
    int status = explain_failure(launch->sh, program, -rc);

    link_stage_end(launch->sh->link, launch->command.stage, status, 0);
    return status;
}

/* A file that the kernel cannot run is a script for a new shell. Returns only on failure. */
static int interpret(const struct launch *launch)
{
    const struct link_command *command = &launch->command;
    int fd = open(command->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return -errno;
    link_stage_exec(launch->sh->link, command->stage, getpid());
    shell_become(launch->sh, fd, command->path, (char **)command->argv, (char **)command->envp);
}

int program_exec(struct shell *sh, const struct program *program)
{
    struct launch launch = prepare(sh, program);
    const struct link_command *command = &launch.command;

    if (!program->path)
        return fail(&launch, program, -ENOENT);
    session_save(sh, program->argv);
    if (link_is_controlled(sh->link, program->path))
        return fail(&launch, program, link_launch_instead(sh->link, command));
    link_stage_exec(sh->link, command->stage, getpid());
    execve(command->path, command->argv, command->envp);
    return fail(&launch, program, errno == ENOEXEC ? interpret(&launch) : -errno);
}

static int exec_in_child(void *context)
{
    const struct launch *launch = context;
    sigset_t none;

    traps_uncatch(launch->sh);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->command.path, launch->command.argv, launch->command.envp);
    return -errno;
}

/* Makes the program the running subshell's process. Returns 0 or -errno. */
static int spawn(struct launch *launch)
{
    struct shell *sh = launch->sh;
    struct child *child = &sh->subshell->child;
    bool controlled = link_is_controlled(sh->link, launch->command.path);
    int pidfd = -1;
    int rc = controlled
                 ? link_launch(sh->link, &launch->command)
                 : spawn_child(exec_in_child, launch, 0, sh->subshell->piped ? &pidfd : NULL);

    if (rc < 0)
        return rc;
    *child = (struct child){.pid = controlled ? 0 : rc,
                            .launch_fd = controlled ? rc : -1,
                            .stage = controlled ? -1 : launch->command.stage};
    if (controlled)
        descriptor_hide(sh, &child->launch_fd);
    child_adopt(sh, child);
    subshell_hand_off(sh, controlled ? rc : pidfd, launch->command.argv[0]);
    io_close(&pidfd);
    return 0;
}

static void start_in_subshell(struct shell *sh, const struct program *program)
{
    struct launch launch = prepare(sh, program);
    int rc = program->path ? spawn(&launch) : -ENOENT;

    if (rc == -ENOEXEC && subshell_fork(sh))
        rc = interpret(&launch);
    if (!sh->flow)
        shell_set_status(sh, fail(&launch, program, rc));
}

/* Returns whether the script has a function for commands that are not found. */
static bool handle_missing(struct shell *sh, const struct program *program)
{
    const struct symbol *handler = symbol_find(sh, slice_of("command_not_found_handle"));
    size_t base = sh->fields.length;
    struct fields words;

    if (!handler || !handler->function || sh->handling_missing)
        return false;
    if (!subshell_fork(sh))
        return true;
    MEMORY_PUSH(&sh->fields, const char *) = handler->name;
    for (char **word = program->argv; *word; word++)
        MEMORY_PUSH(&sh->fields, char *) = *word;
    expand_collect(sh, base, &words);
    sh->handling_missing = true;
    function_call(sh, handler, &(struct call){words.values, words.count, NULL}, 0);
    return true;
}

static void run_last(struct shell *sh, const struct program *program,
                     const struct redirect *redirects)
{
    const struct redirection *mark = sh->redirections;

    if ((!sh->capture || subshell_open_pipe(sh)) &&
        (!redirects || eval_redirects(sh, redirects, program->assigned, 0)) &&
        (program->path || !handle_missing(sh, program))) {
        if (sh->subshell)
            start_in_subshell(sh, program);
        else
            shell_set_status(sh, program_exec(sh, program));
    }
    descriptors_restore(sh, mark);
}

void program_run(struct shell *sh, const struct program *program, const struct redirect *redirects,
                 unsigned flags)
{
    /* A session's state is what its functions leave once they have returned. */
    if (eval_is_last(sh, flags) && !(session_is_here(sh) && (sh->frame || !program->path))) {
        run_last(sh, program, redirects);
        return;
    }
    /* The program's parent is the subshell, which it may signal or outlive. */
    if (!subshell_fork(sh))
        return;
    struct subshell subshell = {0};

    subshell_enter(sh, &subshell);
    if (!sh->state.monitoring || monitor_fork(sh, 0, true))
        run_last(sh, program, redirects);
    subshell_leave(sh, &subshell);
    int status = subshell_wait(sh, &subshell);
    if (!sh->flow)
        shell_set_status(sh, status);
}
