#include "tools.h"

#include <stdlib.h>

#include "answer.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "cli/payload.h"
#include "daemon/client.h"

enum {
    MAX_WAITING_CALLS = 1024,
    PROGRESS_MS = 1000,
    PROGRESS_BYTES = 200,
    STOP_GRACE_MS = 2000,
};

/* A call that waits for its job. */
struct wait {
    struct session_watch watch;
    struct tools *tools;
    struct rpc_call *call;
    struct session_job *job;
    struct event *timer;
    uint64_t deadline_us;
    /* Answers the call and returns true, if the time has come; it has if `late`. */
    bool (*settle)(struct rpc_call *call, struct session_job *job, bool late);
};

static struct json_object *argument(const struct rpc_call *call, const char *name)
{
    return json_object_object_get(call->arguments, name);
}

static bool flag(const struct rpc_call *call, const char *name)
{
    return json_object_get_boolean(argument(call, name));
}

static uint64_t milliseconds(const struct rpc_call *call, const char *name)
{
    double ms = json_object_get_double(argument(call, name)) * 1000;

    return ms > 0 && ms < 1 ? 1 : (uint64_t)(ms * 2 + 1) / 2; /* to the nearest */
}

/* ---- Waiting ---- */

static void end_wait(struct wait *wait)
{
    wait->tools->waiting--;
    LIST_REMOVE(&wait->watch, link);
    event_free(wait->timer);
    free(wait);
}

static void on_changed(struct session_watch *watch)
{
    struct wait *wait = CONTAINER_OF(watch, struct wait, watch);

    if (wait->settle(wait->call, wait->job, false))
        end_wait(wait);
}

/* Nobody could stop a job whose id was never given out. */
static void give_up(struct session_job *job)
{
    if (!job->listed)
        session_stop(job, EXECD_TERMINATE_GRACE_MS);
}

static void on_cancelled(void *owner)
{
    struct wait *wait = owner;

    give_up(wait->job);
    end_wait(wait);
}

static struct json_object *last_line(const struct session_job *job)
{
    uint64_t total = job->log.total;
    struct window_part part =
        window_read(&job->log, total - MIN(total, PROGRESS_BYTES), PROGRESS_BYTES, false);
    size_t end = part.length, start;

    while (end && (part.data[end - 1] == '\n' || part.data[end - 1] == '\r'))
        end--;
    for (start = end; start && part.data[start - 1] != '\n' && part.data[start - 1] != '\r';)
        start--;
    start += utf8_remainder(part.data + start, end - start);
    return start < end ? json_text_sized(part.data + start, end - start) : json_text("running");
}

static bool arm(struct wait *wait)
{
    int ms = clock_timeout_ms(wait->call->progress_token
                                  ? MIN(wait->deadline_us, clock_after_ms(PROGRESS_MS))
                                  : wait->deadline_us);

    return ms < 0 || event_add(wait->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000L}) == 0;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct wait *wait = context;

    (void)fd, (void)what;
    if (clock_now_us() >= wait->deadline_us || !arm(wait)) {
        wait->settle(wait->call, wait->job, true);
        end_wait(wait);
    } else if (wait->call->progress_token) {
        rpc_progress(wait->call, last_line(wait->job));
    }
}

static void settle_by(struct rpc_call *call, struct session_job *job, uint64_t deadline_us,
                      bool (*settle)(struct rpc_call *call, struct session_job *job, bool late))
{
    struct tools *tools = call->server->context;

    if (settle(call, job, deadline_us <= clock_now_us()))
        return;
    struct wait *wait = malloc(sizeof(*wait));
    struct event *timer = wait ? evtimer_new(tools->session.base, on_timer, wait) : NULL;
    if (!timer) {
        free(wait);
        settle(call, job, true);
        return;
    }
    *wait = (struct wait){{.changed = on_changed}, tools, call, job, timer, deadline_us, settle};
    LIST_INSERT_HEAD(&job->watches, &wait->watch, link);
    tools->waiting++;
    call->cancelled = on_cancelled;
    call->owner = wait;
    if (!arm(wait))
        event_active(timer, EV_TIMEOUT, 0);
}

/* ---- Tools ---- */

static bool settle_run(struct rpc_call *call, struct session_job *job, bool late)
{
    if (!late && !job->line && job->handle)
        return false;
    job->listed = job->handle;
    if (job->line || job->handle)
        answer_run(call, job);
    else
        rpc_fail(call, "%s", job->failure ? job->failure : "out of memory");
    return true;
}

