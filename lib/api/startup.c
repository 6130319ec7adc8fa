/* How an embedded sandbox starts and ends. Two processes share the start, so that neither waits
 * while it has work. The supervisor's steps are in lib/supervisor/main.c.
 *
 *      host                                  supervisor
 *   1  spawns the supervisor, on a guess
 *      at the isolation
 *   2  loads the policy                      sets up what needs no policy
 *   3  prepares the kernel's side; sends
 *      the policy, and asks for a keeper
 *   4                                        has children build the floor's network and mounts
 *   5                                        forks the first keeper, which forks a shell
 *   6  waits                                 answers when the view is built
 *
 * For a single job the supervisor scans the workdir instead, and answers. The job is then wired
 * while its shell waits for the view, whose failure is the job's. A supervisor that has died is
 * replaced from step 3. */
#include "api/embedded.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "policy/keys.h"
#include "sandbox/sandbox.h"

enum {
    PATIENCE_MS = 15000 /* for a supervisor to start, or to end its jobs */
};

/* Waits for `fd`, and keeps waking the supervisor in case something has stopped it. */
static bool await(const struct embedded *sandbox, int fd)
{
    uint64_t deadline_us = clock_after_ms(PATIENCE_MS);

    while (io_wait(fd, POLLIN, clock_after_ms(EMBEDDED_NUDGE_MS)) == 0) {
        if (clock_now_us() >= deadline_us)
            return false;
        pidfd_send_signal(sandbox->pidfd, SIGCONT, NULL, 0);
    }
    return true;
}

static void ask_to_stop(struct embedded *sandbox)
{
    if (sandbox->channel >= 0)
        message_post(sandbox->channel,
                     &(struct message_out){.type = WIRE_CLOSE, .flags = MSG_DONTWAIT});
    io_close(&sandbox->channel);
    sandbox->epoch++;
    io_close_all(sandbox->idle, sandbox->idle_count);
    sandbox->idle_count = 0;
}

void embedded_stop(struct embedded *sandbox)
{
    ask_to_stop(sandbox);
    if (sandbox->pidfd < 0)
        return;
    if (!await(sandbox, sandbox->pidfd))
        pidfd_send_signal(sandbox->pidfd, SIGKILL, NULL, 0);
    /* ECHILD is fine: the host may ignore SIGCHLD, or have reaped it. */
    while (waitid(P_PIDFD, (id_t)sandbox->pidfd, &(siginfo_t){0}, WEXITED) < 0 && errno == EINTR)
        continue;
    io_close(&sandbox->pidfd);
}

int embedded_new_lane(struct embedded *sandbox)
{
    int ends[2];
    int rc = sandbox->channel < 0 ? -EPIPE : io_socket_pair(SOCK_SEQPACKET, ends);

    if (rc < 0)
        return rc;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    rc = message_send(sandbox->channel, WIRE_NEW_KEEPER, NULL, &ends[1], 1);
    io_close(&ends[1]);
    if (rc < 0) {
        close(ends[0]);
        return rc == -ECONNRESET ? -EPIPE : rc;
    }
    return ends[0];
}

static int send_hello(struct embedded *sandbox, enum policy_isolation isolation)
{
    struct buffer body = {0};
    int fds[] = {io_own(pidfd_open(getpid(), 0)), sandbox->audit_fd};

    pack_string(&body, WIRE_VERSION);
    pack_string(&body, sandbox->helper_dir);
    pack_number(&body, isolation);
    int rc = body.failed ? -ENOMEM : fds[0];
    if (rc >= 0)
        rc = wire_send_slots(sandbox->channel, WIRE_HELLO, body.data, body.length, fds,
                             COUNT_OF(fds));
    io_close(&fds[0]);
    buffer_free(&body);
    return rc;
}

static int spawn_supervisor(struct embedded *sandbox, enum policy_isolation isolation,
                            struct execd_error *error)
{
    char path[PATH_MAX];
    int ends[2];

    snprintf(path, sizeof(path), "%s/execd-supervisor", sandbox->helper_dir);
    int program = io_own(open(path, O_PATH | O_CLOEXEC));
    if (program < 0)
        return error_system(error, program, "cannot open %s", path);
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc < 0)
        rc = error_system(error, rc, "cannot make a socket for the supervisor");
    else
        rc = sandbox_start(isolation, program, ends[1], &sandbox->pidfd, error);
    sandbox->channel = ends[0];
    io_close(&ends[1]);
    close(program);
    if (rc == 0 && (rc = send_hello(sandbox, isolation)) < 0)
        rc = error_system(error, rc, "cannot reach the supervisor");
    return rc;
}

