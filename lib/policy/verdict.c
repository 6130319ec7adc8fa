/* Answers whether a path, a host or a command is allowed, and by which rule. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "policy/cure.h"
#include "policy/executable.h"
#include "policy/git.h"
#include "policy/handle.h"
#include "policy/host.h"
#include "policy/obeyed.h"
#include "policy/outline.h"
#include "policy/rules.h"

#define UNCONFINED_REASON "the sandbox is unconfined"

/* Copies the verdict into one allocation, and frees the arena. */
static int deliver(struct arena *arena, struct execd_verdict found, struct execd_verdict **verdict,
                   struct execd_error *error)
{
    const char **texts[] = {&found.subject, &found.reason, &found.policy};
    size_t size = sizeof(found);

    found.policy = found.policy ? found.policy : "floor";
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = text_or_empty(*texts[i]);
        size += strlen(*texts[i]) + 1;
    }
    if ((*verdict = arena->failed ? NULL : malloc(size))) {
        char *next = (char *)(*verdict + 1);

        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            char *copy = next;

            next = stpcpy(copy, *texts[i]) + 1;
            *texts[i] = copy;
        }
        **verdict = found;
    }
    arena_free(arena);
    return *verdict ? 0 : error_no_memory(error);
}

static const char *resolve_here(struct arena *arena, const char *path)
{
    char cwd[PATH_MAX] = "/";

    if (!*path || (*path != '/' && !getcwd(cwd, sizeof(cwd))))
        return NULL;
    return path_resolve(arena, path_join(arena, cwd, path), NULL);
}

/* Whether `path` is part of a repository or of agent settings, at any depth in `root`. */
static bool is_nested(struct arena *arena, const char *root, const char *path)
{
    bool found = false;

    for (const char *at = path; !found && path_within(at, root) && at[1];
         at = path_parent(arena, at))
        found = git_is_repository(arena, at) ||
                (strcmp(at, root) != 0 && obeyed_find(path_name(at)) &&
                 (path_exists(at) || strcmp(path_parent(arena, at), root) == 0) &&
                 !path_within(path, path_join(arena, at, "worktrees")));
    return found;
}

static bool is_guarded(struct arena *arena, const struct policy *policy, const char *path)
{
    bool found = strstr(path, "/.git/") || texts_have(WORDS(".git", "HEAD"), path_name(path));

    for (const char *const *guarded = policy->guarded; *guarded; guarded++)
        found |= path_within(path, *guarded);
    for (const char *const *root = policy->checkouts; *root; root++)
        found |= is_nested(arena, *root, path) ||
                 (path_within(path, *root) && path_exists(path_join(arena, *root, "HEAD")));
    return found;
}

static bool has_exception_beneath(const struct policy_grants *floor, const char *path, bool write)
{
    for (size_t i = 0; i < floor->rule_count; i++) {
        const struct policy_rule *rule = &floor->rules[i];
        bool narrows = rule->kind == POLICY_DENY || rule->kind <= POLICY_PRIVATE || rule->secret ||
                       (write && rule->kind == POLICY_READ_ONLY);

        if (narrows && rule->mounts && path_within(rule->path, path) && path_exists(rule->path))
            return true;
    }
    return false;
}

static const char *refusal(struct arena *arena, const struct policy *policy,
                           struct policy_reach reach, const char *path, bool write)
{
    const struct policy_rule *rule = reach.rule;
    const char *cure = cure_for_path(arena, policy, &policy->grants[POLICY_FLOOR], path, write);

    if (reach.replaced && reach.replaced->source) {
        if (strcmp(rule->path, "/tmp") == 0 && (strcmp(path, "/tmp") == 0 || !path_exists(path)))
            cure = "--allow /tmp shares the host's";
        return text_printf(arena, "jobs have their own %s, kept in %s; %s", rule->path,
                           reach.replaced->source, cure);
    }
    if (reach.replaced)
        return text_printf(arena, "jobs have their own %s", rule->path);
    if (rule && rule->kind >= POLICY_READ_ONLY)
        return text_printf(arena, "%s (%s)", rule->origin, rule->path);
    if (rule && reach.access)
        return text_printf(arena, "%s grants %s only to %s; %s", rule->origin, rule->path,
                           handle_access_name(reach.access), cure);
    return text_printf(arena, "no rule grants it; %s", cure);
}

static void judge_path(struct arena *arena, const struct policy *policy, bool write,
                       struct execd_verdict *verdict)
{
    const struct policy_grants *floor = &policy->grants[POLICY_FLOOR];
    const char *path = verdict->subject;
    struct policy_reach reach = policy_reach(floor, path);
    const struct policy_rule *rule = reach.rule;

