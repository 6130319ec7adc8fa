#include "policy/agent.h"

#include "policy/loader.h"
#include "policy/obeyed.h"

/* A lasting directory beside the jobs'. */
static const char *lasting_directory(struct arena *arena, const struct policy *floor)
{
    return policy_state_dir(arena, path_parent(arena, floor->state_dir),
                            path_join(arena, floor->state_dir, "agent"));
}

const char *agent_own_directory(struct arena *arena, const struct policy *floor)
{
    return path_join(arena, lasting_directory(arena, floor), "own");
}

static void take_profile(struct loader *loader, struct node *own)
{
    struct node *root = loader->profile.root;

    if (!root) {
        loader->profile.root = own;
        return;
    }
    for (struct node **slot = &root->first; *slot;) {
        if (texts_have(WORDS("network", "environment", "resources"), (*slot)->key))
            *slot = (*slot)->next;
        else
            slot = &(*slot)->next;
    }
    profile_merge(root, own);
}

/* A program of npm's needs the packages around it. */
static void add_program(struct loader *loader, const char *program)
{
    struct wishes *floor = &loader->sets[POLICY_FLOOR];
    struct wish wish = {program, LOADER_READ, .origin = "launch: the agent's program"};
    const struct wish *added = loader_add(loader, floor, wish);
    const char *packages = added ? strstr(added->path, "/node_modules/") : NULL;

    if (!packages)
        return;
    wish.links = added->links;
    wish.path =
        text_printf(loader->arena, "%.*s/node_modules", (int)(packages - added->path), added->path);
    loader_add(loader, floor, wish);
}

static void add_each(struct loader *loader, struct wishes *to, const char *const *paths,
                     struct wish wish)
{
    for (; (wish.path = *paths); paths++)
        loader_add(loader, to, wish);
}

static void show(struct loader *loader, const char *path, const char *source, unsigned access)
{
    struct policy_grants *floor = &loader->policy->grants[POLICY_FLOOR];

    LIST_PUSH(loader->arena, floor->rules, floor->rule_count,
              {POLICY_PRIVATE, path, source, "launch: the agent's own", access, .fixed = true});
}

static void add_state(struct loader *loader, const struct execd_agent *agent)
{
    struct wishes *floor = &loader->sets[POLICY_FLOOR];
    struct wish fixed = {.source = WISH_OPTION, .origin = "launch: the agent's settings"};
    struct wish state = {agent->state, LOADER_ALL, WISH_OPTION,
                         .origin = "launch: the agent's state"};
    const struct wish *added = loader_add(loader, floor, state);

    loader->policy->agent_state = added ? added->path : NULL;
    loader_add(loader, &loader->bypassed, state);
    add_each(loader, &loader->protected, agent->read_only, fixed);
    add_each(loader, &loader->protected, agent->guarded, (struct wish){.origin = fixed.origin});
    for (const char *const *path = agent->scratch; *path; path++)
        show(loader, text_or_empty(path_resolve(loader->arena, *path, NULL)),
             text_printf(loader->arena, "%s/scratch/%s", loader->policy->state_dir,
                         path_name(*path)),
             LOADER_ALL);
    /* Where a grant shows the host's directory, no link can stand in it. */
    add_each(loader, &loader->protected, agent->own, fixed);
    add_each(loader, &loader->bypassed, agent->own, fixed);
    for (const char *const *path = agent->own; *path; path++)
        list_add_all(loader->arena, &loader->home_links,
                     WORDS(*path, path_join(loader->arena, AGENT_OWN_PATH, path_name(*path))));
}

void loader_add_agent(struct loader *loader)
{
    const struct execd_agent *agent = loader->options->agent;
    struct policy *policy = loader->policy;
    struct arena *arena = loader->arena;

    if (!agent)
        return;
    if (policy->isolation != POLICY_NAMESPACES || !policy->shell_program) {
        loader_fail(loader, NULL, "an agent's sandbox needs namespaces, and execd-sh");
        return;
    }
    take_profile(loader, agent->profile);
    show(loader, AGENT_DAEMON_PATH, agent->daemon_dir, POLICY_READ | POLICY_CONNECT);
    show(loader, AGENT_OWN_PATH, agent_own_directory(arena, policy), POLICY_READ | LOADER_WRITE);
    /* With the jobs' tool homes, the agent would run what a job has put there. */
    policy->state_dir = lasting_directory(arena, policy);
    policy->for_agent = true;
    policy->agent_shells = agent->shells;
    list_add_all(arena, &loader->home_links, WORDS(AGENT_BASH_PATH, policy->shell_program));
    add_program(loader, agent->program);
    add_each(
        loader, &loader->sets[POLICY_FLOOR], agent->shown,
        (struct wish){.access = LOADER_READ, .origin = "launch: the agent's settings name it"});
    add_state(loader, agent);
}

struct policy_covers agent_covers(struct arena *arena, const struct policy *policy,
                                  struct policy_covers covers)
{
    struct policy_cover *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < covers.count; i++) {
        struct policy_cover cover = covers.items[i];

        if (policy->agent_state && path_within(cover.path, policy->agent_state))
            continue;
        const struct obeyed *row = obeyed_find(path_name(cover.path));
        if (row && row->has_worktrees) {
            const char *worktrees = path_join(arena, cover.path, "worktrees");

            LIST_PUSH(arena, items, count, {worktrees, worktrees, .writable = true});
        }
        if (!cover.along_with && strcmp(cover.path, cover.source) != 0) {
            cover.source = cover.path;
            cover.writable = false;
        }
        LIST_PUSH(arena, items, count, cover);
    }
    for (const char *const *shell = policy->agent_shells; *shell; shell++)
        LIST_PUSH(arena, items, count, {*shell, policy->shell_program, .writable = false});
    return (struct policy_covers){items, count, covers.known};
}
