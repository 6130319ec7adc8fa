/* The interpreter's entry point. It owns the process that it runs in. */
#ifndef SHELL_RUN_H
#define SHELL_RUN_H

#include <stdbool.h>
#include <stddef.h>

#define SHELL_PROGRAM_NAME "execd-sh"

struct link;
struct shell;

enum shell_input {
    SHELL_LINE,   /* `text`, checked whole before any of it runs */
    SHELL_ARGV,   /* `words`, a program and its arguments: never a builtin or a function */
    SHELL_SCRIPT, /* `script_fd`, which the shell takes over; `text` is $0, `words` the arguments */
};

/* What the last line of a session has left. */
struct shell_session {
    const char *state;  /* outlives the shell */
    size_t state_bytes; /* 0 for the first line */
    int status;
};

struct shell_request {
    enum shell_input input;
    const char *text;
    const char *const *words;
    int script_fd;
    const char *arg0;                    /* $0, or NULL; with it a line takes `words` too */
    const char *const *options;          /* as struct invocation has them, or NULL */
    const char *const *base_env;         /* as `env`, but beneath the session's variables */
    const struct shell_session *session; /* or NULL */
    const char *const *env;              /* NAME=VALUE, on top of what shell_create got */
    const char *cwd;                     /* already entered: the value for PWD */
};

struct shell_outcome {
    int status;
    int signal; /* if the status is that of a command which died from this signal, else 0 */
    bool syntax_error;
};

/* Does all that can be done before the request is known. `envp` outlives the shell. Every signal
 * is at its default and unblocked. NULL when memory runs out. */
struct shell *shell_create(struct link *link, const char *const *envp);

/* For a shell that is started as a program: it goes on ignoring the signals that it finds so. */
void shell_inherit_signals(struct shell *shell);

/* Runs the request on descriptors 0, 1 and 2, then the EXIT trap, and returns with all output
 * written. It does not return in a subshell, or if the shell execs or dies from a signal. */
struct shell_outcome shell_run(struct shell *shell, const struct shell_request *request);

/* For a process that makes many shells, as a fuzzer does. */
void shell_destroy(struct shell *shell);

#endif
