/* `complete` and `compopt`. */
#include "shell/builtin/completion.h"
#include "shell/eval/process.h"
#include "shell/expand/expand.h"

#define ACTION_LETTERS "abcdefgjksuv"
#define DEFAULT_LETTERS "DEI"

enum {
    NAME_BYTES = 16,
    BASH_BUCKETS = 512,
};

static const char action_names[][NAME_BYTES] = {
    "alias",    "arrayvar",  "binding",   "builtin",  "disabled", "enabled", "export",
    "function", "helptopic", "hostname",  "job",      "keyword",  "running", "setopt",
    "shopt",    "signal",    "stopped",   "variable", "command",  "file",    "user",
    "group",    "service",   "directory", ""};

/* For ACTION_LETTERS. */
static const enum completion_action lettered[] = {
    ACTION_ALIAS, ACTION_BUILTIN, ACTION_COMMAND, ACTION_DIRECTORY, ACTION_EXPORT, ACTION_FILE,
    ACTION_GROUP, ACTION_JOB,     ACTION_KEYWORD, ACTION_SERVICE,   ACTION_USER,   ACTION_VARIABLE};

static const char option_names[][NAME_BYTES] = {"bashdefault", "default",  "dirnames",
                                                "filenames",   "noquote",  "nosort",
                                                "nospace",     "plusdirs", ""};

/* The names under which bash, too, keeps the completions of DEFAULT_LETTERS. */
static const char default_names[][NAME_BYTES] = {"_DefaultCmD_", "_EmptycmD_", "_InitialWorD_", ""};

/* A bit for the name's place in the list, or 0. */
static unsigned find(const char (*names)[NAME_BYTES], const char *name)
{
    for (unsigned i = 0; names[i][0]; i++) {
        if (strcmp(names[i], name) == 0)
            return 1U << i;
    }
    return 0;
}

static const char *take_value(void *context, char sign, char letter, const char *value)
{
    struct completion *completion = context;

    if (letter == 'F' && strpbrk(value, " \t\n;&|()<>"))
        return "not a valid identifier";
    if (letter != 'A' && letter != 'o') {
        completion->texts[strcspn(COMPLETION_TEXT_LETTERS, (char[]){letter, '\0'})] = value;
        return NULL;
    }
    unsigned bit = find(letter == 'A' ? action_names : option_names, value);
    *(letter == 'A' ? &completion->actions
      : sign == '-' ? &completion->options
                    : &completion->dropped_options) |= bit;
    return bit ? NULL : letter == 'A' ? "invalid action name" : "invalid option name";
}

bool completion_read(struct shell *sh, const struct call *call, struct switches *switches,
                     struct completion *completion)
{
    *completion = (struct completion){0};
    if (!builtin_repeated_options(sh, call, "o:A:G:W:P:S:X:C:F:pr" ACTION_LETTERS DEFAULT_LETTERS,
                                  switches, take_value, completion))
        return false;
    for (size_t i = 0; i < COUNT_OF(lettered); i++)
        completion->actions |= (unsigned)switch_on(switches, ACTION_LETTERS[i]) << lettered[i];
    return true;
}

static void print_name(struct shell *sh, struct buffer *out, const char *name)
{
    unsigned bit = find(default_names, name);

    if (bit)
        buffer_printf(out, "-%c", DEFAULT_LETTERS[__builtin_ctz(bit)]);
    else
        quote_text(sh, out, name, QUOTE_IF_NEEDED);
    buffer_append_byte(out, '\n');
}

void completion_print(struct shell *sh, struct buffer *out, const struct symbol *symbol)
{
    const struct completion *completion = symbol->completion;
    unsigned actions = completion->actions;

    buffer_append_string(out, "complete ");
    for (unsigned i = 0; option_names[i][0]; i++) {
        if (completion->options >> i & 1)
            buffer_printf(out, "-o %s ", option_names[i]);
    }
    for (size_t i = 0; i < COUNT_OF(lettered); i++) {
        if (actions >> lettered[i] & 1)
            buffer_printf(out, "-%c ", ACTION_LETTERS[i]);
        actions &= ~(1U << lettered[i]);
    }
    for (unsigned i = 0; i < ACTION_COUNT; i++) {
        if (actions >> i & 1)
            buffer_printf(out, "-A %s ", action_names[i]);
    }
    for (unsigned i = 0; i < COMPLETION_TEXTS; i++) {
        if (!completion->texts[i])
            continue;
        buffer_printf(out, "-%c ", COMPLETION_TEXT_LETTERS[i]);
        if (i == COMPLETION_FUNCTION)
            quote_text(sh, out, completion->texts[i], QUOTE_IF_NEEDED);
        else
            quote_single(out, completion->texts[i]);
        buffer_append_byte(out, ' ');
    }
    print_name(sh, out, symbol->name);
}

