#ifndef POLICY_HOST_PROGRAM_H
#define POLICY_HOST_PROGRAM_H

#include "base/buffer.h"

/* Runs the program at argv[0] on the host, unconfined, and appends its output. One that takes more
 * than 2 s is killed. */
void host_program_run(const char *const *argv, char *const *envp, struct buffer *output);

/* Appends an entry of the name service, unless there is none or the service is slow. */
void host_program_getent(const char *database, unsigned id, struct buffer *entry);

#endif
