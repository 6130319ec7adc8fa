#include "policy/caller.h"

#include <fnmatch.h>

#include "policy/git_settings.h"
#include "policy/java.h"
#include "policy/secrets.h"
#include "policy/variables.h"

static bool is_withheld(struct arena *arena, const struct policy *policy, const char *name,
                        const char *value)
{
    return texts_match(policy->denied_vars, name, FNM_CASEFOLD) ||
           secrets_in_variable(arena, name, value);
}

/* make puts the variables of its command line beside its options. To drop the whole for one of
 * them would lose -n, and run what was only to be shown. */
static const char *sieve_make_flags(struct arena *arena, const struct policy *policy,
                                    const char *flags)
{
    struct list kept = {0};

    for (size_t length = 0; *flags; flags += length) {
        size_t blanks = length = strspn(flags, " ");

        while (flags[length] && flags[length] != ' ')
            length += flags[length] == '\\' && flags[length + 1] ? 2 : 1;
        const char *word = text_copy(arena, flags, length), *equals = strchr(word, '=');
        if (!equals || text_after(word + blanks, "--jobserver-") ||
            !is_withheld(arena, policy, variables_name(arena, word + blanks), equals + 1))
            list_add(arena, &kept, word);
    }
    return texts_join(arena, list_texts(&kept), "");
}

/* What the job gets for one of the caller's entries, or NULL. */
static const char *admit(struct arena *arena, const struct policy *policy, const char *entry)
{
    const char *name = variables_name(arena, entry), *value = strchr(entry, '=');

    if (!value++ || !*name || variables_is_reserved(name) ||
        texts_match(variables_of_session, name, 0) || texts_value(policy->set_vars, name) ||
        texts_match(policy->denied_vars, name, FNM_CASEFOLD))
        return NULL;
    if (strcmp(name, "MAKEFLAGS") == 0)
        return text_printf(arena, "%s=%s", name, sieve_make_flags(arena, policy, value));
    /* These name a setting, and git refuses to run if one is missing. */
    if (text_after(name, "GIT_CONFIG_KEY_") && !secrets_in_text(value) &&
        secrets_strip_urls(arena, value) == value)
        return entry;
    /* Paths are for the grants to judge, and a tool that lacked one would find another. */
    bool paths = *value == '/' && texts_match(WORDS("*PATH", "PWD", "HOME"), name, 0);
    if (!paths && secrets_in_variable(arena, name, value))
        return NULL;
    if (strcmp(name, "PATH") == 0 && *policy->name_links)
        return text_printf(arena, "PATH=" POLICY_NAMES_PATH ":%s", value);
    return entry;
}

const char *const *caller_environment(struct arena *arena, const struct policy *policy,
                                      const char *const *offered, const char *const *additions)
{
    struct list entries = {0};

    list_add_all(arena, &entries, policy->environment);
    for (; *offered; offered++) {
        const char *entry = admit(arena, policy, *offered);

        if (entry)
            list_set(arena, &entries, entry);
    }
    git_settings_add(arena, &entries);
    if (texts_value(policy->environment, "MAVEN_OPTS"))
        java_add_options(arena, &entries, *policy->grants[POLICY_FLOOR].network.allow_domains);
    list_add_all(arena, &entries, additions);
    return list_texts(&entries);
}
