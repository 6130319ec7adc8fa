/* What happens around every command: redirections, traps and `set -e`. */
#include "shell/eval/process.h"

bool eval_is_last(const struct shell *sh, unsigned flags)
{
    return flags & EVAL_LAST && !sh->state.hooks && !sh->state.monitoring &&
           (sh->subshell || !(sh->traps.caught || trap_command(sh, TRAP_EXIT)));
}

int eval_bad_name(struct shell *sh, const struct word *name)
{
    shell_error(sh, "`%s': not a valid identifier", name->source);
    if (shell_option(sh, OPTION_POSIX))
        shell_unwind(sh, FLOW_EXIT, BUILTIN_USAGE);
    return 1;
}

void eval_check_status(struct shell *sh, unsigned flags)
{
    if (!sh->state.status || flags & (EVAL_TESTED | EVAL_NEGATED) || sh->flow)
        return;
    if ((flags & (EVAL_UNTRAPPED | EVAL_HOOKED) || trap_hook(sh, TRAP_ERR)) &&
        shell_option(sh, OPTION_ERREXIT) && traps_run(sh)) {
        sh->flow = FLOW_EXIT;
        sh->state.ending = ENDING_ERREXIT;
    }
}

/* After a failure, or at the end of the script, a trap may ask which command it was. */
void eval_leave_unit(struct shell *sh, const struct node *outer)
{
    bool wanted = sh->state.status || sh->flow == FLOW_EXIT || !outer;

    if (!wanted || !sh->traps.commands || sh->traps.running) {
        sh->command = outer;
    } else if (sh->command) {
        sh->command_text.length = 0;
        print_command(&sh->command_text, sh->command);
        sh->command = NULL;
    }
}

bool eval_redirects(struct shell *sh, const struct redirect *redirects, bool hide_scope,
                    unsigned flags)
{
    const struct redirection *mark = sh->redirections;

    if (!redirects_apply(sh, redirects, hide_scope)) {
        if (!sh->flow)
            shell_set_status(sh, 1);
        return false;
    }
    /* A saved copy would keep a pipe open that `( ... ) >/dev/null &` means to let go of. */
    if (sh->forked && !sh->subshell && eval_is_last(sh, flags))
        descriptors_keep(sh, mark);
    return true;
}

static void run_redirected(struct shell *sh, const struct node *node, unsigned flags)
{
    const struct redirection *mark = sh->redirections;

    sh->state.line = node->line;
    bool applied = eval_redirects(sh, node->redirects, false, flags);
    if (applied) {
        sh->state.stdin_redirected = redirects_give_input(node->redirects);
        eval_compound(sh, node, flags);
    }
    /* As in bash, the latest compound command with redirections decides, even once it is over. */
    bool keeps_input = sh->state.stdin_redirected;
    descriptors_restore(sh, mark);
    sh->state.stdin_redirected = keeps_input;
    if (!applied)
        eval_check_status(sh, flags);
}

/* After `exit` or a signal in a function, the EXIT trap runs at once, and sees the local variables.
 * After `set -e` only a subshell's does, and its output does not go where the failed command's
 * went. After an error it waits until the functions have been left. */
static void exit_from_function(struct shell *sh)
{
    bool giving_up = sh->giving_up;

    if (sh->traps.exited || sh->state.ending == ENDING_ERROR || (giving_up && !sh->traps.dying))
        return;
    if (sh->state.ending == ENDING_ERREXIT) {
        descriptors_abandon(sh);
        if (!sh->forked)
            scopes_abandon(sh);
    }
    trap_run_exit(sh);
    sh->giving_up |= giving_up;
}

static void attend(struct shell *sh)
{
    if (!sh->flow)
        traps_run(sh);
    if (sh->flow == FLOW_EXIT && !sh->subshell && scope_of_function(sh))
        exit_from_function(sh);
}

int eval_node(struct shell *sh, const struct node *node, unsigned flags)
{
    struct arena_mark mark = arena_mark(&sh->scratch);
    size_t substitutions = sh->substitution_fds.length;

    if (shell_option(sh, OPTION_NOEXEC) || !shell_has_stack(sh))
        return sh->state.status;
    if (node->kind == NODE_SIMPLE)
        eval_simple(sh, node, flags);
    else if (node->redirects && node->kind != NODE_SUBSHELL)
        run_redirected(sh, node, flags);
    else
        eval_compound(sh, node, flags);
    if (sh->substitution_fds.length != substitutions)
        substitute_close(sh, substitutions);
    arena_release(&sh->scratch, mark);
    if (sh->traps.pending || sh->flow == FLOW_EXIT)
        attend(sh);
    return sh->state.status;
}

int eval_list(struct shell *sh, const struct node *list, unsigned flags)
{
    flags &= ~(unsigned)EVAL_OWN;
    for (; list && !sh->flow; list = list->next)
        eval_node(sh, list, list->next ? flags & ~(unsigned)EVAL_LAST : flags);
    return sh->state.status;
}