static int send_policy(struct embedded *sandbox, struct execd_error *error)
{
    struct buffer body = {0};

    policy_pack(sandbox->policy, &body);
    int rc = message_send(sandbox->channel, WIRE_OPEN, &body, NULL, 0);
    buffer_free(&body);
    /* A supervisor that has left already has said why. */
    if (rc < 0 && rc != -EPIPE && rc != -ECONNRESET)
        return error_system(error, rc, "cannot send the policy to the supervisor");
    /* A failure shows in the answer. */
    sandbox->idle[0] = embedded_new_lane(sandbox);
    sandbox->idle_count = sandbox->idle[0] >= 0;
    return 0;
}

static int await_answer(struct embedded *sandbox, struct execd_error *error)
{
    struct arena arena = {0};
    struct message reply;
    int rc = await(sandbox, sandbox->channel) ? message_receive(sandbox->channel, &arena, &reply, 0)
                                              : -ETIMEDOUT;

    if (rc < 0)
        rc = error_system(error, rc, "the supervisor did not start");
    else if (reply.type != WIRE_OK)
        rc = wire_read_fault(&reply, error);
    arena_free(&arena);
    return rc;
}

static int open_audit(struct embedded *sandbox, const char *path, struct execd_error *error)
{
    int fd = io_own(open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600));

    sandbox->audit_fd = fd;
    return fd < 0 ? error_system(error, fd, "cannot open the audit file %s", path) : 0;
}

/* Steps 1 and 2. */
static int load_policy(struct embedded *sandbox, const struct execd_sandbox_options *options,
                       struct execd_error *error)
{
    struct policy *policy;
    int rc = helpers_locate(options->helper_dir, &sandbox->arena, &sandbox->helper_dir, error);

    /* Before the policy is loaded, which protects the file only if it exists. */
    if (rc < 0 || (options->audit && (rc = open_audit(sandbox, options->audit, error)) < 0))
        return rc;
    /* After a failure or a wrong guess, step 3 spawns it again. */
    enum policy_isolation likely = policy_likely_isolation(options);
    bool started = spawn_supervisor(sandbox, likely, NULL) == 0;
    rc = embedded_load(sandbox, options, &policy, error);
    sandbox->policy = rc < 0 ? NULL : policy;
    if (!started || (rc == 0 && policy->isolation != likely))
        embedded_stop(sandbox);
    return rc;
}

/* Steps 3 to 6. */
int embedded_start(struct embedded *sandbox, struct execd_error *error)
{
    int rc = sandbox_prepare(sandbox->policy, error);

    if (rc == 0 && sandbox->pidfd < 0)
        rc = spawn_supervisor(sandbox, sandbox->policy->isolation, error);
    if (rc == 0)
        rc = send_policy(sandbox, error);
    if (rc == 0)
        rc = await_answer(sandbox, error);
    if (rc < 0)
        embedded_stop(sandbox);
    return rc;
}

static int open_sandbox(const struct execd_sandbox_options *options, const char *grant_command,
                        struct execd_sandbox **sandbox, struct execd_error *error)
{
    struct execd_sandbox_options whole;
    int rc = options_import(&whole, sizeof(whole), options, error);

    *sandbox = NULL;
    if (rc < 0)
        return rc;
    struct embedded *embedded = malloc(sizeof(*embedded));
    if (!embedded)
        return error_no_memory(error);
    *embedded = (struct embedded){.base = {&embedded_backend, .owner = getpid()},
                                  .grant_command = grant_command,
                                  .audit_fd = -1,
                                  .sessions = SESSIONS_EMPTY(embedded->sessions),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .channel = -1,
                                  .pidfd = -1};
    rc = load_policy(embedded, &whole, error);
    if (rc == 0) {
        keys_start_agent(embedded->policy);
        rc = embedded_start(embedded, error);
    }
    if (rc < 0)
        embedded_close(&embedded->base);
    else
        *sandbox = &embedded->base;
    return rc;
}

int execd_sandbox_open(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                       struct execd_error *error)
{
    return open_sandbox(options, NULL, sandbox, error);
}

int grants_open_sandbox(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                        struct execd_error *error)
{
    return open_sandbox(options, GRANT_COMMAND " ", sandbox, error);
}

void embedded_close(struct execd_sandbox *base)
{
    struct embedded *sandbox = (struct embedded *)base;

    /* A forked child only lets go of its copies. */
    if (base->owner != getpid()) {
        io_close(&sandbox->channel);
        io_close(&sandbox->pidfd);
    }
    ask_to_stop(sandbox);
    sessions_free(&sandbox->sessions);
    io_close(&sandbox->audit_fd);
    arena_free(&sandbox->arena);
    arena_free(&sandbox->sights_arena);
    embedded_stop(sandbox);
    free(sandbox);
}
