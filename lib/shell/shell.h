/* The interpreter's state, and its errors.
 *
 * Three things are kept apart. A command's status is its function's result. Control flow (`break`,
 * `return`, `exit`, an error that abandons the command) is `flow`: while it is set, every caller
 * returns at once. A function that can fail returns false once it has written its message. */
#ifndef SHELL_SHELL_H
#define SHELL_SHELL_H

#include <execd.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "shell/state/options.h"
#include "shell/text.h"

enum {
    SHELL_MAX_SCRIPT_BYTES = 64 << 20,
    SHELL_MAX_VALUE_BYTES = 128 << 20, /* a variable, a word or a substitution */
    SHELL_MAX_LIST_BYTES = 512 << 20,  /* an array, or the words of one command */
    SHELL_MAX_ELEMENTS = 10000000,     /* of the same */
    SHELL_ELEMENT_BYTES = 40,          /* that each counts for, besides its text */
    SHELL_MAX_RECURSION = 4096,        /* functions, `eval`, `source` and traps, together */
};

enum flow {
    FLOW_NONE,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_RETURN,
    FLOW_ABANDON, /* the rest of this input line, after an error */
    FLOW_EXIT,
    FLOW_HANDED_OFF, /* a process has taken over the rest of the innermost subshell */
};

enum ending {
    ENDING_PLAIN,
    ENDING_ERREXIT,
    ENDING_ERROR,  /* a fatal one, without `set -e` */
    ENDING_PREFIX, /* an assignment before a name, which even in POSIX mode only abandons */
};

/* Traps are numbered as signals are, with these on either side. */
enum {
    TRAP_EXIT,
    TRAP_DEBUG = NSIG,
    TRAP_ERR,
    TRAP_RETURN,
    TRAP_COUNT,
};

struct traps {
    char **commands;          /* TRAP_COUNT of them, once one has been set */
    bool inherited;           /* `commands` are the parent's, which `trap` shows and nothing runs */
    uint64_t caught, ignored; /* bit n - 1 for signal n */
    uint64_t fatal;           /* caught only so that the EXIT trap runs before the shell dies */
    volatile sig_atomic_t pending;
    volatile bool arrived[NSIG];
    volatile bool job_wide[NSIG]; /* it came from the keeper or the terminal */
    bool watching;                /* SIGCHLD */
    int dying;                    /* the signal that is ending the shell */
    bool exited;                  /* the EXIT trap has had its turn */
    unsigned running_hooks;
    unsigned running;   /* traps in progress */
    int status;         /* $? when the latest started */
    unsigned subshells; /* and how deep in them */
};

struct arguments {
    char **values;
    size_t count;
    void *memory; /* to free, if `set` made them */
};

/* A function that has been called, or a file that is being sourced. */
struct frame {
    const struct frame *outer;
    const char *name;
    const char *source;
    unsigned call_line;
    char *const *arguments; /* for BASH_ARGV, or NULL */
    size_t argument_count;
};

/* What a subshell changes for itself alone, variables aside. */
struct shell_state {
    bool options[OPTION_COUNT];
    struct arguments arguments;
    int status;
    int lone_status; /* PIPESTATUS, unless it is -1 and that variable is up to date */
    unsigned line;
    unsigned eval_flags; /* of the running command */
    unsigned loops;      /* that `break` can leave */
    unsigned subshells;
    unsigned hooks; /* bit n - TRAP_DEBUG for each such trap that applies here */
    size_t getopts_offset;
    uint32_t random, last_random; /* the first is 0 until it is seeded */
    int64_t seconds_origin_us;
    unsigned trace_depth;  /* how often PS4's first character is repeated */
    bool piped;            /* standard output is an interposed pipe */
    bool stdin_redirected; /* so that an `&` command keeps it */
    enum ending ending;    /* what has started FLOW_EXIT or FLOW_ABANDON */
    bool tested_text;      /* in an `eval` or a sourced file whose status is tested */
    bool monitoring;       /* `set -m` was given here, and not in a shell around this subshell */
    bool staged;           /* in a stage, whose parent does not tell of a program's crash */
    unsigned compat;       /* BASH_COMPAT, such as 42; or 0 */
};

