#include "claude.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/io.h"
#include "policy/path.h"
#include "policy/variables.h"

/* Of its settings' `env`, these are for Claude Code itself: its keys, and its way to the model. */
static const char *const its_own_variables[] = {
    "ANTHROPIC_*", "CLAUDE_CODE_*", "AWS_BEARER_TOKEN_BEDROCK", "OTEL_*", "MCP_*", NULL,
};

static const struct {
    const char *switched_on_by, *pattern;
} providers[] = {
    {"CLAUDE_CODE_USE_BEDROCK", "AWS_*"},
    {"CLAUDE_CODE_USE_VERTEX", "GOOGLE_*"},
    {"CLAUDE_CODE_USE_FOUNDRY", "AZURE_*"},
};

static bool is_for_commands(const char *name, const char *const *entries)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        const char *on = texts_value(entries, providers[i].switched_on_by);

        if (agent_variable_or(providers[i].switched_on_by, on) &&
            texts_match(WORDS(providers[i].pattern), name, 0))
            return false;
    }
    return !texts_match(its_own_variables, name, 0) &&
           !texts_match(variables_of_session, name, 0) && !variables_is_reserved(name);
}

/* They go before the user's --env, which so prevails. */
static void add_variables(struct cli_sandbox *sandbox, const struct claude_sources *sources)
{
    struct arena *arena = &sandbox->arena;
    struct list entries = {0}, kept = {0};

    for (size_t i = 0; i < sources->count; i++) {
        struct json_object *env =
            payload_member(sources->items[i].settings, "env", json_type_object);

        if (!env)
            continue;
        json_object_object_foreach (env, name, value) {
            if (value && *name && !strpbrk(name, "=*?["))
                list_set(arena, &entries,
                         text_printf(arena, "%s=%s", name, json_object_get_string(value)));
        }
    }
    for (size_t i = 0; i < entries.count; i++) {
        if (is_for_commands(variables_name(arena, entries.items[i]), list_texts(&entries)))
            list_add(arena, &kept, entries.items[i]);
    }
    list_add_all(arena, &kept, sandbox->options.env);
    sandbox->options.env = list_texts(&kept);
}

/* A checkout's settings could name any directory, so those are for the user to grant. */
static void add_directories(struct launch *launch, const struct claude_sources *sources)
{
    struct cli_sandbox *sandbox = &launch->sandbox;
    struct arena *arena = &sandbox->arena;

    for (const char *const *path = claude_option(arena, launch->argv.items, "--add-dir", true);
         *path; path++)
        agent_add_word(sandbox, &sandbox->options.allow, *path);
    for (const struct claude_source *source = sources->items;
         source < sources->items + sources->count; source++) {
        bool noted = false;

        for (const char *const *given = claude_permissions(arena, source, "additionalDirectories");
             *given; given++) {
            const char *rest = text_after(*given, "~/");
            const char *path = path_join(
                arena, rest ? agent_variable_or("HOME", "") : sources->here, rest ? rest : *given);

            if (path_type(path) != S_IFDIR || noted)
                continue;
            if (source->origin != CLAUDE_PROJECT)
                agent_add_word(sandbox, &sandbox->options.allow, path);
            else if ((noted = agent_policy_allows(launch->policy, path, EXECD_ACCESS_READ) <= 0))
                buffer_printf(&launch->notice,
                              "\nagent-sandbox: the checkout's additionalDirectories are not "
                              "granted; give --allow for those that you trust");
        }
    }
}

/* The settings are about to move, and in a rule a leading slash stands for their directory. */
static bool anchor_rules(struct arena *arena, const struct claude_source *given)
{
    struct json_object *permissions = json_object_object_get(given->settings, "permissions");

    for (const char *const *key = WORDS("allow", "ask", "deny"); *key; key++) {
        struct list rules = {0};

        for (const char *const *rule = claude_permissions(arena, given, *key); *rule; rule++)
            list_add(arena, &rules,
                     texts_match(WORDS("Read(/[!/]*", "Edit(/[!/]*"), *rule, 0)
                         ? text_printf(arena, "%.5s/%s%s", *rule, given->root, *rule + 5)
                         : *rule);
        if (rules.count && !json_put(permissions, *key, json_texts(rules.items)))
            return false;
    }
    return true;
}

/* Claude Code heeds only the last --settings, so the user's is taken out and added to. */
static int replace_settings(struct launch *launch, const struct claude_sources *sources,
                            bool auto_allow)
{
    struct arena *arena = &launch->sandbox.arena;
    const struct claude_source *given = sources->items;
    struct execd_error error;
    struct list argv = {0};
    const char *text, *path;
    size_t length;

    while (given->origin != CLAUDE_GIVEN)
        given++;
    if (claude_settings_add(given->settings, launch, auto_allow, &error) < 0)
        return cli_fail("%s", error.message);
    if (!anchor_rules(arena, given) || !(text = json_line(given->settings, &length)))
        return cli_fail("out of memory");
    int status = launch_share(launch, "settings.json", text, length, &path);
    list_add_all(arena, &argv, WORDS(launch->argv.items[0], "--settings", path));
    bool options = true;
    for (const char *const *arg = launch->argv.items + 1; *arg; arg++) {
        options &= strcmp(*arg, "--") != 0;
        if (options && strcmp(*arg, "--settings") == 0 && arg[1])
            arg++;
        else if (!options || !text_after(*arg, "--settings="))
            list_add(arena, &argv, *arg);
    }
    launch->argv = argv;
    return status ? status : arena->failed ? cli_fail("out of memory") : 0;
}

/* The rest of .claude is read-only to it, so it could not make this. */
static void make_way_for_worktrees(struct launch *launch)
{
    struct arena *arena = &launch->sandbox.arena;
    const char *workdir = execd_policy_workdir(launch->policy);
    int fd = workdir && launch->confined
                 ? path_open(AT_FDCWD, path_join(arena, workdir, ".claude"), O_PATH | O_DIRECTORY)
                 : -1;

    if (fd >= 0 && agent_policy_allows(launch->policy, workdir, EXECD_ACCESS_WRITE) > 0)
        mkdirat(fd, "worktrees", 0777);
    io_close(&fd);
}

static int prepare(struct launch *launch, struct claude_sources *sources, bool auto_allow)
{
    const char *const *args = launch->argv.items + 1;
    struct execd_error error;

    if (claude_sources_read(&launch->sandbox.arena, args, sources, &error) < 0 ||
        claude_review(args, sources, &error) < 0)
        return cli_fail("%s", error.message);
    int status = launch_load(launch);
    if (status)
        return status;
    add_variables(&launch->sandbox, sources);
    claude_show_files(launch, sources);
    make_way_for_worktrees(launch);
    if (launch->confined)
        claude_deny_paths(launch, sources);
    else
        buffer_printf(&launch->notice, "\nagent-sandbox: without namespaces, Claude Code itself is "
                                       "not confined, and its deny rules bind no other program");
    if (!launch->sandbox.options.unconfined)
        add_directories(launch, sources);
    if ((status = launch_load(launch)) == 0)
        status = launch_begin(launch);
    return status ? status : replace_settings(launch, sources, auto_allow);
}

int claude_run(struct launch *launch, bool auto_allow)
{
    struct claude_sources sources = {0};
    int status = prepare(launch, &sources, auto_allow);

    claude_sources_free(&sources);
    return status ? status : launch_run(launch);
}
