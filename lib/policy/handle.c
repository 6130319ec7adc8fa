#include "policy/handle.h"

#include "policy/rules.h"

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
