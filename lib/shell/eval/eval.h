/* Running commands. The status is left in `state.status`. */
#ifndef SHELL_EVAL_EVAL_H
#define SHELL_EVAL_EVAL_H

#include "shell/builtin/builtin.h"

enum eval_flag {
    EVAL_TESTED = 1 << 0,    /* its status is tested, so `set -e` and the ERR trap pass it over */
    EVAL_LAST = 1 << 1,      /* nothing follows it in this shell or subshell */
    EVAL_UNTRAPPED = 1 << 2, /* for eval_check_status: there was no ERR trap when it started */
    EVAL_NEGATED = 1 << 3,   /* as EVAL_TESTED */
    EVAL_HOOKED = 1 << 4,    /* a simple stage, whose DEBUG and ERR traps the parent runs */
    EVAL_OWN = EVAL_NEGATED | EVAL_HOOKED, /* these do not reach the commands inside it */
};

/* ---- eval.c ---- */

int eval_list(struct shell *sh, const struct node *list, unsigned flags);
int eval_node(struct shell *sh, const struct node *node, unsigned flags);

/* Whether a command with these flags may take the place of the running shell or subshell. */
bool eval_is_last(const struct shell *sh, unsigned flags);

/* Applies the redirections, for good if nothing could see them undone. False with status 1. */
bool eval_redirects(struct shell *sh, const struct redirect *redirects, bool hide_scope,
                    unsigned flags);

/* Call before the running commands' unit may go. `outer` is the command that led to them. */
void eval_leave_unit(struct shell *sh, const struct node *outer);

/* The flags for what a function, `eval` or a stage's compound command holds. A program in there
 * leaves a stage its shell, to tell of a crash. */
static inline unsigned eval_inner_flags(const struct shell *sh, unsigned flags)
{
    return sh->state.staged ? flags & ~(unsigned)EVAL_LAST : flags;
}

/* The flag for the command after a `!`. As in bash, it reaches inside only under `set -e`. */
static inline unsigned eval_negation(const struct shell *sh)
{
    return shell_option(sh, OPTION_ERREXIT) ? EVAL_TESTED : EVAL_NEGATED;
}

/* For the name in a `for` or a definition. Returns the status, after a message. */
int eval_bad_name(struct shell *sh, const struct word *name);

/* Applies the ERR trap and `set -e` to the current status. */
void eval_check_status(struct shell *sh, unsigned flags);

/* ---- compound.c, pipeline.c, coprocess.c: without the node's redirections ---- */

void eval_compound(struct shell *sh, const struct node *node, unsigned flags);
void eval_pipeline(struct shell *sh, const struct node *node, unsigned flags);
void eval_background(struct shell *sh, const struct node *node, unsigned flags);
void eval_coprocess(struct shell *sh, const struct node *node, unsigned flags);

/* ---- menu.c ---- */

/* Asks until REPLY is not empty. Returns the item, "" if it names none, or NULL without input. */
const char *menu_choose(struct shell *sh, char *const *items, size_t count, bool show);

/* ---- timing.c ---- */

struct stopwatch {
    uint64_t real_us, user_us, system_us;
};

struct stopwatch stopwatch_read(void);
void stopwatch_report(struct shell *sh, struct stopwatch start, enum timing timing);

/* ---- simple.c ---- */

void eval_simple(struct shell *sh, const struct node *node, unsigned flags);

enum lookup_flag {
    LOOKUP_NO_FUNCTIONS = 1 << 0,
    LOOKUP_STANDARD_PATH = 1 << 1,
};

/* Runs words that have been expanded. */
void eval_words(struct shell *sh, const struct call *call, unsigned lookup, unsigned flags);

/* ---- lookup.c ---- */

/* The first of the directories at `*path`, which is moved past it, or set to NULL after the last.
 */
struct slice lookup_next_directory(struct shell *sh, const char **path);

/* The next file called `name` in the directories at `*path`, which is moved past it; or NULL. */
const char *lookup_next(struct shell *sh, const char **path, const char *name, int access_mode);
const char *lookup_path(struct shell *sh, unsigned lookup);

/* The file to execute for a name, which may turn out not to be executable; or NULL. */
const char *lookup_program(struct shell *sh, const char *name, unsigned lookup);
const char *lookup_remembered(const struct shell *sh, const struct symbol *symbol);
void lookup_remember(struct shell *sh, struct symbol *symbol, const char *path);
bool lookup_is_usable(const char *path, int access_mode);

/* ---- source.c ---- */

/* The trees of one input line, which its functions keep alive. */
struct unit {
    struct arena arena;
    size_t references;
};

struct unit *unit_obtain(struct shell *sh); /* an empty one, held once */
struct unit *unit_hold(struct unit *unit);  /* both ignore NULL */
void unit_release(struct unit *unit);

extern const struct syntax_hooks source_hooks;

/* Opens a parser whose trees go in the scratch arena. */
void source_open(struct shell *sh, struct parser *parser, struct slice text, unsigned line);

enum source_kind {
    SOURCE_TEXT, /* of `eval` or a trap */
    SOURCE_FILE,
    SOURCE_SCRIPT, /* the job's own, like the next */
    SOURCE_LINE,
};

/* Parses and runs one line at a time. The text has a NUL after it. */
int source_run(struct shell *sh, struct slice text, enum source_kind kind, unsigned flags);
int source_run_at(struct shell *sh, struct slice text, unsigned line, enum source_kind kind,
                  unsigned flags);

