/* A grant in an embedded sandbox: what it comes to, its record in the saved file and in the audit,
 * and then a new policy. */
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#include "api/embedded.h"
#include "base/io.h"
#include "policy/host.h"
#include "policy/path.h"

enum {
    MAX_VALUE_BYTES = 4096
};

/* ---- Opening ---- */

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

int embedded_load(struct embedded *sandbox, const struct execd_sandbox_options *options,
                  struct policy **policy, struct execd_error *error)
{
    struct granted_source *source = &sandbox->source;

    *source = (struct granted_source){*options, sandbox->helper_dir, NULL};
    int rc = granted_load(source, &sandbox->arena, &sandbox->grants, policy, error);
    if (rc < 0)
        return rc;
    if ((*policy)->locked)
        return error_set(error, EACCES,
                         "%s is locked, and hides what the profile protects; chmod u+rx it",
                         (*policy)->locked);
    if ((rc = audit(sandbox, &(struct grant_change){sandbox->grants.items, .by = "saved"}, true)) <
        0)
        return error_system(error, rc, "cannot write the audit file");
    (*policy)->grant_command = sandbox->grant_command;
    return options->single_job || options->agent ? 0
                                                 : embedded_keep_source(sandbox, *policy, error);
}

/* ---- The next policy ---- */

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

static int make_plan(struct embedded *sandbox, const struct grant_change *change, struct plan *plan,
                     struct execd_error *error)
{
    struct arena *arena = &sandbox->arena;
    struct policy *policy;
    int rc = list_present(sandbox, change, &plan->now, error);

    if (rc < 0 || (rc = combine(arena, &plan->now, change, &plan->next, &plan->named, error)) < 0 ||
        (rc = embedded_load_again(sandbox, &plan->next, &policy, error)) < 0)
        return rc;
    plan->policy = policy;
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
    int rc = embedded_offer(sandbox, plan->policy, error);

    if (rc < 0)
        return rc;
    bool saved = concerns_file(plan) &&
                 (rc = granted_write(&sandbox->arena, state_dir, &plan->next, error)) == 0;
    /* No grant stands unrecorded, but nothing keeps one from being taken back. */
    int unrecorded = rc < 0 ? 0 : audit(sandbox, &done, true);
    if (unrecorded && !change->revoke)
        rc = error_system(error, unrecorded, "cannot write the audit file");
    if (rc == 0) {
        embedded_adopt(sandbox, plan->policy, &plan->next);
        sandbox->change_count += !change->revoke;
        return 0;
    }
    if (saved)
        granted_write(&sandbox->arena, state_dir, &plan->now, NULL);
    embedded_withdraw(sandbox);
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
