/* The builtins that serve someone who types. Start-up files call them, so where bash would have
 * nothing to do without a terminal, they do nothing. */
#include "shell/builtin/builtin.h"

/* No script can come to depend on these, so it may go on. */
static int refuse(struct shell *sh, const struct call *call, const char *what)
{
    shell_lacks(sh, "%s: %s is not supported", call->argv[0], what);
    return BUILTIN_USAGE;
}

int builtin_bind(struct shell *sh, const struct call *call)
{
    struct switches switches;

    if (!builtin_options(sh, call, "f:m:q:r:u:x:lpsvPSVX", &switches))
        return BUILTIN_USAGE;
    if (switch_latest(&switches, "lpqsvPSVX"))
        return refuse(sh, call, "listing key bindings");
    return builtin_fail(sh, call, 0, "warning: line editing not enabled");
}

/* The history is always empty. */
int builtin_history(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int64_t count;

    if (!builtin_options(sh, call, "d:acnprsw", &switches))
        return BUILTIN_USAGE;
    if (switch_latest(&switches, "dnprsw"))
        return refuse(sh, call, "a history of commands");
    return !switches.on &&
           !builtin_count(sh, call, switches.operands[0], "number", INT64_MAX, &count);
}

int builtin_fc(struct shell *sh, const struct call *call)
{
    const char *option = call->argv[1];

    return option && *option == '-' && strchr(option, 'l')
               ? 0
               : refuse(sh, call, "a history of commands");
}

/* It only says which builtins there are. */
int builtin_help(struct shell *sh, const struct call *call)
{
    const struct builtin *builtin;
    struct switches switches;
    int status = 0;

    if (!builtin_options(sh, call, "dms", &switches))
        return BUILTIN_USAGE;
    for (size_t i = 0; !switches.count && (builtin = builtin_at(i)); i++)
        buffer_printf(&sh->out, "%s\n", builtin->name);
    for (char **name = switches.operands; *name; name++) {
        if (builtin_find(*name) || syntax_is_keyword(*name))
            buffer_printf(&sh->out, "%s: as in bash 5.2; see bash(1)\n", *name);
        else
            status = builtin_fail(sh, call, 1, "no help topics match `%s'", *name);
    }
    return status;
}

int builtin_logout(struct shell *sh, const struct call *call)
{
    return builtin_fail(sh, call, 1, "not login shell: use `exit'");
}

int builtin_suspend(struct shell *sh, const struct call *call)
{
    return builtin_fail(sh, call, 1, "cannot suspend: nothing would continue the job");
}
