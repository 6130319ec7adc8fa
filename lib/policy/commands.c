/* The profile's command_policies. */
#include <stdlib.h>
#include <unistd.h>

#include "policy/executable.h"
#include "policy/loader.h"
#include "policy/rules.h"
#include "policy/variables.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+-"

enum {
    MAX_COMMANDS = 1000,
    MAX_GRANTS = 2000,
};

struct commands {
    struct loader *loader;
    const struct node *policies;
    const char *search_path;
    struct list names;
    struct wishes executables; /* one for each command; its path is NULL if it is not installed */
    bool pacing, pace_all;
};

/* One command for one caller. */
struct edge {
    const struct node *command, *sandbox, *rules;
    size_t number; /* of the command */
    size_t grants;
};

static void check_known(struct commands *commands, const struct node *node, const char *name)
{
    if (!texts_have(commands->names.items, name))
        loader_fail(commands->loader, node, "no command is named \"%.100s\"%s", name,
                    schema_suggest(commands->loader->arena, name, list_texts(&commands->names)));
}

/* Finds a program that the profile names, or gives NULL. */
static const char *locate(struct commands *commands, const struct node *node, const char *text)
{
    if (!strchr(text, '/'))
        return executable_find(commands->loader->arena, text, commands->search_path);
    const char *path = loader_expand(commands->loader, text, node, EXPAND_PATH);
    return path && executable_is(path) ? path : NULL;
}

/* The name must reach the command, even where PATH holds no such program, or another. */
static void link_name(struct loader *loader, const char *name, const char *executable)
{
    struct arena *arena = loader->arena;
    const char *found = executable_find(arena, name, text_or_empty(variables_get("PATH")));

    if (!found || strcmp(text_or_empty(path_resolve(arena, found, NULL)), executable) != 0)
        list_add_all(arena, &loader->name_links,
                     WORDS(path_join(arena, POLICY_NAMES_PATH, name), executable));
}

static void add_command(struct commands *commands, const struct node *node)
{
    struct loader *loader = commands->loader;
    const struct node *pinned = node_get(node, "executable");
    struct wish wish = {.access = LOADER_READ, .origin = node_path(loader->arena, node)};
    struct wishes found = {0};

    if (!*node->key || node->key[strspn(node->key, NAME_BYTES)] ||
        texts_have(WORDS(".", "..", "session"), node->key))
        loader_fail(loader, node,
                    "a command's name is made of letters, digits and ._+-, and is "
                    "not \"session\"; give a path as its \"executable\"");
    if (commands->names.count >= MAX_COMMANDS)
        loader_fail(loader, node, "more than the limit of %d commands", MAX_COMMANDS);
    wish.node = pinned ? pinned : node;
    wish.path = locate(commands, wish.node, pinned ? pinned->text : node->key);
    if (pinned && (!wish.path || !strchr(pinned->text, '/')))
        loader_fail(loader, pinned, "%.500s is not the path of an executable file", pinned->text);
    if (!pinned && node_number(node, "allow_writable_executable"))
        loader_fail(loader, node, "allow_writable_executable needs \"executable\"");
    if (!node_number(node, "allow_writable_executable") &&
        !node_number(commands->policies, "allow_writable_executables"))
        loader_add(loader, &loader->trusted, wish);
    const struct wish *resolved = loader_add(loader, &found, wish);
    wish = resolved ? *resolved : (struct wish){0};
    if (wish.path)
        link_name(loader, node->key, wish.path);
    list_add(loader->arena, &commands->names, node->key);
    LIST_PUSH(loader->arena, commands->executables.items, commands->executables.count, wish);
    LIST_PUSH(loader->arena, loader->policy->commands, loader->policy->command_count,
              {.name = node->key,
               .executable = wish.path,
               .can_use = node_texts(loader->arena, node_get(node, "can_use"))});
}

static void show_command(struct commands *commands, size_t grants, size_t number)
{
    struct wishes *set = &commands->loader->sets[grants];

    if (commands->executables.items[number].path)
        LIST_PUSH(commands->loader->arena, set->items, set->count,
                  commands->executables.items[number]);
}

static void grant_interpreters(struct commands *commands, size_t grants, const char *program)
{
    struct loader *loader = commands->loader;
    struct list found = {0};

    executable_interpreters(loader->arena, program, commands->search_path, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct wish wish = {found.items[i], LOADER_READ, .origin = "an interpreter that it needs"};

        list_add_all(loader->arena, &wish.links, WORDS(program, ""));
        /* What can be read already needs only the right to execute, which widens no view. */
        if (wishes_access(&loader->common,
                          text_or_empty(path_resolve(loader->arena, wish.path, NULL))))
            wish = (struct wish){wish.path, POLICY_EXECUTE, .origin = wish.origin};
        loader_add(loader, &loader->sets[grants], wish);
    }
}

