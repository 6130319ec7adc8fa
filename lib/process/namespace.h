#ifndef PROCESS_NAMESPACE_H
#define PROCESS_NAMESPACE_H

#include "wire/job.h"

/* Moves the calling shell into the request's mount namespace and directory, under its ids, in a new
 * session, bound to die with `parent`. After a failure the caller must run nothing. */
int namespace_enter(const struct job_spec *spec, const int fds[SLOT_COUNT], pid_t parent,
                    struct execd_error *error);

#endif
