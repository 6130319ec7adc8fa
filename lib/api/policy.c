#include <stdlib.h>

#include "api/backend.h"
#include "api/granted.h"
#include "base/error.h"
#include "policy/handle.h"

int execd_policy_load(const struct execd_sandbox_options *options, struct execd_policy **policy,
                      struct execd_error *error)
{
    return grants_load_policy(NULL, options, policy, error);
}

int grants_load_policy(const char *directory, const struct execd_sandbox_options *options,
                       struct execd_policy **policy, struct execd_error *error)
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
        rc = granted_load(&(struct granted_source){whole, helper_dir, directory}, &handle->arena,
                          &(struct grant_list){0}, &handle->policy, error);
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