static void add_files(struct commands *commands, const struct edge *edge)
{
    static const struct {
        const char *key;
        unsigned access;
    } lists[] = {
        {"exec_paths", POLICY_EXECUTE},
        {"fs_read", POLICY_READ},
        {"fs_read_file", POLICY_READ},
        {"fs_write", POLICY_READ | LOADER_WRITE},
        {"fs_write_file", POLICY_READ | LOADER_WRITE},
    };
    struct loader *loader = commands->loader;
    const struct policy_command *command = &loader->policy->commands[edge->number];
    struct wishes *set = &loader->sets[edge->grants];

    show_command(commands, edge->grants, edge->number);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        loader_add_paths(loader, set, node_get(edge->sandbox, lists[i].key),
                         (struct wish){.access = lists[i].access}, EXPAND_PATH);
    for (size_t i = 0, count = set->count; i < count; i++) {
        if (set->items[i].access & POLICY_EXECUTE)
            grant_interpreters(commands, edge->grants, set->items[i].path);
    }
    /* The programs in a directory of exec_paths use the system's own loader. */
    if (node_get(edge->sandbox, "exec_paths"))
        grant_interpreters(commands, edge->grants, "/bin/sh");
    for (const char *const *name = command->can_use; *name; name++) {
        const struct policy_command *used = policy_command(loader->policy, *name);

        if (used)
            show_command(commands, edge->grants, (size_t)(used - loader->policy->commands));
    }
}

static const char *const *read_wrapper(struct commands *commands, const struct edge *edge)
{
    struct loader *loader = commands->loader;
    const struct node *node = node_get(edge->sandbox, "wrapper");
    struct list words = {0};

    node = node ? node : node_get(edge->command, "wrapper");
    for (struct node *word = node_first(node); word; word = word->next)
        list_add(loader->arena, &words,
                 text_or_empty(loader_expand(loader, word->text, word, EXPAND_VALUE)));
    if (!words.count)
        return list_texts(&words);
    struct wish wish = {locate(commands, node, words.items[0]), LOADER_READ, WISH_PROFILE,
                        .origin = node_path(loader->arena, node), .node = node};
    if (!wish.path)
        loader_fail(loader, node, "cannot find the program %.500s", words.items[0]);
    if (!node_number(commands->policies, "allow_writable_executables"))
        loader_add(loader, &loader->trusted, wish);
    if (loader_add(loader, &loader->sets[edge->grants], wish)) {
        words.items[0] = wish.path;
        grant_interpreters(commands, edge->grants, wish.path);
    }
    return list_texts(&words);
}

/* Returns why the command cannot start, or NULL. */
static const char *add_credential(struct commands *commands, const struct edge *edge,
                                  const struct node *name, struct list *set_vars)
{
    struct loader *loader = commands->loader;
    const struct node *credential =
        node_get(node_get(commands->policies, "credentials"), name->text);
    const struct node *path = node_get(credential, "path");

    if (!path) {
        loader_fail(loader, name, "command_policies.credentials has no \"%.100s\"", name->text);
        return NULL;
    }
    struct wish wish = {loader_expand(loader, path->text, path, EXPAND_ANY),
                        POLICY_READ | POLICY_CONNECT, WISH_PROFILE,
                        .origin = node_path(loader->arena, name), .node = name};
    const struct wish *added = loader_add(loader, &loader->sets[edge->grants], wish);
    if (!added)
        return text_printf(loader->arena, "the credential %s is unavailable: %s is not set",
                           name->text, path->text);
    if (node_text(credential, "env_var"))
        list_add(
            loader->arena, set_vars,
            text_printf(loader->arena, "%s=%s", node_text(credential, "env_var"), added->path));
    return NULL;
}

static void close_credential(struct loader *loader, const struct node *credential)
{
    const struct node *path = node_get(credential, "path");

    if (!path)
        loader_fail(loader, credential, "needs the key \"path\"");
    else
        loader_add(loader, &loader->denied,
                   (struct wish){loader_expand(loader, path->text, path, EXPAND_ANY), 0,
                                 WISH_CREDENTIAL, .origin = node_path(loader->arena, credential),
                                 .node = credential});
}

