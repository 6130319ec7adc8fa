#include "tools.h"

#include <stdlib.h>

#include "answer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/utf8.h"
#include "cli/agent.h"
#include "cli/payload.h"

enum {
    MAX_WAITING_CALLS = 1024,
    PROGRESS_MS = 1000,
    PROGRESS_BYTES = 200,
    STOP_GRACE_MS = 2000,
};

/* A call that waits for its job. */
struct wait {
    struct jobs_watcher watcher;
    struct tools *tools;
    struct rpc_call *call;
    struct event *timer;
    uint64_t deadline_us;
    /* Answers the call and returns true, if the time has come; it has if `late`. */
    bool (*settle)(struct rpc_call *call, struct jobs_entry *job, bool late);
};

static struct json_object *argument(const struct rpc_call *call, const char *name)
{
    return json_object_object_get(call->arguments, name);
}

static bool flag(const struct rpc_call *call, const char *name)
{
    return json_object_get_boolean(argument(call, name));
}

static uint64_t count(const struct rpc_call *call, const char *name)
{
    return json_object_get_uint64(argument(call, name));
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
    jobs_unwatch(&wait->watcher);
    event_free(wait->timer);
    free(wait);
}

static void on_news(struct jobs_watcher *watcher, enum jobs_news news)
{
    struct wait *wait = CONTAINER_OF(watcher, struct wait, watcher);

    (void)news;
    if (wait->settle(wait->call, wait->watcher.job, false))
        end_wait(wait);
}

static void on_cancelled(void *owner)
{
    struct wait *wait = owner;

    /* Nobody could stop a job whose id was never given out. */
    if (wait->watcher.job->keeping == JOBS_KEEP_NOT)
        jobs_stop(wait->watcher.job, -1);
    end_wait(wait);
}

static struct json_object *last_line(struct jobs_entry *job)
{
    uint64_t total = jobs_log_bytes(job);
    struct execd_log_chunk part;
    char text[PROGRESS_BYTES];
    int rc = answer_read_text(job, total - MIN(total, sizeof(text)), text, sizeof(text), &part);
    size_t end = rc < 0 ? 0 : part.length, start;

    while (end && (text[end - 1] == '\n' || text[end - 1] == '\r'))
        end--;
    for (start = end; start && text[start - 1] != '\n' && text[start - 1] != '\r';)
        start--;
    start += utf8_remainder(text + start, end - start);
    return start < end ? json_text_sized(text + start, end - start) : json_text("running");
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
        wait->settle(wait->call, wait->watcher.job, true);
        end_wait(wait);
    } else if (wait->call->progress_token) {
        rpc_progress(wait->call, last_line(wait->watcher.job));
    }
}

static void settle_by(struct rpc_call *call, struct jobs_entry *job, uint64_t deadline_us,
                      bool (*settle)(struct rpc_call *call, struct jobs_entry *job, bool late))
{
    struct tools *tools = call->server->context;

    if (settle(call, job, deadline_us <= clock_now_us()))
        return;
    struct wait *wait = malloc(sizeof(*wait));
    struct event *timer = wait ? evtimer_new(tools->jobs.base, on_timer, wait) : NULL;
    if (!timer) {
        free(wait);
        settle(call, job, true);
        return;
    }
    *wait = (struct wait){{.hear = on_news}, tools, call, timer, deadline_us, settle};
    jobs_watch(job, &wait->watcher);
    tools->waiting++;
    call->cancelled = on_cancelled;
    call->owner = wait;
    if (!arm(wait))
        event_active(timer, EV_TIMEOUT, 0);
}

struct rpc_call *tools_waiting_call(const struct jobs_entry *job)
{
    struct jobs_watcher *watcher = TAILQ_FIRST(&job->watchers);

    while (watcher && watcher->hear != on_news)
        watcher = TAILQ_NEXT(watcher, link);
    return watcher ? CONTAINER_OF(watcher, struct wait, watcher)->call : NULL;
}

/* ---- Tools ---- */

static bool settle_run(struct rpc_call *call, struct jobs_entry *job, bool late)
{
    if (!late && !job->line && job->running)
        return false;
    job->keeping = job->running ? JOBS_KEEP_DURABLY : JOBS_KEEP_NOT;
    if (job->line || job->running)
        answer_run(call, job);
    else
        rpc_fail(call, "%s", job->failure ? job->failure->message : "out of memory");
    return true;
}

