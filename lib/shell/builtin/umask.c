#include <sys/stat.h>

#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

/* The bits that a run of letters stands for. Moves past them. */
static mode_t read_bits(const char **text, const char *letters, const mode_t *bits)
{
    mode_t mode = 0;

    for (const char *letter; **text && (letter = strchr(letters, **text)); ++*text)
        mode |= bits[letter - letters];
    return mode;
}

/* Applies clauses such as "u=rwx,go-w" to the permissions that the mask allows. */
static bool apply_symbolic(const char *text, mode_t *allowed)
{
    do {
        mode_t who = read_bits(&text, "ugoa", (const mode_t[]){0700, 0070, 0007, 0777});
        char operation = *text++;

        if (operation != '+' && operation != '-' && operation != '=')
            return false;
        who = who ? who : 0777;
        mode_t what = who & read_bits(&text, "rwx", (const mode_t[]){0444, 0222, 0111});
        *allowed &= operation == '=' ? ~who : 0777;
        *allowed = operation == '-' ? *allowed & ~what : *allowed | what;
    } while (*text++ == ',');
    return !text[-1];
}

static bool parse_mask(const char *text, mode_t *mask)
{
    mode_t allowed = ~*mask & 0777;
    char *end;

    if (syntax_is_digit(*text)) {
        unsigned long number = strtoul(text, &end, 8);

        *mask = number & 0777;
        return !*end && number <= 07777;
    }
    bool valid = apply_symbolic(text, &allowed);
    *mask = ~allowed & 0777;
    return valid;
}

static void print_symbolic(struct buffer *out, mode_t mask)
{
    for (unsigned who = 0; who < 3; who++) {
        buffer_printf(out, "%c=", "ugo"[who]);
        for (unsigned what = 0; what < 3; what++) {
            if (!(mask & 0400U >> (3 * who + what)))
                buffer_append_byte(out, "rwx"[what]);
        }
        buffer_append_byte(out, who < 2 ? ',' : '\n');
    }
}

int builtin_umask(struct shell *sh, const struct call *call)
{
    struct switches switches;
    mode_t mask = umask(0777);

    umask(mask);
    if (!builtin_options(sh, call, "pS", &switches))
        return BUILTIN_USAGE;
    bool symbolic = switch_on(&switches, 'S');
    if (switches.count) {
        if (!parse_mask(switches.operands[0], &mask))
            return builtin_fail(sh, call, 1, "%s: invalid mode", switches.operands[0]);
        if (!subshell_fork(sh))
            return 1;
        umask(mask);
    } else if (switch_on(&switches, 'p')) {
        buffer_append_string(&sh->out, symbolic ? "umask -S " : "umask ");
    }
    if (symbolic)
        print_symbolic(&sh->out, mask);
    else if (!switches.count)
        buffer_printf(&sh->out, "%04o\n", mask);
    return 0;
}
