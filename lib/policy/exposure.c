#include "policy/exposure.h"

#include <sys/stat.h>
#include <unistd.h>

#include "policy/loader.h"

/* By this policy's jobs, or by those of any workdir that has a lasting directory. */
static bool is_exposed(struct arena *arena, const struct policy *policy, const char *path)
{
    bool exposed = texts_have(policy->guarded, path) ||
                   (policy->workdir && path_within(path, policy->workdir));

    for (const char *const *root = policy->checkouts; *root; root++)
        exposed |= path_within(path, *root);
    for (const char *const *base = policy_lasting_bases(arena); *base; base++) {
        exposed |= path_within(path, *base);
        for (const char *up = path; strlen(up) > 1; up = path_parent(arena, up))
            exposed |= path_exists(policy_state_dir(arena, *base, up));
    }
    return exposed;
}

static const char *find_exposed(struct arena *arena, const struct policy *policy, const char *file)
{
    struct list links = {0};
    struct stat status;
    const char *path = path_resolve(arena, file, &links);

    for (size_t i = 0; i < links.count; i += 2) {
        if (is_exposed(arena, policy, links.items[i]))
            return links.items[i];
    }
    if (path && stat(path, &status) == 0 && status.st_nlink > 1 && status.st_uid == geteuid())
        return text_printf(arena, "%s, through another hard link", path);
    return !path ? file : is_exposed(arena, policy, path) ? path : NULL;
}

int exposure_check_profile(const char *profile, struct execd_error *error)
{
    struct execd_sandbox_options options = {.size = sizeof(options), .profile = profile};
    struct arena arena = {0};
    struct policy *policy;
    int rc = policy_load(&options, NULL, &arena, &policy, error);

    for (size_t i = 0; rc == 0 && policy->profile_files[i]; i++) {
        const char *exposed = find_exposed(&arena, policy, policy->profile_files[i]);

        if (exposed)
            rc =
                error_set(error, EPERM,
                          "a job could have written %s; keep the profile outside every workdir and "
                          "writable grant, as in ~/.config/agent-sandbox/profiles",
                          exposed);
    }
    if (rc == 0 && arena.failed)
        rc = error_no_memory(error);
    arena_free(&arena);
    return rc;
}