/* One that does not start ends at once, so its call can wait and say why. */
static bool would_start(struct session *session, const struct session_request *request)
{
    struct execd_result *result;
    bool starts =
        daemon_try_out(session->sandbox, request->command, request->cwd, &result, NULL) == 0 &&
        result->status == 0;

    execd_result_free(result);
    return starts;
}

static void run_command(struct tools *tools, struct rpc_call *call)
{
    struct json_object *input = argument(call, "stdin");
    const char *cwd = payload_string(call->arguments, "cwd");
    struct buffer joined = {0};
    struct session_request request = {
        .command = payload_string(call->arguments, "command"),
        .cwd = cwd && *cwd ? cwd : tools->directory,
        .input = json_object_get_string(input),
        .input_length = (size_t)json_object_get_string_len(input),
        .timeout_ms = milliseconds(call, "timeout_seconds"),
        .tty = flag(call, "tty"),
        .background = flag(call, "background"),
    };
    struct session_job *job = NULL;
    struct execd_error error;

    request.open_input = request.background && (request.tty || request.input_length == 0);
    if (tools->directory && request.cwd[0] != '/') {
        buffer_printf(&joined, "%s/%s", tools->directory, request.cwd);
        request.cwd = buffer_string(&joined);
    }
    bool detached = request.background && would_start(&tools->session, &request);
    if (joined.failed)
        rpc_fail(call, "out of memory");
    else if (session_start(&tools->session, &request, &job, &error) < 0)
        rpc_fail(call, "%s", error.message);
    else
        settle_by(call, job,
                  detached             ? 0
                  : request.timeout_ms ? CLOCK_NEVER
                                       : clock_after_ms(tools->patience_ms),
                  settle_run);
    buffer_free(&joined);
}

static bool settle_read(struct rpc_call *call, struct session_job *job, bool late)
{
    uint64_t offset = json_object_get_uint64(argument(call, "offset"));

    if (!late && job->handle && flag(call, "until_exit"))
        return false;
    session_catch_up(job);
    if (!late && job->handle &&
        window_read(&job->log, offset, ANSWER_READ_BYTES, false).length == 0)
        return false;
    answer_read(call, job, offset);
    return true;
}

static void read_job(struct tools *tools, struct rpc_call *call, struct session_job *job)
{
    uint64_t wait_ms = flag(call, "until_exit") && !argument(call, "wait_seconds")
                           ? tools->patience_ms
                           : milliseconds(call, "wait_seconds");

    settle_by(call, job, clock_after_ms(MIN(wait_ms, tools->patience_ms)), settle_read);
}

static void write_job(struct rpc_call *call, struct session_job *job)
{
    struct json_object *input = argument(call, "input");
    struct execd_error error;

    session_catch_up(job);
    if (session_write(job, json_object_get_string(input), (size_t)json_object_get_string_len(input),
                      flag(call, "close"), &error) < 0)
        rpc_fail(call, "%s", error.message);
    else
        answer_write(call, job);
}

static bool settle_stop(struct rpc_call *call, struct session_job *job, bool late)
{
    if (!late && job->handle)
        return false;
    answer_stop(call, job);
    return true;
}

static void stop_job(struct tools *tools, struct rpc_call *call, struct session_job *job)
{
    session_stop(job, argument(call, "grace_seconds") ? milliseconds(call, "grace_seconds")
                                                      : STOP_GRACE_MS);
    settle_by(call, job, clock_after_ms(tools->patience_ms), settle_stop);
}

void tools_invoke(struct rpc_call *call)
{
    struct tools *tools = call->server->context;
    const char *id = payload_string(call->arguments, "job_id");
    struct session_job *job = id ? session_find(&tools->session, id) : NULL;

    if (tools->waiting == MAX_WAITING_CALLS)
        rpc_fail(call, "at most %d calls wait at once", MAX_WAITING_CALLS);
    else if (call->tool == CATALOG_RUN_COMMAND)
        run_command(tools, call);
    else if (call->tool == CATALOG_LIST_JOBS)
        answer_list(call, &tools->session);
    else if (!job)
        rpc_fail(call, "there is no job %.64s; of those that have finished, the last %d are kept",
                 id ? id : "", SESSION_MAX_FINISHED);
    else if (call->tool == CATALOG_READ_JOB)
        read_job(tools, call, job);
    else if (call->tool == CATALOG_WRITE_JOB)
        write_job(call, job);
    else
        stop_job(tools, call, job);
}
