/* Names and variables. Each name has one symbol, which the parser puts in the tree, and the symbol
 * points at its innermost variable, so that running a command looks nothing up. */
#ifndef SHELL_STATE_VARIABLE_H
#define SHELL_STATE_VARIABLE_H

#include "shell/shell.h"
#include "shell/state/array.h"

enum variable_flag {
    VARIABLE_INDEXED = 1 << 0, /* these ten are in the order of VARIABLE_LETTERS */
    VARIABLE_ASSOCIATIVE = 1 << 1,
    VARIABLE_INTEGER = 1 << 2,
    VARIABLE_NAMEREF = 1 << 3,
    VARIABLE_READONLY = 1 << 4,
    VARIABLE_TRACED = 1 << 5,
    VARIABLE_EXPORTED = 1 << 6,
    VARIABLE_CAPITAL = 1 << 7,
    VARIABLE_LOWER = 1 << 8,
    VARIABLE_UPPER = 1 << 9,
    VARIABLE_DECLARED = 1 << 10, /* it exists, with or without a value */
    VARIABLE_DYNAMIC = 1 << 11,  /* special_refresh computes its value */
    VARIABLE_NUMERIC = 1 << 12,  /* `text` is `number` */
    VARIABLE_ASCII = 1 << 13,    /* `text` is known to be */
    VARIABLE_RULED = 1 << 14,    /* `text` has at most grown in place since ruler_for */
    VARIABLE_PRESET = 1 << 15,   /* `text` is still what was assigned before a command's name */
    VARIABLE_UNCASED = 1 << 16,  /* a value may be older than its -l or -u */

    VARIABLE_ADOPTED = 1 << 17, /* assigned before `eval`, and made local in there */

    VARIABLE_CASED = VARIABLE_CAPITAL | VARIABLE_LOWER | VARIABLE_UPPER,
    VARIABLE_ARRAY = VARIABLE_INDEXED | VARIABLE_ASSOCIATIVE,
    /* Its value is not simply `text`. */
    VARIABLE_INDIRECT = VARIABLE_ARRAY | VARIABLE_NAMEREF | VARIABLE_DYNAMIC,
};

#define VARIABLE_LETTERS "aAinrtxclu"

enum {
    VARIABLE_MAX_NAMEREF_CHAIN = 8
};

struct variable {
    unsigned flags;
    uint32_t capacity; /* of `text`; 0 if that belongs to someone else */
    char *text;        /* NULL while it has no value, as is `array` */
    size_t length;
    int64_t number;
    struct array *array;
    uint64_t epoch; /* of the subshell that last changed it */
    struct symbol *symbol;
    struct scope *scope; /* NULL for a global */
    struct variable *shadowed, *sibling;
};

/* Variables that the shell computes, or whose change it must notice. */
enum special {
    SPECIAL_NONE,
    SPECIAL_CALL_LIMIT,
    SPECIAL_COMPAT,
    SPECIAL_EXECIGNORE,
    SPECIAL_GLOBIGNORE,
    SPECIAL_IFS,
    SPECIAL_LOCALE,
    SPECIAL_OPTIND,
    SPECIAL_PATH,
    SPECIAL_POSIX,
    SPECIAL_ALIASES,
    SPECIAL_ARGC,
    SPECIAL_ARGV,
    SPECIAL_ARGV0,
    SPECIAL_HASHED,
    SPECIAL_BASHOPTS,
    SPECIAL_BASHPID,
    SPECIAL_COMMAND,
    SPECIAL_CALL_LINES,
    SPECIAL_DIRSTACK,
    SPECIAL_EPOCHREALTIME,
    SPECIAL_EPOCHSECONDS,
    SPECIAL_FUNCNAME,
    SPECIAL_GROUPS,
    SPECIAL_LINENO,
    SPECIAL_PIPESTATUS,
    SPECIAL_RANDOM,
    SPECIAL_SECONDS,
    SPECIAL_SHELLOPTS,
    SPECIAL_SOURCES,
    SPECIAL_SRANDOM,
    SPECIAL_SUBSHELL,
};