static void add_rule(struct loader *loader, struct policy_launch *launch, const struct node *node,
                     const char *decision)
{
    static const char *const keys[] = {[POLICY_ARGV_EXACT] = "exact",
                                       [POLICY_ARGV_PREFIX] = "prefix",
                                       [POLICY_ARGV_CONTAINS] = "contains"};
    struct arena *arena = loader->arena;
    const struct node *argv = node_get(node, "argv");
    struct policy_invocation_rule rule = {strcmp(decision, "deny") != 0,
                                          .words = node_texts(arena, NULL),
                                          .asks = strcmp(decision, "approve") == 0,
                                          .answer_ms = node_number(node, "timeout_secs") * 1000};
    int matchers = 0;

    for (size_t i = POLICY_ARGV_EXACT; i < COUNT_OF(keys); i++) {
        if (node_get(argv, keys[i])) {
            rule.match = (enum policy_argv_match)i;
            rule.words = node_texts(arena, node_get(argv, keys[i]));
            matchers++;
        }
    }
    if (argv && matchers != 1)
        loader_fail(loader, argv, "needs exactly one of exact, prefix and contains");
    for (struct node *match = node_items(node, "env"); match; match = match->next) {
        const char *equals = node_text(match, "equals");
        struct list values = {0};

        if (equals && node_get(match, "one_of"))
            loader_fail(loader, match, "takes equals or one_of, not both");
        list_add_all(arena, &values,
                     equals ? WORDS(equals) : node_texts(arena, node_get(match, "one_of")));
        LIST_PUSH(arena, rule.env, rule.env_count, {match->key, list_texts(&values)});
    }
    rule.reason = node_text(node, "reason");
    if (!rule.reason)
        rule.reason =
            text_printf(arena, "the invocation_policy.%s rule on line %u", decision, node->line);
    LIST_PUSH(arena, launch->rules, launch->rule_count, rule);
}

static void add_rules(struct loader *loader, const struct edge *edge, struct policy_launch *launch,
                      const char *unavailable)
{
    const char *fallback = text_or_empty(node_text(edge->rules, "default"));
    struct policy_invocation_rule last = {.words = node_texts(loader->arena, NULL)};

    if (unavailable) {
        last.reason = unavailable;
    } else if (edge->rules) {
        static const char *const order[] = {"deny", "approve", "allow"};

        for (size_t i = 0; i < COUNT_OF(order); i++) {
            for (struct node *rule = node_items(edge->rules, order[i]); rule; rule = rule->next)
                add_rule(loader, launch, rule, order[i]);
        }
        last.asks = strcmp(fallback, "approve") == 0;
        last.allows = last.asks || strcmp(fallback, "allow") == 0;
        last.reason = last.allows
                          ? text_printf(loader->arena, "invocation_policy.default is %s", fallback)
                          : "no rule allows it, and invocation_policy.default is deny";
    } else {
        last.allows = true;
        last.reason = node_path(loader->arena, edge->sandbox);
    }
    LIST_PUSH(loader->arena, launch->rules, launch->rule_count, last);
}

static struct policy_stream_limit read_stream_limit(const struct node *node)
{
    const char *action = node_text(node, "on_limit");

    return (struct policy_stream_limit){node_number(node, "max_bytes"),
                                        action && strcmp(action, "truncate") != 0};
}

/* `node` may be NULL. */
static void cannot_enforce(struct loader *loader, const struct node *node, const char *why)
{
    if (!node)
        return;
    if (strcmp(text_or_empty(node_text(node->parent, "fallback")), "warn_if_weaker") == 0)
        list_add(loader->arena, &loader->notes,
                 text_printf(loader->arena, "%s is not enforced: %s",
                             node_path(loader->arena, node), why));
    else
        loader_fail(loader, node, "%s; \"fallback\": \"warn_if_weaker\" accepts that", why);
}

static struct policy_limits read_limits(struct loader *loader, const struct node *sandbox)
{
    const struct node *stdio = node_get(sandbox, "stdio");
    const struct node *resources = node_get(sandbox, "resources");
    struct policy_limits limits = loader_read_resources(resources);

    if (strcmp(text_or_empty(node_text(resources, "backend")), "cgroup") == 0)
        cannot_enforce(loader, node_get(resources, "backend"),
                       "no cgroup is made for a command, whose use is sampled");
    limits.out = read_stream_limit(node_get(stdio, "stdout"));
    limits.err = read_stream_limit(node_get(stdio, "stderr"));
    return limits;
}

