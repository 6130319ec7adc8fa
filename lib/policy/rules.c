#include "policy/rules.h"

#include <errno.h>
#include <stdlib.h>

#include "policy/path.h"

static struct policy_reach apply(struct policy_reach above, const struct policy_rule *rule)
{
    switch (rule->kind) {
    case POLICY_GRANT:
        if (!(rule->access & ~(unsigned)POLICY_EXECUTE))
            return above; /* the right to execute shows nothing */
        if (above.access & POLICY_WRITE && !(rule->access & POLICY_WRITE))
            return (struct policy_reach){above.access | rule->access, above.rule, NULL};
        return (struct policy_reach){above.access | rule->access, rule, NULL};
    case POLICY_READ_ONLY:
        if (above.access & POLICY_WRITE)
            return (struct policy_reach){above.access & ~(unsigned)POLICY_WRITE, rule, NULL};
        return above;
    case POLICY_PRIVATE:
        return (struct policy_reach){0, rule, rule};
    case POLICY_STORE:
        return (struct policy_reach){POLICY_READ, rule, NULL};
    case POLICY_SETTINGS:
        return above.access && !rule->secret ? above : (struct policy_reach){0, rule, NULL};
    case POLICY_HOLLOW:
        return above.access || above.replaced ? (struct policy_reach){0, rule, NULL} : above;
    case POLICY_DENY:
        return above.access ? (struct policy_reach){0, rule, NULL} : above;
    default:
        return above;
    }
}

struct policy_reach policy_reach(const struct policy_grants *grants, const char *path)
{
    struct policy_reach reach = {0};

    for (size_t i = 0; i < grants->rule_count; i++) {
        if (path_within(path, grants->rules[i].path))
            reach = apply(reach, &grants->rules[i]);
    }
    return reach;
}

static bool needs_mount(const struct policy_rule *rule, struct policy_reach above,
                        struct policy_reach here)
{
    switch (rule->kind) {
    case POLICY_LINK:
    case POLICY_PASSAGE:
        return !above.access;
    case POLICY_SETTINGS:
        return true;
    case POLICY_PIN:
        return above.access & POLICY_WRITE;
    case POLICY_COPY:
        return above.access && !(above.access & POLICY_WRITE);
    case POLICY_GRANT:
        return !above.access != !here.access || (above.access ^ here.access) & POLICY_WRITE;
    default:
        return above.rule != here.rule;
    }
}

static int compare_rules(const void *left, const void *right)
{
    const struct policy_rule *a = left, *b = right;
    int order = path_compare(a->path, b->path);

    if (order == 0)
        order = (int)a->kind - (int)b->kind;
    if (order == 0)
        order = (int)(b->access & POLICY_WRITE) - (int)(a->access & POLICY_WRITE);
    return order ? order : strcmp(a->origin, b->origin);
}

static void join_repeats(struct policy_grants *grants)
{
    size_t count = 0;

    for (size_t i = 0; i < grants->rule_count; i++) {
        struct policy_rule *rule = &grants->rules[i], *last = &grants->rules[count - !!count];

        if (count && last->kind == rule->kind && strcmp(last->path, rule->path) == 0) {
            last->access |= rule->access;
            last->when_idle &= rule->when_idle;
            last->fixed &= rule->fixed;
        } else {
            grants->rules[count++] = *rule;
        }
    }
    grants->rule_count = count;
}

int policy_rules_settle(struct policy_grants *grants, struct arena *arena)
{
    if (!grants->rules)
        return 0;
    qsort(grants->rules, grants->rule_count, sizeof(*grants->rules), compare_rules);
    join_repeats(grants);

    struct arena_mark mark = arena_mark(arena);
    struct level {
        const char *path;
        struct policy_reach reach;
    } *levels = arena_array(arena, grants->rule_count + 1, sizeof(*levels)), *top = levels;
    if (!levels)
        return -ENOMEM;
    for (size_t i = 0; i < grants->rule_count; i++) {
        struct policy_rule *rule = &grants->rules[i];

        while (top > levels && !path_within(rule->path, top->path))
            top--;
        struct policy_reach here = apply(top->reach, rule);
        rule->mounts = needs_mount(rule, top->reach, here);
        rule->writable = (rule->kind == POLICY_PRIVATE ? rule->access : here.access) & POLICY_WRITE;
        *++top = (struct level){rule->path, here};
    }
    arena_release(arena, mark);
    return 0;
}

bool policy_shares_network(const struct policy_network *network)
{
    return network->allow_all || *network->tcp_connect_ports;
}

const struct policy_command *policy_command(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->command_count; i++) {
        if (strcmp(policy->commands[i].name, name) == 0)
            return &policy->commands[i];
    }
    return NULL;
}