/* Reads no further than the command that it runs, so the rest is there for that command. */
void source_run_stdin(struct shell *sh);

/* Reads a script and closes `fd`. False after a message. */
bool source_read(struct shell *sh, int fd, const char *name, struct buffer *text);

/* ---- precheck.c ---- */

/* For a new shell. If the line has a syntax error, returns false with that in `parser`. */
bool precheck_line(struct shell *sh, struct parser *parser, struct slice text);

/* ---- function.c ---- */

struct function {
    const struct node *body; /* NULL until the first call, if it has `text` */
    const char *text;        /* the body of one that came from the session, or NULL */
    struct unit *unit;
    const char *source; /* the file that defined it */
    unsigned line;
    bool exported, readonly, traced;
};

/* To change a function, call subshell_fork first. */
int function_define(struct shell *sh, const struct node *definition);
void function_remove(struct shell *sh, struct symbol *symbol);
bool function_import(struct shell *sh, struct slice name, const char *value);
void function_call(struct shell *sh, const struct symbol *symbol, const struct call *call,
                   unsigned flags);

/* Copies the values, which may be the present arguments. */
void arguments_set(struct shell *sh, char *const *values, size_t count);

/* ---- substitute.c: on failure, a flow has been started ---- */

bool substitute_command(struct shell *sh, const struct part *part, struct buffer *output);
bool substitute_process(struct shell *sh, const struct part *part, struct buffer *path);

/* Closes the process substitutions made since `substitution_fds` had this length. */
void substitute_close(struct shell *sh, size_t mark);

/* ---- trace.c: call these only under `set -x` ---- */

void trace_line(struct shell *sh, const char *format, ...) PRINTF_LIKE(2, 3);
void trace_call(struct shell *sh, const struct call *call);

/* `value` is NULL for an array literal. */
void trace_assignment(struct shell *sh, const struct assignment *assignment, const char *value);

/* ---- print.c ---- */

void print_command(struct buffer *out,
                   const struct node *node); /* a loop or `case` only by its header */
void print_whole(struct buffer *out, const struct node *node);
const char *print_label(const struct node *node); /* a word for it, in a note */
void print_function_body(struct buffer *out, const struct function *function);

/* As `declare -f` prints it, with the newline. */
void print_function(struct shell *sh, struct buffer *out, const struct symbol *symbol);

/* ---- trap.c ---- */

/* Runs the traps of the signals that have arrived. Call it when a system call gives EINTR, and try
 * again unless it returns false, which means that a flow has started. */
bool traps_run(struct shell *sh);

/* For a wait that traps do not interrupt: false, with a flow, if a signal is ending the shell. */
bool traps_allow_waiting(struct shell *sh);

bool traps_ignore(const struct shell *sh, int number);
/* A signal with a trap that has arrived, or 0. */
int traps_arrived(const struct shell *sh);

/* NULL restores the default, and "" ignores the signal. */
void trap_set(struct shell *sh, int number, const char *command);
const char *trap_command(const struct shell *sh, int number); /* NULL if none would run */
void trap_run_exit(struct shell *sh);
bool trap_run_hook(struct shell *sh, int number);

static inline unsigned trap_hook_bit(int number)
{
    return 1U << (number - TRAP_DEBUG);
}

/* Runs the DEBUG, ERR or RETURN trap, if it applies here. False if a flow has started, or if
 * under `extdebug` the next command is to be skipped. */
static inline bool trap_hook(struct shell *sh, int number)
{
    return sh->state.hooks & trap_hook_bit(number) ? trap_run_hook(sh, number) : !sh->flow;
}

/* Ends a function or a sourced file: takes its `return`, and runs the RETURN trap. */
static inline void trap_return(struct shell *sh)
{
    bool returned = sh->flow == FLOW_RETURN;
    int status = sh->state.status;

    if (returned)
        sh->flow = FLOW_NONE;
    if (sh->flow || !(sh->state.hooks & trap_hook_bit(TRAP_RETURN)))
        return;
    sh->state.status = returned ? sh->status_before_return : status;
    if (trap_run_hook(sh, TRAP_RETURN))
        sh->state.status = status;
    else if (sh->flow == FLOW_RETURN)
        sh->flow = FLOW_NONE;
}

/* Puts back a hook that a function has not seen. It needs no process of its own. */
void trap_restore_hook(struct shell *sh, int number, const char *command);

/* The hooks that reach into a function or a subshell. */
unsigned traps_inherited_hooks(const struct shell *sh);

/* Ignores SIGINT and SIGQUIT, as an `&` command does. */
void trap_ignore_keyboard(struct shell *sh);

/* From now on, a child's end counts as a signal that has arrived. */
void traps_watch_children(struct shell *sh);

/* Gives each caught signal its default. It makes only system calls. */
void traps_uncatch(const struct shell *sh);
void traps_enter_child(struct shell *sh);
void traps_free(struct shell *sh);

/* If a signal is what ends the shell, dies from it. */
void traps_die(struct shell *sh);

/* Starts a command that expands words of its own. False if the DEBUG trap keeps it from running. */
static inline bool eval_announce(struct shell *sh, const struct node *node, unsigned flags)
{
    sh->state.line = node->line;
    sh->state.eval_flags = flags;
    if (!sh->traps.running)
        sh->command = node;
    return flags & EVAL_HOOKED ? !sh->flow : trap_hook(sh, TRAP_DEBUG);
}

#endif
