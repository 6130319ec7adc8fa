/* A new policy for an embedded sandbox. It is loaded again from what the sandbox was opened with,
 * and the supervisor takes it in place of the last. A keeper has the policy that it was forked
 * with, so those from before the change get no further job. Threads may still be reading an earlier
 * policy, and so each stays until the sandbox closes. */
#include "api/embedded.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "policy/path.h"
#include "policy/stamp.h"
#include "policy/variables.h"
#include "protocol/messages.h"
#include "sandbox/sandbox.h"

enum {
    PATIENCE_MS = 15000
};

/* ---- Loading ---- */

static uint64_t stamp_profile(const struct policy *policy)
{
    uint64_t stamp = HASH_START;
    struct stat status;

    for (const char *const *path = policy->profile_files; *path; path++)
        stamp = hash_number(stamp, stat(*path, &status) < 0 ? 0 : stamp_of(&status, true));
    return stamp;
}

/* The daemon's table has every option that bears on the policy. */
static int copy_options(struct arena *arena, struct execd_sandbox_options *options)
{
    struct description given = {.options = *options}, read = {.options.size = sizeof(*options)};
    struct json_object *object = fields_to_json(description_fields, &given, FIELDS_SPARSE);
    int rc = object ? fields_from_json(description_fields, object, &read, 0, arena, NULL) : -ENOMEM;

    json_object_put(object);
    *options = read.options;
    return rc;
}

/* A copy, since a policy that has found nothing new is not kept. */
static void take_sights(struct embedded *sandbox, const struct policy *policy)
{
    arena_free(&sandbox->sights_arena);
    sandbox->sights = sights_copy(&sandbox->sights_arena, &policy->sights);
}

int embedded_keep_source(struct embedded *sandbox, const struct policy *policy,
                         struct execd_error *error)
{
    struct granted_source *source = &sandbox->source;
    char directory[PATH_MAX];

    sandbox->profile_stamp = stamp_profile(policy);
    take_sights(sandbox, policy);
    if (getcwd(directory, sizeof(directory)))
        source->directory = arena_strdup(&sandbox->arena, directory);
    int rc = copy_options(&sandbox->arena, &source->options);
    return rc < 0 || sandbox->arena.failed ? error_no_memory(error) : 0;
}

static const char *const *existing(struct arena *arena, const char *directory,
                                   const char *const *paths)
{
    struct list kept = {0};

    for (; paths && *paths; paths++) {
        if (path_type(granted_absolute(arena, directory, *paths)))
            list_add(arena, &kept, *paths);
    }
    return list_texts(&kept);
}

static bool is_locked_away(struct arena *arena, const char *path)
{
    const char *parent = path_parent(arena, path);

    return *path_name(path) && (path_locked(arena, parent) || is_locked_away(arena, parent));
}

/* A job may have locked away a link that a denial names. What that led to stays denied. Returns
 * those pairs of `denied_by_link`. */
static struct list keep_denying(struct arena *arena, const struct policy *old,
                                struct execd_sandbox_options *options)
{
    struct list kept = {0}, deny = {0};

    list_add_all(arena, &deny, options->deny);
    for (const char *const *pair = old->denied_by_link; *pair; pair += 2) {
        if (!texts_have(deny.items, pair[1]) && is_locked_away(arena, pair[0])) {
            list_add(arena, &deny, pair[1]);
            list_add_all(arena, &kept, WORDS(pair[0], pair[1]));
        }
    }
    options->deny = deny.items;
    return kept;
}

int embedded_load_again(struct embedded *sandbox, const struct grant_list *grants,
                        struct policy **policy, struct execd_error *error)
{
    const struct policy *old = sandbox->policy;
    struct arena *arena = &sandbox->arena;
    struct granted_source source = sandbox->source;

    source.options.allow = existing(arena, source.directory, source.options.allow);
    source.options.read = existing(arena, source.directory, source.options.read);
    struct list kept = keep_denying(arena, old, &source.options);
    int rc = policy_load_from(source.directory, &source.options, source.helper_dir, arena, policy,
                              error);
    if (rc == 0 && granted_widen(&source, arena, grants, policy) == 0) {
        (*policy)->grant_command = sandbox->grant_command;
        list_add_all(arena, &kept, (*policy)->denied_by_link);
        (*policy)->denied_by_link = list_texts(&kept);
    }
    if (arena->failed)
        return error_no_memory(error);
    if (stamp_profile(old) != sandbox->profile_stamp)
        return error_set(error, ESTALE, "%s has changed since the sandbox opened; open it again",
                         old->profile);
    if (rc == 0 && (strcmp((*policy)->state_dir, old->state_dir) != 0 ||
                    (*policy)->grants_count != old->grants_count))
        return error_set(error, ESTALE,
                         "the workdir, the home directory or the profile's commands have changed "
                         "since the sandbox opened; open it again");
    return rc;
}

