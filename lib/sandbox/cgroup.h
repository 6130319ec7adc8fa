/* The caller's own cgroups, and one that is delegated to it. */
#ifndef SANDBOX_CGROUP_H
#define SANDBOX_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Lowers these to what the caller's cgroups allow, of either version, as in a container. */
void cgroup_lower_to_own(uint64_t *memory_bytes, uint64_t *processes);

/* Finds the cgroup v2 beneath which the caller may make others: its own, or the parent of that, if
 * it has the attribute with which systemd marks a delegated one. */
bool cgroup_find_delegated(char path[PATH_MAX]);

/* Gives the children of a cgroup the controllers for memory and processes, where it has them. */
void cgroup_enable_controllers(const char *path);

/* Whether that works, or has been done. */
bool cgroup_can_limit(const char *path);

#endif
