/* Lists, conditionals and loops. */
#include "shell/eval/process.h"

static unsigned not_last(unsigned flags)
{
    return flags & ~(unsigned)EVAL_LAST;
}

static void trace_header(struct shell *sh, const struct node *node)
{
    struct buffer text = {0};

    print_command(&text, node);
    trace_line(sh, "%s", buffer_string(&text));
    buffer_free(&text);
}

static void conclude(struct shell *sh, int status, unsigned flags)
{
    if (!sh->flow) {
        shell_set_status(sh, status);
        eval_check_status(sh, flags);
    }
}

static void run_and_or(struct shell *sh, const struct node *node, unsigned flags)
{
    for (const struct node *each = node->body; each && !sh->flow; each = each->next) {
        if (each == node->body || each->after_failure == (sh->state.status != 0))
            eval_node(sh, each, each->next ? EVAL_TESTED : flags);
    }
}

/* Leaves the redirections in place for the EXIT trap. */
static void run_inside(struct shell *sh, const struct node *node, unsigned flags)
{
    subshell_reset_state(sh);
    sh->state.loops = shell_is_older(sh, 50) ? sh->state.loops : 0;
    sh->state.stdin_redirected =
        node->stage == STAGE_LATER || redirects_give_input(node->redirects);
    if (!node->redirects || eval_redirects(sh, node->redirects, false, flags))
        eval_list(sh, node->body, flags);
}

/* As the last command of another subshell, it takes that one's place. */
static void run_subshell(struct shell *sh, const struct node *node, unsigned flags)
{
    const struct redirection *mark = sh->redirections;

    sh->state.line = node->line;
    if ((sh->subshell || sh->forked) && eval_is_last(sh, flags) &&
        (!sh->jobs || sh->jobs->inherited || sh->subshell)) {
        run_inside(sh, node, flags);
        /* Its EXIT trap must see the redirections, arguments and locals that are about to go. */
        if (!sh->subshell)
            trap_run_exit(sh);
        descriptors_restore(sh, mark);
        return;
    }
    /* What it leaves running may hold the output, which the outer subshell must not wait for. */
    if (sh->capture && !subshell_fork(sh))
        return;
    struct subshell subshell = {0};

    subshell_enter(sh, &subshell);
    if (!sh->state.monitoring || monitor_fork(sh, 0, true))
        run_inside(sh, node, flags | EVAL_LAST);
    subshell_leave(sh, &subshell);
    int status = subshell_wait(sh, &subshell);
    if (!sh->traps.running)
        sh->command = node;
    conclude(sh, status, flags);
}

static void run_if(struct shell *sh, const struct node *node, unsigned flags)
{
    for (const struct branch *branch = node->branches; branch; branch = branch->next) {
        if (!branch->test || eval_list(sh, branch->test, EVAL_TESTED) == 0 || sh->flow) {
            eval_list(sh, branch->body, flags);
            return;
        }
    }
    sh->state.status = 0;
}

/* Takes a `break` or `continue` that is meant for this loop. Returns whether the loop goes on. */
static bool loop_goes_on(struct shell *sh)
{
    enum flow flow = sh->flow;

    if (flow == FLOW_NONE)
        return true;
    if ((flow != FLOW_BREAK && flow != FLOW_CONTINUE) || --sh->flow_loops)
        return false;
    sh->flow = FLOW_NONE;
    return flow == FLOW_CONTINUE;
}

static bool loop_pass(struct shell *sh, const struct node *node, unsigned flags, int *status)
{
    *status = eval_list(sh, node->body, not_last(flags));
    return loop_goes_on(sh) && !shell_option(sh, OPTION_NOEXEC);
}

static int loop_while(struct shell *sh, const struct node *node, unsigned flags)
{
    int status = 0;

    for (;;) {
        bool failed = eval_list(sh, node->loop.test, EVAL_TESTED) != 0;

        bool passed = failed == node->loop.until;
        /* A `break` or `continue` in a test that passes counts as the body's last command. */
        if (sh->flow && passed)
            status = sh->state.status;
        if (sh->flow ? !loop_goes_on(sh) || !passed
                     : !passed || !loop_pass(sh, node, flags, &status))
            return status;
    }
}

/* A nameref is pointed at each word in turn. */
static bool take_word(struct shell *sh, struct symbol *symbol, const char *word)
{
    if ((symbol->variable->flags & (VARIABLE_NAMEREF | VARIABLE_READONLY)) == VARIABLE_NAMEREF)
        variable_clear(sh, symbol->variable);
    return variable_assign(sh, symbol, slice_of(word), false) ||
           (shell_option(sh, OPTION_POSIX) && shell_unwind(sh, FLOW_EXIT, 1));
}

static int loop_select(struct shell *sh, const struct node *node, struct fields words,
                       unsigned flags)
{
    struct arena_mark mark = arena_mark(&sh->scratch);
    int status = 0;

    if (!words.count || !eval_announce(sh, node, flags))
        return 0;
    if (shell_option(sh, OPTION_XTRACE))
        trace_header(sh, node);
    for (bool show = true;;) {
        const char *choice = menu_choose(sh, words.values, words.count, show);

        if (!choice || !variable_assign(sh, node->each.symbol, slice_of(choice), false))
            return 1;
        arena_release(&sh->scratch, mark);
        if (!loop_pass(sh, node, flags, &status))
            return status;
        const char *reply = variable_get(sh, "REPLY");
        show = reply && !*reply;
    }
}

