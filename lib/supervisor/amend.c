/* Takes a policy with other grants for the floor in place of the last. Keepers and views from
 * before it go on with theirs, so no policy is freed. After a failure the host sends the last one
 * again, and asks for no keeper in between. */
#include <unistd.h>

#include "base/error.h"
#include "supervisor/supervisor.h"

int amend_store_policy(struct keeper_setup *setup, struct unpack packed, struct execd_error *error)
{
    int fd = setup->policy->command_count ? io_memfd("policy", packed.next, packed.left) : -1;

    if (fd < 0 && setup->policy->command_count)
        return error_system(error, fd, "cannot store the policy");
    io_close(&setup->policy_fd);
    setup->policy_fd = fd;
    return 0;
}

static int amend(struct supervisor *supervisor, struct unpack packed, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    const struct policy *policy = policy_unpack(&(struct unpack){packed.next, packed.left, false},
                                                &supervisor->arena, &supervisor->secrets);
    int rc;

    if (!policy || policy->grants_count != setup->policy->grants_count)
        return error_set(error, EPROTO, "the supervisor cannot read the policy");
    setup->policy = policy;
    if ((rc = amend_store_policy(setup, packed, error)) < 0 ||
        (rc = net_amend(supervisor->net, policy, error)) < 0 ||
        (rc = files_amend(supervisor, error)) < 0)
        return rc;
    return grants_view(supervisor, POLICY_FLOOR, &setup->floor, error);
}

void amend_serve(struct supervisor *supervisor, struct message *request)
{
    struct execd_error error;

    if (amend(supervisor, request->body, &error) < 0)
        wire_send_fault(request->fds[0], &error);
    else
        message_send(request->fds[0], WIRE_OK, NULL, NULL, 0);
}