struct symbol {
    struct variable *variable;
    enum special special;
    bool builtin_known;
    bool inherits_function;        /* from the environment; only known in a session */
    bool missed;                   /* the keeper has heard that it is unset, or need not */
    const struct builtin *builtin; /* NULL also after `enable -n` */
    struct function *function;
    char *alias;
    struct completion *completion; /* one block */
    char *path;                    /* where the command was found, if `path_epoch` is the shell's */
    unsigned path_epoch, hits;
    struct symbol *chain, *next;
    struct variable global;
    uint32_t hash;
    size_t length;
    char name[];
};

/* A function's local variables, or the assignments before one command. */
struct scope {
    struct scope *outer;
    struct variable *variables;
    unsigned depth;
    uint64_t epoch;
    bool temporary;
    bool sealed;           /* it is that of `eval` or `source`, which no `export` outlives */
    size_t getopts_offset; /* to go back to, if OPTIND is among the variables */
    bool *saved_options;   /* for `local -`; owned */
};

/* ---- symbol.c ---- */

struct symbol *symbol_find(const struct shell *sh, struct slice name);
struct symbol *symbol_intern(struct shell *sh, struct slice name);

/* Every symbol in order of name, and then NULL, in the scratch arena. */
struct symbol **symbol_list(struct shell *sh);
/* The same in the order of a table of bash's with this many buckets. */
struct symbol **symbol_list_hashed(struct shell *sh, uint32_t buckets);

/* NULL removes the alias. Call subshell_fork first. */
void symbol_set_alias(struct shell *sh, struct symbol *symbol, const char *text);

void symbol_free_all(struct shell *sh);

/* ---- variable.c: storage, with no regard for attributes ---- */

void variable_journal(struct shell *sh, struct variable *variable);

/* Call before a change, so that a subshell can take it back. */
static inline void variable_touch(struct shell *sh, struct variable *variable)
{
    if (variable->epoch != sh->epoch)
        variable_journal(sh, variable);
}

/* Call before changing part of an array: a fork costs a subshell less than copying a large one.
 * False if a process had to take over. */
bool variable_prepare_array(struct shell *sh, const struct variable *variable);

/* Call after a change, and before one that drops VARIABLE_EXPORTED. */
void variable_changed(struct shell *sh, struct variable *variable);

/* Takes back the changes made since the journal had this length. */
void variable_roll_back(struct shell *sh, size_t mark);

/* `value` is not part of the variable. Neither of these calls variable_changed. */
void variable_store(struct shell *sh, struct variable *variable, struct slice value, bool append);
void variable_store_number(struct shell *sh, struct variable *variable, int64_t number);

/* Drops the value, and keeps the attributes. */
void variable_clear(struct shell *sh, struct variable *variable);

/* Makes it an array, with any scalar value as element 0, and returns that to be changed. */
struct array *variable_array(struct shell *sh, struct variable *variable, bool associative);

/* Makes it an empty indexed array. */
struct array *variable_fresh_array(struct shell *sh, struct variable *variable);

/* False if a process had to take over. */
bool variable_unset(struct shell *sh, struct variable *variable);

static inline bool variable_has_value(const struct variable *variable)
{
    return variable->text || variable->array;
}

/* Whether a list of names has it. */
static inline bool variable_is_set(const struct variable *variable)
{
    return variable_has_value(variable) ||
           (variable->flags & VARIABLE_DYNAMIC && variable->flags & VARIABLE_DECLARED);
}

void scope_push(struct shell *sh, struct scope *scope, bool temporary);
void scope_pop(struct shell *sh);
/* Drops the variables of all scopes, which are still to be popped. */
void scopes_abandon(struct shell *sh);
/* The scope of the assignments before the running builtin, or NULL. */
struct scope *scope_of_builtin(const struct shell *sh);

/* The innermost function's scope, or NULL. */
struct scope *scope_of_function(const struct shell *sh);

/* The symbol's variable in this scope, which is created without a value if need be. */
struct variable *scope_bind(struct shell *sh, struct scope *scope, struct symbol *symbol);

/* Hides the innermost scope's variables, or shows them again. */
void scope_hide(struct shell *sh, bool hidden);

/* ---- place.c: reading and assigning as a script does ---- */

/* A variable or one of its elements, with namerefs followed and subscripts evaluated. */
struct place {
    struct variable *variable;
    struct array_key key;
    bool subscripted;
    char all; /* the subscript is this, '@' or '*' */
};

