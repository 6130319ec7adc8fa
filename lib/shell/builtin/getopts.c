#include "shell/builtin/builtin.h"

struct scan {
    char **words;
    size_t count;
    size_t index;  /* of the word to look at: one less than OPTIND */
    size_t offset; /* of the next letter in it, or 0 */
};

/* The next option's letter, or NUL at the end of the options. */
static char next_letter(struct scan *scan)
{
    if (scan->index >= scan->count) {
        scan->index = scan->count;
        scan->offset = 0;
        return '\0';
    }
    const char *word = scan->words[scan->index];
    if (!scan->offset || strnlen(word, scan->offset + 1) <= scan->offset) {
        bool last = strcmp(word, "--") == 0;

        scan->index += last;
        scan->offset = !last && word[0] == '-' && word[1];
        if (!scan->offset)
            return '\0';
    }
    char letter = word[scan->offset++];
    if (!word[scan->offset]) {
        scan->index++;
        scan->offset = 0;
    }
    return letter;
}

static const char *next_value(struct scan *scan)
{
    size_t offset = scan->offset;

    scan->offset = 0;
    return scan->index < scan->count ? scan->words[scan->index++] + offset : NULL;
}

/* Leaves in `found` what the variable gets, and returns what OPTARG gets. */
static const char *interpret(struct shell *sh, const char *letters, struct scan *scan, char *found)
{
    const char *known = *found == ':' ? NULL : strchr(letters, *found), *value = NULL;
    char letter = *found;

    if (known && (known[1] != ':' || (value = next_value(scan))))
        return value;
    if (*letters == ':') {
        *found = known ? ':' : '?';
        return memory_copy(&sh->scratch, (struct slice){&letter, 1});
    }
    const char *verbose = variable_get(sh, "OPTERR");
    if (!verbose || !*verbose || strtol(verbose, NULL, 10) != 0)
        shell_error(sh, "%s -- %c", known ? "option requires an argument" : "illegal option",
                    letter);
    *found = '?';
    return NULL;
}

int builtin_getopts(struct shell *sh, const struct call *call)
{
    struct scan scan = {sh->state.arguments.values, sh->state.arguments.count, 0,
                        sh->state.getopts_offset};
    const char *position = variable_get(sh, "OPTIND");
    struct switches switches;
    char digits[NUMBER_BYTES];
    int64_t index;

    if (!builtin_options(sh, call, "", &switches))
        return BUILTIN_USAGE;
    if (switches.count < 2)
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: getopts optstring name [arg ...]");
    if (switches.count > 2) {
        scan.words = switches.operands + 2;
        scan.count = switches.count - 2;
    }
    if (position && number_parse(position, &index) && index > 0)
        scan.index = (size_t)index - 1;
    else
        scan.offset = 0;
    char found[] = {next_letter(&scan), '\0'};
    const char *value = *found ? interpret(sh, switches.operands[0], &scan, found) : NULL;
    variable_set(sh, "OPTIND", number_format(digits, (int64_t)scan.index + 1).data);
    sh->state.getopts_offset = scan.offset;
    if (value)
        variable_set(sh, "OPTARG", value);
    else
        builtin_clear(sh, "OPTARG");
    const char *name = switches.operands[1];
    if (!syntax_is_name(name))
        return builtin_fail(sh, call, 1, "`%s': not a valid identifier", name);
    return variable_set(sh, name, *found ? found : "?") ? !*found : *found ? BUILTIN_USAGE : 1;
}
