/* A job's own pseudo-terminal. */
#ifndef KEEPER_TERMINAL_H
#define KEEPER_TERMINAL_H

#include "keeper/state.h"

/* Joins the terminal to the output's relay and to the caller's input, and puts it in the request's
 * first three descriptors. Returns 0 or -errno. */
int terminal_open(struct keeper *keeper);

/* These do nothing for a job without one. */
void terminal_watch(const struct streams *streams, struct poller *poller);
void terminal_step(struct keeper *keeper);
void terminal_resize(struct streams *streams, uint16_t rows, uint16_t columns);

#endif
