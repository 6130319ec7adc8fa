/* The backend with a supervisor of its own. */
#ifndef API_EMBEDDED_H
#define API_EMBEDDED_H

#include <pthread.h>
#include <stdatomic.h>

#include "api/backend.h"
#include "api/granted.h"
#include "jobs/sessions.h"
#include "policy/policy.h"
#include "wire/messages.h"

enum {
    EMBEDDED_IDLE_LANES = 32,
    EMBEDDED_NUDGE_MS = 100, /* between looks at a supervisor that is slow to answer */
};

struct embedded {
    struct execd_sandbox base;
    struct arena arena;
    const struct policy *_Atomic policy;
    const char *helper_dir;
    int audit_fd;
    _Atomic uint64_t job_count;
    struct sessions sessions;
    const char *grant_command; /* for each policy */
    struct granted_source source;
    uint64_t profile_stamp;
    _Atomic uint64_t epoch; /* changes with the policy, and with the supervisor */

    pthread_mutex_t lock; /* for the rest */
    int channel, pidfd;   /* the supervisor's */
    struct grant_list grants;
    size_t change_count, follow_count;
    struct policy_sights sights; /* of the latest load that found what the policy has */
    struct arena sights_arena;
    bool lags; /* the settings have moved, and the policy could not follow */
    size_t idle_count;
    int idle[EMBEDDED_IDLE_LANES]; /* sockets to keepers that have no job; the last is used first */
};

extern const struct backend embedded_backend;

/* ---- startup.c. Once the sandbox is open, the first three need its lock. ---- */

int embedded_start(struct embedded *sandbox, struct execd_error *error);
void embedded_stop(struct embedded *sandbox);
int embedded_new_lane(struct embedded *sandbox); /* -EPIPE if the supervisor has gone */
void embedded_close(struct execd_sandbox *base);

/* ---- embedded.c ---- */

/* Returns a lane for the caller to own, or -errno. Its keeper may have left since it was idle. */
int embedded_take_lane(struct embedded *sandbox, struct execd_error *error);

/* Takes back a lane, or -1 if its keeper has retired, and sees that a keeper is getting ready.
 * `epoch` is from before the lane was taken. */
void embedded_return_lane(struct embedded *sandbox, int lane, uint64_t epoch);

/* The supervisor says why when it gives up on a lane, or on its channel. Returns that, or 0. */
int embedded_read_parting_fault(int socket, struct execd_error *error);

/* After a lane has ended with no word: if the supervisor has died, waits until all its processes
 * have, and vets what they wrote. Returns -ECHILD, or what the supervisor failed with.
 * Where a keeper has seen it die, `lost_epoch` is that lane's; else NULL. */
int embedded_report_loss(struct embedded *sandbox, const uint64_t *lost_epoch,
                         struct execd_error *error);

/* ---- embedded_grant.c ---- */

/* Loads the first policy, and keeps what a later one needs. */
int embedded_load(struct embedded *sandbox, const struct execd_sandbox_options *options,
                  struct policy **policy, struct execd_error *error);
int embedded_change_grants(struct execd_sandbox *base, const struct grant_change *change,
                           struct grant_reply *reply, struct execd_error *error);

/* ---- embedded_policy.c. All but the first and the last need the lock. ---- */

/* Keeps what a later policy is loaded from, which `source` has only on loan until then. */
int embedded_keep_source(struct embedded *sandbox, const struct policy *policy,
                         struct execd_error *error);

/* In the sandbox's arena. After -ESTALE, `policy` is NULL or what a new sandbox would have. */
int embedded_load_again(struct embedded *sandbox, const struct grant_list *grants,
                        struct policy **policy, struct execd_error *error);

/* Once the supervisor has taken an offer, either adopt it or withdraw it. */
int embedded_offer(struct embedded *sandbox, const struct policy *policy,
                   struct execd_error *error);
void embedded_adopt(struct embedded *sandbox, const struct policy *policy,
                    const struct grant_list *grants);
void embedded_withdraw(struct embedded *sandbox);

/* Takes a new policy if the user's settings or stores are now elsewhere. After a failure the last
 * one stands, and the next call tries again. */
int embedded_follow_settings(struct embedded *sandbox, struct execd_error *error);

/* ---- embedded_result.c ---- */

/* Fills in the result from a WIRE_RESULT that was received into its arena. `log_fd` is set if the
 * message has a log. Returns 0 or -errno. */
int embedded_read_result(struct message *message, struct result_storage *storage,
                         enum lane_state *lane, int *log_fd);

#endif
