/* A grant in an embedded sandbox. The policy is loaded again from what it was opened with, and the
 * supervisor takes it in place of the last. A keeper has the policy that it was forked with, so
 * those from before the change get no further job. Threads may still be reading an earlier policy,
 * and so each stays until the sandbox closes. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#include "api/embedded.h"
#include "base/clock.h"
#include "base/io.h"
#include "policy/host.h"
#include "policy/path.h"
#include "policy/stamp.h"
#include "policy/variables.h"
#include "protocol/messages.h"
#include "sandbox/sandbox.h"

enum {
    PATIENCE_MS = 15000,
    MAX_VALUE_BYTES = 4096,
};

/* ---- Opening ---- */

static uint64_t stamp_profile(const struct policy *policy)
{
    uint64_t stamp = HASH_START;
    struct stat status;

    for (const char *const *path = policy->profile_files; *path; path++)
        stamp = hash_number(stamp, stat(*path, &status) < 0 ? 0 : stamp_of(&status, true));
    return stamp;
}

/* The daemon's table has every option that bears on the policy. */
static int copy_options(struct arena *arena, const struct execd_sandbox_options *options,
                        struct execd_sandbox_options *copy)
{
    struct description given = {.options = *options}, read = {.options.size = sizeof(*options)};
    struct json_object *object = fields_to_json(description_fields, &given, FIELDS_SPARSE);
    int rc = object ? fields_from_json(description_fields, object, &read, 0, arena, NULL) : -ENOMEM;

    json_object_put(object);
    *copy = read.options;
    return rc;
}

/* A value may be a secret. */
static const char *shown_value(struct arena *arena, const struct execd_grant *grant)
{
    size_t length = strcspn(grant->value, "=");

    return grant->kind == EXECD_GRANT_ENV && grant->value[length]
               ? text_printf(arena, "%.*s=...", (int)length, grant->value)
               : grant->value;
}

static int audit(struct embedded *sandbox, const struct grant_change *change, bool allowed)
{
    struct arena arena = {0};
    int rc = 0;

    for (const struct execd_grant *const *each = change->grants;
         sandbox->audit_fd >= 0 && rc == 0 && each && *each; each++) {
        const struct execd_grant *grant = *each;
        struct json_object *record = json_object_new_object();

        if (json_put(record, "kind", json_text(execd_grant_kind_name(grant->kind))) &&
            json_put(record, "value", json_text(shown_value(&arena, grant))) &&
            (!grant->target || json_put(record, "target", json_text(grant->target))) &&
            json_put(record, "saved", json_object_new_boolean(change->save || grant->saved)) &&
            json_put(record, "allowed", json_object_new_boolean(allowed && !grant->problem)) &&
            json_put(record, "by", json_text(change->by)) && !arena.failed) {
            rc = json_audit(sandbox->audit_fd, change->revoke ? "revoke" : "grant", record);
        } else {
            json_object_put(record);
            rc = -ENOMEM;
        }
    }
    arena_free(&arena);
    return rc;
}

/* A copy, since a policy that has found nothing new is not kept. */
static void take_sights(struct embedded *sandbox, const struct policy *policy)
{
    arena_free(&sandbox->sights_arena);
    sandbox->sights = sights_copy(&sandbox->sights_arena, &policy->sights);
}

int embedded_load(struct embedded *sandbox, const struct execd_sandbox_options *options,
                  struct policy **policy, struct execd_error *error)
{
    struct granted_source *source = &sandbox->source;
    char directory[PATH_MAX];

    *source = (struct granted_source){*options, sandbox->helper_dir, NULL};
    int rc = granted_load(source, &sandbox->arena, &sandbox->grants, policy, error);
    if (rc < 0)
        return rc;
    if ((rc = audit(sandbox, &(struct grant_change){sandbox->grants.items, .by = "saved"}, true)) <
        0)
        return error_system(error, rc, "cannot write the audit file");
    (*policy)->grant_command = sandbox->grant_command;
    if (options->single_job || options->agent)
        return 0;
    sandbox->profile_stamp = stamp_profile(*policy);
    take_sights(sandbox, *policy);
    if (getcwd(directory, sizeof(directory)))
        source->directory = arena_strdup(&sandbox->arena, directory);
    rc = copy_options(&sandbox->arena, options, &source->options);
    return rc < 0 || sandbox->arena.failed ? error_no_memory(error) : 0;
}

