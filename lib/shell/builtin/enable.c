/* `enable`. */
#include "shell/eval/process.h"

const struct builtin *builtin_enabled(const struct shell *sh, const char *name)
{
    const struct symbol *symbol = symbol_find(sh, slice_of(name));

    return symbol && symbol->builtin_known ? symbol->builtin : builtin_find(name);
}

static void list(struct shell *sh, const struct switches *switches)
{
    const struct builtin *builtin;

    for (size_t i = 0; (builtin = builtin_at(i)); i++) {
        bool off = !builtin_enabled(sh, builtin->name);

        if ((switch_on(switches, 'a') || off == switch_on(switches, 'n')) &&
            (!switch_on(switches, 's') || builtin->flags & BUILTIN_SPECIAL))
            buffer_printf(&sh->out, "enable %s%s\n", off ? "-n " : "", builtin->name);
    }
}

int builtin_enable(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int status = 0;

    if (!builtin_options(sh, call, "f:adnps", &switches))
        return BUILTIN_USAGE;
    if (switch_on(&switches, 'f')) {
        shell_refuse(sh, "enable -f: loading a builtin is not supported");
        return BUILTIN_USAGE;
    }
    if (!switches.count || switch_on(&switches, 'p')) {
        list(sh, &switches);
        return 0;
    }
    for (char **name = switches.operands; *name && subshell_fork(sh); name++) {
        const struct builtin *builtin = builtin_find(*name);
        struct symbol *symbol = symbol_intern(sh, slice_of(*name));

        if (!builtin || switch_on(&switches, 'd')) {
            status = builtin_fail(sh, call, 1, "%s: %s", *name,
                                  builtin ? "not dynamically loaded" : "not a shell builtin");
        } else if (switch_on(&switches, 'n') || shell_allows(sh, *name)) {
            symbol->builtin = switch_on(&switches, 'n') ? NULL : builtin;
            symbol->builtin_known = true;
        } else {
            status = 1;
        }
    }
    return status;
}
