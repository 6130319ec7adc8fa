#include "shell/builtin/builtin.h"

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !word[1 + strspn(word + 1, "neE")];
}

int builtin_echo(struct shell *sh, const struct call *call)
{
    bool escapes = shell_option(sh, OPTION_XPG_ECHO), newline = true;
    bool has_options = !escapes || !shell_option(sh, OPTION_POSIX);
    char **word = call->argv + 1;

    for (; has_options && *word && is_option(*word); word++) {
        for (const char *letter = *word + 1; *letter; letter++) {
            if (*letter == 'n')
                newline = false;
            else
                escapes = *letter == 'e';
        }
    }
    for (; *word; word++) {
        if (!escapes)
            buffer_append_string(&sh->out, *word);
        else if (!escape_decode_all(*word, locale_escapes(sh, ESCAPE_ECHO), &sh->out))
            return 0;
        if (word[1]) {
            buffer_append_byte(&sh->out, ' ');
            if (!builtin_drain(sh, call))
                return 1;
        }
    }
    if (newline)
        buffer_append_byte(&sh->out, '\n');
    return 0;
}
