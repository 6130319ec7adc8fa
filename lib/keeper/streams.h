/* The wiring between a job and its caller. */
#ifndef KEEPER_STREAMS_H
#define KEEPER_STREAMS_H

#include "keeper/state.h"

void streams_init(struct streams *streams);

/* Wires the job as its request asks. On return the job's first three descriptors are the ones
 * for the shell. Sets `passes_files`. Returns 0,
 * -EISDIR if one is a directory, or -errno. */
int streams_open(struct keeper *keeper);

void streams_watch(struct job *job, struct poller *poller);
void streams_step(struct keeper *keeper);

/* Writes a note to stderr, after the output so far, without waiting. */
void streams_say(struct streams *streams, const char *text, size_t length);

/* A number that grows whenever a reader takes some output. */
uint64_t streams_advances(const struct streams *streams);

/* Whether someone holds an interposed output open. */
bool streams_are_held(struct streams *streams);

/* Ends the outputs after what has been written so far. */
void streams_cut(struct streams *streams);

/* Once the output is delivered: whether a note is still waiting for room. */
bool streams_have_notes(const struct streams *streams);

/* Gives up on undelivered output, and returns whether there was any. */
bool streams_abandon(struct streams *streams);

/* Lets go of the caller's descriptors, and sends further output to the log. */
int streams_divert(struct streams *streams);

/* Packs the captures. Returns how many descriptors go with them; those stay the streams'. */
size_t streams_pack(struct streams *streams, struct buffer *out, int fds[3]);

void streams_drop_captures(struct streams *streams);

/* Closes all but the captures. */
void streams_close(struct streams *streams);

#endif
