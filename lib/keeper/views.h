/* A keeper's copies of the sandbox's views, and what it has the supervisor do for them. */
#ifndef KEEPER_VIEWS_H
#define KEEPER_VIEWS_H

#include "keeper/state.h"

int views_init(struct keeper *keeper);

/* Fails the job with -EOWNERDEAD. The host then vets what it wrote, and sends the next job to a new
 * supervisor, where another keeper of this one might not have been killed yet. */
int views_lose_job(struct keeper *keeper, struct execd_error *error);

/* Sends the supervisor a request, and waits for the reply, whose body is put in `arena`. */
int views_ask(struct keeper *keeper, enum wire_type type, uint64_t number, struct arena *arena,
              struct message *reply, struct execd_error *error);

/* Has the protection of replaced files restored, and forgets views that are out of date. Returns 1
 * if it forgot them, 0, or -errno. */
int views_refresh(struct keeper *keeper, struct execd_error *error);

/* Call as a job starts, so that it finds what the user has downloaded, and on becoming idle. */
void views_refresh_stores(const struct keeper *keeper);

/* Call before a job may write, and when its processes are dead or, with `lingers`, left running.
 * The second adds to the job's result. Neither waits for another sandbox past the job's deadline.
 */
int views_begin_job(struct keeper *keeper, struct execd_error *error);
void views_end_job(struct keeper *keeper, bool lingers);

/* Asks the supervisor on first use. The view stays the keeper's. */
int views_get(struct keeper *keeper, size_t grants, const struct sandbox_view **view,
              struct execd_error *error);

#endif
