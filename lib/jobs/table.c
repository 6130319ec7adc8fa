/* The entries: their names, and which of the finished ones stay. */
#include <bsd/stdlib.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "jobs/output.h"

void jobs_init(struct jobs_table *table)
{
    TAILQ_INIT(&table->all);
    TAILQ_INIT(&table->finished);
}

void jobs_random_name(char *text, size_t size)
{
    arc4random_buf(text, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 0xf];
    text[size - 1] = '\0';
}

struct jobs_entry *jobs_find(const struct jobs_table *table, const char *id)
{
    struct jobs_entry *job;

    TAILQ_FOREACH (job, &table->all, in_all) {
        if (strcmp(job->id, id) == 0)
            break;
    }
    return job;
}

const struct jobs_entry *jobs_find_awaited(const struct jobs_entry *job)
{
    const struct jobs_entry *older = TAILQ_FIRST(&job->table->all);

    for (; *job->session && job->running && older != job; older = TAILQ_NEXT(older, in_all)) {
        if (older->running && !older->line && strcmp(older->session, job->session) == 0)
            return older;
    }
    return NULL;
}

/* Joins `first`, which may be NULL, and the words, and cuts the whole between characters. */
static void set_command(struct jobs_entry *job, const char *first, const char *const *words)
{
    static const char ellipsis[] = "...";
    char text[JOBS_COMMAND_BYTES + 1] = "";
    size_t length = 0, whole = 0;

    for (const char *word = first; length < JOBS_COMMAND_BYTES; word = *words++) {
        if (word)
            length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%.*s",
                                       length ? " " : "", JOBS_COMMAND_BYTES, word);
        if (!words || !*words)
            break;
    }
    if (length < JOBS_COMMAND_BYTES) {
        memcpy(job->command, text, length + 1);
        return;
    }
    while (whole < JOBS_COMMAND_BYTES - 2 * sizeof(ellipsis))
        whole += MAX(utf8_length(text + whole, JOBS_COMMAND_BYTES - whole), 1);
    memcpy(mempcpy(job->command, text, whole), ellipsis, sizeof(ellipsis));
}

/* `before` is NULL for the newest. */
static struct jobs_entry *insert(struct jobs_table *table, const struct execd_snapshot *snapshot,
                                 struct jobs_entry *before)
{
    struct jobs_entry *job = calloc(1, table->entry_bytes);

    if (!job)
        return NULL;
    job->table = table;
    job->snapshot = *snapshot;
    snprintf(job->id, sizeof(job->id), "%s", snapshot->id);
    job->snapshot.id = job->id;
    job->snapshot.command = job->command;
    snprintf(job->session, sizeof(job->session), "%s", snapshot->session ? snapshot->session : "");
    job->snapshot.session = snapshot->session ? job->session : NULL;
    job->input_fd = -1;
    TAILQ_INIT(&job->watchers);
    if (before)
        TAILQ_INSERT_BEFORE(before, job, in_all);
    else
        TAILQ_INSERT_TAIL(&table->all, job, in_all);
    return job;
}

struct jobs_entry *jobs_add(struct jobs_table *table, const struct job_spec *spec)
{
    const struct execd_job_options *options = &spec->options;
    char id[JOBS_ID_BYTES];
    struct execd_snapshot snapshot = {.id = id,
                                      .on_disconnect = options->on_disconnect,
                                      .background = options->background,
                                      .tty = options->tty,
                                      .session = options->session,
                                      .started.started_us = clock_read_us(CLOCK_REALTIME)};

    do
        jobs_random_name(id, sizeof(id));
    while (jobs_find(table, id));
    struct jobs_entry *job = insert(table, &snapshot, NULL);
    if (!job)
        return NULL;
    set_command(job, spec->command ? spec->command : spec->script,
                spec->argv ? spec->argv : spec->args);
    job->has_log = options->out.kind == EXECD_STREAM_LOG || options->err.kind == EXECD_STREAM_LOG;
    return job;
}

