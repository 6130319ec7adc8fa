/* Simple commands: words, then assignments, then redirections, then whatever the name stands for.
 */
#include "shell/eval/process.h"

struct command {
    struct call call;
    const struct node *node; /* NULL if there are only words */
    const struct symbol *function;
    const struct builtin *builtin;
    unsigned lookup;
    bool assigned; /* the innermost scope holds its assignments */
};

static inline void resolve(struct shell *sh, struct command *command, struct symbol *symbol)
{
    const char *name = command->call.argv[0];

    if (!symbol && !(symbol = symbol_find(sh, slice_of(name)))) {
        command->builtin = builtin_find(name);
        return;
    }
    if (!symbol->builtin_known) {
        symbol->builtin = builtin_find(name);
        symbol->builtin_known = true;
    }
    if (symbol->function && !(command->lookup & LOOKUP_NO_FUNCTIONS) &&
        !(symbol->builtin && symbol->builtin->flags & BUILTIN_SPECIAL &&
          shell_option(sh, OPTION_POSIX)))
        command->function = symbol;
    else
        command->builtin = symbol->builtin;
}

/* In POSIX mode, such a builtin keeps its assignments, and its errors end the shell. */
static bool is_strict(const struct shell *sh, const struct command *command)
{
    return shell_option(sh, OPTION_POSIX) && command->builtin &&
           command->builtin->flags & BUILTIN_SPECIAL;
}

/* Whether a special builtin's status, which is not 0, is an error of its own. */
static bool is_misuse(const struct shell *sh, builtin_function *run, int status, unsigned flags)
{
    if (sh->grave || run == builtin_eval || run == builtin_source)
        return sh->grave;
    return !(flags & (EVAL_TESTED | EVAL_NEGATED)) &&
           (status == BUILTIN_USAGE || run == builtin_unset);
}

static void run_builtin(struct shell *sh, const struct command *command, unsigned flags)
{
    builtin_function *run = command->builtin->run;
    /* These leave the record to the commands that they run. */
    bool recorded = run != builtin_eval && run != builtin_command && run != builtin_exec;
    bool repeated = sh->state.loops || shell_can_return(sh);
    bool skipped = recorded && repeated && link_stage_skip(sh->link);
    int stage = recorded && !skipped ? link_stage_begin(sh->link, command->call.argv, false) : -1;

    sh->state.eval_flags = flags;
    int status = run(sh, &command->call);
    int rc = shell_flush(sh);
    if (command->builtin->flags & BUILTIN_ASSIGNS && !sh->flow && scope_of_builtin(sh))
        assignments_outlast(sh, sh->scope);
    if (rc < 0 && !sh->flow)
        status = builtin_fail(sh, &command->call, 1, "write error: %s", strerror(-rc));
    if (status && command->node && is_strict(sh, command) && is_misuse(sh, run, status, flags))
        shell_unwind(sh, FLOW_EXIT, status);
    sh->grave = false;
    if (!sh->flow)
        shell_set_status(sh, status);
    if (skipped && sh->state.status && !(flags & EVAL_TESTED))
        link_stage_unskip(sh->link, command->call.argv, sh->state.status);
    if (stage >= 0 && sh->flow != FLOW_HANDED_OFF)
        link_stage_end(sh->link, stage, sh->state.status, 0);
}

static void run_program(struct shell *sh, const struct command *command, unsigned flags)
{
    if (shell_option(sh, OPTION_RESTRICTED) && strchr(command->call.argv[0], '/')) {
        shell_set_status(sh, !shell_allows(sh, command->call.argv[0]));
        return;
    }
    struct program program = {.path = lookup_program(sh, command->call.argv[0], command->lookup),
                              .argv = command->call.argv,
                              .assigned = command->assigned};

    /* No trap is left to run in such a stage, so the program may take its place. */
    if (flags & EVAL_HOOKED)
        sh->state.hooks = 0;
    program_run(sh, &program, command->node ? command->node->redirects : NULL, flags);
}

static inline void run_internal(struct shell *sh, const struct command *command, unsigned flags)
{
    if (command->builtin)
        run_builtin(sh, command, flags);
    else
        function_call(sh, command->function, &command->call, flags);
}

static void run_redirected(struct shell *sh, const struct command *command, unsigned flags)
{
    const struct redirection *mark = sh->redirections;

    if (eval_redirects(sh, command->node->redirects, command->assigned, flags)) {
        sh->keep_redirections = false;
        run_internal(sh, command, flags);
        builtin_function *run = command->builtin ? command->builtin->run : NULL;
        if (sh->keep_redirections && (run == builtin_exec || run == builtin_command))
            descriptors_keep(sh, mark);
    } else if (is_strict(sh, command)) {
        shell_unwind(sh, FLOW_EXIT, 1);
    }
    descriptors_restore(sh, mark);
}

static inline void dispatch(struct shell *sh, const struct command *command, unsigned flags)
{
    if (!command->builtin && !command->function) {
        run_program(sh, command, flags);
        return;
    }
    if (sh->subshell && sh->subshell->concurrent &&
        !(command->builtin && command->builtin->flags & BUILTIN_PURE) && !subshell_fork(sh))
        return;
    if (command->node && command->node->redirects)
        run_redirected(sh, command, flags);
    else
        run_internal(sh, command, flags);
}

