/* A shell's beginning and end. */
#include "shell/run.h"

#include <execd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "policy/list.h"
#include "shell/eval/process.h"
#include "shell/invocation.h"
#include "shell/state/ruler.h"
#include "shell/state/session.h"

enum {
    UNMEASURED_STACK_BYTES = 32 << 10,
    MAX_LEVEL = 999,
};

static void export(struct shell *sh, const char *name, const char *value)
{
    struct variable *variable = variable_named(sh, name);

    variable->flags |= VARIABLE_DECLARED | VARIABLE_EXPORTED;
    if (value)
        variable_store(sh, variable, slice_of(value), false);
    variable_changed(sh, variable);
}

struct shell *shell_create(struct link *link, const char *const *envp)
{
    struct shell *sh = calloc(1, sizeof(*sh));

    if (!sh)
        return NULL;
    sh->link = link;
    sh->symbols_end = &sh->symbols;
    sh->name = SHELL_PROGRAM_NAME;
    sh->path_epoch = 1;
    sh->stack_top = (uintptr_t)__builtin_frame_address(0);
    sh->stack_floor = sh->stack_top - UNMEASURED_STACK_BYTES;
    memory_take(&sh->scratch, 1); /* so that no command has to give its block back */
    options_reset(sh);
    descriptor_hide(sh, link_descriptor(link));
    sh->last_argument = symbol_intern(sh, slice_of("_"));
    environment_import(sh, envp);
    export(sh, "OLDPWD", NULL);
    return sh;
}

void shell_inherit_signals(struct shell *sh)
{
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sh->traps.ignored |= (uint64_t)1 << (number - 1);
    }
    /* Or no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
}

/* Whether an absolute path can be $PWD, which has no component that is empty, `.` or `..`. */
static bool is_tidy(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        size_t length = strcspn(slash + 1, "/");

        if (length <= 2 && strspn(slash + 1, ".") == length)
            return false;
    }
    return true;
}

/* As in bash, a PWD from the environment keeps its links if it names the current directory. */
static const char *spelling_of(struct shell *sh, const char *directory)
{
    const char *given = variable_get(sh, "PWD");
    struct stat named, here;

    return given && *given == '/' && strcmp(given, directory) != 0 && is_tidy(given) &&
                   stat(given, &named) == 0 && stat(".", &here) == 0 &&
                   named.st_dev == here.st_dev && named.st_ino == here.st_ino
               ? given
               : directory;
}

static void begin(struct shell *sh, const char *directory)
{
    const char *inherited = variable_get(sh, "SHLVL");
    char digits[NUMBER_BYTES];
    int64_t level;

    if (!inherited || !number_parse(inherited, &level) || level < 0 || level >= MAX_LEVEL)
        level = 0;
    export(sh, "SHLVL", number_format(digits, level + 1).data);
    directory = spelling_of(sh, directory);
    sh->directory = is_tidy(directory) ? NULL : getcwd(NULL, 0);
    if (!sh->directory)
        sh->directory = memory_duplicate(slice_of(directory));
    export(sh, "PWD", sh->directory);
    variable_store(sh, sh->last_argument->variable, slice_of(sh->name), false);
    sh->state.seconds_origin_us = (int64_t)clock_now_us();
    sh->state.line = 1;
    sh->state.lone_status = -1;
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;

    while (words && words[count])
        count++;
    return count;
}

static void finish(struct shell *sh)
{
    trap_run_exit(sh);
    traps_die(sh);
}

static void run_script(struct shell *sh, int fd, const char *path, const char *const *arguments)
{
    struct frame frame = {.name = "main", .source = path};
    struct buffer text = {0};

    if (source_read(sh, fd, path, &text)) {
        sh->state.arguments = (struct arguments){(char **)arguments, count_words(arguments), NULL};
        sh->script = true;
        sh->source = path;
        sh->frame = &frame;
        source_run(sh, memory_contents(&text), SOURCE_SCRIPT, EVAL_LAST);
        finish(sh);
        sh->frame = NULL;
    }
    buffer_free(&text);
}

