#include "shell/builtin/format.h"

int builtin_printf(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct buffer value = {0};
    struct place place;

    if (!builtin_options(sh, call, "v:", &switches))
        return BUILTIN_USAGE;
    const char *name = switches.values[0];
    if (name && !place_is_valid(name))
        return builtin_fail(sh, call, BUILTIN_USAGE, "`%s': not a valid identifier", name);
    if (!switches.count)
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: printf [-v var] format [arguments]");
    char **first = switches.operands + 1;
    struct formatter formatter = {sh, call, name ? &value : &sh->out, first, false};
    while (format_apply(&formatter, switches.operands[0]) && *formatter.arguments &&
           formatter.arguments != first)
        ;
    if (name && !sh->flow) {
        formatter.failed |= !place_parse(sh, name, &place) ||
                            !place_set(sh, &place, slice_of(memory_contents(&value).data), false);
    }
    buffer_free(&value);
    return formatter.failed;
}
