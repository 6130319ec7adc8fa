#include "shell/state/variable.h"

/* An OPTION_OTHER only matters to an interactive shell, or to one that translates: it is kept and
 * shown. */
static const struct option_entry entries[] = {
    {"allexport", 'a', OPTION_ALLEXPORT, false},
    {"braceexpand", 'B', OPTION_BRACEEXPAND, false},
    {"emacs", 0, OPTION_EMACS, false},
    {"errexit", 'e', OPTION_ERREXIT, false},
    {"errtrace", 'E', OPTION_ERRTRACE, false},
    {"functrace", 'T', OPTION_FUNCTRACE, false},
    {"hashall", 'h', OPTION_HASHALL, false},
    {"histexpand", 'H', OPTION_OTHER, false},
    {"history", 0, OPTION_OTHER, false},
    {"ignoreeof", 0, OPTION_OTHER, false},
    {"interactive-comments", 0, OPTION_OTHER, true},
    {"keyword", 'k', OPTION_KEYWORD, false},
    {"monitor", 'm', OPTION_MONITOR, false},
    {"noclobber", 'C', OPTION_NOCLOBBER, false},
    {"noexec", 'n', OPTION_NOEXEC, false},
    {"noglob", 'f', OPTION_NOGLOB, false},
    {"nolog", 0, OPTION_OTHER, false},
    {"notify", 'b', OPTION_OTHER, false},
    {"nounset", 'u', OPTION_NOUNSET, false},
    {"onecmd", 't', OPTION_ONECMD, false},
    {"physical", 'P', OPTION_PHYSICAL, false},
    {"pipefail", 0, OPTION_PIPEFAIL, false},
    {"posix", 0, OPTION_POSIX, false},
    {"privileged", 'p', OPTION_OTHER, false},
    {"verbose", 'v', OPTION_VERBOSE, false},
    {"vi", 0, OPTION_VI, false},
    {"xtrace", 'x', OPTION_XTRACE, false},
    {"", 0, 0, false},
    {"autocd", 0, OPTION_OTHER, false},
    {"assoc_expand_once", 0, OPTION_ASSOC_EXPAND_ONCE, false},
    {"cdable_vars", 0, OPTION_CDABLE_VARS, false},
    {"cdspell", 0, OPTION_OTHER, false},
    {"checkhash", 0, OPTION_CHECKHASH, false},
    {"checkjobs", 0, OPTION_OTHER, false},
    {"checkwinsize", 0, OPTION_OTHER, true},
    {"cmdhist", 0, OPTION_OTHER, true},
    {"compat31", 0, OPTION_COMPAT, false},
    {"compat32", 0, OPTION_COMPAT, false},
    {"compat40", 0, OPTION_COMPAT, false},
    {"compat41", 0, OPTION_COMPAT, false},
    {"compat42", 0, OPTION_COMPAT, false},
    {"compat43", 0, OPTION_COMPAT, false},
    {"compat44", 0, OPTION_COMPAT, false},
    {"complete_fullquote", 0, OPTION_OTHER, true},
    {"direxpand", 0, OPTION_OTHER, false},
    {"dirspell", 0, OPTION_OTHER, false},
    {"dotglob", 0, OPTION_DOTGLOB, false},
    {"execfail", 0, OPTION_EXECFAIL, false},
    {"expand_aliases", 0, OPTION_EXPAND_ALIASES, false},
    {"extdebug", 0, OPTION_EXTDEBUG, false},
    {"extglob", 0, OPTION_EXTGLOB, false},
    {"extquote", 0, OPTION_EXTQUOTE, false},
    {"failglob", 0, OPTION_FAILGLOB, false},
    {"force_fignore", 0, OPTION_OTHER, true},
    {"globasciiranges", 0, OPTION_OTHER, true},
    {"globskipdots", 0, OPTION_GLOBSKIPDOTS, false},
    {"globstar", 0, OPTION_GLOBSTAR, false},
    {"gnu_errfmt", 0, OPTION_OTHER, false},
    {"histappend", 0, OPTION_OTHER, false},
    {"histreedit", 0, OPTION_OTHER, false},
    {"histverify", 0, OPTION_OTHER, false},
    {"hostcomplete", 0, OPTION_OTHER, true},
    {"huponexit", 0, OPTION_OTHER, false},
    {"inherit_errexit", 0, OPTION_INHERIT_ERREXIT, false},
    {"interactive_comments", 0, OPTION_OTHER, true},
    {"lastpipe", 0, OPTION_LASTPIPE, false},
    {"lithist", 0, OPTION_OTHER, false},
    {"localvar_inherit", 0, OPTION_LOCALVAR_INHERIT, false},
    {"localvar_unset", 0, OPTION_LOCALVAR_UNSET, false},
    {"login_shell", 0, OPTION_FIXED, false},
    {"mailwarn", 0, OPTION_OTHER, false},
    {"no_empty_cmd_completion", 0, OPTION_OTHER, false},
    {"nocaseglob", 0, OPTION_NOCASEGLOB, false},
    {"nocasematch", 0, OPTION_NOCASEMATCH, false},
    {"noexpand_translation", 0, OPTION_OTHER, false},
    {"nullglob", 0, OPTION_NULLGLOB, false},
    {"patsub_replacement", 0, OPTION_PATSUB_REPLACEMENT, false},
    {"progcomp", 0, OPTION_OTHER, true},
    {"progcomp_alias", 0, OPTION_OTHER, false},
    {"promptvars", 0, OPTION_PROMPTVARS, false},
    {"restricted_shell", 0, OPTION_FIXED, false},
    {"shift_verbose", 0, OPTION_SHIFT_VERBOSE, false},
    {"sourcepath", 0, OPTION_SOURCEPATH, false},
    {"varredir_close", 0, OPTION_VARREDIR_CLOSE, false},
    {"xpg_echo", 0, OPTION_XPG_ECHO, false},
    {"", 0, 0, false},
};

