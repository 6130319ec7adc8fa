/* Whether a git command that failed was about to use one of the user's keys. Git starts ssh and gpg
 * out of the shell's sight, so its words and its configuration have to tell. */
#include <fnmatch.h>
#include <strings.h>

#include "policy/git.h"
#include "policy/keys.h"
#include "policy/obstacles.h"
#include "policy/rules.h"

enum {
    GIT_FATAL = 128
};

struct git_call {
    struct obstacles *obstacles;
    const char *subcommand;
    const char *const *words; /* after it */
    struct git_config config; /* the user's, the repository's and those of -c, in that order */
};

static void add_settings(struct git_call *call, const char *path)
{
    struct arena *arena = call->obstacles->arena;
    struct git_config config;

    git_config_read(arena, path, &config);
    for (size_t i = 0; i < config.count; i++)
        LIST_PUSH(arena, call->config.settings, call->config.count, config.settings[i]);
}

/* A note must not tell a job what is in a repository that it cannot read. */
static void add_repository(struct git_call *call, const char *directory)
{
    struct arena *arena = call->obstacles->arena;
    const char *real = directory ? path_resolve_untrusted(arena, directory, NULL) : NULL;
    const char *common = real ? git_checkout_around(arena, real).common : NULL;
    const char *path =
        common ? path_resolve_untrusted(arena, path_join(arena, common, "config"), NULL) : NULL;

    if (path && policy_reach(call->obstacles->grants, path).access & POLICY_READ)
        add_settings(call, path);
}

static void read_call(struct git_call *call, const char *const *argv)
{
    struct arena *arena = call->obstacles->arena;
    const char *directory = call->obstacles->directory;
    struct list given = {0};

    for (argv++; *argv && **argv == '-'; argv++) {
        if (argv[1] && strcmp(*argv, "-c") == 0)
            list_add(arena, &given, *++argv);
        else if (argv[1] && strcmp(*argv, "-C") == 0)
            directory = path_join(arena, text_or_empty(directory), *++argv);
    }
    call->subcommand = text_or_empty(*argv);
    call->words = *argv ? argv + 1 : argv;
    for (const char *const *path = call->obstacles->policy->git_configs; *path; path++)
        add_settings(call, *path);
    add_repository(call, directory);
    for (const char *const *entry = list_texts(&given); *entry; entry++) {
        size_t length = strcspn(*entry, "=");

        LIST_PUSH(arena, call->config.settings, call->config.count,
                  {.key = text_copy(arena, *entry, length),
                   .value = (*entry)[length] ? *entry + length + 1 : NULL});
    }
}

static bool is_set(const struct git_call *call, const char *key)
{
    bool set = false;

    for (size_t i = 0; i < call->config.count; i++) {
        const struct git_setting *setting = &call->config.settings[i];

        if (strcasecmp(setting->key, key) == 0)
            set = !setting->value ||
                  texts_match(WORDS("true", "yes", "on", "1"), setting->value, FNM_CASEFOLD);
    }
    return set;
}

static bool has_word(const struct git_call *call, const char *const *patterns)
{
    bool found = false;

    for (const char *const *word = call->words; *word; word++)
        found |= texts_match(patterns, *word, 0);
    return found;
}

static bool signs(const struct git_call *call, int status)
{
    if (texts_have(WORDS("verify-commit", "verify-tag"), call->subcommand))
        return true;
    if (has_word(call, WORDS("--no-gpg-sign", "--no-sign", "--abort")))
        return false;
    if (strcmp(call->subcommand, "tag") == 0)
        return has_word(call, WORDS("-v", "--verify")) ||
               (status == GIT_FATAL &&
                (is_set(call, "tag.gpgsign") ||
                 has_word(call, WORDS("-[su]*", "-[af][su]*", "--sign", "--local-user*"))));
    return status == GIT_FATAL &&
           texts_have(WORDS("commit", "merge", "rebase", "cherry-pick", "revert", "am"),
                      call->subcommand) &&
           (is_set(call, "commit.gpgsign") ||
            has_word(call, WORDS("-S*", "-[asn]S*", "--gpg-sign*")));
}

static const char *ssh_cure(struct arena *arena, const char *host, const char *port)
{
    /* An IPv6 address has brackets, which a shell would expand. */
    const char *word = text_printf(arena, strchr(host, ':') ? "'[%s]%s%s'" : "%s%s%s", host,
                                   *port ? ":" : "", port);

    return text_printf(arena, "git may not reach %s by ssh; allow it with --allow-ssh %s", host,
                       word);
}

