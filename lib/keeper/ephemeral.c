#include "keeper/ephemeral.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/history.h"
#include "keeper/report.h"
#include "keeper/views.h"
#include "keeper/watchdog.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "sandbox/files.h"
#include "workdir/changes.h"

enum {
    COLLECT_PATIENCE_MS = 120000,
    BUILDER_PATIENCE_MS = 100,
    MOST_NAMED = 5,
};

/* ---- The directory for saved changes ---- */

static bool jobs_can_write(const struct policy *policy, const char *path)
{
    bool can = false;

    for (size_t i = 0; i < policy->grants_count; i++)
        can |= (policy_reach(&policy->grants[i], path).access & POLICY_WRITE) != 0;
    return can;
}

/* Opens a directory and makes what is missing of it, through no link. Takes over `fd`. */
static int open_or_make(struct arena *arena, int fd, const char *path)
{
    for (const char *const *name = text_split(arena, path, "/"); fd >= 0 && *name; name++) {
        int next = path_open(fd, *name, O_PATH | O_DIRECTORY);

        if (next == -ENOENT)
            next = mkdirat(fd, *name, 0777) < 0 && errno != EEXIST
                       ? -errno
                       : path_open(fd, *name, O_PATH | O_DIRECTORY);
        close(fd);
        fd = next;
    }
    if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) == 0)
        return fd;
    io_close(&fd);
    return -errno;
}

/* A daemon's client may have fewer files than the daemon, so it shows that it has this place by
 * `proof_fd`: the last directory that exists on the way there. Returns the rest of the way. */
static const char *way_from(struct arena *arena, int proof_fd, const char *path)
{
    struct stat proof, status;

    if (fstat(proof_fd, &proof) < 0)
        return NULL;
    for (const char *above = path; *above; above = above[1] ? path_parent(arena, above) : "") {
        if (lstat(above, &status) == 0 && status.st_dev == proof.st_dev &&
            status.st_ino == proof.st_ino)
            return path + strlen(above);
    }
    return NULL;
}

/* Where jobs can write, and for a caller that proves no more, it is opened as an ordinary job
 * would open it: under the same denials and covers. */
static int open_destination(struct keeper *keeper, struct execd_error *error)
{
    const struct policy *policy = keeper->setup->policy;
    struct job *job = &keeper->job;
    const char *named =
        path_join(job->arena, job->spec.options.cwd, job->spec.options.save_changes);
    struct list links = {0};
    const char *path = path_resolve_untrusted(job->arena, named, &links);
    const struct sandbox_view *floor;
    int *fd = &job->fds[SLOT_SAVE];

    for (size_t i = 0; i < links.count; i += 2) {
        if (jobs_can_write(policy, links.items[i]) ||
            path_within(links.items[i], policy->state_dir))
            return error_set(error, ELOOP,
                             "cannot save changes in %s: a job may have made the link %s", named,
                             links.items[i]);
    }
    int rc = path ? views_get(keeper, POLICY_FLOOR, &floor, NULL) : -ELOOP;
    if (rc == 0 && *fd >= 0 && !jobs_can_write(policy, path)) {
        const char *rest = way_from(job->arena, *fd, path);

        rc = rest ? open_or_make(job->arena, io_take(fd), rest) : -ENOENT;
    } else if (rc == 0) {
        rc = open_or_make(job->arena, layer_open_root(floor), path);
    }
    io_close(fd);
    if (rc < 0)
        return error_system(error, rc, "cannot save changes in %s", named);
    *fd = rc;
    return files_has_entries(*fd, ".")
               ? error_set(error, ENOTEMPTY, "cannot save changes in %s: it is not empty", named)
               : 0;
}

/* ---- The layer ---- */

