/* A keeper runs one job at a time for the host at the other end of its lane. It is the subreaper of
 * all the job's processes, and owns the job's deadlines and relays. It runs no user code. */
#ifndef KEEPER_KEEPER_H
#define KEEPER_KEEPER_H

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sandbox/sandbox.h"
#include "wire/messages.h"
#include "workdir/workdir.h"

/* Shared by all the keepers of a sandbox. */
struct keeper_commons {
    _Atomic uint64_t bucket_full_us; /* when the bucket of launch tokens will be full again */
    _Atomic uint64_t jobs_begun, jobs_running; /* one that is lost with its keeper still counts */
    _Atomic uint64_t stores_fresh_at; /* they were refreshed after this many jobs had ended */
    _Atomic bool steering; /* a new keeper is in spawn_steer, and its shell would inherit that */
    _Atomic uint64_t recorder_busy_us; /* see recorder_main */
};

/* Inherited from the supervisor. */
struct keeper_setup {
    const struct policy *policy; /* without its secrets */
    int policy_fd;               /* the packed policy, with them; -1 if it has no commands */
    int audit_fd;
    int recorder_door; /* -1 without history */
    struct sandbox *sandbox;
    struct workdir *workdir;
    struct sandbox_view floor;
    uint64_t generation; /* of `floor` */
    struct keeper_commons *commons;
    struct stat shim;
    struct rlimit limits[RLIM_NLIMITS]; /* the host's, for the jobs */

    bool permanent; /* it does not leave when idle */
    int lane, supervisor;
};

/* Every signal is blocked on entry. */
_Noreturn void keeper_main(const struct keeper_setup *setup);

#endif
