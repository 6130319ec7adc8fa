/* A job's files: its token, and a record from which the next daemon learns that it is lost,
 * and how to stop it. */
#include <stdio.h>

#include "cgroup.h"
#include "process/tree.h"
#include "server.h"

/* Enough to tell the job's keeper from any later process with its pid. A record from before the
 * keeper was known has none of this. */
struct trace {
    pid_t pid;
    uint64_t start_ticks;
    const char *boot;
};

static const struct field trace_fields[] = {
    {"keeper", FIELD_INT, offsetof(struct trace, pid), NULL},
    {"keeper_start_ticks", FIELD_U64, offsetof(struct trace, start_ticks), NULL},
    {"boot_id", FIELD_TEXT, offsetof(struct trace, boot), NULL},
    {0},
};

static const char *boot_id(void)
{
    static char id[37];
    FILE *file = id[0] ? NULL : fopen("/proc/sys/kernel/random/boot_id", "re");

    if (file && !fgets(id, sizeof(id), file))
        id[0] = '\0';
    if (file)
        fclose(file);
    return id;
}

static struct json_object *describe(const struct job *job)
{
    struct json_object *record = fields_to_json(snapshot_fields, &job->entry.snapshot, 0);
    pid_t pid = jobs_keeper(&job->entry);
    struct tree_process keeper;

    if (pid && tree_describe(pid, &keeper) == 0)
        json_put(
            record, "trace",
            fields_to_json(trace_fields, &(struct trace){pid, keeper.start_ticks, boot_id()}, 0));
    return record;
}

/* Returns 0 if the job still runs, -ESRCH if it does not, and another -errno if we cannot tell. */
static int follow_trace(struct job *job, struct json_object *record)
{
    struct json_object *object = json_object_object_get(record, "trace");
    struct trace trace = {0};

    if (!json_object_is_type(object, json_type_object) ||
        fields_from_json(trace_fields, object, &trace, 0, &server_of(job)->scratch, NULL) < 0 ||
        trace.pid <= 0 || !trace.boot)
        return -EINVAL;
    if (strcmp(trace.boot, boot_id()) != 0)
        return -ESRCH;
    return jobs_follow_lost(&job->entry, trace.pid, trace.start_ticks);
}

int record_store_token(struct job *job, struct execd_error *error)
{
    if (job->token_file != TOKEN_FILE_OWED)
        return 0;
    int rc = store_write(server_of(job)->store.path, job->entry.id, STORE_TOKEN_SUFFIX, job->token,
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
    rc = store_write(server_of(job)->store.path, job->entry.id, STORE_RECORD_SUFFIX, job->token,
                     describe(job), error);
    job->stored |= rc == 0;
    return rc;
}

void record_remove(struct job *job)
{
    if (job->stored)
        store_remove(server_of(job)->store.path, job->entry.id, STORE_RECORD_SUFFIX);
    job->stored = false;
}

void record_remove_token(struct job *job)
{
    if (job->token_file == TOKEN_FILE_WRITTEN)
        store_remove(server_of(job)->store.path, job->entry.id, STORE_TOKEN_SUFFIX);
}

static bool load_lost(void *context, const char *id)
{
    struct server *server = context;
    struct execd_snapshot snapshot = {0};
    struct jobs_entry *entry = NULL;
    struct json_object *object;
    const char *token;

    if (store_read(server->store.path, id, STORE_RECORD_SUFFIX, &server->scratch, &token, &object,
                   NULL) == 0 &&
        fields_from_json(snapshot_fields, object, &snapshot, 0, &server->scratch, NULL) == 0) {
        snapshot.id = id;
        entry = jobs_add_lost(&server->jobs, &snapshot);
    }
    if (entry) {
        struct job *job = job_of(entry);

        snprintf(job->token, sizeof(job->token), "%s", token);
        job->stored = true;
        job->token_file = TOKEN_FILE_WRITTEN; /* if it ever had one */
        job->in_cgroup = server->cgroup;
        int rc = follow_trace(job, object);
        job->traced = rc == 0 || rc == -ESRCH;
        if (server->cgroup && rc < 0)
            cgroup_remove(server->cgroup, id);
        if (rc < 0)
            jobs_retire(entry);
    }
    json_object_put(object);
    arena_free(&server->scratch);
    return entry != NULL;
}

static bool is_known(void *context, const char *id)
{
    return jobs_find(context, id) != NULL;
}

void record_load_lost(struct server *server)
{
    store_sift(&server->store, STORE_RECORD_SUFFIX, load_lost, server);
    store_sift(&server->store, STORE_TOKEN_SUFFIX, is_known, &server->jobs);
}