enum separator_class {
    SEPARATOR_BLANK = 1 << 0,
    SEPARATOR_OTHER = 1 << 1,
    SEPARATOR_WIDE = 1 << 2, /* the first byte of a longer separator */
    SEPARATOR_GLOB = 1 << 3, /* none, but it may make a field a pattern */
};

struct separators {
    bool valid;
    struct slice text;  /* of IFS */
    struct slice first; /* its first character */
    unsigned char classes[256];
};

/* The latest `coproc`, while `job` is not NULL. */
struct coprocess {
    struct background *job;
    struct symbol *name;
    int fds[2];
    ino_t pipes[2];
};

struct shell {
    struct shell_state state;
    enum flow flow;
    bool giving_up;           /* FLOW_EXIT passes through the subshells in this process */
    unsigned flow_loops;      /* that a `break` or `continue` has still to leave */
    int status_before_return; /* $? for the RETURN trap */

    struct arena scratch;               /* released after each command */
    struct buffer text, quoted, fields; /* stacks for expansions in progress */
    size_t field_bytes;                 /* in the innermost list on `fields` */
    struct buffer out;                  /* what the running builtin has written */
    struct buffer spare_output;         /* for the next substitution */
    struct buffer *capture;             /* stands in for standard output, or NULL */
    bool substituted;                   /* a command substitution has set the status */
    bool keep_redirections;             /* `exec` has asked for it */
    bool errors_diverted;               /* for good */

    bool grave; /* a special builtin could not read its commands, or could not assign */
    bool utf8, locale_valid;
    uint8_t plain_aspects; /* a bit for each enum locale_aspect that is known to be as in C */

    struct arena lasting;
    struct symbol **buckets, *symbols, **symbols_end;
    size_t bucket_count, symbol_count, alias_count;
    struct symbol *last_argument, *call_limit; /* $_, and FUNCNEST if it has been named */
    struct scope *scope;
    struct variable *spare_variables;
    struct buffer journal;
    uint64_t epoch, epochs; /* the innermost subshell's number, and the last one given */
    unsigned path_epoch;    /* counts changes to PATH */
    bool ignores_programs;  /* EXECIGNORE has a value */
    char **environment;     /* NULL when it must be rebuilt */
    size_t environment_count;
    bool environment_has_options;
    struct arena environment_memory;
    struct separators separators;
    struct pattern_cache *patterns;
    struct rulers *rulers;
    struct array *first_arguments; /* for BASH_ARGV, once they have been noted */

    struct unit *unit; /* that holds the running commands */
    struct unit *spare_unit;
    const struct node *command; /* for BASH_COMMAND; NULL once `command_text` stands for it */
    struct buffer command_text;
    const struct frame *frame;
    const char *name, *source; /* $0, and the file that the running commands came from */
    const char *line;          /* the job's, unless it is a script */
    bool script;
    unsigned recursion;
    size_t commands_read; /* from the script, for `\#` in a prompt */
    uintptr_t stack_top, stack_floor;

    struct link *link;
    struct subshell *subshell; /* the innermost of those that run in this process's stead */
    bool forked;               /* this is not the job's top shell */
    bool handling_missing;     /* inside command_not_found_handle */
    bool syntax_error;
    int signal;            /* that ended the last command */
    pid_t pid, parent_pid; /* of the top shell; 0 until a fork or an expansion needs them */
    pid_t background_pid;
    struct redirection *redirections;
    const struct redirection *inherited_redirections; /* from here on, made before the fork */
    struct buffer hidden; /* of int *: the descriptors that scripts cannot see */
    struct buffer substitution_fds;
    struct reader *reader;
    struct child *children;
    uint64_t waits; /* for commands in the foreground, so far */
    struct jobs *jobs;
    struct coprocess coprocess;
    struct traps traps;
    char *directory; /* the logical working directory */
    struct array *directory_stack;
    const struct shell_session *session; /* or NULL */
    struct arguments session_arguments;  /* as the session's last line left them */
};

