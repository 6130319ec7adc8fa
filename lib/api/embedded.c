/* An embedded sandbox: its supervisor, and the lanes to its keepers. */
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
#include "sandbox/sandbox.h"

enum {
    PATIENCE_MS = 15000, /* for a supervisor to start, or to end its jobs */
    NUDGE_MS = 100,
};

/* Waits for `fd`, and keeps waking the supervisor in case something has stopped it. */
static bool await(const struct embedded *sandbox, int fd)
{
    uint64_t deadline_us = clock_after_ms(PATIENCE_MS);

    while (io_wait(fd, POLLIN, clock_after_ms(NUDGE_MS)) == 0) {
        if (clock_now_us() >= deadline_us)
            return false;
        pidfd_send_signal(sandbox->pidfd, SIGCONT, NULL, 0);
    }
    return true;
}

static void stop_supervisor(struct embedded *sandbox)
{
    if (sandbox->channel >= 0)
        message_post(sandbox->channel,
                     &(struct message_out){.type = WIRE_CLOSE, .flags = MSG_DONTWAIT});
    io_close(&sandbox->channel);
    io_close_all(sandbox->idle, sandbox->idle_count);
    sandbox->idle_count = 0;
    if (sandbox->pidfd < 0)
        return;
    if (!await(sandbox, sandbox->pidfd))
        pidfd_send_signal(sandbox->pidfd, SIGKILL, NULL, 0);
    /* ECHILD is fine: the host may ignore SIGCHLD, or have reaped it. */
    while (waitid(P_PIDFD, (id_t)sandbox->pidfd, &(siginfo_t){0}, WEXITED) < 0 && errno == EINTR)
        continue;
    io_close(&sandbox->pidfd);
}

