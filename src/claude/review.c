#include "review.h"

#include <dirent.h>
#include <glob.h>
#include <regex.h>
#include <stdlib.h>

#include "base/error.h"
#include "cli/agent.h"
#include "cli/payload.h"
#include "files.h"

static const char managed_files[] = "/etc/claude-code/managed-settings{.json,.d/*.json}";
static const char *const managed_switches[] = {"disableAllHooks", "allowManagedHooksOnly",
                                               "strictPluginOnlyCustomization"};
static const char *const plugin_files[] = {"hooks/hooks.json", ".claude-plugin/plugin.json"};

static const struct {
    const char *flag, *variable;
} hookless_modes[] = {
    {"--bare", "CLAUDE_CODE_SIMPLE"},
    {"--safe-mode", "CLAUDE_CODE_SAFE_MODE"},
};

static int refuse_hookless(struct execd_error *error, const char *cause, const char *where)
{
    return error_set(error, EPERM,
                     "%s%s%s makes Claude Code skip the hook, so nothing would be confined", cause,
                     where ? " in " : "", where ? where : "");
}

static bool is_on(const char *value)
{
    return value && *value && strcmp(value, "0") != 0 && strcmp(value, "false") != 0;
}

/* A switch may list what it applies to. */
static bool covers_hooks(struct json_object *value)
{
    return json_object_is_type(value, json_type_array)
               ? strstr(json_object_get_string(value), "\"hooks\"") != NULL
               : is_on(json_object_get_string(value));
}

/* ---- Permission rules ---- */

/* Claude Code matches its rules against the rewritten line, so one that is anchored at the start of
 * a command stops guarding anything. Returns whether `text` holds such a rule. */
static bool warn_of_rule(const char *text, const char *where, struct buffer *out)
{
    const char *rule = text ? strstr(text, "Bash(") : NULL;

    while (rule && rule[strlen("Bash(")] == '*')
        rule = strstr(rule + 1, "Bash(");
    if (!rule)
        return false;
    struct json_object *shown = json_text_sized(rule, strcspn(rule, ")") + !!strchr(rule, ')'));
    buffer_printf(
        out,
        "\nagent-sandbox: rules such as %s in %s do not match sandboxed commands; move them to "
        "an invocation_policy in the profile",
        json_object_to_json_string_ext(shown, JSON_C_TO_STRING_NOSLASHESCAPE), where);
    json_object_put(shown);
    return true;
}

static void warn_of_settings(struct json_object *settings, const char *where, struct buffer *out)
{
    static const char *const lists[] = {"deny", "ask"};
    struct json_object *permissions = payload_member(settings, "permissions", json_type_object);

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct json_object *rules = payload_member(permissions, lists[i], json_type_array);

        for (size_t j = 0; rules && j < json_object_array_length(rules); j++) {
            if (warn_of_rule(json_object_get_string(json_object_array_get_idx(rules, j)), where,
                             out))
                return;
        }
    }
}

static void warn_of_arguments(char **args, struct buffer *out)
{
    for (bool denying = false; *args; args++) {
        if (**args == '-')
            denying = strncmp(*args, "--disallowed", strlen("--disallowed")) == 0;
        if (denying && warn_of_rule(*args, "--disallowedTools", out))
            return;
    }
}

/* ---- Other hooks ---- */