static int loop_each(struct shell *sh, const struct node *node, unsigned flags)
{
    const struct arguments *arguments = &sh->state.arguments;
    struct symbol *symbol = node->each.symbol;
    struct fields words;
    int status = 0;

    sh->state.line = node->line;
    sh->state.eval_flags = flags;
    if (!symbol)
        return eval_bad_name(sh, node->each.name);
    size_t base = sh->fields.length;
    for (size_t i = 0; !node->each.has_words && i < arguments->count; i++)
        MEMORY_PUSH(&sh->fields, char *) =
            memory_copy(&sh->scratch, slice_of(arguments->values[i]));
    for (const struct word *word = node->each.words; word && expand_push(sh, word);)
        word = word->next;
    expand_collect(sh, base, &words);

    if (node->each.selects)
        return loop_select(sh, node, words, flags);
    struct arena_mark mark = arena_mark(&sh->scratch);
    for (char **word = words.values; *word && !sh->flow; word++) {
        if (!eval_announce(sh, node, flags))
            continue;
        if (shell_option(sh, OPTION_XTRACE))
            trace_header(sh, node);
        if (!take_word(sh, symbol, *word))
            return 1;
        arena_release(&sh->scratch, mark);
        if (!loop_pass(sh, node, flags, &status))
            break;
    }
    return status;
}

static bool calculate(struct shell *sh, const struct node *node, unsigned flags, int64_t *value)
{
    if (!eval_announce(sh, node, flags))
        return false;
    if (!shell_option(sh, OPTION_XTRACE))
        return arithmetic_expand(sh, node->arithmetic, value);
    const char *text = arithmetic_text(sh, node->arithmetic->word);
    trace_line(sh, "(( %s ))", text);
    return !sh->flow && arithmetic_evaluate(sh, text, value);
}

static int loop_counted(struct shell *sh, const struct node *node, unsigned flags)
{
    struct arena_mark mark = arena_mark(&sh->scratch);
    int64_t value;
    int status = 0;

    for (const struct node *first = node->counted.start;; first = node->counted.step) {
        if (!calculate(sh, first, flags, &value) ||
            (node->counted.test && !calculate(sh, node->counted.test, flags, &value)))
            return 1;
        arena_release(&sh->scratch, mark);
        if ((node->counted.test && !value) || !loop_pass(sh, node, flags, &status))
            return status;
    }
}

static void run_loop(struct shell *sh, const struct node *node, unsigned flags)
{
    sh->state.loops++;
    int status = node->kind == NODE_WHILE ? loop_while(sh, node, flags)
                 : node->kind == NODE_FOR ? loop_each(sh, node, flags)
                                          : loop_counted(sh, node, flags);
    sh->state.loops--;
    if (!sh->flow)
        sh->state.status = status;
}

static bool arm_matches(struct shell *sh, const struct case_arm *arm, struct slice subject)
{
    for (const struct word *pattern = arm->patterns; pattern && !sh->flow;
         pattern = pattern->next) {
        if (expand_matches(sh, pattern, 0, subject))
            return true;
    }
    return false;
}

static void run_case(struct shell *sh, const struct node *node, unsigned flags)
{
    struct slice subject;
    bool falling = false;
    int status = 0;

    if (!eval_announce(sh, node, flags))
        return;
    if (shell_option(sh, OPTION_XTRACE))
        trace_header(sh, node);
    if (!expand_text(sh, node->choice.subject, &subject))
        return;
    for (const struct case_arm *arm = node->choice.arms; arm && !sh->flow; arm = arm->next) {
        if (!falling && !arm_matches(sh, arm, subject))
            continue;
        bool ends = arm->ending == CASE_BREAK;
        status = arm->body ? eval_list(sh, arm->body, ends ? flags : not_last(flags)) : 0;
        if (ends)
            break;
        falling = arm->ending == CASE_FALL_THROUGH;
    }
    if (!sh->flow)
        sh->state.status = status;
}

static void run_arithmetic(struct shell *sh, const struct node *node, unsigned flags)
{
    int64_t value;

    conclude(sh, !calculate(sh, node, flags, &value) || !value, flags);
}

static void run_condition(struct shell *sh, const struct node *node, unsigned flags)
{
    if (eval_announce(sh, node, flags))
        conclude(sh, condition_run(sh, node->condition), flags);
}

static void run_definition(struct shell *sh, const struct node *node, unsigned flags)
{
    sh->state.line = node->line;
    int status = function_define(sh, node);
    if (!sh->flow)
        sh->state.status = status;
    eval_check_status(sh, flags);
}

static void run_group(struct shell *sh, const struct node *node, unsigned flags)
{
    eval_list(sh, node->body, flags);
}

void eval_compound(struct shell *sh, const struct node *node, unsigned flags)
{
    static void (*const runners[])(struct shell *, const struct node *, unsigned) = {
        [NODE_PIPELINE] = eval_pipeline,
        [NODE_AND_OR] = run_and_or,
        [NODE_BACKGROUND] = eval_background,
        [NODE_COPROCESS] = eval_coprocess,
        [NODE_GROUP] = run_group,
        [NODE_SUBSHELL] = run_subshell,
        [NODE_IF] = run_if,
        [NODE_WHILE] = run_loop,
        [NODE_FOR] = run_loop,
        [NODE_ARITHMETIC_FOR] = run_loop,
        [NODE_CASE] = run_case,
        [NODE_FUNCTION] = run_definition,
        [NODE_ARITHMETIC] = run_arithmetic,
        [NODE_CONDITION] = run_condition,
    };

    runners[node->kind](sh, node, flags);
}
