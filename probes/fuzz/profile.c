/* Loads bytes as a profile of either dialect. A refusal must have a message, and a policy that
 * loads must survive its way to the supervisor. */
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "policy/handle.h"
#include "policy/nono.h"
#include "policy/profile.h"
#include "policy/rules.h"

/* Whether loading would search the disk, or read another file as a profile. */
static bool leads_elsewhere(struct arena *arena, const struct node *node, bool in_extends)
{
    static const char *const built_in[] = {"default", "workspace", NULL};

    in_extends |= node->key && strcmp(node->key, "extends") == 0;
    if (node->text && in_extends)
        return !texts_have(built_in, node->text) && !nono_base(arena, node->text);
    if (node->text)
        return strchr(node->text, '*') && strchr(node->text, '/');
    for (const struct node *item = node->first; item; item = item->next) {
        if (leads_elsewhere(arena, item, in_extends))
            return true;
    }
    return false;
}

static void check_policy(const struct policy *policy, struct arena *arena)
{
    struct buffer first = {0}, second = {0};

    assert(policy->isolation != POLICY_UNCONFINED);
    assert(!texts_value(policy->environment, "AGENT_SANDBOX_EXECD_SOCKET"));
    for (size_t i = 0; i < policy->grants_count; i++)
        assert(!policy_reach(&policy->grants[i], policy->state_dir).access);
    policy_pack(policy, &first);
    const struct policy *copy =
        policy_unpack(&(struct unpack){.next = first.data, .left = first.length}, arena, arena);
    assert(copy);
    policy_pack(copy, &second);
    assert(first.length == second.length && memcmp(first.data, second.data, first.length) == 0);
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

    assert(fd >= 0);
    if (execd_policy_load(&options, &handle, &error) == 0)
        check_policy(handle->policy, arena);
    else
        assert(error.code == EINVAL && *error.message);
    execd_policy_free(handle);
    close(fd);
}

void fuzz_profile(struct fuzz *in)
{
    const char *text = in->data;
    struct execd_error error = {0};
    struct node *root;

    if (document_parse(in->arena, "fuzz", text, in->size, &root, &error) < 0 ||
        schema_check(in->arena, root, &error) < 0)
        assert(text_after(error.message, "fuzz:"));
    else if (!leads_elsewhere(in->arena, root, false))
        load(text, in->size, in->arena);
}