/* A matcher is a list of names, or a regular expression of JavaScript's. In doubt, it matches. */
static bool may_match_commands(const char *matcher)
{
    regex_t pattern;

    if (!matcher || strpbrk(matcher, "\\?") || strstr(matcher, "Bash") ||
        strstr(matcher, "Monitor") || regcomp(&pattern, matcher, REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    bool matches =
        regexec(&pattern, "Bash", 0, NULL, 0) == 0 || regexec(&pattern, "Monitor", 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

/* Hooks run side by side on the original input, and the last rewrite to arrive is the one used. */
static bool has_rival_hook(struct json_object *settings)
{
    struct json_object *entries =
        payload_member(json_object_object_get(settings, "hooks"), "PreToolUse", json_type_array);

    for (size_t i = 0; entries && i < json_object_array_length(entries); i++) {
        if (may_match_commands(payload_string(json_object_array_get_idx(entries, i), "matcher")))
            return true;
    }
    return false;
}

static int check_hooks(struct json_object *settings, const char *where,
                       const struct claude_review *review)
{
    if (review->allow_other_hooks || !has_rival_hook(settings))
        return 0;
    return error_set(review->error, EPERM,
                     "another PreToolUse hook in %s sees commands, and any that it rewrites "
                     "could run unconfined; if it rewrites none, give --allow-other-hooks",
                     where);
}

/* ---- Each source of settings ---- */

typedef int review_fn(struct json_object *settings, const char *where,
                      const struct claude_review *review);

/* A file that cannot be read is for Claude Code to report. */
static int review_file(const char *path, review_fn *check, const struct claude_review *review)
{
    struct json_object *settings = NULL;
    int rc = !path                                           ? error_no_memory(review->error)
             : claude_files_read(path, &settings, NULL) == 0 ? check(settings, path, review)
                                                             : 0;

    json_object_put(settings);
    return rc;
}

static const char *in_home(const struct claude_review *review, const char *name)
{
    const char *home = claude_files_home(review->arena);

    return home && name ? arena_printf(review->arena, "%s/%s", home, name) : NULL;
}

/* `id` is PLUGIN@MARKETPLACE. Any version that has been fetched may be the one in use. */
static int review_plugin(const char *id, const struct claude_review *review)
{
    const char *at = strchrnul(id, '@');
    const char *path = in_home(review, arena_printf(review->arena, "plugins/cache/%s/%.*s",
                                                    at + (*at == '@'), (int)(at - id), id));
    DIR *versions = path ? opendir(path) : NULL;
    int rc = path ? 0 : error_no_memory(review->error);

    if (!versions)
        return rc;
    for (const struct dirent *version; rc == 0 && (version = readdir(versions));) {
        for (size_t i = 0; rc == 0 && i < COUNT_OF(plugin_files); i++)
            rc = review_file(
                arena_printf(review->arena, "%s/%s/%s", path, version->d_name, plugin_files[i]),
                check_hooks, review);
    }
    closedir(versions);
    return rc;
}

static int review_plugins(struct json_object *settings, const struct claude_review *review)
{
    struct json_object *plugins = payload_member(settings, "enabledPlugins", json_type_object);

    if (!plugins)
        return 0;
    json_object_object_foreach (plugins, id, enabled) {
        int rc = is_on(json_object_get_string(enabled)) ? review_plugin(id, review) : 0;

        if (rc < 0)
            return rc;
    }
    return 0;
}

static int review_settings(struct json_object *settings, const char *where,
                           const struct claude_review *review)
{
    struct json_object *variables = payload_member(settings, "env", json_type_object);

    for (size_t i = 0; i < COUNT_OF(hookless_modes); i++) {
        const char *name = hookless_modes[i].variable;

        if (is_on(json_object_get_string(json_object_object_get(variables, name))))
            return refuse_hookless(review->error, name, where);
    }
    warn_of_settings(settings, where, review->warnings);
    int rc = check_hooks(settings, where, review);
    return rc < 0 ? rc : review_plugins(settings, review);
}

static int review_managed(struct json_object *settings, const char *where,
                          const struct claude_review *review)
{
    for (size_t i = 0; i < COUNT_OF(managed_switches); i++) {
        if (covers_hooks(json_object_object_get(settings, managed_switches[i])))
            return refuse_hookless(review->error, managed_switches[i], where);
    }
    return review_settings(settings, where, review);
}

static int review_managed_files(const struct claude_review *review)
{
    glob_t files = {0};
    int rc = glob(managed_files, GLOB_BRACE, NULL, &files) == GLOB_NOSPACE
                 ? error_no_memory(review->error)
                 : 0;

    for (size_t i = 0; rc == 0 && i < files.gl_pathc; i++) {
        struct json_object *settings = NULL;

        rc = claude_files_read(files.gl_pathv[i], &settings, review->error);
        if (rc == 0)
            rc = review_managed(settings, files.gl_pathv[i], review);
        json_object_put(settings);
    }
    globfree(&files);
    /* What an organization's server has sent. */
    return rc < 0 ? rc
                  : review_file(in_home(review, "remote-settings.json"), review_managed, review);
}

static int review_users_files(const struct claude_review *review)
{
    const char *paths[1 + CLAUDE_FILES_IN_PROJECT] = {in_home(review, "settings.json")};
    size_t count = 1 + claude_files_in_project(review->arena, paths + 1);
    int rc = review->arena->failed ? error_no_memory(review->error) : 0;

    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = review_file(paths[i], review_settings, review);
    return rc;
}

static int check_modes(char **args, struct execd_error *error)
{
    for (size_t i = 0; i < COUNT_OF(hookless_modes); i++) {
        if (is_on(getenv(hookless_modes[i].variable)))
            return refuse_hookless(error, hookless_modes[i].variable, "the environment");
        for (char **arg = args; *arg; arg++) {
            if (strcmp(*arg, hookless_modes[i].flag) == 0)
                return refuse_hookless(error, *arg, NULL);
        }
    }
    return 0;
}

int claude_review(char **args, struct json_object *given, const struct claude_review *review)
{
    int rc = check_modes(args, review->error);

    if (rc == 0)
        rc = review_managed_files(review);
    if (rc == 0)
        rc = review_users_files(review);
    if (rc == 0)
        rc = review_settings(given, "--settings", review);
    if (rc == 0)
        warn_of_arguments(args, review->warnings);
    return rc;
}
