#include "shell/state/variable.h"

/* An OPTION_OTHER that is not fixed only matters to an interactive shell: it is kept and shown. */
static const struct option_entry entries[] = {
    {"allexport", 'a', OPTION_ALLEXPORT, false, false},
    {"braceexpand", 'B', OPTION_BRACEEXPAND, false, false},
    {"emacs", 0, OPTION_EMACS, false, false},
    {"errexit", 'e', OPTION_ERREXIT, false, false},
    {"errtrace", 'E', OPTION_ERRTRACE, false, false},
    {"functrace", 'T', OPTION_FUNCTRACE, false, false},
    {"hashall", 'h', OPTION_HASHALL, false, false},
    {"histexpand", 'H', OPTION_OTHER, false, false},
    {"history", 0, OPTION_OTHER, false, false},
    {"ignoreeof", 0, OPTION_OTHER, false, false},
    {"interactive-comments", 0, OPTION_OTHER, true, false},
    {"keyword", 'k', OPTION_OTHER, false, true},
    {"monitor", 'm', OPTION_OTHER, false, true},
    {"noclobber", 'C', OPTION_NOCLOBBER, false, false},
    {"noexec", 'n', OPTION_NOEXEC, false, false},
    {"noglob", 'f', OPTION_NOGLOB, false, false},
    {"nolog", 0, OPTION_OTHER, false, false},
    {"notify", 'b', OPTION_OTHER, false, false},
    {"nounset", 'u', OPTION_NOUNSET, false, false},
    {"onecmd", 't', OPTION_OTHER, false, true},
    {"physical", 'P', OPTION_PHYSICAL, false, false},
    {"pipefail", 0, OPTION_PIPEFAIL, false, false},
    {"posix", 0, OPTION_POSIX, false, false},
    {"privileged", 'p', OPTION_OTHER, false, false},
    {"verbose", 'v', OPTION_VERBOSE, false, false},
    {"vi", 0, OPTION_VI, false, false},
    {"xtrace", 'x', OPTION_XTRACE, false, false},
    {"", 0, 0, false, false},
    {"autocd", 0, OPTION_OTHER, false, false},
    {"assoc_expand_once", 0, OPTION_OTHER, false, true},
    {"cdable_vars", 0, OPTION_CDABLE_VARS, false, false},
    {"cdspell", 0, OPTION_OTHER, false, false},
    {"checkhash", 0, OPTION_CHECKHASH, false, false},
    {"checkjobs", 0, OPTION_OTHER, false, false},
    {"checkwinsize", 0, OPTION_OTHER, true, false},
    {"cmdhist", 0, OPTION_OTHER, true, false},
    {"compat31", 0, OPTION_OTHER, false, true},
    {"compat32", 0, OPTION_OTHER, false, true},
    {"compat40", 0, OPTION_OTHER, false, true},
    {"compat41", 0, OPTION_OTHER, false, true},
    {"compat42", 0, OPTION_OTHER, false, true},
    {"compat43", 0, OPTION_OTHER, false, true},
    {"compat44", 0, OPTION_OTHER, false, true},
    {"complete_fullquote", 0, OPTION_OTHER, true, false},
    {"direxpand", 0, OPTION_OTHER, false, false},
    {"dirspell", 0, OPTION_OTHER, false, false},
    {"dotglob", 0, OPTION_DOTGLOB, false, false},
    {"execfail", 0, OPTION_EXECFAIL, false, false},
    {"expand_aliases", 0, OPTION_EXPAND_ALIASES, false, false},
    {"extdebug", 0, OPTION_OTHER, false, true},
    {"extglob", 0, OPTION_EXTGLOB, false, false},
    {"extquote", 0, OPTION_OTHER, true, true},
    {"failglob", 0, OPTION_FAILGLOB, false, false},
    {"force_fignore", 0, OPTION_OTHER, true, false},
    {"globasciiranges", 0, OPTION_OTHER, true, false},
    {"globskipdots", 0, OPTION_GLOBSKIPDOTS, false, false},
    {"globstar", 0, OPTION_GLOBSTAR, false, false},
    {"gnu_errfmt", 0, OPTION_OTHER, false, false},
    {"histappend", 0, OPTION_OTHER, false, false},
    {"histreedit", 0, OPTION_OTHER, false, false},
    {"histverify", 0, OPTION_OTHER, false, false},
    {"hostcomplete", 0, OPTION_OTHER, true, false},
    {"huponexit", 0, OPTION_OTHER, false, false},
    {"inherit_errexit", 0, OPTION_INHERIT_ERREXIT, false, false},
    {"interactive_comments", 0, OPTION_OTHER, true, false},
    {"lastpipe", 0, OPTION_LASTPIPE, false, false},
    {"lithist", 0, OPTION_OTHER, false, false},
    {"localvar_inherit", 0, OPTION_LOCALVAR_INHERIT, false, false},
    {"localvar_unset", 0, OPTION_OTHER, false, true},
    {"login_shell", 0, OPTION_OTHER, false, true},
    {"mailwarn", 0, OPTION_OTHER, false, false},
    {"no_empty_cmd_completion", 0, OPTION_OTHER, false, false},
    {"nocaseglob", 0, OPTION_NOCASEGLOB, false, false},
    {"nocasematch", 0, OPTION_NOCASEMATCH, false, false},
    {"noexpand_translation", 0, OPTION_OTHER, false, true},
    {"nullglob", 0, OPTION_NULLGLOB, false, false},
    {"patsub_replacement", 0, OPTION_PATSUB_REPLACEMENT, false, false},
    {"progcomp", 0, OPTION_OTHER, true, false},
    {"progcomp_alias", 0, OPTION_OTHER, false, false},
    {"promptvars", 0, OPTION_OTHER, true, true},
    {"restricted_shell", 0, OPTION_OTHER, false, true},
    {"shift_verbose", 0, OPTION_SHIFT_VERBOSE, false, false},
    {"sourcepath", 0, OPTION_SOURCEPATH, false, false},
    {"varredir_close", 0, OPTION_OTHER, false, true},
    {"xpg_echo", 0, OPTION_XPG_ECHO, false, false},
    {"", 0, 0, false, false},
};

