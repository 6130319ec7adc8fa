/* `changes`, `undo`, `redo` and `apply`. */
#include <ctype.h>
#include <execd/history.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/agent.h"
#include "cli/history.h"
#include "explain/explain.h"
#include "policy/handle.h"
#include "policy/path.h"
#include "wire/result.h"
#include "workdir/undo/store.h"

enum {
    LEFT_ALONE = 1, /* the exit status */
    PROGRESS_MS = 200,
    FOREGROUND_MS = 10000, /* of a first snapshot, in a sandbox that lasts */
};

static const char help[] =
    "Usage: agent-sandbox changes [ID]              what the last recorded job changed\n"
    "       agent-sandbox undo [ID] [PATH...]       put back what that job changed\n"
    "       agent-sandbox redo [ID] [PATH...]       reverse the last undo\n"
    "       agent-sandbox apply [ID] [PATH...]      make the last `exec --preview` real\n"
    "A file that has changed since is left alone and named, and the status is then 1. What is\n"
    "replaced is saved first. Write ./7 for a file whose name is a number.\n";

/* An option's first letter is its code. */
static const char *const options_help[] = {
    "diff                 show the contents too",
    "list                 list the jobs in the history",
    "since ID             that job and all later ones",
    "force                replace a file that has changed since",
    "json                 print JSON",
};

struct arguments {
    struct explain explain;
    struct execd_history_request request;
    bool diff, list;
};

static int read_operands(struct arguments *arguments, char **words)
{
    struct execd_history_request *request = &arguments->request;
    struct arena *arena = &arguments->explain.sandbox.arena;
    struct list paths = {0};

    if (*words && !request->id && **words && !(*words)[strspn(*words, "0123456789")] &&
        !cli_number("an ID", *words++, 1, INT64_MAX, &request->id))
        return EXECD_STATUS_FAULT;
    char *here = *words ? getcwd(NULL, 0) : NULL;
    for (; *words; words++) {
        /* Its last name may be a link's, and its directory may be gone. */
        const char *path = path_simplify(arena, path_join(arena, text_or_empty(here), *words));
        const char *parent = path_resolve(arena, path_parent(arena, path), NULL);

        list_add(arena, &paths,
                 !**words                          ? ""
                 : here && path_within(path, here) ? path
                 : parent                          ? path_join(arena, parent, path_name(path))
                                                   : path);
    }
    free(here);
    request->paths = paths.items;
    return arena->failed ? cli_fail("out of memory") : EXPLAIN_GO_ON;
}

