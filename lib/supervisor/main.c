/* execd-supervisor, which is of no use by hand. This is its half of start-up: the steps are
 * numbered as at the head of lib/api/startup.c. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/limit.h"
#include "base/spawn.h"
#include "process/tree.h"
#include "sandbox/capacity.h"
#include "sandbox/lasting.h"
#include "supervisor/supervisor.h"

enum {
    TOLERATED_LITTER = 16
};

struct hello {
    const char *helper_dir;
    enum policy_isolation isolation;
    int host_fd;
};

static int read_hello(struct supervisor *supervisor, struct hello *hello, struct execd_error *error)
{
    struct message message;
    int fds[2];
    int rc = message_receive(SPAWN_CHANNEL_FD, &supervisor->scratch, &message, 0);

    if (rc < 0)
        return error_system(error, rc, "the supervisor cannot read its request");
    wire_take_slots(&message, fds, COUNT_OF(fds));
    hello->host_fd = fds[0];
    supervisor->setup.audit_fd = fds[1];

    const char *version = unpack_string(&message.body);
    hello->helper_dir = unpack_string(&message.body);
    hello->isolation = (enum policy_isolation)unpack_number(&message.body);
    if (strcmp(version, WIRE_VERSION) != 0)
        return error_set(error, EPROTO, "libexecd is version %s, but the helpers in %s are %s",
                         version, hello->helper_dir, WIRE_VERSION);
    return 0;
}

static int set_up_process(struct supervisor *supervisor, int host_fd, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;

    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &setup->limits[resource]);
    limit_raise_descriptors();
    setup->commons = mmap(NULL, sizeof(*setup->commons), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int rc = setup->commons == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
                     spawn_keep_awake(&(timer_t){0}) < 0
                 ? -errno
                 : loop_open(supervisor, host_fd);
    return rc < 0 ? error_system(error, rc, "cannot set up the supervisor") : 0;
}

static int read_policy(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    struct message message;
    int rc = message_receive(SPAWN_CHANNEL_FD, &supervisor->scratch, &message, 0);

    if (rc < 0 || message.type != WIRE_OPEN)
        return error_system(error, rc < 0 ? rc : EPROTO, "the supervisor got no policy");
    struct unpack packed = message.body;
    setup->policy = policy_unpack(&message.body, &supervisor->arena, &supervisor->secrets);
    if (supervisor->arena.failed || supervisor->secrets.failed)
        return error_no_memory(error);
    if (!setup->policy)
        return error_set(error, EPROTO, "the supervisor cannot read the policy");
    return amend_store_policy(setup, packed, error);
}

/* The kernel counts by user namespace, so this is on all the sandbox's processes and on no others.
 * Our own keep the host's limit, and can still fork when jobs cannot. */
static void bound_processes(struct keeper_setup *setup)
{
    struct rlimit *limit = &setup->limits[RLIMIT_NPROC];
    uint64_t most = capacity_of_sandbox(setup->policy->grants[POLICY_FLOOR].limits.processes);

    *limit = (struct rlimit){MIN(limit->rlim_cur, most), MIN(limit->rlim_max, most)};
}

static int set_up_sandbox(struct supervisor *supervisor, const char *helper_dir,
                          struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    const char *shim = arena_printf(&supervisor->arena, "%s/execd-shim", helper_dir);
    const char *proxy = arena_printf(&supervisor->arena, "%s/execd-proxy", helper_dir);

    supervisor->listeners =
        arena_array(&supervisor->arena, setup->policy->grants_count, sizeof(struct listener));
    if (supervisor->arena.failed ||
        !(supervisor->net = net_create(setup->policy, proxy, setup->audit_fd)))
        return error_no_memory(error);
    if (setup->policy->command_count && stat(shim, &setup->shim) < 0)
        return error_system(error, errno, "cannot find %s", shim);

    if (setup->policy->isolation == POLICY_NAMESPACES)
        bound_processes(setup);
    int rc = sandbox_open(setup->sandbox, setup->policy, shim, error);
    if (rc < 0 || (rc = tree_check(error)) < 0)
        return rc;
    if (chdir("/") < 0)
        return error_system(error, errno, "cannot leave the host's directory");
    rc = files_start(supervisor, error);
    /* Last, since this waits for the network. */
    return rc < 0 ? rc : grants_view(supervisor, POLICY_FLOOR, &setup->floor, error);
}

static int start(struct supervisor *supervisor, struct execd_error *error)
{
    struct keeper_setup *setup = &supervisor->setup;
    struct hello hello;
    int rc;

    /* 2. What needs no policy. */
    if ((rc = read_hello(supervisor, &hello, error)) < 0 ||
        (rc = set_up_process(supervisor, hello.host_fd, error)) < 0 ||
        (rc = sandbox_create(hello.isolation, &setup->sandbox, error)) < 0)
        return rc;
    /* 4. Children begin on the floor's view. */
    if ((rc = read_policy(supervisor, error)) < 0 ||
        (rc = set_up_sandbox(supervisor, hello.helper_dir, error)) < 0 ||
        (rc = history_start(supervisor, error)) < 0)
        return rc;
    /* 5. The first keeper, which the host has asked for by now. */
    supervisor->channel.ready(supervisor, &supervisor->channel, EPOLLIN);
    /* 6. The answer. A single job's keeper and shell start while the workdir is scanned for it. */
    if (setup->policy->single_job && (rc = files_look_ahead(supervisor, error)) < 0)
        return rc;
    if (setup->policy->single_job)
        message_send(SPAWN_CHANNEL_FD, WIRE_OK, NULL, NULL, 0);
    if ((rc = sandbox_finish(setup->sandbox, error)) == 0 && !setup->policy->single_job)
        message_send(SPAWN_CHANNEL_FD, WIRE_OK, NULL, NULL, 0);
    return rc;
}

int main(void)
{
    struct supervisor supervisor = {.setup.policy_fd = -1,
                                    .setup.recorder_door = -1,
                                    .secrets.secret = true,
                                    .scratch.secret = true,
                                    .keepers = TAILQ_HEAD_INITIALIZER(supervisor.keepers)};
    struct execd_error error;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "execd-superv");
    if (fcntl(SPAWN_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("execd-supervisor is started by libexecd; see agent-sandbox(1)\n", stderr);
        return EXECD_STATUS_FAULT;
    }
    if (start(&supervisor, &error) < 0) {
        wire_send_fault(SPAWN_CHANNEL_FD, &error);
        keepers_kill_all(&supervisor); /* or a keeper would report our exit as the cause */
        workdir_close(supervisor.setup.workdir);
        _exit(EXECD_STATUS_FAULT);
    }
    /* A single job that is over at once would wait for this. Another has it done in files.c. */
    lasting_tidy(supervisor.setup.policy,
                 supervisor.setup.policy->single_job ? TOLERATED_LITTER : 0);
    loop_run(&supervisor);
    history_stop(&supervisor);
    net_destroy(supervisor.net);
    sandbox_close(supervisor.setup.sandbox, workdir_close(supervisor.setup.workdir));
    _exit(0);
}