void eval_words(struct shell *sh, const struct call *call, unsigned lookup, unsigned flags)
{
    struct command command = {.call = *call, .lookup = lookup};

    resolve(sh, &command, NULL);
    dispatch(sh, &command, flags);
}

static void run_nameless(struct shell *sh, const struct node *node)
{
    for (const struct assignment *each = node->simple.assignments; each; each = each->next) {
        if (!assignment_run(sh, each, NULL) || sh->flow) {
            shell_unwind(sh, shell_option(sh, OPTION_POSIX) ? FLOW_EXIT : shell_abandonment(sh), 1);
            return;
        }
    }
    const struct redirection *mark = sh->redirections;
    if (!node->redirects || eval_redirects(sh, node->redirects, false, 0))
        shell_set_status(sh, sh->substituted ? sh->state.status : 0);
    if (node->redirects)
        descriptors_restore(sh, mark);
}

static inline void run_named(struct shell *sh, const struct command *command, unsigned flags)
{
    if (shell_option(sh, OPTION_XTRACE))
        trace_call(sh, &command->call);
    if (!sh->flow)
        dispatch(sh, command, flags);
}

static void run_assigned(struct shell *sh, struct command *command, unsigned flags)
{
    const struct assignment *each = command->node->simple.assignments;
    struct scope scope;

    command->assigned = !is_strict(sh, command);
    if (command->assigned)
        scope_push(sh, &scope, true);
    for (; each && !sh->flow; each = each->next) {
        if (!assignment_run(sh, each, command->assigned ? &scope : NULL) &&
            shell_option(sh, OPTION_POSIX)) {
            sh->state.ending = command->assigned ? ENDING_PREFIX : ENDING_PLAIN;
            shell_unwind(sh, command->assigned ? FLOW_ABANDON : FLOW_EXIT, 1);
        }
        if (!command->assigned) {
            variable_touch(sh, each->symbol->variable);
            each->symbol->variable->flags |= VARIABLE_EXPORTED;
            variable_changed(sh, each->symbol->variable);
        }
    }
    if (!sh->flow)
        run_named(sh, command, flags);
    if (command->assigned)
        scope_pop(sh);
}

static inline bool expand_call(struct shell *sh, const struct node *node, struct call *call)
{
    /* BASH_SUBSHELL counts a stage only once its words have been expanded. */
    bool staged = node->stage && sh->state.eval_flags & EVAL_HOOKED;

    sh->state.subshells -= staged;
    bool expanded = !node->simple.words || builtin_expand(sh, node->simple.words, call);
    sh->state.subshells += staged;
    return expanded;
}

/* `set -k`: a copy of the command in which every word that looks like an assignment is one. */
static const struct node *gather_assignments(struct shell *sh, const struct node *node)
{
    struct buffer front = {0}, back = {0};
    struct parser parser;

    for (const struct assignment *each = node->simple.assignments; each; each = each->next)
        buffer_printf(&front, "%s ", each->source);
    for (const struct word *word = node->simple.words; word; word = word->next) {
        const char *after = word->source + place_length(word->source);
        bool assigns = after > word->source && after[*after == '+'] == '=';

        buffer_printf(assigns ? &front : &back, "%s ", word->source);
    }
    buffer_append_string(&front, memory_keep(&sh->scratch, &back).data);
    source_open(sh, &parser, memory_keep(&sh->scratch, &front), node->line);
    parser.aliases = false;
    const struct node *read = parser_next(&parser);
    parser_close(&parser);
    if (!read || read->kind != NODE_SIMPLE)
        return node;
    struct node *copy = MEMORY_NEW(&sh->scratch, struct node);
    *copy = *node;
    copy->simple = read->simple;
    return copy;
}

void eval_simple(struct shell *sh, const struct node *node, unsigned flags)
{
    struct command command = {.node = node};
    struct slice last = {"", 0};

    if (!eval_announce(sh, node, flags))
        return;
    if (shell_option(sh, OPTION_KEYWORD))
        command.node = node = gather_assignments(sh, node);
    bool trapped = sh->state.hooks & trap_hook_bit(TRAP_ERR);
    sh->substituted = false;
    if (!expand_call(sh, node, &command.call))
        return;
    if (command.call.count) {
        last = slice_of(command.call.argv[command.call.count - 1]);
        if (command.call.arrays && command.call.arrays[command.call.count - 1])
            last.length = syntax_name_length(last.data);
        resolve(sh, &command, node->simple.name);
        if (node->simple.assignments)
            run_assigned(sh, &command, flags);
        else
            run_named(sh, &command, flags);
    } else {
        run_nameless(sh, node);
    }
    struct variable *underscore = sh->last_argument->variable;
    if (last.length || underscore->length)
        variable_store(sh, underscore, last, false);
    if (sh->state.status) {
        sh->state.line = node->line;
        eval_check_status(sh, flags | (trapped ? 0 : EVAL_UNTRAPPED));
    }
}
