/* A policy in a line, in a paragraph, and in a digest. */
#include <errno.h>
#include <stdlib.h>

#include "policy/handle.h"
#include "policy/hash.h"
#include "policy/path.h"

enum {
    MAX_NAMED = 8
};

static const char *name_some(struct arena *arena, struct list *names, const char *if_none)
{
    if (names->count > MAX_NAMED) {
        names->items[MAX_NAMED - 1] = text_printf(arena, "%zu more", names->count - MAX_NAMED + 1);
        names->items[MAX_NAMED] = NULL;
    }
    return names->count ? texts_join(arena, names->items, ", ") : if_none;
}

static const char *name_paths(struct arena *arena, const struct policy *policy,
                              enum policy_rule_kind kind, bool writable, const char *if_none)
{
    const struct policy_grants *floor = &policy->grants[POLICY_FLOOR];
    struct list paths = {0};

    for (size_t i = 0; i < floor->rule_count; i++) {
        const struct policy_rule *rule = &floor->rules[i];

        if (rule->kind == kind && rule->mounts && rule->writable == writable &&
            !text_after(rule->origin, "default:") && !path_within(rule->path, policy->state_dir) &&
            path_exists(rule->path))
            list_add(arena, &paths, rule->path);
    }
    return name_some(arena, &paths, if_none);
}

static void name_ports(struct arena *arena, struct list *names, const char *kind,
                       const uint16_t *ports)
{
    for (; *ports; ports++)
        list_add(arena, names, text_printf(arena, "%s port %u", kind, *ports));
}

static const char *name_network(struct arena *arena, const struct policy_network *network)
{
    struct list names = {0};

    list_add_all(arena, &names, network->allow_domains);
    name_ports(arena, &names, "TCP", network->tcp_connect_ports);
    name_ports(arena, &names, "the host's", network->connect_ports);
    name_ports(arena, &names, "incoming", network->open_ports);
    return name_some(arena, &names, network->allow_all ? "all" : "none");
}

static void summarize(struct execd_policy *handle)
{
    struct arena *arena = &handle->arena;
    const struct policy *policy = handle->policy;
    const char *writable = name_paths(arena, policy, POLICY_GRANT, true, "no directory");
    const char *readable = name_paths(arena, policy, POLICY_GRANT, false, NULL);
    const char *denied = name_paths(arena, policy, POLICY_DENY, false, NULL);
    const char *network = name_network(arena, &policy->grants[POLICY_FLOOR].network);
    bool weak = policy->isolation == POLICY_LANDLOCK;
    struct list commands = {0}, sentences = {0};

    for (size_t i = 0; i < policy->command_count; i++)
        list_add(arena, &commands, policy->commands[i].name);
    const char *controlled = name_some(arena, &commands, NULL);
    handle->headline =
        text_printf(arena, "profile %s%s: writes to %s; network: %s%s%s", policy->profile,
                    weak ? " (isolation landlock)" : "", writable, network,
                    controlled ? "; own rules for " : "", text_or_empty(controlled));
    list_add(
        arena, &sentences,
        text_printf(arena,
                    "Commands can write to %s, and to %s. They can read system directories%s%s; "
                    "all else, the rest of the home directory too, is closed.",
                    writable, weak ? "$TMPDIR" : "/tmp", readable ? " and " : "",
                    text_or_empty(readable)));
    if (denied)
        list_add(arena, &sentences, text_printf(arena, "Denied: %s.", denied));
    list_add(
        arena, &sentences,
        "Changes to git hooks, agent settings and git settings that would run code are held for "
        "the user to review.");
    list_add(arena, &sentences,
             text_printf(arena, "Network%s: %s.", weak ? "" : " beyond the sandbox's own localhost",
                         network));
    if (controlled)
        list_add(arena, &sentences,
                 text_printf(arena,
                             "These commands have grants and argument rules of their own: %s.",
                             controlled));
    handle->summary = texts_join(arena, list_texts(&sentences), " ");
}

int handle_describe(struct execd_policy *handle)
{
    const struct policy *policy = handle->policy;
    char *shown = execd_policy_show(handle, EXECD_FORMAT_JSON);

    if (!shown)
        return -ENOMEM;
    uint64_t hash = hash_text(HASH_START, shown);
    free(shown);
    /* What is shown leaves out a command's values, which may be secret. */
    for (size_t i = POLICY_FLOOR + 1; i < policy->grants_count; i++) {
        for (const char *const *entry = policy->grants[i].launch->set_vars; *entry; entry++)
            hash = hash_text(hash, *entry);
    }
    handle->digest = text_printf(&handle->arena, "%016jx", (uintmax_t)hash);
    if (policy->isolation == POLICY_UNCONFINED) {
        handle->headline = "unconfined: no limits on files or the network";
        handle->summary = "Commands run unconfined, with all of the user's files and network.";
    } else {
        summarize(handle);
    }
    return handle->arena.failed ? -ENOMEM : 0;
}
