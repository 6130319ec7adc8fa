/* A job's files: its token, and a record from which the next daemon learns that it is lost. */
#include <stdio.h>

#include "cgroup.h"
#include "server.h"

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
                     fields_to_json(snapshot_fields, &job->entry.snapshot, 0), error);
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
        if (server->cgroup)
            cgroup_remove(server->cgroup, id);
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
