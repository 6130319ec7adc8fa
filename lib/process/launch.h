/* A request to run a policy-controlled command, and the asking side of it. */
#ifndef PROCESS_LAUNCH_H
#define PROCESS_LAUNCH_H

#include <sched.h>
#include <sys/resource.h>

#include "wire/messages.h"

enum {
    LAUNCH_MAX_FDS = MESSAGE_MAX_FDS - 2
};

struct launch_facts {
    uint64_t ignored_signals; /* bit n - 1 for signal n */
    uint64_t blocked_signals;
    struct rlimit limits[RLIM_NLIMITS];
    cpu_set_t cpus;
    int32_t nice;
    uint32_t umask;
    int32_t pgid;
    int32_t leads;     /* the caller stands in, and leads that group */
    int32_t stage;     /* in the progress, or -1 */
    int32_t stands_in; /* the caller relays signals, and its death is the command's */
};

struct launch_request {
    struct launch_facts facts;
    const char *executable; /* the canonical path of the shim's mount point */
    const char *cwd;
    const char *const *argv;
    const char *const *envp;
    size_t fd_count;
    int fds[LAUNCH_MAX_FDS];
    int targets[LAUNCH_MAX_FDS]; /* the number that each has in the command */
};

/* Adds the caller's directory, umask, limits, priority, process group and inheritable descriptors
 * to the request, and sends it. `stdin_fd` and `stdout_fd` stand in for 0 and 1 unless they are
 * -1. */
int launch_send(int connection, struct launch_request *request, int stdin_fd, int stdout_fd);

/* The descriptors stay the message's. Returns 0 or -EPROTO. */
int launch_unpack(struct message *message, struct arena *arena, struct launch_request *request);

/* Returns the command's wait status. If the broker is lost, says so and returns that of exit 125.
 */
int launch_wait(int connection);

/* Sends the request, relays signals to the command, and ends as it does. Returns only on
 * failure. */
int launch_stand_in(int connection, struct launch_request *request, int stdin_fd, int stdout_fd);

#endif
