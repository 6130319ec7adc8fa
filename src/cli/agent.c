#include "agent.h"

#include <execd/daemon.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "policy/list.h"

/* With `true` as its editor, git keeps a message that it has prepared, and refuses an empty one. */
const char *const agent_unattended[] = {
    "PAGER=cat",       "GIT_PAGER=cat",         "EDITOR=false", "VISUAL=false",
    "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0", NULL,
};

bool agent_set_unattended(struct cli_sandbox *sandbox)
{
    struct list all = {0};

    list_add_all(&sandbox->arena, &all, agent_unattended);
    list_add_all(&sandbox->arena, &all, sandbox->options.env);
    sandbox->options.size = sizeof(sandbox->options);
    sandbox->options.env = list_texts(&all);
    return !sandbox->arena.failed;
}

void agent_add_word(struct cli_sandbox *sandbox, const char *const **list, const char *word)
{
    struct list all = {0};

    list_add_all(&sandbox->arena, &all, *list);
    list_add(&sandbox->arena, &all, text_printf(&sandbox->arena, "%s", word));
    *list = list_texts(&all);
}

int agent_daemon_policy(struct execd_sandbox *sandbox, struct execd_policy **policy,
                        struct execd_error *error)
{
    struct execd_daemon_info *info;
    int rc = execd_daemon_describe(sandbox, &info, error);

    if (rc < 0)
        return rc;
    int here = open(".", O_PATH | O_CLOEXEC);
    if (here < 0 || chdir(info->directory) < 0)
        rc = error_system(error, errno, "cannot enter %s", info->directory);
    else
        rc = execd_policy_load(info->options, policy, error);
    if (here >= 0 && fchdir(here) < 0 && rc == 0) {
        rc = error_system(error, errno, "cannot return to the current directory");
        execd_policy_free(*policy);
        *policy = NULL;
    }
    if (here >= 0)
        close(here);
    execd_daemon_info_free(info);
    return rc;
}

int agent_policy_allows(const struct execd_policy *policy, const char *path,
                        enum execd_access access)
{
    struct execd_verdict *verdict;
    int rc = execd_policy_check_path(policy, path, access, &verdict, NULL);

    if (rc < 0)
        return rc;
    rc = verdict->allowed;
    free(verdict);
    return rc;
}

const char *agent_variable_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);

    return value && *value ? value : fallback;
}

void agent_quote(struct buffer *out, const char *text)
{
    char *word = execd_quote(text);

    if (word)
        buffer_append_string(out, word);
    else
        out->failed = true;
    free(word);
}

int agent_quote_program(struct buffer *out)
{
    char path[PATH_MAX];

    if (!realpath("/proc/self/exe", path))
        return -errno;
    agent_quote(out, path);
    return 0;
}