/* ---- The next policy ---- */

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

/* It may differ from the first only as the grants and the host's files do. After -ESTALE, `policy`
 * is NULL or what a new sandbox would have. */
static int load_again(struct embedded *sandbox, const struct grant_list *grants,
                      struct policy **policy, struct execd_error *error)
{
    const struct policy *old = sandbox->policy;
    struct arena *arena = &sandbox->arena;
    struct granted_source source = sandbox->source;

    source.options.allow = existing(arena, source.directory, source.options.allow);
    source.options.read = existing(arena, source.directory, source.options.read);
    int rc = policy_load_from(source.directory, &source.options, source.helper_dir, arena, policy,
                              error);
    if (rc == 0 && granted_widen(&source, arena, grants, policy) < 0)
        return error_no_memory(error);
    if (rc == 0)
        (*policy)->grant_command = sandbox->grant_command;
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

static bool names_same(struct arena *arena, const struct execd_grant *held,
                       const struct execd_grant *named)
{
    size_t length = strcspn(held->value, "=");

    if (held->kind != named->kind)
        return false;
    if (held->kind == EXECD_GRANT_ENV)
        return strcspn(named->value, "=") == length && !strncmp(held->value, named->value, length);
    if (held->kind == EXECD_GRANT_ALLOW_DOMAIN)
        return strcasecmp(held->value, named->value) == 0;
    return strcmp(held->value, named->value) == 0 ||
           (held->target && *named->value == '/' &&
            strcmp(held->target, text_or_empty(path_resolve(arena, named->value, NULL))) == 0);
}

/* Makes the list that the change leads to. `named` gets the entries that the change concerns. */
static int combine(struct arena *arena, const struct grant_list *now,
                   const struct grant_change *change, struct grant_list *next,
                   struct grant_list *named, struct execd_error *error)
{
    bool *dropped = arena_array(arena, now->count + 1, sizeof(*dropped));

    for (const struct execd_grant *const *each = change->grants; dropped && *each; each++) {
        bool found = false;

        for (size_t i = 0; i < now->count; i++) {
            if (!names_same(arena, now->items[i], *each))
                continue;
            found = true;
            dropped[i] |= change->revoke || change->save || !now->items[i]->saved;
            if (change->revoke)
                grant_list_add(arena, named,
                               &(struct execd_grant){now->items[i]->kind, now->items[i]->value,
                                                     now->items[i]->target,
                                                     .saved = now->items[i]->saved});
        }
        if (change->revoke && !found)
            return error_set(error, ENOENT,
                             "--%s %.300s is not among the grants; what the sandbox was opened "
                             "with cannot be revoked",
                             execd_grant_kind_name((*each)->kind), shown_value(arena, *each));
    }
    for (size_t i = 0; dropped && i < now->count; i++) {
        if (!dropped[i])
            grant_list_add(arena, next, now->items[i]);
    }
    size_t first = next->count;
    for (const struct execd_grant *const *each = change->grants; !change->revoke && *each; each++) {
        if (next->count >= EXECD_MAX_GRANTS || strlen((*each)->value) > MAX_VALUE_BYTES)
            return error_set(error, E2BIG, "the limit is %d grants, of %d bytes each",
                             EXECD_MAX_GRANTS, MAX_VALUE_BYTES);
        grant_list_add(arena, next,
                       &(struct execd_grant){(*each)->kind, (*each)->value, (*each)->target,
                                             .saved = change->save});
    }
    if (arena->failed)
        return error_no_memory(error);
    if (!change->revoke)
        *named = (struct grant_list){next->items + first, next->count - first};
    return 0;
}

struct plan {
    struct grant_list now, next, named;
    struct policy *policy;
};

/* The saved grants are read again, since another sandbox may have changed them. */
static int list_present(struct embedded *sandbox, const struct grant_change *change,
                        struct grant_list *now, struct execd_error *error)
{
    struct arena *arena = &sandbox->arena;
    const struct policy *policy = sandbox->policy;
    int rc = policy->workdir ? granted_read(arena, policy->state_dir, now, error) : 0;

