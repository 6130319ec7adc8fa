/* `set`, `shopt` and `shift`. */
#include "shell/builtin/declare.h"
#include "shell/eval/eval.h"

static void print_option(struct shell *sh, enum option_family family,
                         const struct option_entry *entry, bool as_command)
{
    bool on = options_get(sh, entry);

    if (!as_command)
        buffer_printf(&sh->out, "%-15s\t%s\n", entry->name, on ? "on" : "off");
    else if (family == OPTIONS_SET)
        buffer_printf(&sh->out, "set %co %s\n", on ? '-' : '+', entry->name);
    else
        buffer_printf(&sh->out, "shopt -%c %s\n", on ? 's' : 'u', entry->name);
}

static bool is_option(const char *word)
{
    return word && (*word == '-' || *word == '+');
}

/* -o and +o. Returns the argument that follows, or NULL after a message. */
static char **set_by_name(struct shell *sh, const struct call *call, char **next, bool on)
{
    const struct option_entry *entry = options_list(OPTIONS_SET);

    if (!*next || !**next || is_option(*next)) {
        for (; entry->name[0]; entry++)
            print_option(sh, OPTIONS_SET, entry, !on);
        return next;
    }
    if (!(entry = options_find(OPTIONS_SET, *next))) {
        builtin_fail(sh, call, 0, "%s: invalid option name", *next);
        return NULL;
    }
    options_set(sh, entry, on);
    return next + 1;
}

static bool ends_options(const char *word)
{
    return !is_option(word) || strcmp(word, "-") == 0 || strcmp(word, "--") == 0;
}

/* A bad letter anywhere means that nothing is changed. */
static bool check_letters(struct shell *sh, const struct call *call)
{
    for (char **word = call->argv + 1; !ends_options(*word); word++) {
        for (const char *letter = *word + 1; *letter; letter++) {
            if (*letter == 'r' ? **word == '+' && shell_option(sh, OPTION_RESTRICTED)
                               : *letter != 'o' && !options_find_letter(*letter))
                return builtin_fail(sh, call, 0, "%c%c: invalid option", **word, *letter);
        }
        word += strchr(*word, 'o') && word[1] && !is_option(word[1]);
    }
    return true;
}

int builtin_set(struct shell *sh, const struct call *call)
{
    char **next = call->argv + 1;

    if (!*next)
        return listing_everything(sh, call);
    if (!check_letters(sh, call))
        return BUILTIN_USAGE;
    while (!ends_options(*next)) {
        bool on = **next == '-';

        for (const char *letter = *next++ + 1; *letter; letter++) {
            const struct option_entry *entry = options_find_letter(*letter);

            if (entry)
                options_set(sh, entry, on);
            else if (*letter == 'r' && on)
                options_restrict(sh);
            else if (*letter == 'o' && !(next = set_by_name(sh, call, next, on)))
                return BUILTIN_USAGE;
        }
    }
    bool forced = is_option(*next) && (*next)[1];
    if (is_option(*next) && !forced)
        sh->state.options[OPTION_XTRACE] = sh->state.options[OPTION_VERBOSE] = false;
    next += is_option(*next);
    if (*next || forced)
        arguments_set(sh, next, call->count - (size_t)(next - call->argv));
    return 0;
}

int builtin_shopt(struct shell *sh, const struct call *call)
{
    const struct option_entry *entry;
    struct switches switches;
    bool ok = true;

    if (!builtin_options(sh, call, "opqsu", &switches))
        return BUILTIN_USAGE;
    enum option_family family = switch_on(&switches, 'o') ? OPTIONS_SET : OPTIONS_SHOPT;
    bool set = switch_on(&switches, 's'), unset = switch_on(&switches, 'u');
    bool prints = !switch_on(&switches, 'q'), as_commands = switch_on(&switches, 'p');
    if (set && unset)
        return builtin_fail(sh, call, 1, "cannot set and unset shell options simultaneously");
    for (entry = options_list(family); prints && !switches.count && entry->name[0]; entry++) {
        if (!(options_get(sh, entry) ? unset : set))
            print_option(sh, family, entry, as_commands);
    }
    for (char **name = switches.operands; *name; name++) {
        if (!(entry = options_find(family, *name))) {
            ok = builtin_fail(sh, call, 0, "%s: invalid shell option name", *name);
        } else if (set || unset) {
            options_set(sh, entry, set);
        } else {
            ok &= options_get(sh, entry);
            if (prints)
                print_option(sh, family, entry, as_commands);
        }
    }
    return !ok;
}

int builtin_shift(struct shell *sh, const struct call *call)
{
    struct arguments *arguments = &sh->state.arguments;
    char **operands = builtin_operands(call);
    int64_t count = 1;

    if (operands[0] && !number_parse(operands[0], &count))
        return builtin_fail(sh, call, 1, "%s: numeric argument required", operands[0]);
    if (operands[0] && operands[1]) {
        shell_discard(sh);
        return builtin_fail(sh, call, 1, "too many arguments");
    }
    if ((uint64_t)count > arguments->count) {
        if (count < 0 || shell_option(sh, OPTION_SHIFT_VERBOSE))
            builtin_fail(sh, call, 1, "%lld: shift count out of range", (long long)count);
        return 1;
    }
    if (count)
        arguments->values += count;
    arguments->count -= (size_t)count;
    return 0;
}
