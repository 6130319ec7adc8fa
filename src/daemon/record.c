/* The table of jobs: names and tokens, what stays of a finished job, and what a dead daemon left.
 */
#include <bsd/stdlib.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "cgroup.h"
#include "server.h"

void record_secret(char *text, size_t size)
{
    arc4random_buf(text, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 0xf];
    text[size - 1] = '\0';
}

/* In a time that says nothing of where they differ. */
bool record_secret_matches(const char *secret, const char *given)
{
    size_t length = strlen(secret);
    int difference = 0;

    if (strlen(given) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= secret[i] ^ given[i];
    return difference == 0;
}

struct job *record_find(struct server *server, const char *id)
{
    struct job *job;

    TAILQ_FOREACH (job, &server->jobs, in_server) {
        if (strcmp(job->id, id) == 0)
            return job;
    }
    return NULL;
}

/* Joins `first`, which may be NULL, and the words, and cuts the whole between characters. */
static void set_command(struct job *job, const char *first, const char *const *words)
{
    static const char ellipsis[] = "...";
    char text[JOB_COMMAND_BYTES + 1] = "";
    size_t length = 0, whole = 0;

    for (const char *word = first; length < JOB_COMMAND_BYTES; word = *words++) {
        if (word)
            length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%.*s",
                                       length ? " " : "", JOB_COMMAND_BYTES, word);
        if (!words || !*words)
            break;
    }
    if (length < JOB_COMMAND_BYTES) {
        memcpy(job->command, text, length + 1);
        return;
    }
    while (whole < JOB_COMMAND_BYTES - 2 * sizeof(ellipsis))
        whole += MAX(utf8_length(text + whole, JOB_COMMAND_BYTES - whole), 1);
    memcpy(mempcpy(job->command, text, whole), ellipsis, sizeof(ellipsis));
}

static struct job *allocate(struct server *server, const struct execd_snapshot *snapshot)
{
    struct job *job = calloc(1, sizeof(*job));

    if (!job)
        return NULL;
    job->server = server;
    job->snapshot = *snapshot;
    job->snapshot.id = job->id;
    job->snapshot.command = job->command;
    job->input_fd = -1;
    TAILQ_INIT(&job->watchers);
    TAILQ_INSERT_TAIL(&server->jobs, job, in_server);
    server->running_count++;
    return job;
}

struct job *record_create(struct server *server, const struct request *request)
{
    const struct execd_job_options *options = &request->options;
    char names[JOB_ID_BYTES + JOB_TOKEN_BYTES];

    do {
        record_secret(names, sizeof(names));
        names[JOB_ID_BYTES - 1] = '\0';
    } while (record_find(server, names));
    struct job *job = allocate(
        server, &(struct execd_snapshot){.on_disconnect = options->on_disconnect,
                                         .background = options->background,
                                         .tty = options->tty,
                                         .started.started_us = clock_read_us(CLOCK_REALTIME)});
    if (!job)
        return NULL;
    memcpy(job->id, names, JOB_ID_BYTES);
    memcpy(job->token, names + JOB_ID_BYTES, JOB_TOKEN_BYTES);
    set_command(job, request->command ? request->command : request->script,
                request->argv ? request->argv : request->args);
    job->token_file = request->store_token ? TOKEN_FILE_OWED : TOKEN_FILE_UNWANTED;
    job->has_log = options->out.kind == EXECD_STREAM_LOG || options->err.kind == EXECD_STREAM_LOG;
    if (job->has_log || options->on_disconnect != EXECD_DISCONNECT_CANCEL)
        job->keeping = KEEP_DURABLY;
    else if (options->background || request->lease)
        job->keeping = KEEP_BRIEFLY;
    return job;
}

const struct execd_snapshot *record_snapshot(struct job *job)
{
    struct execd_log_chunk chunk;

    if (job->has_log && execd_job_read_log(job->handle, 0, &(char){0}, 1, &chunk) == 0)
        job->snapshot.log_bytes = chunk.total;
    return &job->snapshot;
}

int record_store_token(struct job *job, struct execd_error *error)
{
    if (job->token_file != TOKEN_FILE_OWED)
        return 0;
    int rc = store_write(job->server->store.path, job->id, STORE_TOKEN_SUFFIX, job->token,
                         json_object_new_object(), error);
    if (rc == 0)
        job->token_file = TOKEN_FILE_WRITTEN;
    return rc;
}

int record_store(struct job *job, struct execd_error *error)
{
    int rc = record_store_token(job, error);

    if (rc < 0)
        return rc;
    rc = store_write(job->server->store.path, job->id, STORE_RECORD_SUFFIX, job->token,
                     fields_to_json(snapshot_fields, &job->snapshot, 0), error);
    job->stored |= rc == 0;
    return rc;
}

