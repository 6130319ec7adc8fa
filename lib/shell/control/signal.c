/* trap and kill, and the names of signals. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "shell/control/control.h"

enum {
    LIST_COLUMNS = 5
};

const char *signal_name(int number, char text[SIGNAL_NAME_BYTES])
{
    static const char *const hooks[] = {"DEBUG", "ERR", "RETURN"};

    if (number >= NSIG)
        return hooks[number - TRAP_DEBUG];
    if (number < SIGRTMIN)
        return number == TRAP_EXIT ? "EXIT" : number == SIGIO ? "IO" : sigabbrev_np(number);
    bool low = number - SIGRTMIN <= (SIGRTMAX - SIGRTMIN) / 2;
    int offset = number - (low ? SIGRTMIN : SIGRTMAX);
    snprintf(text, SIGNAL_NAME_BYTES, offset ? "RT%s%+d" : "RT%s", low ? "MIN" : "MAX", offset);
    return text;
}

static bool is_signal(int number)
{
    return number > 0 && number < NSIG;
}

/* The number, below `end`, for a name or a number; or -1 after a message. */
static int signal_parse(struct shell *sh, const struct call *call, const char *text, int end)
{
    bool prefixed = strncasecmp(text, "SIG", 3) == 0 &&
                    !(shell_option(sh, OPTION_POSIX) && strcmp(call->argv[0], "kill") == 0);
    char storage[SIGNAL_NAME_BYTES];
    int64_t given;

    if (number_parse(text, &given) && given >= 0 && given < NSIG)
        return (int)given;
    const char *bare = text + (prefixed ? 3 : 0);
    if (strncasecmp(bare, "RTMIN+", 6) == 0 && number_parse(bare + 6, &given) && given >= 0 &&
        given <= SIGRTMAX - SIGRTMIN)
        return SIGRTMIN + (int)given;
    for (int number = 0; number < end; number++) {
        const char *name = signal_name(number, storage);

        if (name && strcasecmp(name, is_signal(number) ? bare : text) == 0)
            return number;
    }
    return builtin_fail(sh, call, -1, "%s: invalid signal specification", text);
}

static int list_signals(struct shell *sh, bool plain)
{
    char storage[SIGNAL_NAME_BYTES];
    unsigned shown = 0;

    for (int number = 1; number < NSIG; number++) {
        const char *name = signal_name(number, storage);

        if (name && plain)
            buffer_printf(&sh->out, "%s%s", shown++ ? " " : "", name);
        else if (name)
            buffer_printf(&sh->out, "%2d) SIG%s%c", number, name,
                          ++shown % LIST_COLUMNS ? '\t' : '\n');
    }
    buffer_append_byte(&sh->out, '\n');
    return 0;
}

/* With `always`, also one that is not set. */
static void show_trap(struct shell *sh, int number, bool always)
{
    const char *command = sh->traps.commands ? sh->traps.commands[number] : NULL;
    char storage[SIGNAL_NAME_BYTES];

    if (number >= NSIG && !(sh->state.hooks & trap_hook_bit(number)) && scope_of_function(sh))
        command = NULL;
    if (!command && !always)
        return;
    const char *name = signal_name(number, storage);
    buffer_append_string(&sh->out, "trap -- ");
    if (command)
        quote_single(&sh->out, command);
    else
        buffer_append_byte(&sh->out, '-');
    buffer_printf(&sh->out, " %s%s\n",
                  name && is_signal(number) && !shell_option(sh, OPTION_POSIX) ? "SIG" : "",
                  name ? name : number_format(storage, number).data);
}

