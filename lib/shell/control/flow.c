/* break, continue, return and exit. */
#include "shell/eval/eval.h"

enum {
    STATUS_BAD_COUNT = 128
};

/* Leaves `*number` alone if there is no operand. False after a message, perhaps with a flow. */
static bool read_number(struct shell *sh, const struct call *call, int64_t *number)
{
    char **operands = builtin_operands(call);

    if (!operands[0])
        return true;
    if (!number_parse(operands[0], number))
        return builtin_fail(sh, call, 0, "%s: numeric argument required", operands[0]);
    if (!operands[1])
        return true;
    builtin_fail(sh, call, 0, "too many arguments");
    return shell_discard(sh);
}

static int leave_loops(struct shell *sh, const struct call *call, enum flow flow)
{
    int64_t count = 1;

    if (!sh->state.loops)
        return shell_option(sh, OPTION_POSIX)
                   ? 0
                   : builtin_fail(sh, call, 0,
                                  "only meaningful in a `for', `while', or `until' loop");
    if (!read_number(sh, call, &count))
        return shell_unwind(sh, FLOW_EXIT, STATUS_BAD_COUNT | sh->state.status);
    if (count <= 0) {
        builtin_fail(sh, call, 0, "%s: loop count out of range", *builtin_operands(call));
        sh->flow_loops = sh->state.loops;
        return shell_unwind(sh, FLOW_BREAK, 1);
    }
    sh->flow_loops = (unsigned)MIN(count, sh->state.loops);
    return shell_unwind(sh, flow, 0);
}

int builtin_break(struct shell *sh, const struct call *call)
{
    return leave_loops(sh, call, FLOW_BREAK);
}

int builtin_continue(struct shell *sh, const struct call *call)
{
    return leave_loops(sh, call, FLOW_CONTINUE);
}

static int read_status(struct shell *sh, const struct call *call, int otherwise)
{
    int64_t status = otherwise;

    return read_number(sh, call, &status) ? (int)(status & 0xff) : BUILTIN_USAGE;
}

int builtin_return(struct shell *sh, const struct call *call)
{
    bool trapped = sh->traps.running && sh->traps.subshells == sh->state.subshells &&
                   !(sh->traps.running_hooks & trap_hook_bit(TRAP_DEBUG));
    int status = read_status(sh, call, trapped ? sh->traps.status : sh->state.status);

    if (!shell_can_return(sh))
        return builtin_fail(sh, call, BUILTIN_USAGE,
                            "can only `return' from a function or sourced script");
    sh->status_before_return = sh->state.status;
    return shell_unwind(sh, FLOW_RETURN, status);
}

int builtin_exit(struct shell *sh, const struct call *call)
{
    bool ending = sh->traps.running && sh->traps.exited && !sh->subshell;

    return shell_unwind(sh, FLOW_EXIT,
                        read_status(sh, call, ending ? sh->traps.status : sh->state.status));
}