    if (rc < 0 && change->save)
        return rc;
    for (size_t i = 0, filed = now->count; i < sandbox->grants.count; i++) {
        const struct execd_grant *grant = sandbox->grants.items[i];
        bool own = !grant->saved;

        /* One that has left the file is still in force here, and so can be revoked. */
        for (const struct execd_grant *const *each = change->grants; change->revoke && *each;
             each++)
            own |= names_same(arena, grant, *each);
        for (size_t j = 0; grant->saved && j < filed; j++)
            own &= !names_same(arena, now->items[j], grant);
        if (own)
            grant_list_add(
                arena, now,
                &(struct execd_grant){grant->kind, grant->value, .target = grant->target});
    }
    return 0;
}

/* Whoever asks for a port now must hear that it is taken. */
static void insist_on_port(struct policy *policy, uint16_t port)
{
    uint16_t *kept = (uint16_t *)policy->optional_ports;

    if (!net_port_listed(kept, port))
        return;
    for (const uint16_t *each = kept; *each; each++) {
        if (*each != port)
            *kept++ = *each;
    }
    *kept = 0;
}

static int load_plan(struct embedded *sandbox, const struct grant_change *change, struct plan *plan,
                     struct execd_error *error)
{
    int rc = combine(&sandbox->arena, &plan->now, change, &plan->next, &plan->named, error);

    return rc < 0 ? rc : load_again(sandbox, &plan->next, &plan->policy, error);
}

static int make_plan(struct embedded *sandbox, const struct grant_change *change, struct plan *plan,
                     struct execd_error *error)
{
    struct arena *arena = &sandbox->arena;
    int rc = list_present(sandbox, change, &plan->now, error);

    if (rc < 0 || (rc = load_plan(sandbox, change, plan, error)) < 0)
        return rc;
    for (size_t i = 0; i < plan->named.count; i++) {
        const struct execd_grant *grant = plan->named.items[i];

        if (grant->kind == EXECD_GRANT_OPEN_PORT && !change->revoke)
            insist_on_port(plan->policy, (uint16_t)strtoul(grant->value, NULL, 10));
        if (grant->problem)
            return error_set(error, strstr(grant->problem, " is protected") ? EACCES : EINVAL,
                             "cannot grant --%s %.300s: %.600s", execd_grant_kind_name(grant->kind),
                             shown_value(arena, grant), grant->problem);
    }
    return 0;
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

static bool concerns_file(const struct plan *plan)
{
    bool found = false;

    for (size_t i = 0; i < plan->named.count; i++)
        found |= plan->named.items[i]->saved;
    return found;
}

static int carry_out(struct embedded *sandbox, const struct grant_change *change,
                     const struct plan *plan, struct execd_error *error)
{
    struct grant_change done = {plan->named.items, change->revoke, .by = change->by};
    const char *state_dir = plan->policy->state_dir;
    int rc = sandbox_prepare(plan->policy, error);

    if (rc < 0)
        return rc;
    rc = send_policy(sandbox, plan->policy, error);
    bool saved = rc == 0 && concerns_file(plan) &&
                 (rc = granted_write(&sandbox->arena, state_dir, &plan->next, error)) == 0;
    /* No grant stands unrecorded, but nothing keeps one from being taken back. */
    int unrecorded = rc < 0 ? 0 : audit(sandbox, &done, true);
    if (unrecorded && !change->revoke)
        rc = error_system(error, unrecorded, "cannot write the audit file");
    if (rc == 0) {
        sandbox->policy = plan->policy;
        take_sights(sandbox, plan->policy);
        sandbox->grants = plan->next;
        sandbox->change_count += !change->revoke;
        return 0;
    }
    if (saved)
        granted_write(&sandbox->arena, state_dir, &plan->now, NULL);
    if (send_policy(sandbox, sandbox->policy, NULL) < 0)
        embedded_stop(sandbox);
    return rc;
}

static int check_possible(const struct embedded *sandbox, const struct grant_change *change,
                          struct execd_error *error)
{
    const struct policy *policy = sandbox->policy;

