#include "shell/builtin/builtin.h"

int builtin_let(struct shell *sh, const struct call *call)
{
    char **expression = builtin_operands(call);
    int64_t value = 0;

    if (!*expression)
        return builtin_fail(sh, call, 1, "expression expected");
    for (; *expression; expression++) {
        if (!arithmetic_evaluate(sh, *expression, &value))
            return 1;
    }
    return value == 0;
}
