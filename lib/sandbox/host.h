/* What the host's user namespaces take. */
#ifndef SANDBOX_HOST_H
#define SANDBOX_HOST_H

#include <sched.h>
#include <sys/types.h>

#define HOST_NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC)

/* How to make user namespaces usable here. */
const char *host_cure(void);

/* Mounts a /proc of the caller's PID namespace. Returns 0 or -errno. */
int host_mount_proc(const char *options);

/* Maps ids to themselves in the new user namespace of a child, or for pid 0 of the caller, who
 * then allocates nothing. Returns 0 or -errno. */
int host_map_ids(pid_t pid, uid_t uid, gid_t gid);

#endif
