/* The two pipes on which a job's output reaches the table. They can serve one job after
 * another, because a job that may keep leftovers never holds them: only its keeper does, and that
 * has let go by the time of the result. We hold the writing ends too, so no end of file wakes us.
 */
#ifndef JOBS_TAP_H
#define JOBS_TAP_H

#include <event2/event.h>
#include <execd.h>

#include "base/pump.h"

struct tap;

/* Opens `*tap` if it is NULL, and points the output streams in `options` at it. The event loop then
 * calls `ready` when there is something to read. Returns 0 or -errno. */
int tap_connect(struct tap **tap, struct event_base *base, struct execd_job_options *options,
                event_callback_fn ready, void *context);
void tap_disconnect(struct tap *tap);

/* Hands over a bounded part of what has come. Returns whether that was all. `stream` is 1 or 2. */
bool tap_read(struct tap *tap, pump_fn *take, void *context);

/* NULL is ignored. */
void tap_close(struct tap *tap);

#endif
