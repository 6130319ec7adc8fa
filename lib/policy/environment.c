/* The floor's environment. */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/executable.h"
#include "policy/git_settings.h"
#include "policy/java.h"
#include "policy/loader.h"
#include "policy/secrets.h"
#include "policy/tuning.h"
#include "policy/variables.h"

static void check_name(struct loader *loader, const struct node *node, const char *name)
{
    const char *flag = node ? "" : "--env ";

    if (!*name || strchr(name, '='))
        loader_fail(loader, node, "%s\"%.100s\" is not a variable's name", flag, name);
    if (variables_is_reserved(name))
        loader_fail(loader, node, "%s%s would let a job reach the daemon, so it never passes", flag,
                    name);
}

static void add_pattern(struct loader *loader, const struct node *node, const char *pattern,
                        struct list *to)
{
    check_name(loader, node, pattern);
    if (strpbrk(pattern, "?[\\"))
        loader_fail(loader, node, "%sthe only wildcard is *", node ? "" : "--env: ");
    list_add(loader->arena, to, pattern);
}

void loader_add_patterns(struct loader *loader, const struct node *patterns, struct list *to)
{
    for (struct node *pattern = node_first(patterns); pattern; pattern = pattern->next)
        add_pattern(loader, pattern, pattern->text, to);
}

void loader_add_settings(struct loader *loader, const struct node *environment, struct list *to)
{
    for (struct node *setting = node_items(environment, "set_vars"); setting;
         setting = setting->next) {
        const char *value = loader_expand(loader, setting->text, setting, EXPAND_VALUE);

        check_name(loader, setting, setting->key);
        if (!value)
            loader_fail(loader, setting, "needs the home directory, and HOME is not set");
        list_add(loader->arena, to,
                 text_printf(loader->arena, "%s=%s", setting->key, text_or_empty(value)));
    }
}

static bool is_pattern(const char *given)
{
    return strcspn(given, "*?[") < strcspn(given, "=");
}

/* These tie a tool to something on the host, such as an editor's debugger or a running make, and
 * it would not start without that. */
static const char *const host_ties[] = {
    "*--jobserver*",
    "NODE_OPTIONS=*--require[ =]*/*",
    "NODE_OPTIONS=*--import[ =]*/*",
    "*-javaagent:/*",
    NULL,
};

static bool only_tunes(struct arena *arena, const char *name, const char *entry)
{
    return texts_match(tuning_variables, name, 0) && !texts_match(host_ties, entry, 0) &&
           !secrets_in_text(entry) && secrets_strip_urls(arena, entry) == entry;
}

static void pass_through(struct loader *loader, const struct node *environment,
                         struct list *entries)
{
    struct arena *arena = loader->arena;
    int flags = node_number(environment, "case_insensitive_vars") ? FNM_CASEFOLD : 0;
    const char *const *denied = node_texts(arena, node_get(environment, "deny_vars"));
    bool workspace = loader->profile.workspace;

    loader->policy->denied_vars = denied;
    if (!node_get(environment, "allow_vars") && !workspace)
        list_add_all(arena, &loader->passed_vars, variables_usual);
    loader_add_patterns(loader, node_get(environment, "allow_vars"), &loader->passed_vars);
    for (const char *const *given = loader->options->env; given && *given; given++) {
        if (is_pattern(*given))
            add_pattern(loader, NULL, text_printf(arena, "%s", *given), &loader->passed_vars);
    }
    for (const char *const *entry = variables_all(); *entry; entry++) {
        const char *name = variables_name(arena, *entry);

        if (strchr(*entry, '=') && !variables_is_reserved(name) &&
            (loader->options->unconfined || texts_match(loader->passed_vars.items, name, flags) ||
             (workspace && only_tunes(arena, name, *entry))) &&
            !texts_match(denied, name, flags))
            list_add(arena, entries, text_copy(arena, *entry, strlen(*entry)));
    }
    list_add_all(arena, &loader->passed_vars, workspace ? tuning_variables : NULL);
}