/* `own` has the letters of the options that this command takes. */
static int read_arguments(struct arguments *arguments, const char *own, int argc, char **argv)
{
    static const struct option options[] = {
        {"diff", no_argument, NULL, 'd'},
        {"list", no_argument, NULL, 'l'},
        {"force", no_argument, NULL, 'f'},
        {"since", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        CLI_SANDBOX_OPTIONS,
        {0},
    };
    struct execd_history_request *request = &arguments->request;
    int status = 0, index = 0;

    arguments->explain.sandbox.options.size = sizeof(arguments->explain.sandbox.options);
    for (int code; status == 0 && (code = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        if (code == 'h') {
            puts(help);
            for (size_t i = 0; i < COUNT_OF(options_help); i++) {
                if (strchr(own, *options_help[i]))
                    printf("  --%s\n", options_help[i]);
            }
            printf("\n%s", cli_sandbox_help);
            return 0;
        }
        if (code >= CLI_PROFILE || !isalpha(code))
            status = cli_sandbox_option(&arguments->explain.sandbox, code, argv);
        else if (!strchr(own, code))
            status = cli_fail("%s does not take --%s", argv[0], options[index].name);
        else if (code == 's' && !cli_number("--since", optarg, 1, INT64_MAX, &request->id))
            status = EXECD_STATUS_FAULT;
        arguments->diff |= code == 'd';
        arguments->list |= code == 'l';
        request->flags |= code == 'f' ? EXECD_HISTORY_FORCE : 0;
        request->action = code == 's' ? EXECD_HISTORY_UNDO_SINCE : request->action;
        if (code == 'j')
            arguments->explain.format = EXECD_FORMAT_JSON;
    }
    return status ? status : read_operands(arguments, argv + optind);
}

/* The daemon's policy, if one serves the current directory; else that of the nearest history. */
static int load_policy(struct explain *explain)
{
    struct execd_sandbox *daemon = NULL;
    char *here = getcwd(NULL, 0);

    if (here && !explain->sandbox.given && cli_daemon_socket() &&
        execd_sandbox_connect(cli_daemon_socket(), &daemon, NULL) == 0)
        agent_daemon_policy(daemon, &explain->policy, NULL);
    const char *workdir = explain->policy ? execd_policy_workdir(explain->policy) : NULL;
    bool serves = here && workdir && path_within(here, workdir);
    execd_sandbox_close(daemon);
    free(here);
    if (serves)
        return EXPLAIN_GO_ON;
    execd_policy_free(explain->policy);
    explain->policy = NULL;
    struct execd_sandbox_options options = explain->sandbox.options;
    int status = explain_load_from(explain, &options);
    if (status != EXPLAIN_GO_ON || options.workdir)
        return status;
    options.workdir = undo_store_elsewhere(&explain->sandbox.arena, explain->policy->policy);
    if (!options.workdir)
        return status;
    execd_policy_free(explain->policy);
    explain->policy = NULL;
    return explain_load_from(explain, &options);
}

static int print(const struct arguments *arguments, const struct execd_history_entry *entry)
{
    struct buffer text = {0};

    if (arguments->explain.format == EXECD_FORMAT_JSON) {
        fields_append_json(&text, arguments->list ? history_list_json(entry)
                                                  : history_entry_json(entry, SIZE_MAX));
        buffer_append_byte(&text, '\n');
    } else if (arguments->list) {
        history_append_list(&text, entry);
    } else {
        history_append_entry(&text, entry, SIZE_MAX);
    }
    fputs(buffer_string(&text), stdout);
    int status = text.failed ? cli_fail("out of memory") : 0;
    buffer_free(&text);
    return status;
}

int cli_changes(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct execd_history_entry *entry = NULL;
    struct execd_error error;
    int status = read_arguments(&arguments, "dlj", argc, argv);

    if (status == EXPLAIN_GO_ON && arguments.request.paths)
        status = cli_fail("changes takes a job's number, from `agent-sandbox changes --list`");
    if (status == EXPLAIN_GO_ON && arguments.list && (arguments.diff || arguments.request.id))
        status = cli_fail("--list takes no ID and no --diff");
    if (status == EXPLAIN_GO_ON && (status = load_policy(&arguments.explain)) == EXPLAIN_GO_ON) {
        const struct execd_policy *policy = arguments.explain.policy;
        int rc = arguments.list ? execd_history_list(policy, &entry, &error)
                                : execd_history_show(policy, arguments.request.id, arguments.diff,
                                                     &entry, &error);

        status = rc < 0 ? cli_fail("%s", error.message) : print(&arguments, entry);
    }
    execd_history_free(entry);
    return explain_finish(&arguments.explain, status);
}

static int restore(enum execd_history_action action, const char *own, int argc, char **argv)
{
    struct arguments arguments = {.request = {sizeof(arguments.request), .action = action}};
    struct execd_history_entry *done = NULL;
    struct execd_error error;
    int status = read_arguments(&arguments, own, argc, argv);

    if (status == EXPLAIN_GO_ON && (status = load_policy(&arguments.explain)) == EXPLAIN_GO_ON)
        status =
            execd_history_restore(arguments.explain.policy, &arguments.request, &done, &error) < 0
                ? cli_fail("%s", error.message)
                : print(&arguments, done);
    if (status == 0 && done && history_has_conflict(done)) {
        fflush(stdout);
        cli_fail("some files were left alone%s",
                 arguments.request.flags
                     ? ""
                     : "; --force replaces those that have changed, and saves them first");
        status = LEFT_ALONE;
    }
    execd_history_free(done);
    return explain_finish(&arguments.explain, status);
}

int cli_undo(int argc, char **argv)
{
    return restore(EXECD_HISTORY_UNDO, "fsj", argc, argv);
}

int cli_redo(int argc, char **argv)
{
    return restore(EXECD_HISTORY_REDO, "fj", argc, argv);
}

int cli_apply(int argc, char **argv)
{
    return restore(EXECD_HISTORY_APPLY, "fj", argc, argv);
}

struct progress {
    uint64_t next_us, ends_us;
    bool shown, stopped;
};

static bool show_progress(void *context, uint64_t files, uint64_t bytes)
{
    struct progress *progress = context;

    if (clock_now_us() < progress->next_us)
        return true;
    fprintf(stderr, "\ragent-sandbox: first snapshot for undo: %" PRIu64 " files, %" PRIu64 " MiB",
            files, bytes >> 20);
    progress->next_us = clock_after_ms(PROGRESS_MS);
    progress->shown = true;
    progress->stopped = clock_now_us() >= progress->ends_us;
    return !progress->stopped;
}

void cli_history_prepare(const struct execd_sandbox_options *options)
{
    struct progress progress = {clock_after_ms(PROGRESS_MS),
                                options->single_job ? CLOCK_NEVER : clock_after_ms(FOREGROUND_MS),
                                false, false};
    struct execd_policy *policy;

    /* A failure is met again by the sandbox, which reports it. */
    if (!options->history || !isatty(STDERR_FILENO) ||
        execd_policy_load(options, &policy, NULL) < 0)
        return;
    if (policy->policy->history)
        execd_history_prepare(policy, show_progress, &progress, NULL);
    execd_policy_free(policy);
    if (progress.shown)
        fputs(progress.stopped ? "; it goes on in the background\n" : "\r\033[K", stderr);
}

void cli_history_print_preview(const struct execd_result *result)
{
    enum {
        MOST_SHOWN = 50
    };
    struct buffer text = {0};
    size_t shown = 0;

    for (; shown < MOST_SHOWN && result->changes[shown]; shown++) {
        buffer_printf(&text, "%-8s ", result_change_names[result->changes[shown]->change]);
        history_append_visibly(&text, result->changes[shown]->path, SIZE_MAX);
        buffer_append_byte(&text, '\n');
    }
    if (shown < result->change_count)
        buffer_printf(&text, "and %" PRIu64 " more\n", result->change_count - shown);
    if (result->history_id)
        buffer_printf(&text,
                      "agent-sandbox: this was a preview; `agent-sandbox apply %" PRIu64
                      "` makes it real\n",
                      result->history_id);
    fputs(result->change_count ? buffer_string(&text)
                               : "agent-sandbox: this preview changes nothing\n",
          stderr);
    buffer_free(&text);
}
