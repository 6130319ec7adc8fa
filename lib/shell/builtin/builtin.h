/* Builtin commands, and what they share.
 *
 * A builtin returns its status. It writes to `sh->out`, which its caller flushes, and takes memory
 * from the scratch arena. Before it changes what a subshell without a process could not take back,
 * it calls subshell_fork. */
#ifndef SHELL_BUILTIN_BUILTIN_H
#define SHELL_BUILTIN_BUILTIN_H

#include "shell/expand/expand.h"

struct call {
    char **argv; /* the name, the arguments and NULL; the texts must not be changed */
    size_t count;
    /* NULL, or for each of `argv`, the word if it is NAME=( ... ), which `argv` has as NAME=. */
    const struct word **arrays;
};

typedef int builtin_function(struct shell *sh, const struct call *call);

enum builtin_flag {
    BUILTIN_SPECIAL = 1 << 0,     /* in POSIX's sense */
    BUILTIN_DECLARATION = 1 << 1, /* it takes array literals */
    BUILTIN_PURE = 1 << 2,        /* it reads no input, runs no command and never waits */
    BUILTIN_ASSIGNS = 1 << 3,     /* what it assigns outlasts an assignment before its name */
};

struct builtin {
    char name[12];
    unsigned flags;
    builtin_function *run;
};

/* ---- table.c ---- */

const struct builtin *builtin_find(const char *name);
const struct builtin *builtin_at(size_t index); /* NULL past the last */

/* Expands a command's words, and fills in `arrays`. */
bool builtin_expand(struct shell *sh, const struct word *words, struct call *call);

/* For a builtin that may write without bound: flushes once `out` is large. False, after a message,
 * if that fails. */
bool builtin_drain(struct shell *sh, const struct call *call);

/* ---- enable.c ---- */

/* As builtin_find, but NULL after `enable -n`. */
const struct builtin *builtin_enabled(const struct shell *sh, const char *name);

/* ---- usage.c ---- */

enum {
    BUILTIN_USAGE = 2, /* the status after misuse */
};

/* What builtin_options has found. */
struct switches {
    uint64_t on, off; /* a bit for each letter, given with - and with + */
    char **operands;
    size_t count;
    const char *values[8]; /* in the order of the letters that take one; NULL if not given */
    char latest[16];       /* the last different letters given, the very last first */
};

/* Reads the options. `letters` is as for getopt; a leading '+' lets options start with a plus too.
 * False after a message. */
bool builtin_options(struct shell *sh, const struct call *call, const char *letters,
                     struct switches *switches);

/* The same, but every value goes to `take`, which returns what is wrong with it, or NULL. */
typedef const char *option_taker(void *context, char sign, char letter, const char *value);
bool builtin_repeated_options(struct shell *sh, const struct call *call, const char *letters,
                              struct switches *switches, option_taker *take, void *context);

static inline uint64_t switch_bit(char letter)
{
    return (uint64_t)1 << ((letter - 'A') & 63);
}

static inline bool switch_on(const struct switches *switches, char letter)
{
    return switches->on & switch_bit(letter);
}

/* Which of `letters` was given last, or NUL. */
char switch_latest(const struct switches *switches, const char *letters);

/* The arguments after any `--`, for a builtin that has no options. */
char **builtin_operands(const struct call *call);

/* An option's or operand's number, from 0 to `most`. False after a message that names `what`. */
bool builtin_count(struct shell *sh, const struct call *call, const char *text, const char *what,
                   int64_t most, int64_t *count);

/* Writes "NAME: " and the message, as shell_error does, and returns `status`. */
int builtin_fail(struct shell *sh, const struct call *call, int status, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* ---- unset.c ---- */

/* Drops a variable's value and keeps its attributes. False, after a message, if it is read-only. */
bool builtin_clear(struct shell *sh, const char *name);

/* ---- condition.c ---- */

/* The status of [[ ]]. It traces each test itself. */
int condition_run(struct shell *sh, const struct condition *condition);

/* ---- reader.c ---- */

/* `read` leaves every descriptor just past what it has consumed, but remembers where lines end.
 * Call this when a redirection changes or restores `fd`, and with -1 when a process is started or
 * has ended. */
void reader_forget(struct shell *sh, int fd);
void reader_free(struct shell *sh);

/* ---- directory.c and dirs.c ---- */

bool directory_exists(const char *path);

/* `path`, with ~ for the home directory. */
const char *directory_abbreviate(struct shell *sh, const char *path);

/* `path` from the root, without a leading "./". */
const char *directory_absolute(struct shell *sh, const char *path);

/* The entry that N, +N or -N stands for, or NULL. */
const char *directory_stack_entry(struct shell *sh, const char *position);

/* ---- The builtins ---- */

builtin_function builtin_alias, builtin_unalias, builtin_cd, builtin_pwd, builtin_pushd,
    builtin_popd, builtin_dirs, builtin_declare, builtin_local, builtin_export, builtin_readonly,
    builtin_unset, builtin_echo, builtin_printf, builtin_getopts, builtin_let, builtin_read,
    builtin_mapfile, builtin_set, builtin_shift, builtin_shopt, builtin_test, builtin_bracket,
    builtin_times, builtin_ulimit, builtin_umask, builtin_caller, builtin_compgen, builtin_complete,
    builtin_compopt, builtin_enable, builtin_bind, builtin_history, builtin_fc, builtin_help,
    builtin_logout, builtin_suspend;

/* Those that are bound up with the executor. */
builtin_function builtin_break, builtin_continue, builtin_return, builtin_exit, builtin_eval,
    builtin_source, builtin_exec, builtin_command, builtin_builtin, builtin_type, builtin_hash,
    builtin_trap, builtin_wait, builtin_jobs, builtin_kill, builtin_disown, builtin_fg, builtin_bg;

#endif
