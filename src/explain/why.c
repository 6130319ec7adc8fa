#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "explain.h"

static const char help[] =
    "Usage: agent-sandbox why [OPTIONS] PATH | HOST[:PORT] | URL | -- COMMAND [ARGUMENT...]\n"
    "Says which rule allows or denies it, in the sandbox that `exec` would use: a daemon's only\n"
    "while " CLI_SOCKET_VARIABLE " is set. A path is the host's file, not the jobs' own.\n"
    "The status is 0 if it is allowed (a path: for reading or for writing), and else 1.\n"
    "A name with a dot is a host, unless a file has it: write ./NAME.\n\n"
    "  --json                 print a JSON array of verdicts\n"
    "  --from COMMAND         ask for a command that this policy-controlled one starts\n";

static bool is_host(const char *text)
{
    if (strstr(text, "://"))
        return true;
    if (strchr(text, '/') || *text == '.' || lstat(text, &(struct stat){0}) == 0)
        return false;
    return strpbrk(text, ".:") || strcmp(text, "localhost") == 0;
}

static int ask(const struct explain *explain, char **words, struct execd_verdict *verdicts[2],
               struct execd_error *error)
{
    if (explain->dashes)
        return execd_policy_check_command(explain->policy, explain->caller,
                                          (const char *const *)words, verdicts, error);
    if (is_host(*words))
        return execd_policy_check_host(explain->policy, *words, verdicts, error);
    int rc = execd_policy_check_path(explain->policy, *words, EXECD_ACCESS_READ, verdicts, error);
    return rc < 0 ? rc
                  : execd_policy_check_path(explain->policy, *words, EXECD_ACCESS_WRITE,
                                            verdicts + 1, error);
}

static int answer(const struct explain *explain, char **words)
{
    struct execd_verdict *verdicts[3] = {NULL};
    bool json = explain->format == EXECD_FORMAT_JSON;
    struct execd_error error;
    int status =
        ask(explain, words, verdicts, &error) < 0 ? cli_fail("%s", error.message) : EXPLAIN_DENIED;

    for (size_t i = 0; status != EXECD_STATUS_FAULT && verdicts[i]; i++) {
        fputs(json && i == 0 ? "[" : "", stdout);
        status = explain_print(execd_verdict_format(verdicts[i], explain->format),
                               !json             ? "\n"
                               : verdicts[i + 1] ? ","
                                                 : "]\n",
                               verdicts[i]->allowed ? 0 : status);
    }
    free(verdicts[0]);
    free(verdicts[1]);
    return status;
}

int cli_why(int argc, char **argv)
{
    struct explain explain = {0};
    int status = explain_options(&explain, argc, argv, help), first = optind;
    bool command = explain.dashes;

    if (status == EXPLAIN_GO_ON && !command && optind++ < argc)
        status = explain_options(&explain, argc, argv, help);
    if (status == EXPLAIN_GO_ON &&
        (first == argc || (!command && (optind < argc || explain.dashes))))
        status = cli_fail("why takes one path or host, or -- and a command");
    if (status == EXPLAIN_GO_ON && explain.caller && !command)
        status = cli_fail("--from goes with a command; `profile show` lists a command's grants");
    if (status == EXPLAIN_GO_ON && (status = explain_load(&explain)) == EXPLAIN_GO_ON)
        status = answer(&explain, argv + first);
    return explain_finish(&explain, status);
}