static const char *directory_for(const struct tools *tools, const char *cwd, struct buffer *joined)
{
    if (!cwd || !*cwd)
        return tools->directory;
    if (!tools->directory || cwd[0] == '/')
        return cwd;
    buffer_printf(joined, "%s/%s", tools->directory, cwd);
    return buffer_string(joined);
}

static int start(struct tools *tools, const struct rpc_call *call, struct jobs_entry **job,
                 struct execd_error *error)
{
    struct json_object *input = argument(call, "stdin");
    size_t input_length = (size_t)json_object_get_string_len(input);
    bool background = flag(call, "background"), tty = flag(call, "tty");
    bool stays_open = background && (tty || input_length == 0);
    /* A daemon would hold a terminal's input open for `attach`, unless it is given one. */
    bool piped = stays_open || tty;
    const char *directory = payload_string(call->arguments, "cwd");
    const char *session = payload_string(call->arguments, "session");
    const char *save = payload_string(call->arguments, "save_changes");
    struct buffer cwd = {0};
    struct job_spec spec = {
        .command = payload_string(call->arguments, "command"),
        .script_fd = -1,
        .cwd_is_default = !directory || !*directory,
        .base_env = tools->remote ? agent_unattended : NULL,
        .options = {
            .size = sizeof(spec.options),
            .cwd = directory_for(tools, directory, &cwd),
            .session = session && *session ? session : NULL,
            .timeout_ms = milliseconds(call, "timeout_seconds"),
            .max_memory_bytes = count(call, "max_memory_bytes"),
            .max_processes = (int)MIN(count(call, "max_processes"), INT32_MAX),
            .max_cpu_ms = milliseconds(call, "max_cpu_seconds"),
            .max_file_size_bytes = count(call, "max_file_size_bytes"),
            .input = piped ? NULL : json_object_get_string(input),
            .input_length = piped ? 0 : input_length,
            /* A background job's result may never come. */
            .notes = background ? EXECD_NOTES_STDERR : EXECD_NOTES_REPORT,
            .leftovers = EXECD_LEFTOVERS_KEEP,
            .kept_hint = "read_job gives its output and stop_job ends it",
            .tty = tty,
            .ephemeral = flag(call, "ephemeral"),
            .preview = flag(call, "preview"),
            .save_changes = save && *save ? save : NULL,
            .background = tools->remote, /* which ties leftovers to this process too */
            .announce = background,
        }};

    *job = jobs_add(&tools->jobs, &spec);
    int rc = !*job || cwd.failed ? error_no_memory(error) : jobs_start(*job, &spec, piped, error);
    buffer_free(&cwd);
    if (rc < 0 && *job)
        jobs_discard(*job);
    if (rc < 0 || !piped)
        return rc;
    /* A job that has closed its input has no use for this. */
    rc = jobs_write(*job, json_object_get_string(input), input_length, !stays_open);
    if (rc == 0 || rc == -EPIPE)
        return 0;
    jobs_stop(*job, 0);
    return error_system(error, rc, "cannot pass the job's input");
}

/* One that does not start ends at once, and its call says why. */
static bool settle_start(struct rpc_call *call, struct jobs_entry *job, bool late)
{
    return settle_run(call, job, late || job->snapshot.started.pid);
}

static void run_command(struct tools *tools, struct rpc_call *call)
{
    bool background = flag(call, "background");
    bool patient = !background && milliseconds(call, "timeout_seconds");
    struct jobs_entry *job;
    struct execd_error error;

    if (tools->jobs.running_count == TOOLS_MAX_RUNNING)
        rpc_fail(call, "at most %d jobs run at once; stop one with stop_job", TOOLS_MAX_RUNNING);
    else if (start(tools, call, &job, &error) < 0)
        rpc_fail(call, "%s", error.message);
    else
        settle_by(call, job, patient ? CLOCK_NEVER : clock_after_ms(tools->patience_ms),
                  background ? settle_start : settle_run);
}

static bool settle_read(struct rpc_call *call, struct jobs_entry *job, bool late)
{
    uint64_t offset = json_object_get_uint64(argument(call, "offset"));
    struct execd_log_chunk chunk;
    char first[4];

    if (!late && job->running &&
        (flag(call, "until_exit") ||
         (answer_read_text(job, offset, first, sizeof(first), &chunk) == 0 && chunk.length == 0)))
        return false;
    answer_read(call, job, offset);
    return true;
}

