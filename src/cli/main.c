#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"
#include "cli.h"
#include "daemon/client.h"
#include "explain/explain.h"
#include "history.h"

enum {
    HEAP_STEP_BYTES = 1 << 20 /* so that a short run neither grows nor trims its heap in steps */
};

static const struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"exec", cli_exec, "run a shell line, a program or a script, confined"},
    {"check", cli_check, "parse a line, and list its commands with their verdicts"},
    {"why", cli_why, "say which rule allows or denies a path, a host or a command"},
    {"profile", cli_profile, "check a profile, or show what it comes to"},
    {"doctor", cli_doctor, "say what this host enforces, and how to get the rest"},
    {"changes", cli_changes, "show what a job changed in the workdir, or list the history"},
    {"undo", cli_undo, "put back what a job changed"},
    {"redo", cli_redo, "reverse an undo"},
    {"apply", cli_apply, "make a preview real"},
    {"held", cli_held, "list, accept or drop what jobs wrote that the host would obey"},
    {"grant", cli_grant, "widen a running sandbox, or list its grants"},
    {"revoke", cli_revoke, "take a grant back"},
    {"gc", cli_gc, "list and remove the workdirs' lasting directories"},
    {"serve", cli_serve, "run a daemon in the foreground"},
    {"up", cli_up, "start or reuse a daemon for this directory"},
    {"down", cli_down, "stop that daemon"},
    {"jobs", cli_jobs, "list the daemon's jobs"},
    {"status", cli_status, "show one job"},
    {"wait", cli_wait, "wait for a job, and exit with its status"},
    {"logs", cli_logs, "print a job's output"},
    {"attach", cli_attach, "connect to a running job"},
    {"signal", cli_signal, "send a signal to a job"},
    {"stop", cli_stop, "stop a job: SIGTERM, then SIGKILL"},
    {"sessions", cli_sessions, "list the daemon's sessions, or end one"},
    {"ns-exec", cli_ns_exec, "run a program in a daemon's mount namespace"},
    {"mcp", cli_mcp, "serve the Model Context Protocol on stdio"},
    {"launch", cli_launch, "run an agent confined, and its commands apart from it"},
    {"claude", cli_launch, "launch Claude Code"},
    {"hook", cli_hook, "act as Claude Code's PreToolUse hook"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: agent-sandbox COMMAND [ARGUMENTS]\n"
          "Runs shell lines confined, and always comes back.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(stream, "  %-9s%s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nEach takes --help. The manual is agent-sandbox(1).\n", stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXECD_STATUS_FAULT;
    }
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].run(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "--version") == 0)
        printf("agent-sandbox %s\n", execd_version());
    else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help(stdout);
    else
        return cli_fail("unknown command %s; see agent-sandbox --help", argv[1]);
    return 0;
}

int main(int argc, char **argv)
{
    if (!cli_fill_standard_descriptors())
        return EXECD_STATUS_FAULT;
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0)
        return cli_fail("cannot write to stdout: %s", strerror(errno));
    return ferror(stdout) ? cli_fail("cannot write to stdout") : status;
}
