#include <errno.h>

#include "policy/path.h"
#include "policy/rules.h"
#include "policy/variables.h"

/* What follows `words` at the start of `args`, or NULL if they do not start so. */
static const char *const *after_words(const char *const *args, const char *const *words)
{
    for (; *words; words++, args++) {
        if (!*args || strcmp(*args, *words) != 0)
            return NULL;
    }
    return args;
}

/* A refusal or a question looks past other words, so that it also catches `push origin --force`. */
static bool contains(const struct policy_invocation_rule *rule, const char *const *args)
{
    const char *const *wanted = rule->words;

    for (; *args && *wanted; args++) {
        if (!rule->allows || rule->asks)
            wanted += strcmp(*args, *wanted) == 0;
        else if (after_words(args, wanted))
            return true;
    }
    return !*wanted;
}

static bool matches(const struct policy_invocation_rule *rule, const char *const *args,
                    const char *const *envp)
{
    for (size_t i = 0; i < rule->env_count; i++) {
        const char *value = texts_value(envp, rule->env[i].name);

        if (!value || (*rule->env[i].values && !texts_have(rule->env[i].values, value)))
            return false;
    }
    if (rule->match == POLICY_ARGV_CONTAINS)
        return contains(rule, args);
    const char *const *rest = after_words(args, rule->words);
    return rest && (rule->match != POLICY_ARGV_EXACT || !*rest);
}

/* Commands may share an executable, as sh and bash can; the name that was used tells them apart. */
static const struct policy_command *find_command(const struct policy *policy,
                                                 const char *executable, const char *called)
{
    const struct policy_command *found = NULL;

    for (size_t i = 0; i < policy->command_count; i++) {
        const struct policy_command *command = &policy->commands[i];

        if (command->executable && strcmp(command->executable, executable) == 0 &&
            (!found || strcmp(command->name, called) == 0))
            found = command;
    }
    return found;
}

/* Sets decision->grants, or returns why the caller has none. */
static const char *find_grants(const struct policy *policy, const char *caller, struct arena *arena,
                               const struct policy_command *command,
                               struct policy_decision *decision)
{
    const struct policy_command *calling = caller ? policy_command(policy, caller) : NULL;
    const char *key = caller ? caller : "session";
    const char *who = caller ? caller : "the session";

    if (texts_have(command->denied_callers, key))
        return text_printf(arena, "%s may not start %s: from.%s is \"deny\"", who, command->name,
                           key);
    if (calling && !texts_have(calling->can_use, command->name))
        return text_printf(arena, "%s may not start %s: it is not in %s's can_use", who,
                           command->name, who);
    for (size_t i = POLICY_FLOOR + 1; i < policy->grants_count; i++) {
        const struct policy_grants *grants = &policy->grants[i];

        if (strcmp(grants->command, command->name) == 0 &&
            strcmp(text_or_empty(grants->caller), text_or_empty(caller)) == 0) {
            decision->grants = i;
            return NULL;
        }
    }
    return text_printf(arena, "%s may not start %s: it has no from.%s", who, command->name, key);
}

/* The words that rules see. A program that is called as git-push takes that for `git push`. */
static const char *const *arguments(struct arena *arena, const char *name, const char *const *argv)
{
    const char *suffix = *argv ? text_after(path_name(*argv), name) : NULL;
    struct list words = {0};

    if (!suffix || *suffix != '-')
        return *argv ? argv + 1 : argv;
    list_add(arena, &words, suffix + 1);
    list_add_all(arena, &words, argv + 1);
    return list_texts(&words);
}

static void prepare(const struct policy_launch *launch, const struct policy_command *command,
                    const char *const *argv, struct arena *arena, struct policy_decision *decision)
{
    struct list words = {0};

    decision->executable = *launch->wrapper ? *launch->wrapper : command->executable;
    list_add_all(arena, &words, launch->wrapper);
    list_add(arena, &words, *launch->wrapper || !*argv ? command->executable : *argv);
    list_add_all(arena, &words, launch->argv_prepend);
    list_add_all(arena, &words, *argv ? argv + 1 : NULL);
    decision->argv = list_texts(&words);
}

int policy_decide(const struct policy *policy, size_t caller, const char *executable,
                  const char *const *argv, const char *const *envp, struct arena *arena,
                  struct policy_decision *decision)
{
    const struct policy_command *command =
        find_command(policy, executable, path_name(text_or_empty(*argv)));

    if (!command || caller >= policy->grants_count)
        return -ENOENT;
    *decision = (struct policy_decision){.command = command->name};
    decision->reason =
        find_grants(policy, policy->grants[caller].command, arena, command, decision);
    if (decision->reason)
        return arena->failed ? -ENOMEM : 0;

    const struct policy_grants *grants = &policy->grants[decision->grants];
    const struct policy_invocation_rule *rule = grants->launch->rules;
    const char *const *args = arguments(arena, command->name, argv);
    while (!matches(rule, args, envp))
        rule++;
    decision->allowed = rule->allows;
    decision->reason = rule->reason;
    if (rule->allows) {
        prepare(grants->launch, command, argv, arena, decision);
        decision->envp =
            variables_for_command(arena, grants->launch, &policy->grants[caller].network, envp);
        decision->paced = grants->paced;
        decision->asks = rule->asks;
        decision->answer_ms = rule->answer_ms;
    }
    return arena->failed ? -ENOMEM : 0;
}