static void run_line(struct shell *sh, struct slice line)
{
    if (line.length <= EXECD_MAX_LINE_BYTES) {
        source_run(sh, line, SOURCE_LINE, EVAL_LAST);
        return;
    }
    shell_error(sh, "the line is longer than the limit of %d MiB",
                (int)(EXECD_MAX_LINE_BYTES >> 20));
    shell_set_status(sh, EXECD_STATUS_SYNTAX);
    sh->syntax_error = true;
}

static void run_program(struct shell *sh, char **argv)
{
    struct program program = {.path = lookup_program(sh, argv[0], 0), .argv = argv};

    link_started(sh->link);
    shell_set_status(sh, program_exec(sh, &program));
}

struct shell_outcome shell_run(struct shell *sh, const struct shell_request *request)
{
    environment_import(sh, request->base_env);
    environment_import(sh, request->env);
    if (request->input == SHELL_SCRIPT)
        sh->name = request->text;
    if (request->arg0)
        sh->name = request->arg0;
    begin(sh, request->cwd);
    if (request->session && !session_restore(sh, request->session, request->env))
        return (struct shell_outcome){.status = EXECD_STATUS_CANNOT_RUN};
    if (request->arg0)
        sh->state.arguments =
            (struct arguments){(char **)request->words, count_words(request->words), NULL};
    if (!invocation_apply(sh, request->options))
        shell_set_status(sh, EXECD_STATUS_SYNTAX);
    else if (texts_have(request->options, INVOCATION_STDIN))
        source_run_stdin(sh);
    else if (request->input == SHELL_SCRIPT)
        run_script(sh, request->script_fd, request->text, request->words);
    else if (request->input == SHELL_LINE)
        run_line(sh, slice_of(request->text));
    else
        run_program(sh, (char **)request->words);
    finish(sh);
    session_save(sh, NULL);
    return (struct shell_outcome){
        .status = sh->state.status,
        .signal = sh->state.status == EXECD_STATUS_SIGNAL + sh->signal ? sh->signal : 0,
        .syntax_error = sh->syntax_error,
    };
}

_Noreturn void shell_exit(struct shell *sh)
{
    finish(sh);
    if (sh->giving_up)
        link_give_up(sh->link);
    _exit(sh->state.status);
}

_Noreturn void shell_become(struct shell *sh, int script_fd, const char *path, char **argv,
                            char **envp)
{
    descriptors_enter_child(sh, sh->redirections);
    traps_uncatch(sh);
    struct shell *fresh = memory_checked(shell_create(sh->link, (const char *const *)envp));

    fresh->forked = true;
    fresh->errors_diverted = descriptors_divert_errors(sh);
    fresh->name = path;
    fresh->stack_top = sh->stack_top;
    fresh->stack_floor = sh->stack_floor;
    fresh->recursion = sh->recursion;
    fresh->traps.ignored = sh->traps.ignored;
    begin(fresh, sh->directory);
    if (sh->traps.watching)
        traps_watch_children(fresh);
    if (shell_recurse(fresh))
        run_script(fresh, script_fd, path, (const char *const *)argv + 1);
    _exit(fresh->state.status);
}

void shell_destroy(struct shell *sh)
{
    struct buffer *buffers[] = {
        &sh->text,   &sh->quoted,           &sh->fields,       &sh->out,         &sh->journal,
        &sh->hidden, &sh->substitution_fds, &sh->command_text, &sh->spare_output};

    symbol_free_all(sh);
    unit_release(sh->spare_unit);
    background_free_all(sh);
    traps_free(sh);
    if (sh->reader)
        reader_free(sh);
    pattern_cache_free(sh->patterns);
    array_free(sh->directory_stack);
    array_free(sh->first_arguments);
    rulers_free(sh);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    arena_free(&sh->scratch);
    arena_free(&sh->environment_memory);
    free(sh->state.arguments.memory);
    free(sh->directory);
    free(sh);
}