int ephemeral_begin(struct keeper *keeper, struct execd_error *error)
{
    struct job *job = &keeper->job;
    const struct execd_job_options *options = &job->spec.options;
    struct job_layer *layer = &job->layer;
    size_t count = keeper->setup->policy->grants_count;
    struct message reply;

    keeper->was_ephemeral = job_is_ephemeral(job);
    if (!keeper->was_ephemeral)
        return 0;
    struct sandbox_view *views = calloc(count, sizeof(*views)); /* a forked shell reads them */
    if (!views)
        return error_no_memory(error);
    int rc = views_ask(keeper, WIRE_OPEN_LAYER, 0, job->arena, &reply, error);
    if (rc < 0) {
        free(views);
        return rc;
    }
    wire_take_slots(&reply, layer->fds, LAYER_SLOTS);
    layer->places = unpack_strings(&reply.body, job->arena);
    if (options->save_changes)
        rc = open_destination(keeper, error);
    for (size_t i = 0; i < count; i++)
        views[i] = (struct sandbox_view){-1, -1, -1};
    layer->views = views;
    layer->left_ipc_fd = layer_switch(keeper->setup->sandbox, layer->fds[LAYER_IPC], true);
    if (rc == 0 && (layer->left_ipc_fd < 0 || reply.body.failed))
        rc = error_system(error, reply.body.failed ? ENOMEM : layer->left_ipc_fd,
                          "cannot enter the layer of an ephemeral job");
    /* What changes in the workdir meanwhile is not this job's doing. */
    if (!options->save_changes)
        views_end_job(keeper, false);
    /* Better that we wait than the supervisor. */
    if (layer->fds[LAYER_BUILT] >= 0)
        io_wait(layer->fds[LAYER_BUILT], POLLIN, clock_after_ms(BUILDER_PATIENCE_MS));
    return rc;
}

/* The line's own status would hide the loss. */
static void fail(struct job *job, const char *what, const char *path, int rc)
{
    report_note(job, "cannot %s%s: %s", what, path, strerrordesc_np(-rc));
    if (job->result.status == 0)
        job->result.status = EXECD_STATUS_FAULT;
}

static void save(struct job *job, const struct changes *changes)
{
    struct list skipped = {0};
    const char *failed = "";
    int rc = changes_save(changes, job->fds[SLOT_SAVE], &skipped, &failed);

    if (rc < 0)
        fail(job, "save ", failed, rc);
    if (skipped.count > MOST_NAMED) {
        skipped.items[MOST_NAMED] = "and more";
        skipped.items[MOST_NAMED + 1] = NULL;
    }
    if (skipped.count)
        report_note(job, "not saved, since programs on the host would obey them: %s",
                    texts_join(job->arena, list_texts(&skipped), ", "));
}

void ephemeral_collect(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct changes changes = {job->arena, job->layer.fds[LAYER_FILES], .count = 0};

    if (!job->layer.views || job->fault.code)
        return;
    watchdog_set(keeper, clock_after_ms(COLLECT_PATIENCE_MS));
    int rc = changes_find(&changes, keeper->setup->policy->workdir, job->layer.places);
    if (rc < 0)
        fail(job, "list all of the job's changes", "", rc);
    size_t count = MIN(changes.count, EXECD_MAX_CHANGES);
    const struct execd_change **listed = arena_array(job->arena, count + 1, sizeof(void *));
    for (size_t i = 0; listed && i < count; i++)
        listed[i] = &changes.items[i].listed;
    job->result.changes = listed;
    job->result.change_count = changes.count;
    if (job->spec.options.save_changes)
        save(job, &changes);
    if (job->spec.options.preview && rc == 0)
        history_keep_preview(keeper, &changes);
}

void ephemeral_end(struct keeper *keeper)
{
    struct job_layer *layer = &keeper->job.layer;
    struct message reply;

    if (!layer->views)
        return;
    int left = layer_switch(keeper->setup->sandbox, layer->left_ipc_fd, false);
    if (views_ask(keeper, WIRE_CLOSE_LAYER, 0, keeper->job.arena, &reply, NULL) < 0 || left < 0)
        keeper->retiring = true;
    io_close_all((int[]){left, layer->left_ipc_fd}, 2);
    for (size_t i = 0; i < keeper->setup->policy->grants_count; i++)
        io_close_all(
            (int[]){layer->views[i].mount_fd, layer->views[i].net_fd, layer->views[i].ruleset_fd},
            3);
    io_close_all(layer->fds, LAYER_SLOTS);
    free(layer->views);
    layer->views = NULL;
}
