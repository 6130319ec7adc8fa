/* Keeps the views in step with the host's files, and with the workdir's private copies. */
#include <unistd.h>

#include "base/error.h"
#include "policy/agent.h"
#include "sandbox/lasting.h"
#include "supervisor/supervisor.h"

static bool is_users(void *workdir, const char *path)
{
    return workdir_is_users(workdir, path);
}

static int refresh(struct supervisor *supervisor, struct execd_error *error)
{
    return sandbox_refresh(supervisor->setup.sandbox, is_users, supervisor->setup.workdir, error);
}

/* Call after each scan. A failure is met again by the next job, which it stops. */
static int cover(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    struct policy_covers covers = workdir_covers(setup->workdir);
    struct arena arena = {0};

    if (setup->policy->for_agent)
        covers = agent_covers(&arena, setup->policy, covers);
    int rc = arena.failed ? error_no_memory(error) : sandbox_cover(setup->sandbox, covers, error);
    arena_free(&arena);
    if (rc == 0)
        workdir_commit(setup->workdir);
    return rc;
}

static void protected_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    struct sandbox *sandbox = supervisor->setup.sandbox;
    int old_fd = watch->fd;

    (void)events;
    bool lasts = sandbox_watch_closely(sandbox);
    if (lasts) {
        supervisor_unwatch(supervisor, watch);
        close(old_fd);
        if (supervisor_watch(supervisor, watch, sandbox_watch_fd(sandbox)) < 0)
            _exit(EXECD_STATUS_FAULT);
    }
    if (!sandbox_dismiss_events(sandbox))
        refresh(supervisor, NULL);
    if (lasts)
        lasting_tidy(supervisor->setup.policy, 0);
}

static void workdir_ready(struct supervisor *supervisor, struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    if (workdir_react(supervisor->setup.workdir))
        cover(supervisor, NULL);
}

static int open_workdir(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    int rc = workdir_open(&supervisor->vetted, sandbox_host_proc_fd(setup->sandbox),
                          &setup->workdir, error);

    if (rc < 0 || (rc = cover(supervisor, error)) < 0)
        return rc;
    rc = supervisor_watch(supervisor, &supervisor->workdir, workdir_fd(setup->workdir));
    return rc < 0 ? error_system(error, rc, "cannot watch git's files") : 0;
}

int files_start(struct supervisor *supervisor, struct execd_error *error)
{
    supervisor->vetted = *supervisor->setup.policy;
    supervisor->protected = (struct watch){protected_ready, -1};
    supervisor->workdir = (struct watch){workdir_ready, -1};
    int rc = supervisor_watch(supervisor, &supervisor->protected,
                              sandbox_watch_fd(supervisor->setup.sandbox));
    return rc < 0 ? error_system(error, rc, "cannot watch the protected files")
                  : open_workdir(supervisor, error);
}

static const char *const *join(struct arena *arena, const char *const *first,
                               const char *const *second)
{
    struct list both = {0};

    list_add_all(arena, &both, first);
    for (; *second; second++)
        list_add_new(arena, &both, *second);
    return list_texts(&both);
}

/* A running job can still write where a grant has been revoked, so that goes on being vetted. */
int files_amend(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    struct policy vetted = *setup->policy;

    if (setup->commons->jobs_running) {
        vetted.checkouts = join(&supervisor->arena, vetted.checkouts, supervisor->vetted.checkouts);
        vetted.guarded = join(&supervisor->arena, vetted.guarded, supervisor->vetted.guarded);
    }
    if (supervisor->arena.failed)
        return error_no_memory(error);
    supervisor->vetted = vetted;
    int rc = sandbox_amend(setup->sandbox, setup->policy, error);
    if (rc == 0 && !setup->workdir)
        rc = open_workdir(supervisor, error);
    /* This leaves the workdir unprepared if it fails, and the next job meets the failure again. */
    files_refresh(supervisor, true, NULL);
    return rc;
}

int files_look_ahead(struct supervisor *supervisor, struct execd_error *error)
{
    workdir_before_job(supervisor->setup.workdir, NULL); /* a failure is met again by the job */
    return cover(supervisor, error);
}

int files_refresh(struct supervisor *supervisor, bool before_job, struct execd_error *error)
{
    int rc = before_job ? sandbox_review_projects(supervisor->setup.sandbox, error) : 0;

    if (rc == 0 && before_job)
        rc = workdir_before_job(supervisor->setup.workdir, error);
    if (rc == 0)
        rc = refresh(supervisor, error);
    return rc < 0 || !before_job ? rc : cover(supervisor, error);
}

int files_after_job(struct supervisor *supervisor, uint64_t since_us, struct workdir_report *report)
{
    int rc = workdir_after_job(supervisor->setup.workdir, since_us, &supervisor->scratch, report);

    /* No job will need the views of a sandbox that was opened for one. */
    if (!supervisor->setup.policy->single_job)
        cover(supervisor, NULL);
    return rc;
}