static void add_edge(struct commands *commands, struct edge edge, const char *caller)
{
    struct loader *loader = commands->loader;
    struct arena *arena = loader->arena;
    const struct node *environment = node_get(edge.sandbox, "environment");
    struct policy_launch *launch = ARENA_NEW(arena, struct policy_launch);
    struct list allow_vars = {0}, set_vars = {0};
    const char *unavailable = NULL;

    if (loader->policy->grants_count > MAX_GRANTS)
        loader_fail(loader, edge.sandbox, "more than the limit of %d sandboxes", MAX_GRANTS);
    edge.grants = loader_add_grants(loader, edge.command->key, caller);
    if (!launch || edge.grants == POLICY_FLOOR || loader->rc < 0)
        return;
    struct policy_grants *grants = &loader->policy->grants[edge.grants];
    add_files(commands, &edge);
    loader_add_network(loader, node_get(edge.sandbox, "network"), edge.grants);
    loader_add_patterns(loader, node_get(environment, "allow_vars"), &allow_vars);
    loader_add_settings(loader, environment, &set_vars);
    variables_set_network(arena, &set_vars, &grants->network);
    for (struct node *name = node_items(edge.sandbox, "use_credentials"); name; name = name->next)
        unavailable = unavailable ? unavailable : add_credential(commands, &edge, name, &set_vars);
    add_rules(loader, &edge, launch, unavailable);
    launch->allow_vars =
        node_get(environment, "allow_vars") ? list_texts(&allow_vars) : variables_usual;
    launch->set_vars = list_texts(&set_vars);
    launch->argv_prepend = node_texts(arena, node_get(edge.sandbox, "argv_prepend"));
    launch->wrapper = read_wrapper(commands, &edge);
    grants->launch = launch;
    grants->limits = read_limits(loader, edge.sandbox);
    grants->wrapped = *launch->wrapper != NULL;
    grants->paced = commands->pacing && (grants->wrapped || commands->pace_all);
}

static void add_edges(struct commands *commands, const struct node *node, size_t number)
{
    struct loader *loader = commands->loader;
    const struct node *shorthand = node_get(node, "sandbox"), *from = node_get(node, "from");
    struct list denied = {0};

    for (struct node *name = node_items(node, "can_use"); name; name = name->next)
        check_known(commands, name, name->text);
    if (shorthand && node_get(from, "session"))
        loader_fail(loader, shorthand, "stands for from.session, which is there too");
    if (shorthand)
        add_edge(commands, (struct edge){node, shorthand, NULL, number, 0}, NULL);
    for (struct node *entry = node_first(from); entry; entry = entry->next) {
        const struct node *sandbox = node_get(entry, "sandbox");
        const char *caller = strcmp(entry->key, "session") == 0 ? NULL : entry->key;

        if (caller)
            check_known(commands, entry, caller);
        if (caller && strcmp(caller, node->key) == 0)
            loader_fail(loader, entry,
                        "a command that starts itself keeps its grants, so this "
                        "cannot be enforced");
        if (entry->text)
            list_add(loader->arena, &denied, entry->key);
        else
            add_edge(commands,
                     (struct edge){node, sandbox ? sandbox : entry,
                                   node_get(entry, "invocation_policy"), number, 0},
                     caller);
    }
    loader->policy->commands[number].denied_callers = list_texts(&denied);
    show_command(commands, POLICY_FLOOR, number);
}

static void read_pacing(struct commands *commands)
{
    struct loader *loader = commands->loader;
    const struct node *node = node_get(commands->policies, "launch_pacing");
    const struct node *outer = node_get(loader->profile.root, "launch_pacing");

    if (node && outer)
        loader_fail(loader, outer, "command_policies.launch_pacing is there too");
    node = node ? node : outer;
    commands->pacing = !node || node->type != NODE_BOOLEAN || node->number;
    commands->pace_all = strcmp(text_or_empty(node_text(node, "applies_to")), "all") == 0;
    if (node_get(node, "burst"))
        loader->policy->pacing.burst = node_number(node, "burst");
    if (node_get(node, "interval_ms"))
        loader->policy->pacing.interval_ms = node_number(node, "interval_ms");
}

static const char *make_search_path(struct loader *loader, const struct node *directories)
{
    const char *path = variables_get("PATH");
    struct list parts = {0};

    list_add(loader->arena, &parts, path ? path : EXECUTABLE_USUAL_PATH);
    for (struct node *entry = node_first(directories); entry; entry = entry->next)
        list_add(loader->arena, &parts,
                 text_or_empty(loader_expand(loader, entry->text, entry, EXPAND_PATH)));
    return texts_join(loader->arena, list_texts(&parts), ":");
}

void loader_add_commands(struct loader *loader)
{
    struct commands commands = {loader,
                                .policies = node_get(loader->profile.root, "command_policies")};
    const struct node *list = node_get(commands.policies, "commands");
    size_t number = 0;

    read_pacing(&commands);
    if (!node_first(list))
        return;
    if (loader->policy->isolation == POLICY_LANDLOCK)
        loader_fail(loader, commands.policies,
                    "needs a mount namespace, and isolation landlock has none");
    commands.search_path = make_search_path(loader, node_get(commands.policies, "executable_dirs"));
    for (struct node *credential = node_items(commands.policies, "credentials"); credential;
         credential = credential->next)
        close_credential(loader, credential);
    for (const struct node *node = list->first; node && loader->rc == 0; node = node->next)
        add_command(&commands, node);
    for (const struct node *node = list->first; node && loader->rc == 0 && !loader->arena->failed;
         node = node->next)
        add_edges(&commands, node, number++);
}
