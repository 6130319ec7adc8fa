#include "keeper/explain.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "keeper/report.h"
#include "policy/list.h"
#include "policy/obstacles.h"
#include "workdir/pid_files.h"
#include "workdir/workdir.h"

enum {
    MAX_VARIABLES = 8,
    MAX_COMMANDS = 16, /* the last that failed */
    SEARCH_MS = 2000,
    ANSWER_BYTES = 64 * 1024, /* what a pipe holds */
};

static void explain_variables(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    size_t length, count = 0;
    const char *clues = clues_copy(&keeper->progress->clues, job->arena, &length);

    for (size_t at = 0; at < length && count < MAX_VARIABLES; at += strlen(clues + at) + 1) {
        const char *name = clues + at + 1;
        const char *why =
            clues[at] == CLUE_VARIABLE ? texts_value(keeper->setup->policy->withheld, name) : NULL;

        if (!why)
            continue;
        const char *reason =
            *why ? text_printf(job->arena, "$%s is withheld by environment.deny_vars", name)
                 : text_printf(job->arena,
                               "$%s is withheld from the sandbox; pass it with %s--env %s", name,
                               text_or_empty(keeper->setup->policy->grant_command), name);
        if (report_denial(job, "variable", name, reason))
            report_note(job, "%s", reason);
        count++;
    }
}

/* The `index`th of the stages that are kept, if it failed by itself. */
static const struct progress_stage *failed_stage(struct progress *progress, size_t index)
{
    const struct progress_stage *stage =
        progress_stage(progress, progress_kept_id(progress->stage_count, index));

    return stage && stage->status && !stage->signal ? stage : NULL;
}

/* ---- The searcher ---- */

/* The server's own message would have the user delete the file. */
static void search_pid_files(const struct keeper *keeper, const char *const *argv,
                             struct obstacles *obstacles)
{
    const char *live = workdir_live_pid_files(keeper->setup->workdir);

    for (const char *const *path = text_split(obstacles->arena, live, "\n"); *path; path++) {
        const char *reason = text_printf(obstacles->arena,
                                         "%s is not stale: its server runs outside this sandbox; "
                                         "stop it there, or reach it with --connect-port",
                                         *path);

        if (pid_file_concerns(*path, argv))
            obstacles_add(obstacles, (struct obstacle){*path, true, reason});
    }
}

static void search_stage(const struct keeper *keeper, const char *cwd,
                         const struct progress_stage *shared, struct obstacles *obstacles)
{
    const struct progress *progress = keeper->progress;
    struct progress_stage stage = *shared;
    size_t length = MIN(stage.argv_length, PROGRESS_ARGV_BYTES);
    const char *words =
        arena_copy(obstacles->arena, progress->words[shared - progress->stages], length);
    struct list argv = {0};

    for (size_t at = 0; words && at < length; at += strlen(words + at) + 1)
        list_add(obstacles->arena, &argv, words + at);
    const char *directories = clues_copy(&progress->directories, obstacles->arena, &length);
    obstacles->directory = !stage.directory           ? cwd
                           : stage.directory < length ? directories + stage.directory
                                                      : NULL;
    if (stage.grants >= obstacles->policy->grants_count)
        return;
    obstacles->grants = &obstacles->policy->grants[stage.grants];
    if (obstacles_in_key_command(obstacles, list_texts(&argv), stage.status))
        return;
    search_pid_files(keeper, list_texts(&argv), obstacles);
    obstacles_in_git(obstacles, list_texts(&argv), stage.status);
    obstacles_in_command(obstacles, list_texts(&argv));
}

static void search_line(const struct keeper *keeper, const char *cwd, struct obstacles *obstacles)
{
    size_t length, searched = 0;
    const char *clues = clues_copy(&keeper->progress->clues, obstacles->arena, &length);

    for (size_t at = 0; at < length; at += strlen(clues + at) + 1) {
        if (clues[at] == CLUE_READ || clues[at] == CLUE_WRITE)
            obstacles_in_path(obstacles, clues + at + 1, clues[at] == CLUE_WRITE);
    }
    for (size_t i = progress_kept_count(keeper->progress); i-- && searched < MAX_COMMANDS;) {
        const struct progress_stage *stage = failed_stage(keeper->progress, i);

        if (stage)
            search_stage(keeper, cwd, stage, obstacles);
        searched += stage != NULL;
    }
}

static _Noreturn void search(const struct keeper *keeper, const char *cwd, int answer_fd)
{
    const struct policy *policy = keeper->setup->policy;
    struct obstacles obstacles = {&(struct arena){0}, policy,
                                  .grants = &policy->grants[POLICY_FLOOR]};
    struct buffer answer = {0};

    if (keeper->job.fault.code)
        obstacles_in_path(&obstacles, cwd, false);
    else
        search_line(keeper, cwd, &obstacles);
    for (size_t i = 0; i < obstacles.count; i++) {
        pack_number(&answer, obstacles.found[i].write);
        pack_string(&answer, obstacles.found[i].path);
        pack_string(&answer, obstacles.found[i].reason);
    }
    _exit(answer.failed || obstacles.arena->failed ||
          io_write_all(answer_fd, answer.data, answer.length) < 0);
}

/* ---- The keeper ---- */

/* A child does the searching, since a path may lead to a server that never answers. */
static void ask_searcher(struct keeper *keeper, struct buffer *answer)
{
    char cwd[PATH_MAX]; /* a fork does not get the job's arena */
    int ends[2];

    snprintf(cwd, sizeof(cwd), "%s", keeper->job.spec.options.cwd);
    if (io_pipe(ends) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        search(keeper, cwd, ends[1]);
    io_close(&ends[1]);
    if (pid > 0) {
        io_wait(ends[0], 0, MIN(clock_after_ms(SEARCH_MS), keeper->job.deadline_us));
        kill(pid, SIGKILL);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
        buffer_read_fd(answer, ends[0], ANSWER_BYTES);
    }
    io_close(&ends[0]);
}

static void explain_paths(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    struct buffer answer = {.arena = job->arena};

    ask_searcher(keeper, &answer);
    for (struct unpack in = {answer.data, answer.length, false}; in.left && !in.failed;) {
        const char *kind = unpack_number(&in) ? "write" : "read";
        const char *path = unpack_string(&in), *reason = unpack_string(&in);

        if (!in.failed && job->fault.code)
            error_set(&job->fault, EACCES, "cannot enter the directory: %s", reason);
        else if (!in.failed && report_denial(job, *path == '/' ? kind : "command", path, reason))
            report_note(job, "%s", reason);
    }
}

static bool may_lack_a_path(struct keeper *keeper)
{
    const struct job *job = &keeper->job;
    bool failed = keeper->progress->clues.used;

    if (job->fault.code)
        return keeper->progress->failed && (job->fault.code == ENOENT || job->fault.code == EACCES);
    if (!job->result.status || job->outcome_fixed)
        return false;
    for (size_t i = 0; !failed && i < progress_kept_count(keeper->progress); i++)
        failed = failed_stage(keeper->progress, i);
    return failed;
}

void explain_job(struct keeper *keeper)
{
    if (keeper->setup->policy->isolation == POLICY_UNCONFINED || keeper->job.was_kept)
        return;
    explain_variables(keeper);
    if (may_lack_a_path(keeper))
        explain_paths(keeper);
}
