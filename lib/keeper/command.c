#include "keeper/command.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/spawn.h"
#include "keeper/job.h"
#include "keeper/views.h"
#include "policy/path.h"

struct plan {
    const struct keeper *keeper;
    const struct launch_request *request;
    const struct policy_decision *decision;
    const struct sandbox_view *view;
    pid_t pgid;
    const char *step; /* written by the child */
};

static bool is_target(const struct launch_request *request, int fd)
{
    for (size_t i = 0; i < request->fd_count; i++) {
        if (request->targets[i] == fd)
            return true;
    }
    return false;
}

/* A source may sit on another's target, so they are all moved out of the way first. Everything else
 * that the keeper has open is close-on-exec. */
static int place_descriptors(const struct launch_request *request)
{
    int moved[LAUNCH_MAX_FDS];

    for (size_t i = 0; i < request->fd_count; i++) {
        moved[i] = request->fds[i];
        while (is_target(request, moved[i])) {
            moved[i] = fcntl(moved[i], F_DUPFD_CLOEXEC, moved[i] + 1);
            if (moved[i] < 0)
                return -errno;
        }
    }
    for (size_t i = 0; i < request->fd_count; i++) {
        if (dup2(moved[i], request->targets[i]) < 0)
            return -errno;
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!is_target(request, fd))
            close(fd);
    }
    return 0;
}

/* The caller's limits, as far as the grants and the keeper's own allow. A core file would show the
 * command's memory to the floor. */
static int apply_limits(const struct plan *plan)
{
    const struct launch_facts *facts = &plan->request->facts;
    const struct policy_limits *limits =
        &plan->keeper->setup->policy->grants[plan->decision->grants].limits;
    const rlim_t granted[RLIM_NLIMITS] = {[RLIMIT_CPU] = limits->cpu_seconds,
                                          [RLIMIT_DATA] = limits->memory_bytes,
                                          [RLIMIT_FSIZE] = limits->file_size_bytes,
                                          [RLIMIT_NPROC] = limits->processes};

    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit own, limit = facts->limits[resource];

        if (getrlimit(resource, &own) < 0)
            return -errno;
        rlim_t most = resource == RLIMIT_CORE ? 0
                      : granted[resource]     ? granted[resource]
                                              : RLIM_INFINITY;
        limit.rlim_max = MIN(limit.rlim_max, MIN(own.rlim_max, most));
        limit.rlim_cur = MIN(limit.rlim_cur, limit.rlim_max);
        if (memcmp(&limit, &own, sizeof(limit)) != 0 && setrlimit(resource, &limit) < 0)
            return -errno;
    }
    /* Where the kernel refuses these, the command only runs with the keeper's. */
    setpriority(PRIO_PROCESS, 0, facts->nice);
    sched_setaffinity(0, sizeof(facts->cpus), &facts->cpus);
    return 0;
}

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
    const struct sandbox *sandbox = plan->keeper->setup->sandbox;
    int rc;

    /* The kernel lets it join only a group of this session, which is this job's. */
    if (plan->pgid == getpgrp() || setpgid(0, plan->pgid) < 0)
        setpgid(0, 0);
    plan->step = "cannot join the job's cgroup";
    if ((rc = job_join_cgroup(&plan->keeper->job, "0")) < 0)
        return rc;
    plan->step = "cannot enter its sandbox";
    if ((rc = sandbox_enter(sandbox, plan->view)) < 0)
        return rc;
    plan->step = "cannot pass it a descriptor";
    if ((rc = sandbox_restrict(sandbox, decision->grants, plan->view, request->fds,
                               request->fd_count, NULL)) < 0 ||
        (rc = place_descriptors(request)) < 0)
        return rc;
    plan->step = "cannot enter a directory";
    /* A link under /proc could lead through one of the keeper's descriptors, out of the view. */
    int directory = path_open(AT_FDCWD, request->cwd, O_PATH | O_DIRECTORY);
    if (fchdir(directory) < 0 && chdir(SANDBOX_NOWHERE_PATH) < 0)
        return -errno;
    plan->step = "cannot set its limits";
    if ((rc = apply_limits(plan)) < 0)
        return rc;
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