static void read_job(struct tools *tools, struct rpc_call *call, struct jobs_entry *job)
{
    uint64_t wait_ms = flag(call, "until_exit") && !argument(call, "wait_seconds")
                           ? tools->patience_ms
                           : milliseconds(call, "wait_seconds");

    settle_by(call, job, clock_after_ms(MIN(wait_ms, tools->patience_ms)), settle_read);
}

static void write_job(struct rpc_call *call, struct jobs_entry *job)
{
    struct json_object *input = argument(call, "input");
    uint64_t log_bytes = jobs_log_bytes(job);
    int rc = jobs_write(job, json_object_get_string(input),
                        (size_t)json_object_get_string_len(input), flag(call, "close"));

    if (!job->running)
        rpc_fail(call, "job %s has finished", job->id);
    else if (rc == -EPIPE)
        rpc_fail(call,
                 "the input of job %s is closed; it stays open only for a command that is run with "
                 "`background`, and with `tty` or no `stdin`",
                 job->id);
    else if (rc == -ENOBUFS)
        rpc_fail(call, "job %s is not reading, and at most %d MiB wait for it", job->id,
                 JOBS_MAX_INPUT_BYTES >> 20);
    else if (rc < 0)
        rpc_fail(call, "cannot write to job %s: %s", job->id, strerror(-rc));
    else
        answer_write(call, job, log_bytes);
}

static bool settle_stop(struct rpc_call *call, struct jobs_entry *job, bool late)
{
    if (!late && job->running)
        return false;
    answer_stop(call, job);
    return true;
}

static void stop_job(struct tools *tools, struct rpc_call *call, struct jobs_entry *job)
{
    jobs_stop(job, argument(call, "grace_seconds") ? (int64_t)milliseconds(call, "grace_seconds")
                                                   : STOP_GRACE_MS);
    settle_by(call, job, clock_after_ms(tools->patience_ms), settle_stop);
}

/* An answer is about one job, so the model chooses among several that share the port. */
static void stop_by_port(struct tools *tools, struct rpc_call *call)
{
    uint64_t port = json_object_get_uint64(argument(call, "port"));
    struct jobs_entry *job, *found = NULL;
    size_t count = 0;

    jobs_find_ports(&tools->jobs, NULL);
    TAILQ_FOREACH (job, &tools->jobs.all, in_all) {
        if (jobs_listens_on(&job->snapshot, port) && count++ == 0)
            found = job;
    }
    if (count == 1)
        stop_job(tools, call, found);
    else if (count)
        rpc_fail(call, "%zu jobs listen on port %ju; list_jobs gives their ids", count,
                 (uintmax_t)port);
    else
        rpc_fail(call, "no job listens on port %ju", (uintmax_t)port);
}

static void list_jobs(struct tools *tools, struct rpc_call *call)
{
    jobs_find_ports(&tools->jobs, NULL);
    answer_list(call, &tools->jobs);
}

void tools_invoke(struct rpc_call *call)
{
    struct tools *tools = call->server->context;
    const char *id = payload_string(call->arguments, "job_id");
    struct jobs_entry *job = id ? jobs_find(&tools->jobs, id) : NULL;

    if (tools->waiting == MAX_WAITING_CALLS)
        rpc_fail(call, "at most %d calls wait at once", MAX_WAITING_CALLS);
    else if (call->tool == CATALOG_RUN_COMMAND)
        run_command(tools, call);
    else if (call->tool == CATALOG_SHOW_CHANGES)
        tools_show_changes(tools, call);
    else if (call->tool == CATALOG_UNDO_CHANGES || call->tool == CATALOG_APPLY_PREVIEW)
        tools_restore(tools, call);
    else if (call->tool == CATALOG_REQUEST_ACCESS)
        access_request(&tools->access, call);
    else if (call->tool == CATALOG_LIST_JOBS)
        list_jobs(tools, call);
    else if (call->tool == CATALOG_STOP_JOB && !id == !argument(call, "port"))
        rpc_fail(call, "stop_job takes either `job_id` or `port`");
    else if (!id)
        stop_by_port(tools, call);
    else if (!job || job->keeping == JOBS_KEEP_NOT)
        rpc_fail(call, "there is no job %.64s; of those that have finished, the last %d are kept",
                 id, TOOLS_MAX_FINISHED);
    else if (call->tool == CATALOG_READ_JOB)
        read_job(tools, call, job);
    else if (call->tool == CATALOG_WRITE_JOB)
        write_job(call, job);
    else
        stop_job(tools, call, job);
}
