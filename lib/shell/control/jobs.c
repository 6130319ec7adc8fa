/* jobs, wait, disown, fg and bg. */
#include <unistd.h>

#include "shell/control/control.h"

enum {
    STATUS_UNKNOWN = 127
};

static struct background *first_job(const struct shell *sh)
{
    return sh->jobs ? sh->jobs->first : NULL;
}

static struct background *current_job(const struct shell *sh)
{
    return sh->jobs ? background_listed_from(sh, sh->jobs->last) : NULL;
}

static bool is_named(const struct background *job, const char *name)
{
    int64_t number;

    if (number_is_plain(slice_of(name), &number))
        return number == job->number;
    return *name == '?' ? strstr(job->text, name + 1) != NULL
                        : strncmp(job->text, name, strlen(name)) == 0;
}

/* The latest job, from this one back, that has the name. */
static struct background *named_from(const struct shell *sh, struct background *job,
                                     const char *name)
{
    while ((job = background_listed_from(sh, job)) && !is_named(job, name))
        job = job->previous;
    return job;
}

struct background *jobs_named(struct shell *sh, const struct call *call, const char *specification)
{
    const char *name = specification + (*specification == '%');
    struct background *job = current_job(sh);

    if (job && strcmp(name, "-") == 0 && background_listed_from(sh, job->previous))
        return background_listed_from(sh, job->previous);
    if (*name && (name[1] || !strchr("%+-", *name)) && (job = named_from(sh, job, name)) &&
        named_from(sh, job->previous, name)) {
        builtin_fail(sh, call, 0, "%s: ambiguous job spec", specification);
        return NULL;
    }
    if (!job)
        builtin_fail(sh, call, 0, "%s: no such job", specification);
    return job;
}

/* By %... or by a pid. NULL after a message, with `*status` set. */
static struct background *find_target(struct shell *sh, const struct call *call, const char *text,
                                      int *status)
{
    int64_t pid;

    *status = STATUS_UNKNOWN;
    if (*text == '%')
        return jobs_named(sh, call, text);
    if (!syntax_is_digit(*text) || !number_parse(text, &pid)) {
        *status = builtin_fail(sh, call, 1, "`%s': not a pid or valid job spec", text);
        return NULL;
    }
    for (struct background *job = sh->jobs ? sh->jobs->last : NULL; job; job = job->previous) {
        for (size_t i = 0; i < job->count; i++) {
            if (job->children[i].pid == pid)
                return job;
        }
    }
    builtin_fail(sh, call, 0, "pid %s is not a child of this shell", text);
    return NULL;
}

static void show_job(struct shell *sh, struct background *job, const struct switches *switches)
{
    const struct child *result = background_result(job);
    struct background *current = current_job(sh);
    bool running = background_is_running(job);

    bool stopped = background_stop_signal(job);
    if ((switch_on(switches, 's') && !stopped) || (switch_on(switches, 'n') && running) ||
        (switch_on(switches, 'r') && (stopped || !running)))
        return;
    if (switch_on(switches, 'p')) {
        buffer_printf(&sh->out, "%d\n", job->children[0].pid);
        return;
    }
    const char *state =
        stopped          ? "Stopped"
        : running        ? "Running"
        : result->signal ? strsignal(result->signal)
        : result->status
            ? memory_checked(arena_printf(&sh->scratch,
                                          shell_option(sh, OPTION_POSIX) ? "Done(%d)" : "Exit %d",
                                          result->status))
            : "Done";
    buffer_printf(&sh->out, "[%u]%c ", job->number,
                  job == current                                                    ? '+'
                  : current && job == background_listed_from(sh, current->previous) ? '-'
                                                                                    : ' ');
    if (switch_on(switches, 'l'))
        buffer_printf(&sh->out, "%5d", job->children[0].pid);
    buffer_printf(&sh->out, " %-24s%s%s\n", state, job->text, running && !stopped ? " &" : "");
    /* Its end has been told, but `wait` may still ask for it by pid. */
    if (!running && !sh->subshell)
        job->number = 0;
}

