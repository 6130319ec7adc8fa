#ifndef PROCESS_NAMESPACE_H
#define PROCESS_NAMESPACE_H

#include "process/request.h"

/* Moves the calling shell into the request's mount namespace and directory, under its ids, in a new
 * session, bound to die with `parent`. After a failure the caller must run nothing. */
int namespace_enter(const struct request *request, pid_t parent, struct execd_error *error);

#endif
