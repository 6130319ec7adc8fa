#include "shell/builtin/builtin.h"

int builtin_caller(struct shell *sh, const struct call *call)
{
    const struct frame *frame = sh->frame;
    const char *operand = *builtin_operands(call);
    int64_t depth = 0;

    if (!frame)
        return 1;
    if (!builtin_count(sh, call, operand, "number", INT64_MAX, &depth))
        return BUILTIN_USAGE;
    if (!operand) {
        buffer_printf(&sh->out, "%u %s\n", frame->call_line,
                      frame->outer ? frame->outer->source : "NULL");
        return 0;
    }
    while (frame && depth--)
        frame = frame->outer;
    if (!frame || !frame->outer)
        return 1;
    buffer_printf(&sh->out, "%u %s %s\n", frame->call_line, frame->outer->name,
                  frame->outer->source);
    return 0;
}
