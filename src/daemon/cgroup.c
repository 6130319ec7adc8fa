#include "cgroup.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sandbox/cgroup.h"
#include "server.h"

int cgroup_locate(const char *given, struct arena *arena, const char **directory,
                  struct execd_error *error)
{
    char path[PATH_MAX];
    struct statfs system;

    if (!realpath(given, path) || statfs(path, &system) < 0)
        return error_system(error, errno, "--cgroup %s", given);
    if (system.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(error, EINVAL, "--cgroup %s is not a cgroup v2 directory", given);
    if (access(path, W_OK) < 0)
        return error_system(error, errno, "--cgroup %s is not delegated to you", given);
    cgroup_enable_controllers(path);
    *directory = arena_strdup(arena, path);
    return *directory ? 0 : error_no_memory(error);
}

static const char *child_path(const char *directory, const char *job_id, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/job-%s", directory, job_id);
    return path;
}

int cgroup_create(const char *directory, const char *job_id, char path[PATH_MAX],
                  struct execd_error *error)
{
    if (mkdir(child_path(directory, job_id, path), 0755) < 0)
        return error_system(error, errno, "cannot create the cgroup %s", path);
    return 0;
}

void cgroup_remove(const char *directory, const char *job_id)
{
    char path[PATH_MAX];

    rmdir(child_path(directory, job_id, path));
}

int cgroup_try(const char *directory, struct execd_sandbox *sandbox, struct execd_error *error)
{
    char id[JOBS_ID_BYTES], path[PATH_MAX];
    struct execd_job_options options = {.size = sizeof(options), .cwd = "/", .cgroup = path};
    struct execd_result *result;
    struct execd_error cause;

    jobs_random_name(id, sizeof(id));
    int rc = cgroup_create(directory, id, path, error);
    if (rc < 0)
        return rc;
    rc = execd_run(sandbox, "", &options, &result, &cause);
    execd_result_free(result);
    cgroup_remove(directory, id);
    if (rc == 0)
        return 0;
    return error_set(error, rc, "--cgroup %s: %s%s", directory, cause.message,
                     rc == -EACCES ? "; the daemon must itself run in the delegated subtree" : "");
}
