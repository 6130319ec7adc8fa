/* Lines, as the arguments of execd-sh, a caller's environment, and a command that has failed. */
#include "fuzz.h"
#include "policy/caller.h"
#include "policy/obstacles.h"
#include "policy/secrets.h"
#include "shell/invocation.h"

void fuzz_words(struct fuzz *in)
{
    const struct policy *policy = fuzz_policy()->policy;
    const char *const *words = text_split(in->arena, fuzz_part(in).data, "\n");
    struct obstacles obstacles = {in->arena, policy, &policy->grants[POLICY_FLOOR], policy->workdir,
                                  .count = 0};
    struct execd_error error = {0};
    struct list variables = {0};

    if (!*words)
        return;
    assert(invocation_parse(in->arena, words, &(struct invocation){0}, &error) == 0 ||
           *error.message);
    for (const char *const *word = words; *word; word++) {
        if (**word != '=' && strchr(*word, '='))
            list_add(in->arena, &variables, *word);
        const char *url = text_printf(in->arena, "https://user:p%s@host/", *word);
        const char *stripped = secrets_strip_urls(in->arena, url);
        assert(strpbrk(*word, "@ \t\"<") || strcmp(stripped, "https://host/") == 0);
    }
    assert(!texts_value(caller_environment(in->arena, policy, list_texts(&variables), NULL),
                        "AGENT_SANDBOX_EXECD_SOCKET"));
    obstacles_in_key_command(&obstacles, words, 1);
    obstacles_in_git(&obstacles, words, 128);
    obstacles_in_command(&obstacles, words);
}
