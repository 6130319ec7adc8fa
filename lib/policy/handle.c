#include "policy/handle.h"

#include <stdlib.h>

#include "api/backend.h"
#include "base/error.h"
#include "policy/rules.h"

int execd_policy_load(const struct execd_sandbox_options *options, struct execd_policy **policy,
                      struct execd_error *error)
{
    struct execd_sandbox_options whole;
    struct execd_policy *handle = calloc(1, sizeof(*handle));
    const char *helper_dir = NULL;

    *policy = NULL;
    if (!handle)
        return error_no_memory(error);
    int rc = options_import(&whole, sizeof(whole), options, error);
    if (rc == 0)
        rc = helpers_locate(whole.helper_dir, &handle->arena, &helper_dir, error);
    if (rc == 0)
        rc = policy_load(&whole, helper_dir, &handle->arena, &handle->policy, error);
    if (rc == 0 && handle_describe(handle) < 0)
        rc = error_no_memory(error);
    if (rc < 0)
        execd_policy_free(handle);
    else
        *policy = handle;
    return rc;
}

void execd_policy_free(struct execd_policy *handle)
{
    if (handle)
        arena_free(&handle->arena);
    free(handle);
}

const char *execd_policy_workdir(const struct execd_policy *handle)
{
    return handle->policy->workdir;
}

const char *execd_policy_tmp(const struct execd_policy *handle)
{
    const struct policy *policy = handle->policy;

    if (policy->isolation == POLICY_UNCONFINED ||
        policy_reach(&policy->grants[POLICY_FLOOR], "/tmp").access)
        return "/tmp";
    return policy->tmp_dir;
}

const char *execd_policy_tmp_inside(const struct execd_policy *handle)
{
    return handle->policy->isolation == POLICY_LANDLOCK ? execd_policy_tmp(handle) : "/tmp";
}

const char *execd_policy_headline(const struct execd_policy *handle)
{
    return handle->headline;
}

const char *execd_policy_summary(const struct execd_policy *handle)
{
    return handle->summary;
}

const char *execd_policy_digest(const struct execd_policy *handle)
{
    return handle->digest;
}