static int new_lane(struct embedded *sandbox)
{
    int ends[2];
    int rc = sandbox->channel < 0 ? -EPIPE : io_socket_pair(SOCK_SEQPACKET, ends);

    if (rc < 0)
        return rc;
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

static int greet_supervisor(struct embedded *sandbox, struct execd_error *error)
{
    struct arena arena = {0};
    struct buffer body = {0};
    struct message reply;

    policy_pack(sandbox->policy, &body);
    int rc = message_send(sandbox->channel, WIRE_OPEN, &body, NULL, 0);
    buffer_free(&body);
    /* A supervisor that has left already has said why. */
    if (rc < 0 && rc != -EPIPE && rc != -ECONNRESET)
        return error_system(error, rc, "cannot send the policy to the supervisor");
    /* Asked for now, so that it is forked while the reply travels. A failure shows in the reply. */
    int lane = new_lane(sandbox);
    if (lane >= 0)
        sandbox->idle[sandbox->idle_count++] = lane;
    rc = await(sandbox, sandbox->channel) ? message_receive(sandbox->channel, &arena, &reply, 0)
                                          : -ETIMEDOUT;
    if (rc < 0)
        rc = error_system(error, rc, "the supervisor did not start");
    else if (reply.type != WIRE_OK)
        rc = wire_read_fault(&reply, error);
    arena_free(&arena);
    return rc;
}

static int start_supervisor(struct embedded *sandbox, struct execd_error *error)
{
    int rc = sandbox_prepare(sandbox->policy, error);

    if (rc == 0 && sandbox->pidfd < 0)
        rc = spawn_supervisor(sandbox, sandbox->policy->isolation, error);
    if (rc == 0)
        rc = greet_supervisor(sandbox, error);
    if (rc < 0)
        stop_supervisor(sandbox);
    return rc;
}

int embedded_take_lane(struct embedded *sandbox, struct execd_error *error)
{
    int rc = 0;

    pthread_mutex_lock(&sandbox->lock);
    int lane = sandbox->idle_count ? sandbox->idle[--sandbox->idle_count] : new_lane(sandbox);
    if (lane == -EPIPE) {
        rc = embedded_read_parting_fault(sandbox->channel, error);
        stop_supervisor(sandbox);
        if (rc == 0)
            rc = start_supervisor(sandbox, error);
        lane = sandbox->idle_count ? sandbox->idle[--sandbox->idle_count] : new_lane(sandbox);
    }
    pthread_mutex_unlock(&sandbox->lock);
    if (rc < 0)
        return rc;
    return lane < 0 ? error_system(error, lane, "cannot ask for a keeper") : lane;
}

/* A keeper that is forking its next shell goes behind one that has had time to, so that jobs in a
 * row take turns between two and never wait for a fork. */
void embedded_return_lane(struct embedded *sandbox, int lane, enum lane_state state)
{
    pthread_mutex_lock(&sandbox->lock);
    if (state == LANE_PREPARING && sandbox->idle_count == 0 && sandbox->job_count > 1) {
        sandbox->idle[0] = new_lane(sandbox);
        sandbox->idle_count = sandbox->idle[0] >= 0;
    }
    if (state != LANE_RETIRED && sandbox->idle_count < EMBEDDED_IDLE_LANES) {
        size_t top = sandbox->idle_count++;
        size_t place = state == LANE_PREPARING && top ? top - 1 : top;

        sandbox->idle[top] = sandbox->idle[place];
        sandbox->idle[place] = io_take(&lane);
    }
    pthread_mutex_unlock(&sandbox->lock);
    io_close(&lane);
}

int embedded_read_parting_fault(int socket, struct execd_error *error)
{
    struct arena arena = {0};
    struct message message;
    int rc = 0;

    if (message_receive(socket, &arena, &message, MSG_DONTWAIT) == 0) {
        rc = message.type == WIRE_FAULT ? wire_read_fault(&message, error) : 0;
        message_close(&message);
    }
    arena_free(&arena);
    return rc;
}

int embedded_report_loss(struct embedded *sandbox, struct execd_error *error)
{
    struct buffer notes = {0};

    pthread_mutex_lock(&sandbox->lock);
    int rc = embedded_read_parting_fault(sandbox->channel, error);
    /* A dying supervisor closes its sockets one by one, and the lane may come first. */
    bool lost = rc < 0 || sandbox->channel < 0 ||
                io_wait(sandbox->channel, 0, clock_after_ms(NUDGE_MS)) != 0;
    if (lost) {
        stop_supervisor(sandbox);
        sandbox_recover(sandbox->policy, sandbox_append_note, &notes);
    }
    pthread_mutex_unlock(&sandbox->lock);
    if (rc == 0)
        rc = error_set(error, ECHILD, "the job was lost with its %s%s",
                       lost ? "supervisor" : "keeper", buffer_string(&notes));
    buffer_free(&notes);
    return rc;
}

void embedded_close(struct execd_sandbox *base)
{
    struct embedded *sandbox = (struct embedded *)base;

    stop_supervisor(sandbox);
    io_close(&sandbox->audit_fd);
    pthread_mutex_destroy(&sandbox->lock);
    arena_free(&sandbox->arena);
    free(sandbox);
}

static int configure(struct embedded *sandbox, const struct execd_sandbox_options *options,
                     struct execd_error *error)
{
    struct policy *policy;

    int rc = helpers_locate(options->helper_dir, &sandbox->arena, &sandbox->helper_dir, error);
    if (rc < 0)
        return rc;
    /* Before the policy is loaded, which protects the file only if it exists. */
    if (options->audit) {
        sandbox->audit_fd = io_own(
            open(options->audit, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600));
        if (sandbox->audit_fd < 0)
            return error_system(error, sandbox->audit_fd, "cannot open the audit file %s",
                                options->audit);
    }
    /* The supervisor starts up while the policy loads. A failure is met again, and reported, later.
     */
    enum policy_isolation likely = policy_likely_isolation(options);
    bool started = spawn_supervisor(sandbox, likely, NULL) == 0;
    rc = policy_load(options, sandbox->helper_dir, &sandbox->arena, &policy, error);
    sandbox->policy = rc < 0 ? NULL : policy;
    if (!started || (rc == 0 && policy->isolation != likely))
        stop_supervisor(sandbox);
    return rc;
}

int execd_sandbox_open(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                       struct execd_error *error)
{
    struct execd_sandbox_options whole;
    int rc = options_import(&whole, sizeof(whole), options, error);

    *sandbox = NULL;
    if (rc < 0)
        return rc;
    struct embedded *embedded = malloc(sizeof(*embedded));
    if (!embedded)
        return error_no_memory(error);
    *embedded = (struct embedded){.base.backend = &embedded_backend,
                                  .audit_fd = -1,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .channel = -1,
                                  .pidfd = -1};
    rc = configure(embedded, &whole, error);
    if (rc == 0)
        rc = start_supervisor(embedded, error);
    if (rc < 0)
        embedded_close(&embedded->base);
    else
        *sandbox = &embedded->base;
    return rc;
}
