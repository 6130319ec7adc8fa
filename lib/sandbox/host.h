/* What the host's user namespaces take. */
#ifndef SANDBOX_HOST_H
#define SANDBOX_HOST_H

#include <sched.h>
#include <sys/types.h>

/* The supervisor is born in the first, and makes the others itself so that the host need not wait.
 */
#define HOST_FIRST_NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID)
#define HOST_LATER_NAMESPACES (CLONE_NEWNS | CLONE_NEWIPC)
#define HOST_NAMESPACES (HOST_FIRST_NAMESPACES | HOST_LATER_NAMESPACES)

/* How to make user namespaces usable here. */
const char *host_cure(void);

/* Mounts a /proc of the caller's PID namespace. Returns 0 or -errno. */
int host_mount_proc(const char *options);

/* Maps ids to themselves in the new user namespace of a child, or for pid 0 of the caller, who
 * then allocates nothing. Returns 0 or -errno. */
int host_map_ids(pid_t pid, uid_t uid, gid_t gid);

#endif