void options_reset(struct shell *sh)
{
    bool *options = sh->state.options;

    options[OPTION_BRACEEXPAND] = options[OPTION_HASHALL] = options[OPTION_GLOBSKIPDOTS] = true;
    options[OPTION_PATSUB_REPLACEMENT] = options[OPTION_SOURCEPATH] = true;
    options[OPTION_EXTQUOTE] = options[OPTION_PROMPTVARS] = true;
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

static const char *level_of(const struct option_entry *entry)
{
    return entry->name + strlen("compat");
}

bool options_get(const struct shell *sh, const struct option_entry *entry)
{
    if (entry->number == OPTION_COMPAT)
        return sh->state.compat == strtoul(level_of(entry), NULL, 10);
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

void options_set(struct shell *sh, const struct option_entry *entry, bool on)
{
    bool *options = sh->state.options;

    if (entry->number == OPTION_COMPAT && (on || options_get(sh, entry)))
        variable_set(sh, "BASH_COMPAT", on ? level_of(entry) : "52");
    if (entry->number == OPTION_COMPAT || entry->number == OPTION_FIXED)
        return;
    if (entry->number == OPTION_MONITOR)
        sh->state.monitoring = on;
    if (entry->number == OPTION_EXTDEBUG)
        options[OPTION_FUNCTRACE] = options[OPTION_ERRTRACE] = on;
    if (entry->number == OPTION_EXTDEBUG && on)
        special_keep_arguments(sh);
    if (on && (entry->number == OPTION_EMACS || entry->number == OPTION_VI))
        options[OPTION_EMACS] = options[OPTION_VI] = false;
    if (entry->number == OPTION_POSIX && on != options[OPTION_POSIX])
        set_posix(sh, on);
    options[slot_of(entry)] = on != entry->on;
}

void options_restrict(struct shell *sh)
{
    static const char *const names[] = {"BASH_ENV", "ENV", "HISTFILE", "PATH", "SHELL"};

    sh->state.options[OPTION_RESTRICTED] = true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct variable *variable = variable_named(sh, names[i]);

        variable_touch(sh, variable);
        variable->flags |= VARIABLE_READONLY | VARIABLE_DECLARED;
    }
}

void options_letters(const struct shell *sh, struct buffer *out)
{
    for (const char *letter = "abefhkmnprtuvxBCEHPT"; *letter; letter++) {
        if (*letter == 'r' ? shell_option(sh, OPTION_RESTRICTED)
                           : options_get(sh, options_find_letter(*letter)))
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
