/* Every resolved rule, for `profile show`. */
#include "policy/handle.h"
#include "policy/outline.h"
#include "policy/path.h"
#include "policy/variables.h"

struct report {
    struct arena arena;
    const struct policy *policy;
    bool failed;
};

static struct json_object *put(struct report *report, struct json_object *object, const char *key,
                               struct json_object *value)
{
    return outline_put(&report->failed, object, key, value);
}

/* These leave out what is empty. */
static void put_text(struct report *report, struct json_object *object, const char *key,
                     const char *text)
{
    if (text)
        put(report, object, key, json_text(text));
}

static void put_texts(struct report *report, struct json_object *object, const char *key,
                      const char *const *texts)
{
    if (*texts)
        put(report, object, key, json_texts(texts));
}

static void put_number(struct report *report, struct json_object *object, const char *key,
                       uint64_t number)
{
    if (number)
        put(report, object, key, json_object_new_uint64(number));
}

static void put_ports(struct report *report, struct json_object *object, const char *key,
                      const uint16_t *ports)
{
    struct json_object *array = *ports ? put(report, object, key, json_object_new_array()) : NULL;

    for (; *ports; ports++)
        outline_push(&report->failed, array, json_object_new_int(*ports));
}

const char *handle_access_name(unsigned access)
{
    if (access & POLICY_WRITE)
        return access & POLICY_READ ? "read+write" : "write";
    if (access & POLICY_CONNECT)
        return "connect";
    return access & POLICY_READ ? "read" : "execute";
}

static const char *effect_of(const struct policy *policy, const struct policy_rule *rule)
{
    switch (rule->kind) {
    case POLICY_GRANT:
        return handle_access_name(rule->access);
    case POLICY_PRIVATE:
        return "private";
    case POLICY_READ_ONLY:
        return policy->isolation == POLICY_LANDLOCK ? "guarded" : "read-only";
    case POLICY_DENY:
        return "deny";
    default:
        return NULL;
    }
}

static void put_files(struct report *report, struct json_object *object,
                      const struct policy_grants *grants)
{
    struct json_object *files = put(report, object, "files", json_object_new_array());

    for (size_t i = 0; i < grants->rule_count; i++) {
        const struct policy_rule *rule = &grants->rules[i];
        const char *effect = effect_of(report->policy, rule);

        /* A grant that another takes in says nothing new. */
        if (!effect || (!rule->mounts && !(grants->command && rule->access & POLICY_EXECUTE) &&
                        (rule->kind != POLICY_GRANT || !(rule->access & POLICY_CONNECT))))
            continue;
        struct json_object *row = outline_push(&report->failed, files, json_object_new_object());
        put_text(report, row, "access", effect);
        put_text(report, row, "path", rule->path);
        put_text(report, row, "rule", rule->origin);
    }
}

static void put_network(struct report *report, struct json_object *object,
                        const struct policy_network *network)
{
    object = put(report, object, "network", json_object_new_object());
    if (network->allow_all)
        put(report, object, "allow_all", json_object_new_boolean(true));
    put_texts(report, object, "allow_domain", network->allow_domains);
    put_texts(report, object, "deny_domain", network->deny_domains);
    put_ports(report, object, "tcp_connect_ports", network->tcp_connect_ports);
    put_ports(report, object, "open_port", network->open_ports);
    put_ports(report, object, "connect_port", network->connect_ports);
}

static const char *condition_of(struct arena *arena, const struct policy_invocation_rule *rule)
{
    static const char *const names[] = {[POLICY_ARGV_ANY] = "any arguments",
                                        [POLICY_ARGV_EXACT] = "exact",
                                        [POLICY_ARGV_PREFIX] = "prefix",
                                        [POLICY_ARGV_CONTAINS] = "contains"};
    struct list parts = {0};

    list_add(arena, &parts, names[rule->match]);
    for (const char *const *word = rule->words; *word; word++)
        list_add(arena, &parts, text_printf(arena, "\"%s\"", *word));
    for (size_t i = 0; i < rule->env_count; i++)
        list_add(arena, &parts,
                 text_printf(arena, "with %s%s%s", rule->env[i].name,
                             *rule->env[i].values ? "=" : "",
                             texts_join(arena, rule->env[i].values, "|")));
    return texts_join(arena, list_texts(&parts), " ");
}

static void put_stream_limit(struct report *report, struct json_object *object, const char *stream,
                             const struct policy_stream_limit *limit)
{
    put_number(report, object,
               text_printf(&report->arena, "%s_%s_at_bytes", stream,
                           limit->terminate ? "terminate" : "truncate"),
               limit->max_bytes);
}

