/* The recorder: a child of the supervisor that keeps the mirror, and writes an entry for each job.
 * It is a process so that neither a large tree nor a slow disk holds the supervisor up, and so that
 * no shell inherits what it has read. Only a sandbox with history has one. */
#ifndef WORKDIR_UNDO_RECORDER_H
#define WORKDIR_UNDO_RECORDER_H

#include <stdatomic.h>

#include "policy/policy.h"

/* A keeper sends one end of a socket through the door, and these over the other. Closing that ends
 * its job. Each comment gives the body, and then the reply's. */
enum recorder_message {
    RECORDER_CONNECT = 1,
    RECORDER_BEGIN, /* the command, and when the job will start unanswered; a note or "" */
    /* Whether processes run on; a note or "", the id, why it is unsure, the count of changes,
     * and for each of the first a path, a kind and whether it is left out. */
    RECORDER_END,
};

/* Serves until the other end of the door is shut. `busy_us` says since when it has been at one
 * piece of work, or is 0. */
_Noreturn void recorder_main(const struct policy *policy, int door, _Atomic uint64_t *busy_us);

#endif
