/* Descriptors, children and subshells. */
#ifndef SHELL_EVAL_PROCESS_H
#define SHELL_EVAL_PROCESS_H

#include "process/link.h"
#include "shell/eval/eval.h"

/* ---- descriptor.c ---- */

/* Keeps one of the shell's own close-on-exec descriptors from scripts: it is moved when a
 * redirection wants its number, and in a forked shell it is closed and set to -1. */
void descriptor_hide(struct shell *sh, int *fd);
int descriptor_take(struct shell *sh, int *fd); /* no longer hidden, and the caller's */
void descriptor_close(struct shell *sh, int *fd);

/* Whether a script has this descriptor open. */
bool descriptor_is_open(const struct shell *sh, int fd);

/* What a descriptor was before a redirection. */
struct redirection {
    struct redirection *outer;
    int fd;    /* -1 once it has been undone */
    int saved; /* -1 if it was closed */
    struct buffer *capture;
    bool stdin_redirected;
};

/* Makes `fd` a copy of `from`, or closes it if that is -1, until descriptors_restore. With `move`,
 * `from` is closed, also on failure. Both return 0 or -errno. */
int descriptor_redirect(struct shell *sh, int fd, int from, bool move);
int descriptor_replace(struct shell *sh, int fd, int from, bool move); /* for good */

/* Undoes the redirections made since `sh->redirections` was `mark`, or makes them last. */
void descriptors_restore(struct shell *sh, const struct redirection *mark);
void descriptors_keep(struct shell *sh, const struct redirection *mark);

/* Whether standard error may be other than the job's. */
bool descriptors_divert_errors(const struct shell *sh);

/* Standard error as it was before the redirections in force, or -1 if there is no such copy. */
int descriptors_outer_errors(const struct shell *sh);

/* Undoes at once all that this process could undo, and leaves nothing for descriptors_restore to
 * do. */
void descriptors_abandon(struct shell *sh);

/* Makes `fd` what standard output is once the redirections after `mark` have been undone. */
int descriptor_underlay_output(struct shell *sh, int fd, const struct redirection *mark);

/* Closes what a forked shell does not need. It can still undo the redirections after `mark`. */
void descriptors_enter_child(struct shell *sh, const struct redirection *mark);

/* ---- redirect.c ---- */

/* The caller restores the descriptors, also after a failure. */
bool redirects_apply(struct shell *sh, const struct redirect *redirects, bool hide_scope);
bool redirects_give_input(const struct redirect *redirects);

/* The descriptor that a path such as /dev/stdout stands for, or -1. */
int descriptor_named(const char *path);

/* Opens a file to read, as `<` would. Returns a descriptor or -errno. */
int redirect_open_path(struct shell *sh, const char *path);

/* Opens what `<` would. Returns a descriptor, or -1 after a message. */
int redirect_open_input(struct shell *sh, const struct redirect *redirect);

/* ---- socket.c ---- */

bool socket_is_named(const char *path);

/* Connects to what such a path names. Returns a descriptor, or -1 after a message. */
int socket_open(struct shell *sh, const char *path);

/* ---- child.c ---- */

/* A process, or a command that the broker runs. Zeroed, it has ended with status 0. */
struct child {
    struct child *next, **link; /* among those that run */
    pid_t pid;
    int launch_fd; /* if `pid` is 0 */
    int stage;
    int status, signal;
    pid_t group;     /* of its job under `set -m`, or 0 */
    int stop_signal; /* noticed only under `set -m` */
    uint64_t waits;  /* the shell's, when it ended */
    bool running;
};

/* Returns as fork does, after a message if it fails. In the parent, `child` must stay where it is
 * until it has ended or been forgotten. `kept` is for descriptors_enter_child. */
pid_t child_fork(struct shell *sh, struct child *child, const struct redirection *kept);
void child_adopt(struct shell *sh, struct child *child);
void child_forget(struct child *child);

/* Waits for a command in the foreground, and returns its status. */
int child_wait(struct shell *sh, struct child *child);

/* Names the signal that ended it, unless that is an ordinary way to go. */
void child_report(struct shell *sh, const struct child *child);

/* Notes the children that have ended, without waiting. Returns whether there were any. */
bool children_reap(struct shell *sh);

/* Call before another process can see the descriptors. */
void children_prepare(struct shell *sh);

/* ---- program.c ---- */