void options_reset(struct shell *sh)
{
    bool *options = sh->state.options;

    options[OPTION_BRACEEXPAND] = options[OPTION_HASHALL] = options[OPTION_GLOBSKIPDOTS] = true;
    options[OPTION_PATSUB_REPLACEMENT] = options[OPTION_SOURCEPATH] = true;
}

const struct option_entry *options_list(enum option_family family)
{
    const struct option_entry *entry = entries;

    while (family == OPTIONS_SHOPT && entry++->name[0])
        ;
    return entry;
}

const struct option_entry *options_find(enum option_family family, const char *name)
{
    for (const struct option_entry *entry = options_list(family); entry->name[0]; entry++) {
        if (strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

const struct option_entry *options_find_letter(char letter)
{
    for (const struct option_entry *entry = entries; entry->name[0]; entry++) {
        if (entry->letter == letter)
            return entry;
    }
    return NULL;
}

/* The slot of an OPTION_OTHER says whether it differs from its default. */
static size_t slot_of(const struct option_entry *entry)
{
    size_t slot = entry->number;

    for (const struct option_entry *before = entries; slot >= OPTION_OTHER && before < entry;
         before++)
        slot += before->number == OPTION_OTHER;
    return slot;
}

bool options_get(const struct shell *sh, const struct option_entry *entry)
{
    return sh->state.options[slot_of(entry)] != entry->on;
}

void options_follow_posix(struct shell *sh, bool on)
{
    bool *options = sh->state.options;

    if (on != options[OPTION_POSIX]) {
        options[OPTION_POSIX] = options[OPTION_EXPAND_ALIASES] = options[OPTION_SHIFT_VERBOSE] = on;
        options[OPTION_INHERIT_ERREXIT] |= on;
    }
}

static void set_posix(struct shell *sh, bool on)
{
    struct variable *variable = variable_named(sh, "POSIXLY_CORRECT");

    if (on && !variable->text)
        variable_set(sh, "POSIXLY_CORRECT", "y");
    else if (!on && variable->text && !(variable->flags & VARIABLE_READONLY))
        variable_unset(sh, variable);
    options_follow_posix(sh, on);
}

bool options_set(struct shell *sh, const struct option_entry *entry, bool on)
{
    bool *options = sh->state.options;

    if (entry->fixed && on != entry->on)
        return shell_refuse(sh, "turning %s the option `%s' is not supported", on ? "on" : "off",
                            entry->name);
    if (on && (entry->number == OPTION_EMACS || entry->number == OPTION_VI))
        options[OPTION_EMACS] = options[OPTION_VI] = false;
    if (entry->number == OPTION_POSIX && on != options[OPTION_POSIX])
        set_posix(sh, on);
    options[slot_of(entry)] = on != entry->on;
    return true;
}

void options_letters(const struct shell *sh, struct buffer *out)
{
    for (const char *letter = "abefhkmnptuvxBCEHPT"; *letter; letter++) {
        if (options_get(sh, options_find_letter(*letter)))
            buffer_append_byte(out, *letter);
    }
    if (!sh->script)
        buffer_append_byte(out, 'c');
}

void options_names(const struct shell *sh, enum option_family family, struct buffer *out)
{
    for (const struct option_entry *entry = options_list(family); entry->name[0]; entry++) {
        if (options_get(sh, entry))
            buffer_printf(out, "%s%s", out->length ? ":" : "", entry->name);
    }
}
