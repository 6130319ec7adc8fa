#include "keeper/views.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/report.h"

enum {
    LOCK_PATIENCE_MS = 10000
};

int views_init(struct keeper *keeper)
{
    size_t count = keeper->setup->policy->grants_count;

    keeper->views = calloc(count, sizeof(*keeper->views));
    keeper->has_view = calloc(count, sizeof(*keeper->has_view));
    if (!keeper->views || !keeper->has_view)
        return -ENOMEM;
    keeper->views[POLICY_FLOOR] = keeper->setup->floor;
    keeper->has_view[POLICY_FLOOR] = true;
    keeper->generation = keeper->setup->generation;
    keeper->workdir_job.lock_fd = -1;
    return 0;
}

static bool supervisor_has_died(const struct keeper *keeper, int rc)
{
    return keeper->supervisor < 0 ||
           ((rc == -EPIPE || rc == -ECONNRESET) &&
            io_wait(keeper->supervisor, 0, clock_after_ms(WIRE_DYING_MS)) > 0);
}

int views_lose_job(struct keeper *keeper, struct execd_error *error)
{
    error_set(&keeper->job.fault, EOWNERDEAD, "the job was lost with its supervisor");
    if (error)
        *error = keeper->job.fault;
    return -EOWNERDEAD;
}

/* The reply comes on a socket of its own, apart from what the supervisor sends unasked. */
int views_ask(struct keeper *keeper, enum wire_type type, uint64_t number, struct arena *arena,
              struct message *reply, struct execd_error *error)
{
    struct buffer body = {0};
    int ends[2];
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);

    pack_number(&body, number);
    if (rc == 0)
        rc = message_send(keeper->supervisor, type, &body, &ends[1], 1);
    buffer_free(&body);
    io_close(&ends[1]);
    if (rc == 0)
        rc = message_receive(ends[0], arena, reply, 0);
    io_close(&ends[0]);
    if (rc != 0)
        return supervisor_has_died(keeper, rc)
                   ? views_lose_job(keeper, error)
                   : error_system(error, rc, "cannot reach the supervisor");
    return wire_type(reply->type) == WIRE_OK ? 0 : wire_read_fault(reply, error);
}

static int ask_for_slots(struct keeper *keeper, enum wire_type type, uint64_t number, int fds[3],
                         struct execd_error *error)
{
    struct arena_mark mark = arena_mark(&keeper->scratch);
    struct message reply;
    int rc = views_ask(keeper, type, number, &keeper->scratch, &reply, error);

    if (rc == 0)
        wire_take_slots(&reply, fds, 3);
    arena_release(&keeper->scratch, mark);
    return rc;
}

static uint64_t lock_deadline_us(const struct keeper *keeper)
{
    return MIN(keeper->job.deadline_us, clock_after_ms(LOCK_PATIENCE_MS));
}

int views_begin_job(struct keeper *keeper, struct execd_error *error)
{
    const struct workdir *workdir = keeper->setup->workdir;
    uint64_t deadline_us = lock_deadline_us(keeper);
    struct execd_error fault = {0};
    int none[3];

    keeper->workdir_job.follows_open = keeper->job.spec.follows_open;
    int rc = workdir_job_begin(workdir, &keeper->workdir_job, false, deadline_us, &fault);

    /* Even a job whose time is up gets one try, so that its status is that of a timeout. */
    for (bool late = false; !late && (rc == 1 || rc == -ETIMEDOUT);
         late = clock_now_us() >= deadline_us) {
        if ((rc = ask_for_slots(keeper, WIRE_REFRESH, true, none, &fault)) == 0)
            rc = workdir_job_begin(workdir, &keeper->workdir_job, true, deadline_us, &fault);
    }
    if (rc == 1)
        return error_set(error, ETIMEDOUT,
                         "other sandboxes in this workdir kept the job from starting");
    if (rc < 0 && error)
        *error = fault;
    return rc;
}

void views_end_job(struct keeper *keeper, bool lingers)
{
    if (!workdir_job_end(keeper->setup->workdir, &keeper->workdir_job, lingers))
        return;
    struct arena_mark mark = arena_mark(&keeper->scratch);
    uint64_t deadline_us = lock_deadline_us(keeper);
    struct execd_error error;
    struct message reply;
    int rc;

    while ((rc = views_ask(keeper, WIRE_AFTER_JOB, keeper->workdir_job.since_us, &keeper->scratch,
                           &reply, &error)) == 0 &&
           unpack_number(&reply.body) && clock_now_us() < deadline_us)
        continue;
    if (rc < 0)
        report_note(&keeper->job,
                    "cannot vet what the job wrote (%s); run `agent-sandbox held` "
                    "before you run git here",
                    error.message);
    for (size_t left = rc < 0 ? 0 : unpack_count(&reply.body); left; left--)
        report_note(&keeper->job, "%s", unpack_string(&reply.body));
    for (size_t left = rc < 0 ? 0 : unpack_count(&reply.body); left; left--)
        report_held(&keeper->job, unpack_string(&reply.body));
    arena_release(&keeper->scratch, mark);
}

int views_refresh(struct keeper *keeper, struct execd_error *error)
{
    const struct sandbox *sandbox = keeper->setup->sandbox;
    int none[3];
    int rc =
        sandbox_is_stale(sandbox) ? ask_for_slots(keeper, WIRE_REFRESH, false, none, error) : 0;
    uint64_t generation = sandbox_generation(sandbox);

    if (rc < 0 || generation == keeper->generation)
        return rc;
    keeper->generation = generation;
    for (size_t i = 0; i < keeper->setup->policy->grants_count; i++) {
        const struct sandbox_view *view = &keeper->views[i];

        if (keeper->has_view[i])
            io_close_all((int[]){view->mount_fd, view->net_fd, view->ruleset_fd}, 3);
        keeper->has_view[i] = false;
    }
    return 1;
}

/* Only jobs fill an overlay's cache of names. So to empty it when none runs spares the next job the
 * wait, which is for all processors. */
void views_refresh_stores(const struct keeper *keeper)
{
    struct keeper_commons *commons = keeper->setup->commons;
    bool idle = keeper->job.state == JOB_NONE;
    uint64_t earlier = commons->jobs_begun - !idle;

    if (commons->stores_fresh_at == earlier || (idle && commons->jobs_running))
        return;
    sandbox_refresh_stores(keeper->setup->sandbox);
    if (idle)
        commons->stores_fresh_at = earlier;
}

static int fetch(struct keeper *keeper, enum wire_type type, size_t grants,
                 struct sandbox_view *view, struct execd_error *error)
{
    int fds[3];
    int rc = ask_for_slots(keeper, type, grants, fds, error);

    if (rc == 0)
        *view = (struct sandbox_view){fds[0], fds[1], fds[2]};
    return rc;
}

int views_get(struct keeper *keeper, size_t grants, const struct sandbox_view **view,
              struct execd_error *error)
{
    struct sandbox_view *layered = keeper->job.layer.views;

    if (layered) {
        *view = &layered[grants];
        return layered[grants].mount_fd >= 0
                   ? 0
                   : fetch(keeper, WIRE_GET_LAYER_VIEW, grants, &layered[grants], error);
    }
    *view = &keeper->views[grants];
    int rc = keeper->has_view[grants]
                 ? 0
                 : fetch(keeper, WIRE_GET_VIEW, grants, &keeper->views[grants], error);
    keeper->has_view[grants] = rc == 0;
    return rc;
}
