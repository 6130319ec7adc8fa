/* What the subcommands that talk to a daemon share. Calls return 0, or an exit status after
 * printing why not. */
#ifndef DAEMON_COMMAND_H
#define DAEMON_COMMAND_H

#include "client.h"

enum {
    OPTION_SOCKET = 's',
    OPTION_HELP = 'h',
    OPTION_JSON = 1 << 0,
    OPTION_FOLLOW = 1 << 1,
    OPTION_GRACE = 1 << 2,
    OPTION_TIMEOUT = 1 << 3,
    OPTION_INPUT_ONLY = 1 << 4,
    OPTION_PORT = 1 << 5, /* in place of the id */
};

enum {
    OWN_OPERANDS = -1 /* as `operand_count`: they name no job, and `run` checks them */
};

struct command {
    /* Its grammar. */
    const char *usage; /* the synopsis, a newline, and the help */
    unsigned options;  /* those that it takes besides --socket and --help */
    int operand_count; /* the first is a job's id */
    int (*run)(struct command *command);

    /* What `run` is given. */
    unsigned given;
    uint64_t duration_ms; /* of --grace or --timeout */
    uint64_t port;
    char **operands;
    struct execd_sandbox *sandbox;
    const char *id, *token;
    struct arena arena;

    /* What command_attach and command_await leave here, for command_main to release. */
    struct execd_job *job;
    struct execd_result *result; /* NULL while the job runs */
};

/* Parses the arguments, connects, finds the job's token, and calls `run`. */
int command_main(struct command *command, int argc, char **argv);

/* Makes this the command's job, and finds its token. */
int command_select(struct command *command, const char *id);

/* Attaches to the command's job. */
int command_attach(struct command *command, unsigned flags);

/* Waits for the end of that job and of its kept leftovers. Running out of time is no failure. */
int command_await(struct command *command, int timeout_ms);

/* Where `up` puts the socket for these options. With `any_profile` it is a glob pattern. */
int command_socket_path(const struct execd_sandbox_options *options, bool any_profile,
                        char path[PATH_MAX]);

/* Connects to `socket_path` if it is given; else to the daemon of `up` with these options if any
 * is given; else to CLI_SOCKET_VARIABLE; else to the one daemon of `up` for this directory. */
int command_connect(const char *socket_path, const struct cli_sandbox *options,
                    struct execd_sandbox **sandbox);

/* Forks a daemon and waits until it serves. `parent_fd` and `ask_fd` are as in server_options. */
int command_spawn(const struct cli_sandbox *options, const char *socket_path, int parent_fd,
                  int ask_fd, pid_t *pid);

/* Prints a subcommand's help, with that of the sandbox options if `sandbox_options`. */
int command_help(const char *usage, bool sandbox_options);

/* Prints a job's text and a newline. It cannot drive the reader's terminal, or add a row. */
void command_print_line(const char *text);

/* Reports a failure to write to stdout. */
int command_flush(void);

#endif
