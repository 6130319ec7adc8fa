/* Finds and signals descendants through /proc. The caller is a subreaper, so that a process can
 * move within its tree but never out of it. */
#ifndef PROCESS_TREE_H
#define PROCESS_TREE_H

#include <execd.h>

#include "base/buffer.h"

struct tree_process {
    pid_t pid, parent, pgid;
    char state;
    uint64_t start_ticks; /* tells it from a later process with the same pid */
    uint64_t threads;
    uint64_t cpu_ticks; /* with those of the children that it has waited for */
};

/* Fails, with the cause, unless /proc is this PID namespace's and lists children. */
int tree_check(struct execd_error *error);

/* Reads one of the kernel's files in one call, and ends the text with a NUL even if that fails. */
ssize_t tree_read_start(int directory_fd, const char *path, char *text, size_t size);

int tree_describe(pid_t pid, struct tree_process *process);

/* Appends the pid_t of each of the caller's own children. Until it reaps one, its pid is safe. */
int tree_children(struct buffer *pids);

/* The same for another's children, whose pids may be recycled at any time. */
void tree_children_of(const struct tree_process *parent, struct buffer *pids);

/* Appends a struct tree_process for each live descendant of `root`, parents first. */
void tree_collect(pid_t root, struct buffer *processes);

/* Signals every descendant of `root` once. `group` is a process group among them whose leader the
 * caller has not reaped, or 0: the kernel signals a group in one step, which no fork outruns. */
void tree_signal(pid_t root, pid_t group, int signal);

/* Kills a child of the caller's, and the child's process group unless that is the caller's too. */
void tree_kill_child(pid_t child);

/* One round of SIGKILL for the caller's descendants. Repeat until it has no child left. */
void tree_kill(pid_t group);

/* Writes to a file of the cgroup at `directory_fd`, unless that is -1. System calls only. */
int tree_write_cgroup(int directory_fd, const char *file, const char *text);

/* Appends the process's command line, shortened. */
void tree_name(pid_t pid, struct buffer *name);

#endif
