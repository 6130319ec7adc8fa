/* A line's part in its session: its shell takes the state, and its keeper keeps or drops the next.
 */
#ifndef KEEPER_SESSION_H
#define KEEPER_SESSION_H

#include "keeper/state.h"
#include "shell/run.h"

/* For the shell. Waits for the line's turn, and reads the state. Puts the session's directory in
 * the spec if that comes first; should it be gone, this ends the process. Returns 0 or -errno. */
int session_enter(struct job_spec *spec, int fd, struct link *link, struct shell_session *session,
                  struct execd_error *error);

/* Takes a WIRE_SESSION, which any process of the job could have sent. */
void session_take(struct job *job, const struct unpack *state);

/* Call once the line's outcome is final. Ends its turn. */
void session_settle(struct keeper *keeper);

#endif