bool place_follow(struct shell *sh, struct variable *variable, struct place *place);

static inline bool place_find(struct shell *sh, struct symbol *symbol, struct place *place)
{
    *place = (struct place){.variable = symbol->variable};
    return !(symbol->variable->flags & (VARIABLE_NAMEREF | VARIABLE_DYNAMIC)) ||
           place_follow(sh, symbol->variable, place);
}

bool place_subscript(struct shell *sh, struct place *place, const struct arithmetic *subscript);
bool place_subscript_text(struct shell *sh, struct place *place, const char *subscript);

/* The length of the NAME or NAME[SUBSCRIPT] that `text` starts with. */
size_t place_length(const char *text);
bool place_is_valid(const char *text);
bool place_parse(struct shell *sh, const char *text, struct place *place);

/* `data` is NULL if there is no value. */
struct slice place_get(struct shell *sh, const struct place *place);
bool place_set(struct shell *sh, const struct place *place, struct slice value, bool append);
bool place_set_number(struct shell *sh, const struct place *place, int64_t number);
bool place_unset(struct shell *sh, const struct place *place);

/* The last nameref of the chain that starts here. */
struct variable *variable_last_reference(const struct shell *sh, struct variable *variable);

/* False, after a message, if the variable is read-only. */
bool variable_is_writable(struct shell *sh, const struct variable *variable);

bool variable_assign(struct shell *sh, struct symbol *symbol, struct slice value, bool append);

/* By name, for the shell's own use. variable_get gives NULL if there is no value. */
const char *variable_get(struct shell *sh, const char *name);
bool variable_set(struct shell *sh, const char *name, const char *value);
struct variable *variable_named(struct shell *sh, const char *name);

/* ---- assign.c ---- */

/* An array literal, expanded. Subscripts of an indexed array are still to be evaluated. */
struct literal {
    struct literal_item {
        const char *subscript;
        size_t end; /* of its values: one, unless it is a plain word in an indexed array */
        bool append;
    } * items;
    size_t count;
    char **values;
};

bool literal_expand(struct shell *sh, const struct assignment *elements, bool associative,
                    struct literal *literal);
bool literal_assign(struct shell *sh, struct variable *variable, const struct literal *literal,
                    bool append);

/* Performs NAME=VALUE: in `scope` and exported, or with NULL, where the variable is. */
bool assignment_run(struct shell *sh, const struct assignment *assignment, struct scope *scope);
/* Gives what a builtin has assigned in its scope to the hidden variables too. */
void assignments_outlast(struct shell *sh, const struct scope *scope);

/* ---- special.c ---- */

void special_attach(struct shell *sh, struct symbol *symbol); /* to a new symbol */
void special_intern_all(struct shell *sh);
void special_refresh(struct shell *sh, struct variable *variable);
void special_changed(struct shell *sh, struct variable *variable);
void special_assigned(struct shell *sh, struct variable *variable);

/* Carries an assignment to an element of a computed array over to what it shows. False if a process
 * had to take over. */
bool special_set_element(struct shell *sh, const struct variable *variable, struct array_key key);

/* Notes the arguments that BASH_ARGV ends with, unless that has been done. */
void special_keep_arguments(struct shell *sh);

/* Whether it describes the calls in progress, and so cannot be unset. */
static inline bool special_is_lasting(const struct symbol *symbol)
{
    return symbol->special == SPECIAL_ARGC || symbol->special == SPECIAL_ARGV ||
           symbol->special == SPECIAL_CALL_LINES || symbol->special == SPECIAL_SOURCES;
}

void special_read_separators(struct shell *sh);

static inline const struct separators *shell_separators(struct shell *sh)
{
    if (!sh->separators.valid)
        special_read_separators(sh);
    return &sh->separators;
}

/* The size of the separator that the text starts with, or 0. */
size_t separator_length(const struct separators *separators, struct slice text);

/* ---- environment.c ---- */

/* The strings outlive the shell. */
void environment_import(struct shell *sh, const char *const *envp);

/* Call when a variable with no value is expanded: the sandbox may have withheld it. */
void environment_miss(struct shell *sh, const struct variable *variable);

/* For the program at `path`. Valid until a variable changes. */
char **environment_build(struct shell *sh, const char *path);

#endif