    if (policy->isolation == POLICY_UNCONFINED)
        return error_set(error, EINVAL, "the sandbox is unconfined, so there is nothing to grant");
    if (!sandbox->source.directory)
        return error_set(error, ENOTSUP, "this sandbox was opened for one job, or one agent");
    if (change->save && !policy->workdir)
        return error_set(error, EINVAL, "grants are saved for a workdir, and there is none");
    if (!change->revoke && sandbox->change_count >= EXECD_MAX_GRANT_CHANGES)
        return error_set(error, E2BIG, "the sandbox is at its limit of %d changes; open it again",
                         EXECD_MAX_GRANT_CHANGES);
    return 0;
}

static int export(const struct grant_list *list, bool exact, struct grant_reply *reply,
                  struct execd_error *error)
{
    struct grant_list copies = {0};

    for (size_t i = 0; i < list->count; i++) {
        struct execd_grant grant = *list->items[i];

        grant.value = exact ? grant.value : shown_value(&reply->arena, &grant);
        grant_list_add(&reply->arena, &copies, &grant);
    }
    reply->list.items = copies.items;
    return reply->arena.failed ? error_no_memory(error) : 0;
}

static int change_locked(struct embedded *sandbox, const struct grant_change *change,
                         struct grant_reply *reply, struct execd_error *error)
{
    struct arena_mark mark = arena_mark(&sandbox->arena);
    struct plan plan = {0};
    int rc = check_possible(sandbox, change, error);

    if (rc < 0)
        return rc;
    /* Sandboxes take turns at the file. Without the directory there is none to lose. */
    int turn = open(sandbox->policy->state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn >= 0)
        flock(turn, LOCK_EX);
    rc = make_plan(sandbox, change, &plan, error);
    if (rc == 0)
        rc = change->check ? export(&plan.named, true, reply, error)
                           : carry_out(sandbox, change, &plan, error);
    if (turn >= 0)
        flock(turn, LOCK_UN); /* a child that another thread has forked would keep it */
    io_close(&turn);
    if (rc < 0 && !change->revoke)
        audit(sandbox, change, false);
    if (rc < 0 || change->check)
        arena_release(&sandbox->arena, mark);
    sandbox->arena.failed = false;
    return rc;
}

int embedded_change_grants(struct execd_sandbox *base, const struct grant_change *change,
                           struct grant_reply *reply, struct execd_error *error)
{
    struct embedded *sandbox = (struct embedded *)base;

    pthread_mutex_lock(&sandbox->lock);
    int rc = change->grants && *change->grants ? change_locked(sandbox, change, reply, error)
                                               : export(&sandbox->grants, false, reply, error);
    pthread_mutex_unlock(&sandbox->lock);
    return rc;
}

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
    struct grant_change nothing = {(const struct execd_grant *[]){NULL}, .revoke = true};
    struct arena_mark mark = arena_mark(&sandbox->arena);
    struct plan plan = {.now = sandbox->grants};

    variables_assume(sandbox->policy->host_environment);
    int rc = load_plan(sandbox, &nothing, &plan, error);
    variables_assume(NULL);
    bool moved = plan.policy && plan.policy->sights.found != sandbox->policy->sights.found;
    if (moved && rc == 0 && (rc = check_following(sandbox, plan.policy, error)) == 0)
        rc = carry_out(sandbox, &nothing, &plan, error);
    if (!moved && plan.policy && !sandbox->arena.failed)
        take_sights(sandbox, plan.policy);
    if (sandbox->policy != plan.policy)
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

int grants_add_to_options(struct execd_sandbox *base, struct arena *arena,
                          struct execd_sandbox_options *options)
{
    struct embedded *sandbox = (struct embedded *)base;
    struct grant_list present = {0};

    pthread_mutex_lock(&sandbox->lock);
    for (size_t i = 0; i < sandbox->grants.count; i++) {
        const struct execd_grant *grant = sandbox->grants.items[i];

        if (!grant_is_path(grant) || path_type(grant->value))
            grant_list_add(arena, &present, grant);
    }
    pthread_mutex_unlock(&sandbox->lock);
    if (present.count)
        granted_add_to_options(arena, &present, options);
    return arena->failed ? -ENOMEM : 0;
}

void grants_audit_refusal(struct execd_sandbox *sandbox, const struct grant_change *change)
{
    if (sandbox->backend == &embedded_backend)
        audit((struct embedded *)sandbox, change, false);
}

const struct policy *grants_policy(const struct execd_sandbox *sandbox)
{
    return sandbox->backend == &embedded_backend ? ((const struct embedded *)sandbox)->policy
                                                 : NULL;
}