/* -x: runs the command, with a pid in the place of each job's name. */
static int run_with_pids(struct shell *sh, const struct call *call, const struct switches *switches)
{
    char **argv = memory_checked(arena_array(&sh->scratch, switches->count + 1, sizeof(char *)));

    for (size_t i = 0; i < switches->count; i++) {
        const struct background *job =
            *(argv[i] = switches->operands[i]) == '%' ? jobs_named(sh, call, argv[i]) : NULL;

        if (job)
            argv[i] = memory_checked(arena_printf(&sh->scratch, "%d", job->children->pid));
    }
    if (!switches->count || !shell_has_stack(sh))
        return 0;
    eval_words(sh, &(struct call){argv, switches->count, NULL}, 0, sh->state.eval_flags);
    return sh->state.status;
}

int builtin_jobs(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int status = 0;

    if (!builtin_options(sh, call, "lnprsx", &switches))
        return BUILTIN_USAGE;
    if (switch_on(&switches, 'x'))
        return run_with_pids(sh, call, &switches);
    children_reap(sh);
    for (struct background *job = first_job(sh); job && !switches.count; job = job->next) {
        if (background_is_listed(sh, job))
            show_job(sh, job, &switches);
    }
    for (char **name = switches.operands; *name; name++) {
        struct background *job = jobs_named(sh, call, *name);

        if (job)
            show_job(sh, job, &switches);
        status |= !job;
    }
    /* bash has then waited for the subshell, which here may need no process. */
    sh->waits += sh->subshell != NULL;
    return status;
}

/* What `wait` waits for: one of `targets`, or with none, any job. */
struct awaited {
    struct background **targets;
    size_t count;
    bool to_end; /* and not only until it stops */
};

static struct background *find_ended(const struct shell *sh, struct awaited awaited, bool *any)
{
    *any = awaited.count;
    for (size_t i = 0; i < awaited.count; i++) {
        if (!background_is_running(awaited.targets[i]) ||
            (!awaited.to_end && background_stop_signal(awaited.targets[i])))
            return awaited.targets[i];
    }
    for (struct background *job = first_job(sh); job && !awaited.count; job = job->next) {
        *any |= job->number != 0;
        if (job->number && !background_is_running(job))
            return job;
    }
    return NULL;
}

/* Returns the job that has ended, or NULL if there is none or a signal with a trap came first. */
static struct background *await(struct shell *sh, struct awaited awaited, int *status)
{
    struct background *job;
    sigset_t all, saved;
    bool any;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &saved);
    while (!(job = find_ended(sh, awaited, &any)) && any && !traps_arrived(sh)) {
        if (!children_reap(sh))
            sigsuspend(&saved);
    }
    *status = job   ? background_result(job)->status
              : any ? EXECD_STATUS_SIGNAL + traps_arrived(sh)
                    : STATUS_UNKNOWN;
    sigprocmask(SIG_SETMASK, &saved, NULL);
    if (job && background_is_running(job)) {
        *status = EXECD_STATUS_SIGNAL + background_stop_signal(job);
    } else if (job) {
        if (background_is_listed(sh, job) && background_result(job)->signal != SIGTERM)
            child_report(sh, background_result(job));
        job->number = 0;
        coprocess_forget(sh);
    }
    return job;
}

static int wait_for_all(struct shell *sh)
{
    int status;

    for (struct background *job = first_job(sh), *next; job; job = next) {
        /* Of the process substitutions, as in bash, only the one that $! names. */
        bool awaited = job->text || job->children[0].pid == sh->background_pid;

        if (awaited && !await(sh, (struct awaited){&job, 1, false}, &status))
            return status;
        next = job->next;
        if (!background_stop_signal(job))
            background_remove(sh, job);
    }
    return 0;
}

