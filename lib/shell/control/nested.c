/* eval, source, exec, command and builtin: each runs other commands. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "shell/control/control.h"

static struct call rest_of(const struct call *call, char **operands)
{
    size_t skipped = (size_t)(operands - call->argv);

    return (struct call){operands, call->count - skipped,
                         call->arrays ? call->arrays + skipped : NULL};
}

static void seal_assignments(struct shell *sh)
{
    if (sh->scope && sh->scope->temporary)
        sh->scope->sealed = true;
}

int builtin_eval(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct buffer text = {0};

    if (!builtin_options(sh, call, "", &switches))
        return BUILTIN_USAGE;
    for (char **word = switches.operands; *word && text.length <= SHELL_MAX_SCRIPT_BYTES; word++) {
        buffer_append_string(&text, *word);
        if (word[1])
            buffer_append_byte(&text, ' ');
    }
    seal_assignments(sh);
    sh->state.trace_depth++;
    if (text.length > SHELL_MAX_SCRIPT_BYTES)
        shell_give_up(sh, 1, "eval: the text is larger than the limit of %d MiB for a script",
                      SHELL_MAX_SCRIPT_BYTES >> 20);
    else
        source_run(sh, memory_contents(&text), SOURCE_TEXT,
                   eval_inner_flags(sh, sh->state.eval_flags));
    sh->state.trace_depth--;
    buffer_free(&text);
    return sh->state.status;
}

static void run_file(struct shell *sh, const char *path, struct slice text,
                     const struct call *given)
{
    /* The name lasts as long as the functions that the file defines. */
    char *name = symbol_intern(sh, slice_of(path))->name;
    struct frame frame = {sh->frame, "source", name, sh->state.line, &name, 1};
    struct arguments arguments = sh->state.arguments;
    const char *source = sh->source;
    unsigned debugging = sh->state.hooks & ~traps_inherited_hooks(sh) & trap_hook_bit(TRAP_DEBUG);

    if (given->count) {
        sh->state.arguments = (struct arguments){given->argv, given->count, NULL};
        frame.arguments = shell_option(sh, OPTION_EXTDEBUG) ? given->argv : NULL;
        frame.argument_count = given->count;
    }
    seal_assignments(sh);
    sh->frame = &frame;
    sh->source = frame.source;
    sh->state.hooks &= ~debugging;
    sh->state.trace_depth++;
    source_run(sh, text, SOURCE_FILE, sh->state.eval_flags & ~(unsigned)EVAL_LAST);
    sh->state.trace_depth--;
    sh->state.hooks |= trap_command(sh, TRAP_DEBUG) ? debugging : 0;
    sh->state.line = frame.call_line;
    sh->source = source;
    sh->frame = frame.outer;
    /* Outside functions, what the file has given to `set` stays. */
    if (given->count) {
        bool stays = sh->state.arguments.memory && !scope_of_function(sh);

        free(stays ? arguments.memory : sh->state.arguments.memory);
        sh->state.arguments = stays ? sh->state.arguments : arguments;
    }
    trap_return(sh);
}

int builtin_source(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct buffer text = {0};

    if (!builtin_options(sh, call, "", &switches))
        return BUILTIN_USAGE;
    if (!switches.count)
        return builtin_fail(sh, call, BUILTIN_USAGE, "filename argument required");
    if (strchr(switches.operands[0], '/') && !shell_allows(sh, switches.operands[0]))
        return 1;
    const char *name = switches.operands[0], *search = lookup_path(sh, 0);
    bool searched = !strchr(name, '/') && shell_option(sh, OPTION_SOURCEPATH);
    const char *found = searched ? lookup_next(sh, &search, name, R_OK) : NULL;
    const char *path = found ? found : name;
    int fd = searched && !found && shell_option(sh, OPTION_POSIX) ? -ENOENT
                                                                  : redirect_open_path(sh, path);
    struct call given = rest_of(call, switches.operands + 1);

    if (fd < 0 && !sh->flow) {
        shell_error(sh, "%s: %s", name, strerror(-fd));
        sh->grave = true;
        return 1;
    }
    if (fd >= 0 && source_read(sh, fd, path, &text))
        run_file(sh, path, memory_contents(&text), &given);
    buffer_free(&text);
    return sh->state.status;
}

int builtin_exec(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, "a:cl", &switches))
        return BUILTIN_USAGE;
    if (!subshell_fork(sh))
        return 0;
    sh->keep_redirections = true;
    if (!switches.count)
        return 0;
    if (!shell_allows(sh, "exec"))
        return 1;
    struct program program = {.path = lookup_program(sh, switches.operands[0], 0),
                              .argv = switches.operands,
                              .bare = switch_on(&switches, 'c')};
    if (program.path) {
        /* A script then has a $0 that outlasts its own `cd`, as under bash. */
        program.path = directory_absolute(sh, program.path);
        program.argv[0] =
            memory_checked(arena_printf(&sh->scratch, "%s%s", switch_on(&switches, 'l') ? "-" : "",
                                        switches.values[0] ? switches.values[0] : program.argv[0]));
    }
    int status = program_exec(sh, &program);
    if (sh->forked || !shell_option(sh, OPTION_EXECFAIL))
        shell_unwind(sh, FLOW_EXIT, status);
    return status;
}

static int run_rest(struct shell *sh, const struct call *call, char **operands, unsigned lookup)
{
    struct call rest = rest_of(call, operands);

    if (!rest.count || !shell_has_stack(sh))
        return 0;
    eval_words(sh, &rest, lookup | LOOKUP_NO_FUNCTIONS, sh->state.eval_flags);
    return sh->state.status;
}

int builtin_command(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, "pvV", &switches))
        return BUILTIN_USAGE;
    unsigned lookup = switch_on(&switches, 'p') ? LOOKUP_STANDARD_PATH : 0;
    if (lookup && !shell_allows(sh, "command -p"))
        return 1;
    if (switch_on(&switches, 'v') || switch_on(&switches, 'V'))
        return describe_commands(sh, call, &switches, lookup);
    return run_rest(sh, call, switches.operands, lookup);
}

int builtin_builtin(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, "", &switches))
        return BUILTIN_USAGE;
    if (switches.count && !builtin_enabled(sh, switches.operands[0]))
        return builtin_fail(sh, call, 1, "%s: not a shell builtin", switches.operands[0]);
    return run_rest(sh, call, switches.operands, 0);
}