static void put_resources(struct report *report, struct json_object *object,
                          const struct policy_grants *grants)
{
    put_number(report, object, "cpu_seconds", grants->limits.cpu_seconds);
    put_number(report, object, "memory_bytes", grants->limits.memory_bytes);
    put_number(report, object, "max_processes", grants->limits.processes);
    put_number(report, object, "max_file_size_bytes", grants->limits.file_size_bytes);
}

static void put_launch(struct report *report, struct json_object *object,
                       const struct policy_grants *grants)
{
    const struct policy_launch *launch = grants->launch;
    struct json_object *rules = put(report, object, "invocation", json_object_new_array());
    struct list names = {0};

    for (size_t i = 0; i < launch->rule_count; i++) {
        struct json_object *row = outline_push(&report->failed, rules, json_object_new_object());

        put_text(report, row, "decision",
                 launch->rules[i].asks     ? "approve"
                 : launch->rules[i].allows ? "allow"
                                           : "deny");
        put_text(report, row, "match", condition_of(&report->arena, &launch->rules[i]));
        put_text(report, row, "reason", launch->rules[i].reason);
    }
    for (const char *const *entry = launch->set_vars; *entry; entry++)
        list_add(&report->arena, &names, variables_name(&report->arena, *entry));
    put_texts(report, object, "allow_vars", launch->allow_vars);
    put_texts(report, object, "set_vars", list_texts(&names));
    put_texts(report, object, "argv_prepend", launch->argv_prepend);
    put_texts(report, object, "wrapper", launch->wrapper);
    put_number(report, object, "launch_burst", grants->paced ? report->policy->pacing.burst : 0);
    put_number(report, object, "launch_interval_ms",
               grants->paced ? report->policy->pacing.interval_ms : 0);
    put_stream_limit(report, object, "stdout", &grants->limits.out);
    put_stream_limit(report, object, "stderr", &grants->limits.err);
    put_number(report, object, "max_output_bytes", grants->limits.output_bytes);
    put_number(report, object, "wall_time_seconds", grants->limits.wall_time_ms / 1000);
    put_resources(report, object, grants);
}

static void put_command(struct report *report, struct json_object *commands,
                        const struct policy_command *command)
{
    struct json_object *object = put(report, commands, command->name, json_object_new_object());

    put(report, object, "installed", json_object_new_boolean(command->executable != NULL));
    put_text(report, object, "executable", command->executable);
    put_texts(report, object, "can_use", command->can_use);
    struct json_object *from = put(report, object, "from", json_object_new_object());
    for (const char *const *caller = command->denied_callers; *caller; caller++)
        put_text(report, from, *caller, "deny");
    for (size_t i = POLICY_FLOOR + 1; i < report->policy->grants_count; i++) {
        const struct policy_grants *grants = &report->policy->grants[i];

        if (strcmp(grants->command, command->name) != 0)
            continue;
        struct json_object *edge = put(report, from, grants->caller ? grants->caller : "session",
                                       json_object_new_object());
        put_files(report, edge, grants);
        put_network(report, edge, &grants->network);
        put_launch(report, edge, grants);
    }
}

char *execd_policy_show(const struct execd_policy *handle, enum execd_format format)
{
    static const char *const isolations[] = {[POLICY_UNCONFINED] = "unconfined",
                                             [POLICY_NAMESPACES] = "namespaces",
                                             [POLICY_LANDLOCK] = "landlock"};
    const struct policy *policy = handle->policy;
    struct report report = {.policy = policy};
    struct json_object *root = json_object_new_object();

    put_text(&report, root, "profile", policy->profile);
    put_text(&report, root, "isolation", isolations[policy->isolation]);
    put_text(&report, root, "workdir", policy->workdir);
    put_text(&report, root, "tmp", execd_policy_tmp(handle));
    put_text(&report, root, "cache", policy->cache_dir);
    struct json_object *floor = put(&report, root, "floor", json_object_new_object());
    if (policy->isolation != POLICY_UNCONFINED) {
        put_files(&report, floor, &policy->grants[POLICY_FLOOR]);
        put_network(&report, floor, &policy->grants[POLICY_FLOOR].network);
        put_resources(&report, floor, &policy->grants[POLICY_FLOOR]);
        put_texts(&report, floor, "allow_vars", policy->passed_vars);
        put_texts(&report, floor, "deny_vars", policy->denied_vars);
    }
    put_texts(&report, floor, "set_vars", policy->set_vars);
    struct json_object *commands = put(&report, root, "commands", json_object_new_object());
    for (size_t i = 0; i < policy->command_count; i++)
        put_command(&report, commands, &policy->commands[i]);
    put_texts(&report, root, "notes", policy->notes);
    report.failed |= report.arena.failed;
    arena_free(&report.arena);
    return outline_finish(root, report.failed, format);
}
