/* execd-sh: a sh that confines what it runs, and inside a job is only the interpreter. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/agent.h"
#include "process/link_state.h"
#include "sh/sh.h"
#include "shell/run.h"

static const char help[] =
    "Usage: execd-sh [OPTIONS] -c LINE [NAME [ARG...]]\n"
    "       execd-sh [OPTIONS] SCRIPT [ARG...]\n"
    "       execd-sh [OPTIONS] [-s [ARG...]]      read commands from standard input\n"
    "Runs them confined by the profile $EXECD_PROFILE, or by the daemon at\n"
    "$" CLI_SOCKET_VARIABLE ". The manual is execd-sh(1).\n"
    "\n"
    "  -euxo pipefail ...   the options of `set`; -O NAME for those of `shopt`\n"
    "  -l, -i               accepted; no start-up file is read\n"
    "  --pass-fd N          also give the job descriptor N\n";

/* Returns 0, or an exit status. */
static int open_script(const char *path, int *fd)
{
    struct stat file;

    *fd = io_own(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    int code = *fd < 0 ? -*fd : fstat(*fd, &file) == 0 && S_ISDIR(file.st_mode) ? EISDIR : 0;
    if (!code)
        return 0;
    cli_fail("%s: %s", path, strerror(code));
    return code == ENOENT ? EXECD_STATUS_NOT_FOUND : EXECD_STATUS_CANNOT_RUN;
}

static _Noreturn void interpret(const struct invocation *call, int script_fd)
{
    char cwd[PATH_MAX];
    struct link link = {.fd = -1,
                        .progress = progress_create(),
                        .withheld = (const char *const[]){NULL},
                        .shell_program = "/proc/self/exe"};
    struct shell *shell = link.progress ? shell_create(&link, (const char *const *)environ) : NULL;

    if (!shell)
        _exit(cli_fail("out of memory"));
    shell_inherit_signals(shell);
    _exit(
        shell_run(shell, &(struct shell_request){.input = call->script ? SHELL_SCRIPT : SHELL_LINE,
                                                 .text = call->script ? call->script : call->line,
                                                 .words = call->args,
                                                 .script_fd = script_fd,
                                                 .arg0 = call->name,
                                                 .options = call->options.items,
                                                 .cwd = getcwd(cwd, sizeof(cwd)) ? cwd : "."})
            .status);
}

static int run(struct arena *arena, const char *const *argv)
{
    struct invocation call;
    struct sh_agent agent;
    struct execd_error error;
    int script_fd = -1;

    if (invocation_parse(arena, argv, &call, &error) < 0) {
        cli_fail("%s; see execd-sh --help", error.message);
        return EXECD_STATUS_SYNTAX;
    }
    if (call.help || call.version)
        return fputs(call.help ? help : "execd-sh " PACKAGE_VERSION "\n", stdout) < 0 ||
               fflush(stdout) != 0;
    int status = call.script ? open_script(call.script, &script_fd) : 0;
    if (status)
        return status;
    if (mark_is_in_job() && !agent_is_confined())
        interpret(&call, script_fd);
    if (!cli_fill_standard_descriptors())
        return EXECD_STATUS_FAULT;
    bool from_agent = sh_agent_take(arena, argv[0], &call, &agent);
    return sh_run_confined(arena, &call, script_fd, from_agent ? &agent : NULL);
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    int status = argc ? run(&arena, (const char *const *)argv) : EXECD_STATUS_FAULT;

    arena_free(&arena);
    return status;
}