    if (path_within(path, policy->tmp_dir) && !policy_reach(floor, "/tmp").access) {
        verdict->reason = "default: this is the sandbox's temporary directory";
        return;
    }
    /* No mount stands on a path that is missing, or where there are no mounts. */
    if (write && rule && rule->kind == POLICY_READ_ONLY &&
        (policy->isolation == POLICY_LANDLOCK || !path_exists(rule->path))) {
        verdict->guarded = true;
        verdict->reason = text_printf(arena, "%s (%s)", rule->origin, rule->path);
        return;
    }
    verdict->allowed = rule && reach.access & (write ? POLICY_WRITE : POLICY_READ);
    if (!verdict->allowed) {
        verdict->reason = refusal(arena, policy, reach, path, write);
        return;
    }
    verdict->guarded = write && is_guarded(arena, policy, path);
    verdict->partial = has_exception_beneath(floor, path, write);
    verdict->reason = text_printf(arena, "%s (%s)", rule->origin, rule->path);
}

int execd_policy_check_path(const struct execd_policy *handle, const char *path,
                            enum execd_access access, struct execd_verdict **verdict,
                            struct execd_error *error)
{
    bool write = access == EXECD_ACCESS_WRITE;
    struct arena arena = {0};
    struct execd_verdict found = {.allowed = true,
                                  .kind = write ? "write" : "read",
                                  .subject = resolve_here(&arena, path),
                                  .reason = UNCONFINED_REASON};

    if (!found.subject) {
        found.allowed = false;
        found.subject = path;
        found.reason = "the path is empty or too long, or its links form a loop";
    } else if (handle->policy->isolation != POLICY_UNCONFINED && !arena.failed) {
        judge_path(&arena, handle->policy, write, &found);
    }
    return deliver(&arena, found, verdict, error);
}

static const char *parse_host_or_url(const char *text, struct net_host *host)
{
    const char *scheme_end = strstr(text, "://"), *start = scheme_end ? scheme_end + 3 : text;
    size_t length = scheme_end ? strcspn(start, "/?#") : strlen(start);
    const char *user_end = memrchr(start, '@', length);

    if (user_end) {
        length -= (size_t)(user_end + 1 - start);
        start = user_end + 1;
    }
    const char *fault = net_host_parse(start, length, host);
    if (!fault && !host->port)
        host->port = text_after(text, "https://") ? 443 : text_after(text, "http://") ? 80 : 0;
    return fault;
}

int execd_policy_check_host(const struct execd_policy *handle, const char *host,
                            struct execd_verdict **verdict, struct execd_error *error)
{
    const struct policy_network *network = &handle->policy->grants[POLICY_FLOOR].network;
    char name[NET_HOST_TEXT_SIZE];
    struct arena arena = {0};
    struct buffer cure = {0};
    struct net_host parsed;
    const char *fault = parse_host_or_url(host, &parsed);

    *verdict = NULL;
    if (fault)
        return error_set(error, EINVAL, "\"%.300s\" is not a host: %s", host, fault);
    const char *rule = net_host_rule(network, &parsed);
    struct execd_verdict found = {true, .kind = "domain",
                                  .subject = net_host_format(&parsed, name)};
    if (handle->policy->isolation == POLICY_UNCONFINED) {
        found.reason = UNCONFINED_REASON;
    } else if (*network->tcp_connect_ports) {
        found.allowed = !parsed.port || parsed.port == POLICY_DNS_PORT ||
                        net_port_listed(network->tcp_connect_ports, parsed.port);
        found.reason = "any host is reached on the ports in network.tcp_connect_ports, and on 53 "
                       "for names";
    } else if (rule) {
        found.reason = text_printf(
            &arena, texts_have(network->allow_domains, rule) ? "allow_domain %s" : "%s", rule);
    } else if ((rule = net_host_denial(network, &parsed))) {
        found.allowed = false;
        found.reason = text_printf(&arena, "deny_domain %s", rule);
    } else {
        net_host_cure(&parsed, NULL, NULL, &cure);
        found.allowed = false;
        found.reason = text_printf(&arena, "no rule grants it; %s", buffer_string(&cure));
    }
    arena.failed |= cure.failed;
    buffer_free(&cure);
    return deliver(&arena, found, verdict, error);
}