static struct background *wait_for_some(struct shell *sh, const struct call *call,
                                        const struct switches *switches, int *status)
{
    struct awaited awaited = {memory_take(&sh->scratch, switches->count * sizeof(void *)), 0, true};
    bool first_only = switch_on(switches, 'n');
    struct background *job = NULL;

    for (char **name = switches->operands; *name; name++) {
        if (!(job = find_target(sh, call, *name, status)))
            continue;
        if (!first_only) {
            if (!await(sh, (struct awaited){&job, 1, switch_on(switches, 'f')}, status))
                return NULL;
        } else if (job->number || !job->text) {
            awaited.targets[awaited.count++] = job;
        } else {
            /* Its end has been told, and must not stand in for that of another. */
            *status = builtin_fail(sh, call, STATUS_UNKNOWN, "%s: no such job", *name);
        }
    }
    if (!first_only)
        return job;
    return awaited.count || !switches->count ? await(sh, awaited, status) : NULL;
}

/* A subshell has no jobs but its own. False if a flow has started. */
static bool own_jobs(struct shell *sh)
{
    if (!subshell_fork(sh))
        return false;
    if (sh->jobs && sh->jobs->inherited)
        background_free_all(sh);
    return true;
}

int builtin_wait(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct place place;
    int status = 0;

    if (!builtin_options(sh, call, "p:fn", &switches))
        return BUILTIN_USAGE;
    const char *name = switches.values[0];
    if (!own_jobs(sh) || (name && !(place_parse(sh, name, &place) && place_unset(sh, &place))))
        return 1;
    if (!switches.count && !switch_on(&switches, 'n'))
        return wait_for_all(sh);
    const struct background *job = wait_for_some(sh, call, &switches, &status);
    if (job && name && place_parse(sh, name, &place))
        place_set_number(sh, &place, job->children[job->count - 1].pid);
    return status;
}

/* Continues the job that `fg` or `bg` names, and returns it; or NULL after a message. */
static struct background *resume(struct shell *sh, const struct call *call, const char *name)
{
    if (!sh->state.monitoring) {
        builtin_fail(sh, call, 1, "no job control");
        return NULL;
    }
    struct background *job = own_jobs(sh) ? jobs_named(sh, call, name ? name : "%%") : NULL;
    if (job && !job->children->group) {
        builtin_fail(sh, call, 1, "job %u started without job control", job->number);
        return NULL;
    }
    children_reap(sh);
    return job;
}

int builtin_fg(struct shell *sh, const struct call *call)
{
    struct background *job = resume(sh, call, *builtin_operands(call));

    if (!job)
        return 1;
    buffer_printf(&sh->out, "%s\n", job->text);
    shell_flush(sh);
    monitor_pass_terminal(getpgrp(), job->children->group);
    background_signal(job, SIGCONT);
    for (size_t i = job->count; i-- > 0;)
        child_wait(sh, &job->children[i]);
    job->number = 0;
    child_report(sh, background_result(job));
    return background_result(job)->status;
}

int builtin_bg(struct shell *sh, const struct call *call)
{
    char **name = builtin_operands(call);
    int status = 0;

    do {
        struct background *job = resume(sh, call, *name);

        if (job && background_stop_signal(job)) {
            buffer_printf(&sh->out, "[%u]%s %s &\n", job->number,
                          job == current_job(sh) && !shell_option(sh, OPTION_POSIX) ? "+" : "",
                          job->text);
            background_signal(job, SIGCONT);
        } else if (job) {
            builtin_fail(sh, call, 0, "job %u already in background", job->number);
        }
        status |= !job;
    } while (*name && *++name && !sh->flow);
    return status;
}

int builtin_disown(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int status = 0, ignored;

    if (!builtin_options(sh, call, "ahr", &switches))
        return BUILTIN_USAGE;
    if (!own_jobs(sh))
        return 1;
    bool running = switch_on(&switches, 'r'), kept = switch_on(&switches, 'h');
    bool all = !switches.count && (running || switch_on(&switches, 'a'));
    for (struct background *job = first_job(sh), *next; job && all && !kept; job = next) {
        next = job->next;
        if (!running || background_is_running(job))
            background_remove(sh, job);
    }
    for (size_t i = 0; i < MAX(switches.count, !all); i++) {
        struct background *job =
            find_target(sh, call, switches.count ? switches.operands[i] : "%%", &ignored);

        if (job && !kept)
            background_remove(sh, job);
        status |= !job;
    }
    return status;
}
