/* execd-sh outside a job: it makes one. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/backend.h"
#include "policy/exposure.h"
#include "sh/sh.h"

#define PROFILE_VARIABLE "EXECD_PROFILE"

static int open_sandbox(bool need_daemon, struct execd_sandbox **sandbox)
{
    const char *profile = need_daemon || cli_daemon_socket() ? NULL : getenv(PROFILE_VARIABLE);
    struct cli_sandbox options = {
        .options = {.profile = profile && *profile ? profile : NULL, .single_job = true}};
    struct execd_error error;

    if (options.options.profile && exposure_check_profile(profile, &error) < 0)
        return cli_fail(PROFILE_VARIABLE " is refused: %s", error.message);
    return cli_sandbox_open(&options, need_daemon, sandbox);
}

/* So that the caller sees what it would of a shell, with no core file of ours. */
static void die_of(int number)
{
    sigset_t one;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(number);
}

static int run(struct job_spec *spec, const struct sh_agent *agent)
{
    struct execd_sandbox *sandbox = NULL;
    struct execd_result *result = NULL;
    struct execd_job *job = NULL;
    struct cli_follower follower;
    struct execd_error error;
    int status = open_sandbox(agent, &sandbox);

    if (status)
        return status;
    signal(SIGPIPE, SIG_IGN);
    cli_follower_init(&follower, &spec->options);
    if (agent)
        sh_agent_adjust(agent, sandbox, spec);
    status = job_start_spec(sandbox, spec, &job, &error) < 0 ? cli_fail("%s", error.message)
                                                             : cli_follow(&follower, job, &result);
    int fatal = result && result->outcome == EXECD_SIGNALED ? result->signal : 0;
    status = result ? result->status : status;
    if (agent && result)
        sh_agent_report(agent, result);
    execd_result_free(result);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
    if (fatal && (fatal < SIGSTOP || fatal > SIGTTOU))
        die_of(fatal);
    return status;
}

int sh_run_confined(struct arena *arena, const struct invocation *call, int script_fd,
                    const struct sh_agent *agent)
{
    int passed[EXECD_MAX_PASSED_FDS + 1] = {0};

    for (size_t i = 0; i < call->passed.count; i++) {
        if (strtol(call->passed.items[i], NULL, 10) == script_fd)
            return cli_fail("--pass-fd: descriptor %s is not open", call->passed.items[i]);
        if (!cli_pass_fd(call->passed.items[i], passed))
            return EXECD_STATUS_FAULT;
    }
    if (!sh_pass_jobserver(arena, passed))
        return EXECD_STATUS_FAULT;
    /* With ".", a directory that jobs cannot enter is an error. The default would be another. */
    return run(
        &(struct job_spec){
            .command = call->line     ? call->line
                       : call->script ? NULL
                                      : "",
            .script = call->script,
            .script_fd = script_fd,
            .arg0 = call->name,
            .args = call->args,
            .shell_options = call->options.items,
            .caller_env = (const char *const *)environ,
            .options = {.size = sizeof(struct execd_job_options), .cwd = ".", .pass_fds = passed}},
        agent);
}