/* The program as a job would find it: directories that it cannot see are passed over. */
static const char *find_program(struct arena *arena, const struct policy *policy,
                                const struct policy_grants *grants, const char *name)
{
    const struct policy_command *command = policy_command(policy, name);

    if (strchr(name, '/'))
        return resolve_here(arena, name);
    if (command && command->executable && policy_reach(grants, command->executable).access)
        return command->executable;
    for (const char *const *entry =
             text_split(arena, texts_value(policy->environment, "PATH"), ":");
         *entry; entry++) {
        const char *path = executable_find(arena, name, *entry);

        if (path && (path = path_resolve(arena, path, NULL)) && policy_reach(grants, path).access)
            return path;
    }
    return NULL;
}

static bool may_execute(const struct policy_grants *grants, const char *path)
{
    bool named = grants->wrapped;

    for (size_t i = 0; i < grants->rule_count; i++)
        named |=
            grants->rules[i].access & POLICY_EXECUTE && path_within(path, grants->rules[i].path);
    struct policy_reach reach = policy_reach(grants, path);
    return named && (reach.access || reach.replaced);
}

static void judge_command(struct arena *arena, const struct policy *policy, size_t caller,
                          const char *const *argv, struct execd_verdict *verdict)
{
    const struct policy_grants *grants = &policy->grants[caller];
    const char *path = find_program(arena, policy, grants, *argv);
    const char *own = grants->command ? policy_command(policy, grants->command)->executable : NULL;
    struct policy_decision decision;

    verdict->policy = grants->command;
    if (!path) {
        verdict->reason = "no rule names it, and no such program is on PATH";
    } else if (own && strcmp(own, path) == 0) {
        verdict->reason = "a command that starts itself keeps its grants";
    } else if (policy_decide(policy, caller, path, argv, policy->environment, arena, &decision) ==
               0) {
        verdict->allowed = decision.allowed;
        verdict->subject = verdict->policy = decision.command;
        verdict->reason = decision.asks
                              ? text_printf(arena, "only if the user approves: %s", decision.reason)
                              : decision.reason;
    } else if ((verdict->allowed = may_execute(grants, path))) {
        verdict->reason = text_printf(arena, "%s runs with %s's grants", path,
                                      grants->command ? grants->command : "the floor");
    } else if (grants->command) {
        verdict->reason = text_printf(arena, "%s is not in %s's exec_paths", path, grants->command);
    } else {
        verdict->reason = refusal(arena, policy, policy_reach(grants, path), path, false);
    }
}

int execd_policy_check_command(const struct execd_policy *handle, const char *caller,
                               const char *const *argv, struct execd_verdict **verdict,
                               struct execd_error *error)
{
    const struct policy *policy = handle->policy;
    size_t number = caller ? POLICY_FLOOR + 1 : POLICY_FLOOR;
    struct arena arena = {0};

    *verdict = NULL;
    if (!argv || !*argv)
        return error_set(error, EINVAL, "no command was given");
    while (caller && number < policy->grants_count &&
           strcmp(policy->grants[number].command, caller) != 0)
        number++;
    if (number == policy->grants_count)
        return error_set(error, EINVAL, "the profile gives no grants to a command named %s",
                         caller);
    struct execd_verdict found = {true, .kind = "command", .subject = *argv,
                                  .reason = UNCONFINED_REASON};
    if (policy->isolation != POLICY_UNCONFINED)
        judge_command(&arena, policy, number, argv, &found);
    return deliver(&arena, found, verdict, error);
}

char *execd_verdict_format(const struct execd_verdict *verdict, enum execd_format format)
{
    struct buffer text = {0};
    bool failed = false;

    if (format == EXECD_FORMAT_TEXT) {
        buffer_printf(&text, "%s %s: %s: %s%s", verdict->kind, verdict->subject,
                      verdict->guarded   ? "guarded"
                      : verdict->allowed ? "allowed"
                                         : "denied",
                      verdict->reason,
                      verdict->guarded ? "; what would make the host run code is held" : "");
        for (size_t i = 0; i < text.length; i++)
            text.data[i] = (char)((unsigned char)text.data[i] < ' ' ? '?' : text.data[i]);
        return buffer_take(&text);
    }
    struct json_object *object = json_object_new_object();
    outline_put(&failed, object, "kind", json_text(verdict->kind));
    outline_put(&failed, object, "subject", json_text(verdict->subject));
    outline_put(&failed, object, "allowed", json_object_new_boolean(verdict->allowed));
    outline_put(&failed, object, "guarded", json_object_new_boolean(verdict->guarded));
    outline_put(&failed, object, "partial", json_object_new_boolean(verdict->partial));
    outline_put(&failed, object, "policy", json_text(verdict->policy));
    outline_put(&failed, object, "reason", json_text(verdict->reason));
    char *line = outline_finish(object, failed, format);
    if (line)
        line[strlen(line) - 1] = '\0';
    return line;
}
