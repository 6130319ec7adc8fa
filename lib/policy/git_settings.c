#include "policy/git_settings.h"

#include <limits.h>
#include <stdlib.h>

#include "policy/keys.h"

static const struct {
    const char *key, *value;
    const char *only_with; /* a variable that must have the same value, or NULL */
} settings[] = {
    /* Housekeeping that detached would be killed with its job, and leave its locks behind. */
    {"gc.autoDetach", "false", NULL},
    {"maintenance.autoDetach", "false", NULL},
    /* The user's own would outrank the variable, and name a proxy that is out of reach. */
    {"http.proxy", POLICY_PROXY_URL, "https_proxy"},
    {"gpg.program", KEYS_SIGN_PATH, KEYS_SIGN_VARIABLE},
    {"gpg.ssh.program", KEYS_SIGN_PATH, KEYS_SIGN_VARIABLE},
};

static const char *value_of(const struct list *environment, const char *name)
{
    return text_or_empty(texts_value(list_texts(environment), name));
}

static bool is_ours(struct arena *arena, const struct list *environment, unsigned long number)
{
    const char *key = value_of(environment, text_printf(arena, "GIT_CONFIG_KEY_%lu", number));
    const char *value = value_of(environment, text_printf(arena, "GIT_CONFIG_VALUE_%lu", number));

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(key, settings[i].key) == 0 && strcmp(value, settings[i].value) == 0)
            return true;
    }
    return false;
}

void git_settings_add(struct arena *arena, struct list *environment)
{
    char *end;
    unsigned long count = strtoul(value_of(environment, "GIT_CONFIG_COUNT"), &end, 10);

    if (*end || count > INT_MAX)
        return; /* git refuses it, as it would outside */
    /* A command may have been passed its caller's, which are for another network. */
    for (size_t i = 0; i < COUNT_OF(settings) && count && is_ours(arena, environment, count - 1);
         i++)
        count--;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *key = settings[i].key, *value = settings[i].value;

        if (settings[i].only_with &&
            strcmp(value_of(environment, settings[i].only_with), value) != 0)
            continue;
        list_set(arena, environment, text_printf(arena, "GIT_CONFIG_KEY_%lu=%s", count, key));
        list_set(arena, environment, text_printf(arena, "GIT_CONFIG_VALUE_%lu=%s", count++, value));
    }
    list_set(arena, environment, text_printf(arena, "GIT_CONFIG_COUNT=%lu", count));
}
