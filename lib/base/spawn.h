#ifndef BASE_SPAWN_H
#define BASE_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

/* Starts a child that shares the caller's memory, so that the cost does not depend on its size, and
 * returns when the child has exec'ed or failed. `body` runs with every signal blocked and may make
 * only system calls. It returns, with -errno, only if it failed; the child is then reaped.
 * `clone_flags` may add namespaces. `pidfd` may be NULL. Returns the pid, or -errno. */
pid_t spawn_child(int (*body)(void *context), void *context, int clone_flags, int *pidfd);

/* Resets every signal to its default, and then unblocks them all. */
void spawn_reset_signals(void);

/* Moves a new child to the caller's processor, or off it, and leaves it free to move again. The
 * scheduler does not know which of the two is about to sleep, and may queue one behind the other
 * while a processor idles. The child must not fork meanwhile. */
void spawn_steer(pid_t child, bool here);

/* Has the kernel send this process SIGCONT each second, so that it cannot stay stopped. The caller
 * must take the signal, since the timer is set again only then. Returns 0, or -1 with errno set. */
int spawn_keep_awake(timer_t *timer);

/* For a `body`: execs one of our helper programs from `program_fd`, in a session of its own, with
 * `channel_fd` as SPAWN_CHANNEL_FD, /dev/null for the standard streams and nothing else open.
 * Both descriptors are above 2. */
enum {
    SPAWN_CHANNEL_FD = 3
};
int spawn_exec_helper(int program_fd, const char *name, int channel_fd, const char *const *envp);

#endif
