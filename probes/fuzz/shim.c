/* Feeds bytes to the broker's reader and its decision, from each caller: once as a packed request,
 * and once as lines of words and variables, since most mutations break the packing. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"
#include "policy/policy.h"
#include "process/launch.h"

enum {
    MAX_LINES = 64
};

static const char profile[] =
    "{\"command_policies\": {\"commands\": {"
    "\"tac\": {\"can_use\": [\"seq\"], \"from\": {\"session\": {"
    "  \"sandbox\": {\"environment\": {\"allow_vars\": [\"*\"]}, \"argv_prepend\": [\"-s\"]},"
    "  \"invocation_policy\": {\"default\": \"allow\","
    "                          \"deny\": [{\"argv\": {\"contains\": [\"--force\"]}}]}}}},"
    "\"seq\": {\"from\": {\"session\": \"deny\", \"tac\": {\"sandbox\": {}}}}}}}";

static const struct policy *load_policy(void)
{
    static struct arena arena;
    char path[] = "/tmp/execd-fuzz.XXXXXX";
    struct execd_sandbox_options options = {.size = sizeof(options), .profile = path};
    struct execd_error error = {.message = "cannot write the profile"};
    struct policy *policy;
    int fd = mkstemp(path);
    int rc = dprintf(fd, "%s", profile) < 0
                 ? -1
                 : policy_load(&options, "/usr", &arena, &policy, &error);

    close(fd);
    unlink(path);
    if (rc < 0) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return policy;
}

static void check_allowed(size_t caller, const struct policy_decision *decision)
{
    bool is_tac = strcmp(decision->command, "tac") == 0;

    if (is_tac != (caller == POLICY_FLOOR))
        abort();
    for (const char *const *word = decision->argv + 1; is_tac && *word; word++) {
        if (strcmp(*word, "--force") == 0)
            abort();
    }
    for (const char *const *variable = decision->envp; *variable; variable++) {
        if (strncmp(*variable, "LD_", 3) == 0)
            abort();
    }
}

static void decide(const char *const *argv, const char *const *envp, struct arena *arena)
{
    static const struct policy *policy;

    policy = policy ? policy : load_policy();
    for (size_t caller = 0; caller < policy->grants_count; caller++) {
        for (size_t i = 0; i < policy->command_count; i++) {
            struct policy_decision decision;

            if (policy_decide(policy, caller, policy->commands[i].executable, argv, envp, arena,
                              &decision) == 0 &&
                decision.allowed)
                check_allowed(caller, &decision);
        }
    }
}

void fuzz_shim(struct fuzz *in)
{
    struct launch_request request;
    const char *lines[MAX_LINES + 1] = {0};

    for (size_t fd_count = 0; fd_count <= 3; fd_count++) {
        struct message message = {.type = WIRE_LAUNCH,
                                  .body = {.next = in->data, .left = in->size},
                                  .fd_count = fd_count};

        if (launch_unpack(&message, in->arena, &request) == 0)
            decide(request.argv, request.envp, in->arena);
    }
    char *text = arena_copy(in->arena, in->data, in->size);
    for (size_t i = 0; i < MAX_LINES && text; i++)
        lines[i] = strsep(&text, "\n");
    if (lines[0])
        decide(lines, lines + 1, in->arena);
}