struct program {
    const char *path; /* NULL if it was not found */
    char **argv;
    bool bare;     /* it gets no environment */
    bool assigned; /* the innermost scope holds its assignments, which redirections do not see */
};

/* Runs it, in the shell's own place if it is the last command. */
void program_run(struct shell *sh, const struct program *program, const struct redirect *redirects,
                 unsigned flags);

/* Returns only after a message, with the status. */
int program_exec(struct shell *sh, const struct program *program);

/* ---- subshell.c ---- */

/* A subshell starts in its parent's process, which takes its changes back afterwards. It is handed
 * to a process when it does something that cannot be taken back, or starts its last program. */
struct subshell {
    struct buffer *capture; /* for its output; NULL if that is descriptor 1 */
    bool concurrent;        /* the parent has more to start, so it may not block before the fork */
    const char *label;      /* for notes on its output */

    struct child child;
    struct link_pipe pipe; /* takes over from `capture` once `piped` */
    bool piped, relayed;
    bool forked; /* this process is the subshell's own */

    struct subshell *outer;
    struct shell_state state;
    struct buffer *outer_capture;
    const struct redirection *redirections;
    size_t journal_length;
    uint64_t epoch;
};

/* The caller fills in the first three fields, and zeroes the others. */
void subshell_enter(struct shell *sh, struct subshell *subshell);

/* Does not return in the subshell's own process. Afterwards `child` has the status, or runs. */
void subshell_leave(struct shell *sh, struct subshell *subshell);

/* After that: the read end of its pipe, for the caller to close, or -1 if it has none. */
int subshell_take_output(struct shell *sh, struct subshell *subshell);

/* Appends all that `fd` gives, unless a flow starts. Returns 0 or -errno. */
int subshell_collect(struct shell *sh, int fd, struct buffer *capture);

/* After subshell_leave: collects the rest of its output, waits, and returns the status. */
int subshell_wait(struct shell *sh, struct subshell *subshell);

/* Call before changing anything but variables and `state`. True in a process that is the running
 * (sub)shell's own; false in the parent, which must return at once, as a flow has started. */
bool subshell_fork(struct shell *sh);

/* Puts a pipe in the place of the capture. False if a flow has started. */
bool subshell_open_pipe(struct shell *sh);

/* The subshell's `child` has started as its last command. `ended_fd` is for link_pipe_start. */
void subshell_hand_off(struct shell *sh, int ended_fd, const char *label);

/* Sets up `state` for a subshell that the script can see. */
void subshell_reset_state(struct shell *sh);

/* ---- monitor.c: call these only if `state.monitoring` was set before the subshell ---- */

/* As subshell_fork, and the process joins `group`, or with 0, leads a new one. */
bool monitor_fork(struct shell *sh, pid_t group, bool foreground);

/* Call when the leader of a job in the foreground has ended. */
void monitor_resume(const struct child *leader);

/* If the shell has a terminal, and the one group is in its foreground, puts the other there. */
void monitor_pass_terminal(pid_t from, pid_t to);

/* ---- coprocess.c ---- */

/* Closes the shell's ends of its pipes. */
void coprocess_close(struct shell *sh);

/* If it has ended, does that and unsets its variables. */
void coprocess_forget(struct shell *sh);

/* ---- background.c ---- */

/* An `&` command, which `jobs` calls a job, or a process substitution. */
struct background {
    struct background *next, *previous;
    unsigned number; /* 0 for a process substitution, and once its end has been told */
    char *text;
    bool pipefail;
    size_t count;
    struct child children[];
};

struct jobs {
    struct background *first, *last;
    size_t count, prune_at;
    bool inherited; /* they are the parent's, which `jobs` shows and nothing waits for */
};

/* The caller starts up to `count` children, and then calls background_add. `node` is NULL for a
 * process substitution. */
struct background *background_create(struct shell *sh, size_t count);
void background_add(struct shell *sh, struct background *job, const struct node *node);
void background_remove(struct shell *sh, struct background *job);
bool background_is_running(const struct background *job);
int background_stop_signal(const struct background *job); /* 0 unless it is stopped */
void background_signal(struct background *job, int number);

/* Whether `jobs` shows it and %N names it; and the latest such job from this one back, or NULL. */
bool background_is_listed(const struct shell *sh, const struct background *job);
struct background *background_listed_from(const struct shell *sh, struct background *job);

const struct child *background_result(const struct background *job);
void background_free_all(struct shell *sh);

#endif