struct jobs_entry *jobs_add_lost(struct jobs_table *table, const struct execd_snapshot *snapshot)
{
    struct jobs_entry *younger = TAILQ_FIRST(&table->all);

    while (younger && younger->snapshot.started.started_us <= snapshot->started.started_us)
        younger = TAILQ_NEXT(younger, in_all);
    struct jobs_entry *job = insert(table, snapshot, younger);
    if (!job)
        return NULL;
    set_command(job, snapshot->command, NULL);
    job->snapshot.state = EXECD_JOB_LOST;
    job->snapshot.ports = job->snapshot.closed_ports = NULL;
    job->keeping = JOBS_KEEP_DURABLY;
    return job;
}

void jobs_discard(struct jobs_entry *job)
{
    if (job->running)
        event_del(&job->progress);
    jobs_output_free(job); /* first, or the keeper could wait for us to read */
    jobs_close_input(job);
    execd_job_free(job->handle);
    job->table->hear(job, JOBS_FORGOTTEN);
    TAILQ_REMOVE(&job->table->all, job, in_all);
    execd_result_free(job->line);
    execd_result_free(job->leftovers);
    buffer_free(&job->ports);
    buffer_free(&job->closed_ports);
    free(job->failure);
    free(job);
}

static uint64_t kept_log_bytes(const struct jobs_entry *job)
{
    uint64_t ours = job->output ? job->output->log.state.total : 0;

    return MIN(ours, EXECD_LOG_BYTES) +
           (job->has_log ? MIN(job->snapshot.log_bytes - ours, EXECD_LOG_BYTES) : 0);
}

static void drop(struct jobs_table *table, struct jobs_entry *job)
{
    TAILQ_REMOVE(&table->finished, job, in_finished);
    table->finished_count--;
    table->finished_log_bytes -= kept_log_bytes(job);
    jobs_discard(job);
}

/* The newest always stays, and a stream of small jobs does not push out the others' logs. */
static struct jobs_entry *least_wanted(const struct jobs_table *table)
{
    struct jobs_entry *job;

    TAILQ_FOREACH (job, &table->finished, in_finished) {
        if (job->keeping == JOBS_KEEP_BRIEFLY && TAILQ_NEXT(job, in_finished))
            return job;
    }
    return TAILQ_FIRST(&table->finished);
}

static void make_room(struct jobs_table *table)
{
    struct jobs_entry *job, *next;

    /* One entry has come, so one at most has to go. */
    if (table->finished_count > table->max_finished)
        drop(table, least_wanted(table));
    TAILQ_FOREACH_SAFE (job, &table->finished, in_finished, next) {
        if (table->finished_log_bytes <= JOBS_MAX_FINISHED_LOG_BYTES)
            break;
        drop(table, job);
    }
}

void jobs_retire(struct jobs_entry *job)
{
    struct jobs_table *table = job->table;

    if (job->keeping == JOBS_KEEP_NOT) {
        jobs_discard(job);
        return;
    }
    job->snapshot.ports = job->snapshot.closed_ports = NULL;
    job->snapshot.log_bytes = jobs_log_bytes(job);
    if (!job->has_log || job->snapshot.log_bytes == 0) {
        execd_job_free(job->handle);
        job->handle = NULL;
        job->has_log = false;
    }
    TAILQ_INSERT_TAIL(&table->finished, job, in_finished);
    table->finished_count++;
    table->finished_log_bytes += kept_log_bytes(job);
    make_room(table);
}

void jobs_free_all(struct jobs_table *table)
{
    struct jobs_entry *job, *next;

    TAILQ_FOREACH_SAFE (job, &table->all, in_all, next)
        jobs_discard(job);
    tap_close(table->spare_tap);
    if (event_initialized(&table->port_watch))
        event_del(&table->port_watch);
}