const char *keys_refusal_note(struct arena *arena, const struct policy_decision *decision,
                              const char *const *argv)
{
    if (strcmp(decision->command, KEYS_SIGN_COMMAND) == 0)
        return decision->reason;
    if (strcmp(decision->command, KEYS_SSH_COMMAND) != 0 || !*argv || !argv[1] || !argv[2] ||
        !argv[3] || !keys_is_plain_name(argv[2]) || !keys_is_plain_name(argv[3]))
        return NULL;
    return ssh_cure(arena, argv[2], argv[3]);
}

/* See "GIT URLS" in git-fetch(1). NULL for one that is not ssh's. */
static const char *cure_for_url(struct arena *arena, const char *url)
{
    const char *rest = text_after(url, "ssh://");
    struct keys_address address;

    if (!rest && (url[strcspn(url, ":/")] != ':' || strstr(url, "://") || strstr(url, "::")))
        return NULL;
    url = rest ? text_copy(arena, rest, strcspn(rest, "/"))
               : text_copy(arena, url, strcspn(url, ":"));
    return keys_parse_address(arena, url, &address) ? ssh_cure(arena, address.host, address.port)
                                                    : NULL;
}

static const char *rewritten(const struct git_call *call, const char *url, bool pushes)
{
    for (size_t i = call->config.count; i--;) {
        const char *key = call->config.settings[i].key, *value = call->config.settings[i].value;

        if (value && text_after(url, value) &&
            texts_match(WORDS("url.*.insteadof", pushes ? "url.*.pushinsteadof" : NULL), key, 0))
            return text_printf(call->obstacles->arena, "%.*s%s", (int)(strrchr(key, '.') - key - 4),
                               key + 4, url + strlen(value));
    }
    return url;
}

static const char *cure_for_remote(const struct git_call *call)
{
    struct arena *arena = call->obstacles->arena;
    bool pushes = strcmp(call->subcommand, "push") == 0;
    const char *const *word = call->words;

    if (!texts_have(WORDS("push", "fetch", "pull", "clone", "ls-remote"), call->subcommand))
        return NULL;
    while (*word && **word == '-')
        word += 1 + (word[1] && texts_have(WORDS("--depth", "-b", "--branch", "-o", "-j"), *word));
    const char *remote = *word ? *word : "origin";
    const char *url =
        pushes ? git_config_get(&call->config, text_printf(arena, "remote.%s.pushurl", remote))
               : NULL;
    url = url ? url : git_config_get(&call->config, text_printf(arena, "remote.%s.url", remote));
    return cure_for_url(arena, rewritten(call, url ? url : remote, pushes));
}

bool obstacles_in_key_command(struct obstacles *obstacles, const char *const *argv, int status)
{
    const char *command = text_or_empty(obstacles->grants->command);

    /* Git hides what gpg says. */
    if (strcmp(command, KEYS_SIGN_COMMAND) == 0 && status != EXECD_STATUS_CANNOT_RUN && *argv &&
        texts_have(WORDS(KEYS_SIGN_SSH, KEYS_SIGN_GPG), text_or_empty(argv[1])))
        obstacles_add(obstacles,
                      (struct obstacle){KEYS_SIGN_COMMAND,
                                        .reason = "the user's key did not sign; if it has a "
                                                  "passphrase, the user must first unlock it in "
                                                  "their agent, outside the sandbox"});
    return texts_have(WORDS(KEYS_SIGN_COMMAND, KEYS_SSH_COMMAND), command);
}

void obstacles_in_git(struct obstacles *obstacles, const char *const *argv, int status)
{
    struct git_call call = {.obstacles = obstacles};
    const struct policy *policy = obstacles->policy;

    if (!*argv || strcmp(path_name(*argv), "git") != 0 || policy->isolation != POLICY_NAMESPACES)
        return;
    read_call(&call, argv);
    if (!policy_command(policy, KEYS_SIGN_COMMAND) && signs(&call, status))
        obstacles_add(obstacles,
                      (struct obstacle){KEYS_SIGN_COMMAND,
                                        .reason = "git has none of the user's keys to sign or "
                                                  "verify with; allow it with --allow-signing"});
    /* With other hosts allowed, the broker has seen the request itself. */
    const char *cure = cure_for_remote(&call);
    if (cure && !policy_command(policy, KEYS_SSH_COMMAND) && !policy_command(policy, "ssh"))
        obstacles_add(obstacles, (struct obstacle){KEYS_SSH_COMMAND, .reason = cure});
}
