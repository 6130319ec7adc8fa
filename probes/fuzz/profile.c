/* Loads bytes as a profile, and reads them as git's configuration. A refusal must have a message,
 * and a policy that loads must survive its way to the supervisor. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "policy/git.h"
#include "policy/handle.h"
#include "policy/profile.h"
#include "policy/rules.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Whether loading would search the disk, or read another file as a profile. */
static bool leads_elsewhere(const struct node *node, bool in_extends)
{
    static const char *const built_in[] = {"default", "workspace", NULL};

    in_extends |= node->key && strcmp(node->key, "extends") == 0;
    if (node->text && in_extends)
        return !texts_have(built_in, node->text);
    if (node->text)
        return strchr(node->text, '*') && strchr(node->text, '/');
    for (const struct node *item = node->first; item; item = item->next) {
        if (leads_elsewhere(item, in_extends))
            return true;
    }
    return false;
}

static void check_policy(const struct policy *policy, struct arena *arena)
{
    struct buffer first = {0}, second = {0};

    require(policy->isolation != POLICY_UNCONFINED);
    require(!texts_value(policy->environment, "AGENT_SANDBOX_EXECD_SOCKET"));
    for (size_t i = 0; i < policy->grants_count; i++)
        require(!policy_reach(&policy->grants[i], policy->state_dir).access);
    policy_pack(policy, &first);
    const struct policy *copy =
        policy_unpack(&(struct unpack){.next = first.data, .left = first.length}, arena, arena);
    require(copy);
    policy_pack(copy, &second);
    require(first.length == second.length && memcmp(first.data, second.data, first.length) == 0);
    buffer_free(&first);
    buffer_free(&second);
}

static void load(const char *text, size_t length, struct arena *arena)
{
    int fd = io_memfd("profile", text, length);
    struct execd_sandbox_options options = {.size = sizeof(options),
                                            .profile = text_printf(arena, "/proc/self/fd/%d", fd),
                                            .helper_dir = "/usr"};
    struct execd_error error = {0};
    struct execd_policy *handle;

    require(fd >= 0);
    if (execd_policy_load(&options, &handle, &error) == 0)
        check_policy(handle->policy, arena);
    else
        require(error.code == EINVAL && *error.message);
    execd_policy_free(handle);
    close(fd);
}

static void read_as_git_config(const char *text, size_t length, struct arena *arena)
{
    struct git_config config;
    size_t end = 0;

    if (git_config_parse(arena, text, length, &config) < 0)
        return;
    /* Settings are cut out by these offsets. */
    for (size_t i = 0; i < config.count; end = config.settings[i++].end)
        require(end <= config.settings[i].start &&
                config.settings[i].start < config.settings[i].end);
    require(end <= length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct execd_error error = {0};
    struct arena arena = {0};
    struct node *root;

    if (document_parse(&arena, "fuzz", text, size, &root, &error) < 0 ||
        schema_check(&arena, root, &error) < 0)
        require(text_after(error.message, "fuzz:"));
    else if (!leads_elsewhere(root, false))
        load(text, size, &arena);
    read_as_git_config(text, size, &arena);
    arena_free(&arena);
    return 0;
}
