/* A job's own pseudo-terminal. */
#ifndef KEEPER_TERMINAL_H
#define KEEPER_TERMINAL_H

#include "keeper/state.h"

/* Joins the terminal to the output's relay and to the caller's input, and puts it in the job's
 * first three descriptors. Returns 0 or -errno. */
int terminal_open(struct keeper *keeper);

/* These do nothing for a job without one. */
void terminal_watch(const struct streams *streams, struct poller *poller);
void terminal_resize(struct streams *streams, uint16_t rows, uint16_t columns);

/* Returns true when the screen's reader has left, and the job is to get SIGHUP. The kernel would
 * tell only the session's leader, the keeper. */
bool terminal_step(struct streams *streams);

#endif
