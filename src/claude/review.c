/* Looks through the user's set-up of Claude Code for what does not go with ours. */
#include <stdlib.h>

#include "base/error.h"
#include "claude.h"

static const char *const managed_switches[] = {"disableAllHooks", "allowManagedHooksOnly",
                                               "strictPluginOnlyCustomization"};

static const struct {
    const char *flag, *variable;
} hookless_modes[] = {
    {"--bare", "CLAUDE_CODE_SIMPLE"},
    {"--safe-mode", "CLAUDE_CODE_SAFE_MODE"},
};

static const char *const detaching_flags[] = {"--bg",     "--background", "--tmux",
                                              "--tmux=*", "--desktop",    NULL};

static int refuse_hookless(struct execd_error *error, const char *cause, const char *where)
{
    return error_set(error, EPERM,
                     "%s%s%s makes Claude Code skip the hook that keeps its commands confined",
                     cause, where ? " in " : "", where ? where : "");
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

static int review_source(const struct claude_source *source, struct execd_error *error)
{
    struct json_object *variables = payload_member(source->settings, "env", json_type_object);

    for (size_t i = 0; i < COUNT_OF(hookless_modes); i++) {
        const char *name = hookless_modes[i].variable;

        if (is_on(json_object_get_string(json_object_object_get(variables, name))))
            return refuse_hookless(error, name, source->name);
    }
    for (size_t i = 0; source->origin == CLAUDE_MANAGED && i < COUNT_OF(managed_switches); i++) {
        if (covers_hooks(json_object_object_get(source->settings, managed_switches[i])))
            return refuse_hookless(error, managed_switches[i], source->name);
    }
    /* Ours outranks the others. */
    if (source->origin == CLAUDE_MANAGED && is_on(payload_string(variables, "CLAUDE_CODE_SHELL")))
        return error_set(error, EPERM, "CLAUDE_CODE_SHELL in %s keeps commands from execd-sh",
                         source->name);
    return 0;
}

int claude_review(const char *const *args, const struct claude_sources *sources,
                  struct execd_error *error)
{
    int rc = 0;

    for (size_t i = 0; i < COUNT_OF(hookless_modes); i++) {
        if (is_on(getenv(hookless_modes[i].variable)))
            return refuse_hookless(error, hookless_modes[i].variable, "the environment");
        if (texts_have(args, hookless_modes[i].flag))
            return refuse_hookless(error, hookless_modes[i].flag, NULL);
    }
    for (; *args && strcmp(*args, "--") != 0; args++) {
        if (texts_match(detaching_flags, *args, 0))
            return error_set(error, EPERM,
                             "with %s the session would outlive its sandbox; start agent-sandbox "
                             "itself in tmux or the like",
                             *args);
    }
    for (size_t i = 0; rc == 0 && i < sources->count; i++)
        rc = review_source(&sources->items[i], error);
    return rc;
}