int builtin_trap(struct shell *sh, const struct call *call)
{
    struct switches switches;
    int status = 0;
    int64_t given;

    if (!builtin_options(sh, call, "lp", &switches))
        return BUILTIN_USAGE;
    if (switch_on(&switches, 'l'))
        return list_signals(sh, false);
    bool showing = switch_on(&switches, 'p'), always = showing && shell_option(sh, OPTION_POSIX);
    for (int number = 0; number < TRAP_COUNT && !switches.count; number++)
        show_trap(sh, number, always);
    if (!switches.count)
        return 0;
    const char *first = switches.operands[0];
    bool resetting = switches.count == 1 ||
                     (syntax_is_digit(*first) && number_parse(first, &given) && given < NSIG);
    if (resetting && !showing && !syntax_is_digit(*first) && shell_option(sh, OPTION_POSIX))
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: trap [-lp] [[COMMAND] SIGNAL...]");
    const char *command = resetting || strcmp(first, "-") == 0 ? NULL : first;
    if (!showing && !subshell_fork(sh))
        return 0;
    for (char **name = switches.operands + !(showing || resetting); *name; name++) {
        int number = signal_parse(sh, call, *name, TRAP_COUNT);

        if (number < 0)
            status = switches.count == 1 && !showing ? BUILTIN_USAGE : 1;
        else if (showing)
            show_trap(sh, number, always);
        else
            trap_set(sh, number, command);
    }
    return status;
}

static int translate_signals(struct shell *sh, const struct call *call, char **operands)
{
    char storage[SIGNAL_NAME_BYTES];
    int status = 0;

    for (; *operands; operands++) {
        int64_t number;

        if (number_parse(*operands, &number)) {
            number -= number > 128 ? 128 : 0;
            const char *name =
                number >= 0 && number < NSIG ? signal_name((int)number, storage) : NULL;

            if (name)
                buffer_printf(&sh->out, "%s\n", name);
            else
                status = builtin_fail(sh, call, 1, "%s: invalid signal specification", *operands);
        } else if ((number = signal_parse(sh, call, *operands, TRAP_COUNT)) >= 0) {
            buffer_printf(&sh->out, "%d\n", (int)number);
        } else {
            status = 1;
        }
    }
    return status;
}

static bool send_signal(struct shell *sh, const struct call *call, const char *target, int number)
{
    int64_t pid;

    if (*target != '%') {
        if (!number_parse(target, &pid) || pid > INT_MAX || pid < -INT_MAX)
            return builtin_fail(sh, call, 0, "%s: arguments must be process or job IDs", target);
        return kill((pid_t)pid, number) == 0 ||
               builtin_fail(sh, call, 0, "(%s) - %s", target, strerror(errno));
    }
    struct background *job = jobs_named(sh, call, target);
    if (job && !background_is_running(job))
        return builtin_fail(sh, call, 0, "%s: %s", target, strerror(ESRCH));
    if (job)
        background_signal(job, number);
    if (job && background_stop_signal(job) && (number == SIGTERM || number == SIGHUP))
        background_signal(job, SIGCONT);
    return job;
}

int builtin_kill(struct shell *sh, const struct call *call)
{
    char **operand = call->argv + 1;
    const char *option =
        *operand && **operand == '-' && strcmp(*operand, "--") != 0 ? *operand++ : "";
    const char *name = *option ? option + 1 : "TERM";
    bool sent = false;

    if ((strcmp(name, "s") == 0 || strcmp(name, "n") == 0) && !(name = *operand++))
        return builtin_fail(sh, call, 1, "%s: option requires an argument", option);
    if ((*name == 's' && name[1] >= 'A' && name[1] <= 'Z') ||
        (*name == 'n' && syntax_is_digit(name[1])))
        name++;
    operand += *operand && strcmp(*operand, "--") == 0;
    if (strcmp(option, "-l") == 0 || strcmp(option, "-L") == 0)
        return *operand ? translate_signals(sh, call, operand)
                        : list_signals(sh, shell_option(sh, OPTION_POSIX));
    int number = signal_parse(sh, call, name, NSIG);
    if (number < 0)
        return 1;
    if (!*operand)
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: kill [-s SIGNAL | -SIGNAL] PID...");
    if (!subshell_fork(sh))
        return 0;
    children_reap(sh);
    for (; *operand; operand++)
        sent |= send_signal(sh, call, *operand, number);
    return !sent;
}
