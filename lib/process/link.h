/* The shell's line to its keeper: what an interpreter must do for the wiring and lifetime rules to
 * hold. Forked subshells go on using their copy of the link. Descriptors are close-on-exec.
 * Calls that can fail return -errno. A shell that a job starts as a program has a link with no
 * descriptor: its pipes are plain, with no `source` or `sink`, and nothing is reported. */
#ifndef PROCESS_LINK_H
#define PROCESS_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct link;

/* The one descriptor that the link keeps open. The shell hides it from scripts, and may move it. */
int *link_descriptor(struct link *link);

/* Where execd-sh is, or NULL. */
const char *link_shell_program(const struct link *link);

/* Call once the job's text has been parsed, before any of it runs. Later calls do nothing. */
void link_started(struct link *link);

/* A forked subshell that ends at a limit says so, and its parent asks, so as to end too. */
void link_give_up(struct link *link);
bool link_gave_up(const struct link *link, pid_t pid);

/* ---- Interposed pipes ---- */

/* The writer gets `write_fd` and the reader `read_fd`; closing those two is the caller's job. The
 * keeper joins `source` to `sink`. A writer that can start no program may use a plain pipe. */
struct link_pipe {
    int read_fd, write_fd;
    int source, sink;
};

int link_pipe_open(const struct link *link, struct link_pipe *pipe);

/* Hands the pipe to the keeper once the writer runs. `ended_fd`, which stays the caller's, becomes
 * readable when the writer has ended: a pidfd, or a descriptor from link_launch. `label` names the
 * writer in a note. Closes `source` and `sink`, also on failure. */
int link_pipe_start(struct link *link, struct link_pipe *pipe, int ended_fd, const char *label);

/* The same for a writer that is a forked shell, which calls it before it runs anything, so that its
 * `&` commands count as part of it. The parent calls link_pipe_leave. */
int link_pipe_adopt(struct link *link, struct link_pipe *pipe, const char *label);

/* Closes `source` and `sink`. */
void link_pipe_leave(struct link_pipe *pipe);

/* Call for each `&` command and each process substitution, before the child can be reaped. */
void link_background(struct link *link, pid_t pid, bool substitution);

/* ---- Policy-controlled commands ---- */

/* Whether `path` is the shim. It costs nothing where the profile names no command. Exec'ing the
 * shim is always correct; these calls spare that process. */
bool link_is_controlled(const struct link *link, const char *path);

struct link_command {
    const char *path;
    char *const *argv;
    char *const *envp;
    /* Every descriptor without close-on-exec is passed, but these stand in for 0 and 1 unless -1.
     */
    int stdin_fd, stdout_fd;
    uint64_t ignored_signals; /* bit n - 1 for signal n */
    int stage;                /* from link_stage_begin; the keeper ends the record */
};

/* Asks the broker to run the command. Returns a descriptor for link_launch_wait. */
int link_launch(struct link *link, const struct link_command *command);

/* Waits for the command, closes `fd`, and returns a status as wait() gives it. A refusal is exit
 * status 126, and the broker has written the reason. */
int link_launch_wait(int fd);

/* In place of execve: stands in for the command, relaying signals, and ends as it does. Returns
 * only if the broker could not be asked. */
int link_launch_instead(struct link *link, const struct link_command *command);

/* ---- The report ---- */

/* Records the start of a simple command. `piped` says that its output is an interposed pipe.
 * Returns a number for the calls below, which ignore -1. No system call. */
int link_stage_begin(struct link *link, char *const *argv, bool piped);
void link_stage_end(struct link *link, int stage, int status, int signal);

/* A record takes as long as a small builtin does. So for one that may run many times, ask this
 * first: if the job has run many commands, it only counts this one and returns true. Should that
 * then fail, link_stage_unskip records it after all. */
bool link_stage_skip(struct link *link);
void link_stage_unskip(struct link *link, char *const *argv, int status);

/* For a shell about to exec the stage in its own place: whoever reaps `pid` ends the record, the
 * shell by link_stage_reaped (cheap; call it for every reaped subshell) or else the keeper. */
void link_stage_exec(struct link *link, int stage, pid_t pid);
void link_stage_reaped(struct link *link, pid_t pid, int wait_status);

/* Makes a note of the job, unless it has the same one. */
void link_note(struct link *link, const char *text);

/* Gives the keeper the state that the session is to have if the line ends well: the first `kept`
 * bytes of the last one, and then `rest`. */
void link_keep_session(struct link *link, size_t kept, const char *rest, size_t length);

/* Call whenever a shell has changed directory. `top` says that it is no subshell. */
void link_set_cwd(struct link *link, const char *path, bool top);

/* These let the keeper tell whether the sandbox is the cause: of a variable that is unset, and of a
 * redirection or a test of a file that has failed. No system call. */
void link_missed_variable(struct link *link, const char *name);
void link_missed_file(struct link *link, const char *directory, const char *path, bool write);
void link_missed_in_test(struct link *link, const char *directory, const char *path);

#endif