static inline bool shell_option(const struct shell *sh, enum option option)
{
    return sh->state.options[option];
}

/* Whether the script has asked for the ways of a bash from before this version. */
static inline bool shell_is_older(const struct shell *sh, unsigned version)
{
    return sh->state.compat && sh->state.compat < version;
}

static inline bool shell_has_aliases(const struct shell *sh)
{
    return sh->alias_count && shell_option(sh, OPTION_EXPAND_ALIASES);
}

static inline bool shell_can_return(const struct shell *sh)
{
    return sh->frame && (!sh->script || sh->frame->outer);
}

/* These write "agent-sandbox: ", where the command stands, and the message; they return false.
 * shell_abandon also gives up the input line, and shell_fatal the shell, with status 1. */
bool shell_error(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);
bool shell_abandon(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);
bool shell_fatal(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a feature of bash that this shell lacks. The message is a note too, which no redirection
 * hides. Call shell_refuse if what follows might count on the feature: the shell then ends with
 * status 2. But a script that tests the command's status gets only the message, and goes on. */
bool shell_lacks(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);
bool shell_refuse(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);

/* For what `set -r` forbids. False, after a message, if that is on. */
bool shell_allows(struct shell *sh, const char *subject);

/* Starts `flow` with this status, unless some flow is under way. Returns false. */
bool shell_unwind(struct shell *sh, enum flow flow, int status);

/* What follows a failed expansion or assignment. Errors of arithmetic only ever abandon. */
static inline enum flow shell_abandonment(const struct shell *sh)
{
    return shell_option(sh, OPTION_ERREXIT) && !sh->state.tested_text ? FLOW_EXIT : FLOW_ABANDON;
}

/* After a bad subscript or integer, or too many operands. bash then drops all that it has read,
 * which for a line is everything. Returns false. */
static inline bool shell_discard(struct shell *sh)
{
    return shell_unwind(sh, sh->script ? FLOW_ABANDON : FLOW_EXIT, 1);
}

/* A fatal error that no subshell without a process contains: a limit, or a failed fork or pipe. If
 * standard error has been redirected, the message is a note too. */
bool shell_give_up(struct shell *sh, int status, const char *format, ...) PRINTF_LIKE(3, 4);
bool shell_cannot(struct shell *sh, const char *action, int code);

/* Such errors for `what` having passed SHELL_MAX_VALUE_BYTES, or either limit on lists. */
bool shell_too_large(struct shell *sh, const char *what);
bool shell_too_many(struct shell *sh, const char *what);

/* Fills in `pid` and `parent_pid`. */
void shell_identify(struct shell *sh);

bool shell_measure_stack(struct shell *sh);

/* Call wherever the interpreter recurses. False after a fatal error. */
static inline bool shell_has_stack(struct shell *sh)
{
    return (uintptr_t)__builtin_frame_address(0) > sh->stack_floor || shell_measure_stack(sh);
}

/* Counts a level of recursion, which the caller takes back. False after a fatal error. */
bool shell_recurse(struct shell *sh);

/* Writes everything, unless a signal ends the shell. Returns 0 or -errno. */
int shell_write(struct shell *sh, int fd, struct slice text);

/* Sends `out` to standard output. Returns 0 or -errno. */
int shell_flush(struct shell *sh);

/* Sets the status, as that of a command which is no pipeline, and returns it. */
static inline int shell_set_status(struct shell *sh, int status)
{
    return sh->state.status = sh->state.lone_status = status;
}

/* Ends a forked shell with the current status, after its EXIT trap. */
_Noreturn void shell_exit(struct shell *sh);

/* Turns this process into a new shell that runs the script. */
_Noreturn void shell_become(struct shell *sh, int script_fd, const char *path, char **argv,
                            char **envp);

#endif
