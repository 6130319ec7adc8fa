/* The list of what the shell has started without waiting for it. */
#include "shell/eval/process.h"

enum {
    KEPT_ENDED = 8192 /* statuses that `wait` can still ask for */
};

bool background_is_running(const struct background *job)
{
    for (size_t i = 0; i < job->count; i++) {
        if (job->children[i].running)
            return true;
    }
    return false;
}

int background_stop_signal(const struct background *job)
{
    int number = 0;

    for (size_t i = 0; i < job->count; i++) {
        if (job->children[i].running && !(number = job->children[i].stop_signal))
            break;
    }
    return number;
}

void background_signal(struct background *job, int number)
{
    pid_t group = job->children->group;

    if (group && background_is_running(job))
        kill(-group, number);
    for (struct child *child = job->children; child < job->children + job->count; child++) {
        if (child->running && !group)
            kill(child->pid, number);
        if (number == SIGCONT || number == SIGKILL)
            child->stop_signal = 0;
    }
}

const struct child *background_result(const struct background *job)
{
    for (size_t i = job->count; job->pipefail && i-- > 0;) {
        if (job->children[i].status)
            return &job->children[i];
    }
    return &job->children[job->count - 1];
}

void background_remove(struct shell *sh, struct background *job)
{
    struct jobs *jobs = sh->jobs;

    *(job->previous ? &job->previous->next : &jobs->first) = job->next;
    *(job->next ? &job->next->previous : &jobs->last) = job->previous;
    jobs->count--;
    if (sh->coprocess.job == job)
        sh->coprocess.job = NULL;
    for (size_t i = 0; i < job->count && !jobs->inherited; i++)
        child_forget(&job->children[i]);
    free(job->text);
    free(job);
}

void background_free_all(struct shell *sh)
{
    for (struct background *job = sh->jobs ? sh->jobs->first : NULL, *next; job; job = next) {
        next = job->next;
        background_remove(sh, job);
    }
    free(sh->jobs);
    sh->jobs = NULL;
}

struct background *background_create(struct shell *sh, size_t count)
{
    struct background *job = memory_checked(calloc(1, sizeof(*job) + count * sizeof(struct child)));

    traps_watch_children(sh);
    job->count = count;
    job->pipefail = shell_option(sh, OPTION_PIPEFAIL);
    return job;
}

static void prune(struct shell *sh)
{
    struct jobs *jobs = sh->jobs;

    for (struct background *job = jobs->first, *next; job && jobs->count > KEPT_ENDED; job = next) {
        next = job->next;
        if (!background_is_running(job))
            background_remove(sh, job);
    }
    jobs->prune_at = jobs->count + KEPT_ENDED;
}

/* Once bash has waited for a command in the foreground, it no longer lists the jobs that had ended;
 * in a script, only those that a signal ended. `kill %1` and loops that poll `jobs` depend on it.
 */
static bool has_lapsed(const struct shell *sh, const struct background *job)
{
    for (size_t i = 0; i < job->count; i++) {
        if (job->children[i].running || job->children[i].waits == sh->waits)
            return false;
    }
    return !sh->script || background_result(job)->signal;
}

bool background_is_listed(const struct shell *sh, const struct background *job)
{
    return job->number && !has_lapsed(sh, job);
}

struct background *background_listed_from(const struct shell *sh, struct background *job)
{
    while (job && !background_is_listed(sh, job))
        job = job->previous;
    return job;
}

static unsigned next_number(const struct shell *sh)
{
    const struct background *job = background_listed_from(sh, sh->jobs->last);

    return job ? job->number + 1 : 1;
}

void background_add(struct shell *sh, struct background *job, const struct node *node)
{
    struct buffer text = {0};

    if (sh->jobs && sh->jobs->inherited)
        background_free_all(sh);
    if (!sh->jobs)
        sh->jobs = memory_checked(calloc(1, sizeof(*sh->jobs)));
    struct jobs *jobs = sh->jobs;
    if (jobs->count >= jobs->prune_at)
        prune(sh);
    if (node) {
        print_whole(&text, node);
        job->text = memory_checked(buffer_take(&text));
        job->number = next_number(sh);
    }
    job->previous = jobs->last;
    *(jobs->last ? &jobs->last->next : &jobs->first) = job;
    jobs->last = job;
    jobs->count++;
    for (size_t i = 0; i < job->count; i++) {
        if (job->children[i].running)
            link_background(sh->link, job->children[i].pid, !node);
    }
    sh->background_pid = job->children[job->count - 1].pid;
}
