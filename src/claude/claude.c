/* agent-sandbox claude: a daemon that lasts as long as one run of Claude Code. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "cli/agent.h"
#include "daemon/client.h"
#include "settings.h"

static const char usage[] =
    "usage: agent-sandbox claude [OPTIONS] [-- CLAUDE ARGS]\n\n"
    "Runs Claude Code with its commands and file tools held to the profile.\n\n"
    "  --auto-allow          skip the permission prompt for what the sandbox confines\n"
    "  --allow-other-hooks   your other PreToolUse hooks rewrite no command, so go ahead\n";

static _Noreturn void become_claude(const char **argv, const sigset_t *mask, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXECD_STATUS_FAULT);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], (char **)argv);
    int failure = errno;
    cli_fail("cannot run claude: %s", failure == ENOENT ? "it is not on PATH" : strerror(failure));
    _exit(failure == ENOENT ? EXECD_STATUS_NOT_FOUND : EXECD_STATUS_CANNOT_RUN);
}

static int wait_for(pid_t child, const sigset_t *awaited)
{
    for (;;) {
        siginfo_t info;
        int status;

        /* What the terminal sends has reached the child already. */
        if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
            kill(child, info.si_signo);
        pid_t changed = waitpid(child, &status, WNOHANG | WUNTRACED);
        if (changed < 0)
            return cli_fail("cannot wait for claude: %s", strerror(errno));
        if (changed && !WIFSTOPPED(status))
            return WIFEXITED(status) ? WEXITSTATUS(status) : EXECD_STATUS_SIGNAL + WTERMSIG(status);
        if (changed) {
            /* It has suspended itself, and the user's shell watches only us. */
            raise(SIGTSTP);
            kill(child, SIGCONT);
        }
    }
}

static int run(const char **argv)
{
    static const int relayed[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t awaited, mask;
    pid_t parent = getpid();

    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&awaited, relayed[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    pid_t child = fork();
    if (child == 0)
        become_claude(argv, &mask, parent);
    return child < 0 ? cli_fail("cannot start claude: %s", strerror(errno))
                     : wait_for(child, &awaited);
}

static int run_with_daemon(const struct cli_sandbox *sandbox, const char *notice, const char **argv)
{
    struct daemon_private daemon;
    int status = daemon_start_private(sandbox, &daemon);

    if (status)
        return status;
    fprintf(stderr, "%s\n", notice);
    status = setenv(CLI_SOCKET_VARIABLE, daemon.socket_path, true) < 0 ? cli_fail("out of memory")
                                                                       : run(argv);
    daemon_stop_private(&daemon);
    return status;
}

/* Agent settings are protected at the top of each writable grant, and Claude Code reads those of
 * the directory that it starts in. So where that lies within a grant, it becomes one of its own. */
static int load_policy(struct cli_sandbox *sandbox, struct execd_policy **policy)
{
    struct execd_error error;
    char here[PATH_MAX];

    if (!getcwd(here, sizeof(here)))
        return cli_fail("cannot name the current directory: %s", strerror(errno));
    if (execd_policy_load(&sandbox->options, policy, &error) < 0)
        return cli_fail("%s", error.message);
    const char *workdir = execd_policy_workdir(*policy);
    if (sandbox->options.unconfined || (workdir && strcmp(workdir, here) == 0) ||
        agent_policy_allows(*policy, here, EXECD_ACCESS_READ) <= 0 ||
        agent_policy_allows(*policy, here, EXECD_ACCESS_WRITE) <= 0)
        return 0;
    execd_policy_free(*policy);
    optarg = arena_strdup(&sandbox->arena, here);
    int status = optarg ? cli_sandbox_option(sandbox, CLI_ALLOW, NULL) : cli_fail("out of memory");
    if (status == 0 && execd_policy_load(&sandbox->options, policy, &error) < 0)
        status = cli_fail("%s", error.message);
    return status;
}

static int prepare_and_run(struct cli_sandbox *sandbox, struct claude_options options, char **args)
{
    struct execd_policy *policy = NULL;
    struct execd_error error;
    struct buffer notice = {0};
    const char **argv = NULL;
    int settings_fd;

    if (!agent_set_unattended(sandbox))
        return cli_fail("out of memory");
    int status = load_policy(sandbox, &policy);
    if (status)
        return status;
    options.policy = policy;
    options.notice = &notice;
    buffer_printf(&notice, "agent-sandbox: %s", execd_policy_headline(policy));
    status = claude_settings_argv(args, &options, &sandbox->arena, &argv, &settings_fd, &error)
                 ? cli_fail("%s", error.message)
                 : run_with_daemon(sandbox, buffer_string(&notice), argv);
    io_close(&settings_fd);
    buffer_free(&notice);
    execd_policy_free(policy);
    return status;
}

int cli_claude(int argc, char **argv)
{
    static const struct option options[] = {
        {"auto-allow", no_argument, NULL, 'a'},
        {"allow-other-hooks", no_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        CLI_SANDBOX_OPTIONS,
        {0},
    };
    struct cli_sandbox sandbox = {0};
    struct claude_options ours = {0};
    bool help = false;
    int status = 0;

    for (int code; !status && (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'a')
            ours.auto_allow = true;
        else if (code == 'o')
            ours.allow_other_hooks = true;
        else if (code == 'h')
            help = true;
        else if ((status = cli_sandbox_option(&sandbox, code, argv)) && code == '?')
            fputs("Claude Code's own options go after `--`.\n", stderr);
    }
    if (!status && help)
        printf("%s\n%s", usage, cli_sandbox_help);
    else if (!status)
        status = prepare_and_run(&sandbox, ours, argv + optind);
    cli_sandbox_free(&sandbox);
    return status;
}
