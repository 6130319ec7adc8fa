/* The options of `set` and of `shopt`. */
#ifndef SHELL_STATE_OPTIONS_H
#define SHELL_STATE_OPTIONS_H

#include <stdbool.h>

#include "base/buffer.h"

/* Those that the interpreter looks at. The others are numbered after them. */
enum option {
    OPTION_ALLEXPORT,
    OPTION_BRACEEXPAND,
    OPTION_ERREXIT,
    OPTION_ERRTRACE,
    OPTION_FUNCTRACE,
    OPTION_HASHALL,
    OPTION_KEYWORD,
    OPTION_MONITOR,
    OPTION_NOCLOBBER,
    OPTION_NOEXEC,
    OPTION_NOGLOB,
    OPTION_NOUNSET,
    OPTION_ONECMD,
    OPTION_PHYSICAL,
    OPTION_PIPEFAIL,
    OPTION_POSIX,
    OPTION_VERBOSE,
    OPTION_XTRACE,
    OPTION_ASSOC_EXPAND_ONCE,
    OPTION_CDABLE_VARS,
    OPTION_CHECKHASH,
    OPTION_DOTGLOB,
    OPTION_EXECFAIL,
    OPTION_EXPAND_ALIASES,
    OPTION_EXTDEBUG,
    OPTION_EXTGLOB,
    OPTION_EXTQUOTE,
    OPTION_FAILGLOB,
    OPTION_GLOBSKIPDOTS,
    OPTION_GLOBSTAR,
    OPTION_INHERIT_ERREXIT,
    OPTION_LASTPIPE,
    OPTION_LOCALVAR_INHERIT,
    OPTION_LOCALVAR_UNSET,
    OPTION_NOCASEGLOB,
    OPTION_NOCASEMATCH,
    OPTION_NULLGLOB,
    OPTION_PATSUB_REPLACEMENT,
    OPTION_PROMPTVARS,
    OPTION_SHIFT_VERBOSE,
    OPTION_SOURCEPATH,
    OPTION_VARREDIR_CLOSE,
    OPTION_XPG_ECHO,
    OPTION_EMACS,
    OPTION_VI,
    OPTION_COMPAT,     /* has no value: see `compat` in the shell's state */
    OPTION_FIXED,      /* tells how the shell was started, and is never on */
    OPTION_RESTRICTED, /* `set -r`, which has no entry */
    OPTION_OTHER,
    OPTION_COUNT = OPTION_OTHER + 40,
};

enum option_family {
    OPTIONS_SET,
    OPTIONS_SHOPT,
};

struct option_entry {
    char name[24];
    char letter;
    unsigned char number; /* an enum option, or OPTION_OTHER */
    bool on;              /* by default, for OPTION_OTHER */
};

struct shell;

void options_reset(struct shell *sh);

/* A family's entries in order of name, and then one with an empty name. */
const struct option_entry *options_list(enum option_family family);
const struct option_entry *options_find(enum option_family family, const char *name);
const struct option_entry *options_find_letter(char letter);

bool options_get(const struct shell *sh, const struct option_entry *entry);

void options_set(struct shell *sh, const struct option_entry *entry, bool on);
/* `set -r`. */
void options_restrict(struct shell *sh);

/* For a change to POSIXLY_CORRECT. */
void options_follow_posix(struct shell *sh, bool on);

/* The value of $-, and that of SHELLOPTS or BASHOPTS. */
void options_letters(const struct shell *sh, struct buffer *out);
void options_names(const struct shell *sh, enum option_family family, struct buffer *out);

#endif