/* One block holds the copy and its texts. NULL removes it. */
static void keep(struct symbol *symbol, const struct completion *completion)
{
    size_t size = sizeof(*completion);

    free(symbol->completion);
    symbol->completion = NULL;
    if (!completion)
        return;
    for (size_t i = 0; i < COMPLETION_TEXTS; i++)
        size += completion->texts[i] ? strlen(completion->texts[i]) + 1 : 0;
    struct completion *copy = symbol->completion = memory_checked(malloc(size));
    char *text = (char *)(copy + 1);
    *copy = *completion;
    for (size_t i = 0; i < COMPLETION_TEXTS; i++) {
        if (completion->texts[i]) {
            copy->texts[i] = text;
            text = stpcpy(text, completion->texts[i]) + 1;
        }
    }
}

/* -D, -E or -I stands in for the operands. */
static char **names_of(struct shell *sh, const struct switches *switches)
{
    for (size_t i = 0; DEFAULT_LETTERS[i]; i++) {
        if (switch_on(switches, DEFAULT_LETTERS[i])) {
            char **names = memory_checked(arena_array(&sh->scratch, 2, sizeof(char *)));

            names[0] = (char *)default_names[i];
            return names;
        }
    }
    return switches->operands;
}

static struct symbol *find_kept(struct shell *sh, const struct call *call, const char *name)
{
    struct symbol *symbol = symbol_find(sh, slice_of(name));

    if (symbol && symbol->completion)
        return symbol;
    builtin_fail(sh, call, 1, "%s: no completion specification", name);
    return NULL;
}

int builtin_complete(struct shell *sh, const struct call *call)
{
    struct completion completion;
    struct switches switches;
    int status = 0;

    if (!completion_read(sh, call, &switches, &completion))
        return BUILTIN_USAGE;
    char **names = names_of(sh, &switches);
    bool prints = switch_on(&switches, 'p') || (!switches.on && !*names);
    bool removes = switch_on(&switches, 'r');
    if (!prints && !removes && !*names)
        return builtin_fail(sh, call, BUILTIN_USAGE, "usage: complete [OPTION...] NAME...");
    if (!prints && !subshell_fork(sh))
        return 0;
    for (struct symbol **each = *names ? NULL : symbol_list_hashed(sh, BASH_BUCKETS); each && *each;
         each++) {
        if (!prints)
            keep(*each, NULL);
        else if ((*each)->completion)
            completion_print(sh, &sh->out, *each);
    }
    for (; *names; names++) {
        struct symbol *symbol =
            prints || removes ? find_kept(sh, call, *names) : symbol_intern(sh, slice_of(*names));

        if (!symbol)
            status = 1;
        else if (prints)
            completion_print(sh, &sh->out, symbol);
        else
            keep(symbol, removes ? NULL : &completion);
    }
    return status;
}

static void print_options(struct shell *sh, const struct symbol *symbol)
{
    buffer_append_string(&sh->out, "compopt ");
    for (unsigned i = 0; option_names[i][0]; i++)
        buffer_printf(&sh->out, "%co %s ", symbol->completion->options >> i & 1 ? '-' : '+',
                      option_names[i]);
    print_name(sh, &sh->out, symbol->name);
}

int builtin_compopt(struct shell *sh, const struct call *call)
{
    struct completion change = {0};
    struct switches switches;
    int status = 0;

    if (!builtin_repeated_options(sh, call, "+o:" DEFAULT_LETTERS, &switches, take_value, &change))
        return BUILTIN_USAGE;
    char **names = names_of(sh, &switches);
    if (!*names)
        return builtin_fail(sh, call, 1, "not currently executing completion function");
    for (; *names && !sh->flow; names++) {
        const struct symbol *symbol = find_kept(sh, call, *names);

        if (!symbol)
            status = 1;
        else if (!change.options && !change.dropped_options)
            print_options(sh, symbol);
        else if (subshell_fork(sh))
            symbol->completion->options =
                (symbol->completion->options | change.options) & ~change.dropped_options;
    }
    return status;
}
