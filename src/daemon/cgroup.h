/* `serve --cgroup`: a child of the delegated directory for each job. */
#ifndef DAEMON_CGROUP_H
#define DAEMON_CGROUP_H

#include <limits.h>

#include "base/arena.h"
#include "base/error.h"

/* Checks the directory that the user gave, and gives its canonical path. */
int cgroup_locate(const char *given, struct arena *arena, const char **directory,
                  struct execd_error *error);

/* Runs an empty job in a child, since whether a process may move there depends on where it is. */
int cgroup_try(const char *directory, struct execd_sandbox *sandbox, struct execd_error *error);

int cgroup_create(const char *directory, const char *job_id, char path[PATH_MAX],
                  struct execd_error *error);

/* Does nothing while a process is in it. */
void cgroup_remove(const char *directory, const char *job_id);

#endif
