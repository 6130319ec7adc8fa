#include "keeper/command.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/spawn.h"
#include "keeper/limits.h"
#include "keeper/views.h"
#include "process/tree.h"

struct plan {
    const struct keeper *keeper;
    const struct launch_request *request;
    const struct policy_decision *decision;
    const struct sandbox_view *view;
    pid_t pgid;
    const char *step; /* written by the child */
};

/* The keeper's only handler is SIGALRM's, and it ignores nothing. */
static void take_signals(const struct launch_facts *facts)
{
    signal(SIGALRM, SIG_DFL);
    for (int number = 1; number < NSIG; number++) {
        if (facts->ignored_signals >> (number - 1) & 1)
            signal(number, SIG_IGN);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &facts->blocked_signals, NULL,
            sizeof(facts->blocked_signals));
}

static int child_main(void *context)
{
    struct plan *plan = context;
    const struct launch_request *request = plan->request;
    const struct policy_decision *decision = plan->decision;
    const struct keeper_setup *setup = plan->keeper->setup;
    struct rlimit limits[RLIM_NLIMITS];
    struct sandbox_process process = {.grants = decision->grants,
                                      .view = plan->view,
                                      .fds = request->fds,
                                      .targets = request->targets,
                                      .fd_count = request->fd_count,
                                      .cwd = request->cwd,
                                      .limits = limits};
    int rc;

    /* A core file would show the command's memory to the floor. */
    memcpy(limits, request->facts.limits, sizeof(limits));
    limits[RLIMIT_CORE] = (struct rlimit){0, 0};
    /* The request's word is not enough for the job's limits. */
    limits[RLIMIT_FSIZE] = limits_lower_resource(
        limits[RLIMIT_FSIZE], plan->keeper->job.limits.meter.most[LIMIT_FILE_SIZE]);
    /* The caller's may be the job's backstop, on a count that this launch is not part of. */
    if (limits_on_processes(setup, &plan->keeper->job.spec))
        limits[RLIMIT_NPROC] = setup->limits[RLIMIT_NPROC];
    limits[RLIMIT_NPROC] =
        limits_lower_resource(limits[RLIMIT_NPROC], setup->limits[RLIMIT_NPROC].rlim_max);
    process.most_processes = setup->policy->grants[decision->grants].limits.processes;
    /* The kernel lets it join only a group of this session, which is this job's. */
    if (plan->pgid == getpgrp() || setpgid(0, plan->pgid) < 0)
        setpgid(0, 0);
    plan->step = "cannot join the job's cgroup";
    if ((rc = tree_write_cgroup(plan->keeper->job.fds[SLOT_CGROUP], "cgroup.procs", "0")) < 0 ||
        (rc = sandbox_confine(setup->sandbox, &process, &plan->step)) < 0)
        return rc;
    /* Where the kernel refuses these, the command only runs with the keeper's. */
    setpriority(PRIO_PROCESS, 0, request->facts.nice);
    sched_setaffinity(0, sizeof(request->facts.cpus), &request->facts.cpus);
    umask((mode_t)request->facts.umask);
    take_signals(&request->facts);
    plan->step = "cannot execute it";
    execve(decision->executable, (char *const *)decision->argv, (char *const *)decision->envp);
    return -errno;
}

pid_t command_spawn(struct keeper *keeper, const struct launch_request *request,
                    const struct policy_decision *decision, pid_t pgid, struct execd_error *error)
{
    struct plan plan = {keeper, request, decision, NULL, pgid, "cannot start it"};
    int rc = views_refresh(keeper, error);

    if (rc < 0 || (rc = views_get(keeper, decision->grants, &plan.view, error)) < 0)
        return rc;
    pid_t pid = spawn_child(child_main, &plan, 0, NULL);
    return pid < 0 ? error_system(error, pid, "%s", plan.step) : pid;
}

uint64_t command_take_token(const struct keeper *keeper)
{
    const struct policy_pacing *pacing = &keeper->setup->policy->pacing;
    _Atomic uint64_t *full_us = &keeper->setup->commons->bucket_full_us;
    uint64_t interval_us = pacing->interval_ms * 1000;
    uint64_t slack_us = (MAX(pacing->burst, 1) - 1) * interval_us;
    uint64_t now_us = clock_now_us(), seen_us = *full_us;

    do {
        if (seen_us > now_us + slack_us)
            return seen_us - slack_us;
    } while (!atomic_compare_exchange_weak(full_us, &seen_us, MAX(seen_us, now_us) + interval_us));
    return 0;
}