static void destroy(struct job *job)
{
    struct server *server = job->server;

    if (job->stored)
        store_remove(server->store.path, job->id, STORE_RECORD_SUFFIX);
    if (job->token_file == TOKEN_FILE_WRITTEN)
        store_remove(server->store.path, job->id, STORE_TOKEN_SUFFIX);
    TAILQ_REMOVE(&server->jobs, job, in_server);
    execd_job_free(job->handle);
    buffer_free(&job->end);
    free(job->failure);
    free(job);
}

static uint64_t kept_log_bytes(const struct job *job)
{
    return job->has_log ? MIN(job->snapshot.log_bytes, EXECD_LOG_BYTES) : 0;
}

static void drop(struct server *server, struct job *job)
{
    TAILQ_REMOVE(&server->finished, job, in_finished);
    server->finished_count--;
    server->finished_log_bytes -= kept_log_bytes(job);
    destroy(job);
}

/* The newest always stays, and a stream of small jobs does not push out the others' logs. */
static struct job *least_wanted(struct server *server)
{
    struct job *job;

    TAILQ_FOREACH (job, &server->finished, in_finished) {
        if (job->keeping == KEEP_BRIEFLY && TAILQ_NEXT(job, in_finished))
            return job;
    }
    return TAILQ_FIRST(&server->finished);
}

static void make_room(struct server *server)
{
    struct job *job, *next;

    /* One record has come, so one at most has to go. */
    if (server->finished_count > server->max_finished)
        drop(server, least_wanted(server));
    TAILQ_FOREACH_SAFE (job, &server->finished, in_finished, next) {
        if (server->finished_log_bytes <= SERVER_MAX_FINISHED_LOG_BYTES)
            break;
        drop(server, job);
    }
}

void record_retire(struct job *job)
{
    struct server *server = job->server;

    server->running_count--;
    if (job->keeping == KEEP_NOT) {
        destroy(job);
        return;
    }
    if (job->stored && job->snapshot.state != EXECD_JOB_LOST) {
        store_remove(server->store.path, job->id, STORE_RECORD_SUFFIX);
        job->stored = false;
    }
    if (record_snapshot(job)->log_bytes == 0) {
        execd_job_free(job->handle);
        job->handle = NULL;
        job->has_log = false;
    }
    TAILQ_INSERT_TAIL(&server->finished, job, in_finished);
    server->finished_count++;
    server->finished_log_bytes += kept_log_bytes(job);
    make_room(server);
}

void record_free_finished(struct server *server)
{
    struct job *job, *next;

    TAILQ_FOREACH_SAFE (job, &server->finished, in_finished, next)
        drop(server, job);
}

/* A directory gives its files in no order. */
static void move_to_its_age(struct job_list *jobs, struct job *job)
{
    struct job *other;

    TAILQ_FOREACH (other, jobs, in_server) {
        if (other->snapshot.started.started_us > job->snapshot.started.started_us) {
            TAILQ_REMOVE(jobs, job, in_server);
            TAILQ_INSERT_BEFORE(other, job, in_server);
            return;
        }
    }
}

static bool load_lost(void *context, const char *id)
{
    struct server *server = context;
    struct execd_snapshot snapshot = {0};
    struct json_object *object;
    struct job *job = NULL;
    const char *token;

    if (store_read(server->store.path, id, STORE_RECORD_SUFFIX, &server->scratch, &token, &object,
                   NULL) == 0 &&
        fields_from_json(snapshot_fields, object, &snapshot, 0, &server->scratch, NULL) == 0)
        job = allocate(server, &snapshot);
    if (job) {
        snprintf(job->id, sizeof(job->id), "%s", id);
        snprintf(job->token, sizeof(job->token), "%s", token);
        set_command(job, snapshot.command, NULL);
        job->snapshot.state = EXECD_JOB_LOST;
        job->keeping = KEEP_DURABLY;
        job->stored = true;
        job->token_file = TOKEN_FILE_WRITTEN; /* if it ever had one */
        if (server->cgroup)
            cgroup_remove(server->cgroup, job->id);
        move_to_its_age(&server->jobs, job);
        record_retire(job);
    }
    json_object_put(object);
    arena_free(&server->scratch);
    return job != NULL;
}

static bool is_known(void *context, const char *id)
{
    return record_find(context, id) != NULL;
}

void record_load_lost(struct server *server)
{
    store_sift(&server->store, STORE_RECORD_SUFFIX, load_lost, server);
    store_sift(&server->store, STORE_TOKEN_SUFFIX, is_known, server);
}