/* ---- Putting it in force ---- */

/* A supervisor that has gone is replaced at the next job, with the policy of that time. */
static int send_policy(struct embedded *sandbox, const struct policy *policy,
                       struct execd_error *error)
{
    struct buffer body = {0};
    struct arena arena = {0};
    struct message reply;
    int ends[2] = {-1, -1};

    sandbox->epoch++;
    io_close_all(sandbox->idle, sandbox->idle_count);
    sandbox->idle_count = 0;
    policy_pack(policy, &body);
    int rc = sandbox->channel < 0 ? -EPIPE : io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc == 0)
        rc = message_send(sandbox->channel, WIRE_AMEND, &body, &ends[1], 1);
    io_close(&ends[1]);
    buffer_free(&body);
    if (rc == -EPIPE || rc == -ECONNRESET)
        rc = 0;
    else if (rc < 0 || (rc = io_wait(ends[0], POLLIN, clock_after_ms(PATIENCE_MS)) > 0
                                 ? message_receive(ends[0], &arena, &reply, 0)
                                 : -ETIMEDOUT) < 0)
        rc = error_system(error, rc, "the supervisor did not take the change");
    else if (reply.type != WIRE_OK)
        rc = wire_read_fault(&reply, error);
    io_close(&ends[0]);
    arena_free(&arena);
    return rc;
}

void embedded_withdraw(struct embedded *sandbox)
{
    if (send_policy(sandbox, sandbox->policy, NULL) < 0)
        embedded_stop(sandbox);
}

int embedded_offer(struct embedded *sandbox, const struct policy *policy, struct execd_error *error)
{
    int rc = sandbox_prepare(policy, error);

    if (rc == 0 && (rc = send_policy(sandbox, policy, error)) < 0)
        embedded_withdraw(sandbox);
    return rc;
}

void embedded_adopt(struct embedded *sandbox, const struct policy *policy,
                    const struct grant_list *grants)
{
    sandbox->policy = policy;
    sandbox->grants = *grants;
    take_sights(sandbox, policy);
}

/* ---- Following the user's settings ---- */

/* Nobody has asked for this, so it must change nothing that the user chose. */
static int check_following(struct embedded *sandbox, const struct policy *next,
                           struct execd_error *error)
{
    if (next->sights.chosen != sandbox->policy->sights.chosen)
        return error_set(error, ESTALE,
                         "a path that the sandbox grants or denies is missing, or leads elsewhere "
                         "now; restore it, or open the sandbox again");
    if (sandbox->follow_count++ >= EXECD_MAX_GRANT_CHANGES)
        return error_set(error, E2BIG, "they have moved over %d times; open the sandbox again",
                         EXECD_MAX_GRANT_CHANGES);
    return 0;
}

/* Of a policy that does not load at all, nothing says that the settings have moved. */
static int follow_locked(struct embedded *sandbox, struct execd_error *error)
{
    struct arena_mark mark = arena_mark(&sandbox->arena);
    struct grant_list grants = {0};
    struct policy *next = NULL;

    for (size_t i = 0; i < sandbox->grants.count; i++)
        grant_list_add(&sandbox->arena, &grants, sandbox->grants.items[i]);
    variables_assume(sandbox->policy->host_environment);
    int rc = embedded_load_again(sandbox, &grants, &next, error);
    variables_assume(NULL);
    bool moved = next && next->sights.found != sandbox->policy->sights.found;
    if (moved && rc == 0 && (rc = check_following(sandbox, next, error)) == 0 &&
        (rc = embedded_offer(sandbox, next, error)) == 0)
        embedded_adopt(sandbox, next, &grants);
    if (!moved && next && !sandbox->arena.failed)
        take_sights(sandbox, next);
    if (sandbox->policy != next)
        arena_release(&sandbox->arena, mark);
    sandbox->arena.failed = false;
    return moved ? rc : 0;
}

int embedded_follow_settings(struct embedded *sandbox, struct execd_error *error)
{
    int rc = 0;

    if (!sandbox->source.directory || sandbox->policy->isolation == POLICY_UNCONFINED)
        return 0;
    pthread_mutex_lock(&sandbox->lock);
    if (sights_are_stale(&sandbox->sights) || sandbox->lags || sandbox->sights_arena.failed)
        rc = follow_locked(sandbox, error);
    sandbox->lags = rc < 0;
    pthread_mutex_unlock(&sandbox->lock);
    return rc;
}
