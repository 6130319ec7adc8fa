#include "policy/cure.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/path.h"
#include "policy/rules.h"

bool cure_is_too_broad(const char *home, const char *path)
{
    static const char *const shared[] = {
        "/",         "/tmp",       "/var",     "/var/tmp",       "/run",     "/home", "/root",
        "/etc",      "/opt",       "/usr",     "/usr/bin",       "/usr/lib", "/bin",  "/lib",
        "/usr/sbin", "/usr/local", "/dev/shm", "/usr/local/bin", "/sbin",    "/dev",  NULL,
    };

    return texts_have(shared, path) || (home && path_within(home, path)) ||
           path_within(path, "/proc") || path_within(path, "/sys");
}

static const char *find_around(const char *const *paths, const char *path)
{
    while (*paths && !path_within(path, *paths))
        paths++;
    return *paths;
}

const char *cure_protection(const struct policy *policy, const char *path, bool write)
{
    const char *found = find_around(policy->closed, path);

    return found || !write ? found : find_around(policy->read_only, path);
}

/* Where one credential is kept, others are that no table knows. */
static bool holds_too_much(const struct policy *policy, const char *path)
{
    for (const char *const *closed = policy->closed; *closed; closed++) {
        if (path_within(*closed, path))
            return true;
    }
    return cure_is_too_broad(policy->home, path);
}

/* A grant brings the links on its way, but is refused if a job could have made one of them. */
static bool may_be_spelled(const struct policy *policy, const struct policy_grants *grants,
                           const struct list *links)
{
    for (size_t i = 0; i < links->count; i += 2) {
        if (policy_reach(grants, links->items[i]).access & POLICY_WRITE ||
            path_within(links->items[i], text_or_empty(policy->workdir)))
            return false;
    }
    return links->count > 0;
}

static const char *quoted(struct arena *arena, const char *path)
{
    char *word = execd_quote(path);
    const char *copy = text_printf(arena, "%s", text_or_empty(word));

    arena->failed |= !word;
    free(word);
    return copy;
}

static const char *grant_of(struct arena *arena, const struct policy *policy,
                            const struct policy_grants *grants, const char *path, bool write)
{
    if (grants->command)
        return text_printf(arena, "add %s to %s of %s", quoted(arena, path),
                           write ? "fs_write" : "fs_read", grants->command);
    return text_printf(arena, "allow it with %s%s %s", text_or_empty(policy->grant_command),
                       write ? "--allow" : "--read", quoted(arena, path));
}

const char *cure_for_path(struct arena *arena, const struct policy *policy,
                          const struct policy_grants *grants, const char *path, bool write)
{
    struct list links = {0};
    const char *real = text_or_empty(path_resolve(arena, path, &links));
    const char *protection = cure_protection(policy, real, write), *existing = real, *first = NULL;

    if (protection)
        return text_printf(arena, "%s is protected", protection);
    while (*existing && !path_exists(existing) && !holds_too_much(policy, existing)) {
        first = existing;
        existing = path_parent(arena, existing);
    }
    if (holds_too_much(policy, existing))
        return first ? text_printf(arena, "create %s outside the sandbox, and %s", first,
                                   grant_of(arena, policy, grants, first, write))
                     : "it holds too much to grant whole, so grant only the part that is needed";
    if (access(existing, write ? W_OK : R_OK) < 0 && errno == EACCES)
        return "you lack that right outside the sandbox too";
    if (may_be_spelled(policy, grants, &links)) {
        while (!path_type(path) && path[1])
            path = path_parent(arena, path);
        if (strcmp(text_or_empty(path_resolve(arena, path, NULL)), existing) == 0)
            existing = path;
    }
    return grant_of(arena, policy, grants, existing, write);
}
