/* An embedded sandbox: the lanes to its keepers, and the loss of its supervisor. */
#include "api/embedded.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "workdir/workdir.h"

int embedded_take_lane(struct embedded *sandbox, struct execd_error *error)
{
    int rc = 0;

    pthread_mutex_lock(&sandbox->lock);
    int lane =
        sandbox->idle_count ? sandbox->idle[--sandbox->idle_count] : embedded_new_lane(sandbox);
    if (lane == -EPIPE) {
        rc = embedded_read_parting_fault(sandbox->channel, error);
        embedded_stop(sandbox);
        if (rc == 0)
            rc = embedded_start(sandbox, error);
        lane =
            sandbox->idle_count ? sandbox->idle[--sandbox->idle_count] : embedded_new_lane(sandbox);
    }
    pthread_mutex_unlock(&sandbox->lock);
    if (rc < 0)
        return rc;
    return lane < 0 ? error_system(error, lane, "cannot ask for a keeper") : lane;
}

/* A keeper that has just ended a job is forking its next shell. It goes behind one that has had
 * time to, so that jobs in a row take turns between two. */
void embedded_return_lane(struct embedded *sandbox, int lane, uint64_t epoch)
{
    pthread_mutex_lock(&sandbox->lock);
    if (sandbox->idle_count == 0 && sandbox->job_count > 1) {
        sandbox->idle[0] = embedded_new_lane(sandbox);
        sandbox->idle_count = sandbox->idle[0] >= 0;
    }
    if (lane >= 0 && epoch == sandbox->epoch && sandbox->idle_count < EMBEDDED_IDLE_LANES) {
        size_t top = sandbox->idle_count++, place = top ? top - 1 : 0;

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

int embedded_report_loss(struct embedded *sandbox, const uint64_t *lost_epoch,
                         struct execd_error *error)
{
    struct workdir_report report = {0};
    struct arena arena = {0};

    pthread_mutex_lock(&sandbox->lock);
    int rc = embedded_read_parting_fault(sandbox->channel, error);
    bool lost = rc < 0 || sandbox->channel < 0 || (lost_epoch && *lost_epoch == sandbox->epoch) ||
                io_wait(sandbox->channel, 0, clock_after_ms(WIRE_DYING_MS)) != 0;
    if (lost) {
        embedded_stop(sandbox);
        workdir_recover(sandbox->policy, &arena, &report);
    }
    pthread_mutex_unlock(&sandbox->lock);
    if (rc == 0)
        rc = error_set(error, ECHILD, "the job was lost with its %s%s%s",
                       lost ? "supervisor" : "keeper", report.notes.count ? "; " : "",
                       texts_join(&arena, list_texts(&report.notes), "; "));
    arena_free(&arena);
    return rc;
}
