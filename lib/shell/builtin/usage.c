/* Options, operands and complaints. */
#include "shell/builtin/builtin.h"

int builtin_fail(struct shell *sh, const struct call *call, int status, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    shell_error(sh, "%s: %s", call->argv[0], buffer_string(&message));
    buffer_free(&message);
    return status;
}

static void note_letter(struct switches *switches, char letter)
{
    char *latest = switches->latest, moving = letter;

    for (size_t i = 0; moving && i < sizeof(switches->latest) - 1; i++) {
        char displaced = latest[i];

        latest[i] = moving;
        moving = (char)(displaced == letter ? '\0' : displaced);
    }
}

char switch_latest(const struct switches *switches, const char *letters)
{
    return switches->latest[strcspn(switches->latest, letters)];
}

/* Reads one argument's letters, and returns the next argument, or NULL after a message. */
static char **read_letters(struct shell *sh, const struct call *call, const char *letters,
                           char **argument, struct switches *switches, option_taker *take,
                           void *context)
{
    char sign = **argument;

    for (const char *at = *argument++ + 1; *at; at++) {
        const char *known = strchrnul(letters, *at);
        size_t slot = 0;
        if (*at == '-' && at == argument[-1] + 1) {
            builtin_fail(sh, call, 0, "%.200s: invalid option", argument[-1]);
            return NULL;
        }
        if (!*known || *at == ':') {
            builtin_fail(sh, call, 0, "%c%c: invalid option", sign, *at);
            return NULL;
        }
        *(sign == '-' ? &switches->on : &switches->off) |= switch_bit(*at);
        note_letter(switches, *at);
        if (known[1] != ':')
            continue;
        const char *value = at[1] ? at + 1 : *argument++;
        const char *problem = value && take ? take(context, sign, *at, value) : NULL;
        while (known > letters)
            slot += *--known == ':';
        if (!take)
            switches->values[slot] = value;
        if (problem)
            builtin_fail(sh, call, 0, "%.200s: %s", value, problem);
        else if (!value)
            builtin_fail(sh, call, 0, "%c%c: option requires an argument", sign, *at);
        return value && !problem ? argument : NULL;
    }
    return argument;
}

bool builtin_repeated_options(struct shell *sh, const struct call *call, const char *letters,
                              struct switches *switches, option_taker *take, void *context)
{
    bool plus = *letters == '+';
    char **argument = call->argv + 1;

    *switches = (struct switches){0};
    while (*argument && (**argument == '-' || (plus && **argument == '+')) && (*argument)[1]) {
        if (**argument == '-' && (*argument)[1] == '-' && !(*argument)[2]) {
            argument++;
            break;
        }
        if (!(argument = read_letters(sh, call, letters + plus, argument, switches, take, context)))
            return false;
    }
    switches->operands = argument;
    switches->count = call->count - (size_t)(argument - call->argv);
    return true;
}

bool builtin_options(struct shell *sh, const struct call *call, const char *letters,
                     struct switches *switches)
{
    return builtin_repeated_options(sh, call, letters, switches, NULL, NULL);
}

char **builtin_operands(const struct call *call)
{
    return call->argv + 1 + (call->argv[1] && strcmp(call->argv[1], "--") == 0);
}

bool builtin_count(struct shell *sh, const struct call *call, const char *text, const char *what,
                   int64_t most, int64_t *count)
{
    return !text || (number_parse(text, count) && *count >= 0 && *count <= most) ||
           builtin_fail(sh, call, 0, "%s: invalid %s", text, what);
}