/* A name that is given in full outranks all else. */
static void add_options(struct loader *loader, struct list *entries)
{
    struct arena *arena = loader->arena;

    for (const char *const *given = loader->options->env; given && *given; given++) {
        const char *name = variables_name(arena, *given), *value = strchr(*given, '=');

        if (is_pattern(*given))
            continue;
        check_name(loader, NULL, name);
        if (value)
            list_set(arena, &loader->set_vars, text_printf(arena, "%s", *given));
        else
            list_add(arena, &loader->passed_vars, name);
        if ((value = value ? value + 1 : variables_get(name)))
            list_set(arena, entries, text_printf(arena, "%s=%s", name, value));
    }
}

static void put_names_on_path(struct loader *loader, struct list *entries)
{
    const char *path = texts_value(list_texts(entries), "PATH");

    if (loader->name_links.count)
        list_set(loader->arena, entries,
                 text_printf(loader->arena, "PATH=" POLICY_NAMES_PATH ":%s",
                             path ? path : EXECUTABLE_USUAL_PATH));
}

/* The way out is the host's. Whom to trust is the jobs' choice, or else the host's too. */
static const char *const *make_proxy_environment(const struct loader *loader)
{
    static const char *const names[] = {
        "http_proxy",          "HTTP_PROXY", "https_proxy", "HTTPS_PROXY",   "all_proxy",
        "ALL_PROXY",           "no_proxy",   "NO_PROXY",    "SSL_CERT_FILE", "SSL_CERT_DIR",
        "NODE_EXTRA_CA_CERTS", NULL,
    };
    const struct policy *policy = loader->policy;
    struct list found = {0};
    /* A domain may be granted once the proxy runs. */
    bool needed = !policy->single_job && policy->grants[POLICY_FLOOR].network.proxied;

    for (size_t i = 0; i < policy->grants_count; i++)
        needed |= *policy->grants[i].network.allow_domains != NULL;
    for (const char *const *name = names; needed && *name; name++) {
        const char *value = strstr(*name, "CERT") ? texts_value(policy->environment, *name) : NULL;

        if (value || (value = variables_get(*name)))
            list_add(loader->arena, &found, text_printf(loader->arena, "%s=%s", *name, value));
    }
    return list_texts(&found);
}

static const char *const *find_withheld(const struct loader *loader)
{
    const struct policy *policy = loader->policy;
    struct list names = {0};

    for (const char *const *entry = variables_all(); *entry; entry++) {
        const char *name = variables_name(loader->arena, *entry);

        if (!texts_value(policy->environment, name) && !variables_is_reserved(name) &&
            !texts_match(variables_of_session, name, 0))
            list_add(loader->arena, &names,
                     texts_join(loader->arena,
                                WORDS(name, texts_match(policy->denied_vars, name, FNM_CASEFOLD)
                                                ? "denied"
                                                : ""),
                                "="));
    }
    return list_texts(&names);
}

void loader_make_environment(struct loader *loader)
{
    const struct node *environment = node_get(loader->profile.root, "environment");
    struct arena *arena = loader->arena;
    struct policy *policy = loader->policy;
    struct list entries = {0};

    if (loader->rc < 0)
        return;
    pass_through(loader, environment, &entries);
    if (policy->isolation == POLICY_LANDLOCK)
        list_add(arena, &loader->set_vars, text_printf(arena, "TMPDIR=%s", policy->tmp_dir));
    loader_add_settings(loader, environment, &loader->set_vars);
    variables_set_network(arena, &loader->set_vars, &policy->grants[POLICY_FLOOR].network);
    for (size_t i = 0; i < loader->set_vars.count; i++)
        list_set(arena, &entries, loader->set_vars.items[i]);
    if (loader->linked_cwd)
        list_set(arena, &entries, text_printf(arena, "PWD=%s", loader->linked_cwd));
    add_options(loader, &entries);
    put_names_on_path(loader, &entries);
    git_settings_add(arena, &entries);
    if (loader->profile.workspace || *policy->grants[POLICY_FLOOR].network.allow_domains)
        java_add_options(arena, &entries, *policy->grants[POLICY_FLOOR].network.allow_domains);
    policy->environment = list_texts(&entries);
    policy->passed_vars = list_texts(&loader->passed_vars);
    policy->set_vars = list_texts(&loader->set_vars);
    policy->withheld = find_withheld(loader);
    policy->upstream_proxy = make_proxy_environment(loader);
}
