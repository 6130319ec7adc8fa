/* Moves one stream from a source to a sink, a spool or both, and never blocks. */
#ifndef KEEPER_RELAY_H
#define KEEPER_RELAY_H

#include "keeper/poller.h"
#include "process/spool.h"

#define RELAY_UNLIMITED UINT64_MAX

enum {
    RELAY_FOREIGN_BYTES = 2048 /* read at once from the caller's input */
};

enum relay_source {
    RELAY_PIPE,    /* an interposed pipe */
    RELAY_MASTER,  /* a pseudo-terminal's master, which is ours and does not block */
    RELAY_FOREIGN, /* the caller's input */
};

struct relay {
    int source; /* the relay's own; -1 once the stream has ended */
    int sink;   /* the relay's own, or -1 */
    enum relay_source source_kind;
    mode_t sink_type;
    bool sink_is_ours; /* an interposed pipe, which may be grown */

    /* With a sink too, the head goes on at once and the rest waits for `tail_released`. */
    struct spool *spool;
    int transit[2]; /* a pipe between the source and the spool, once that is busy */
    uint64_t spool_sent;
    bool tail_released;

    uint64_t allowance; /* what may still reach the sink; the rest is read and dropped */
    uint64_t owed;      /* after a cut, what is still to be read */
    uint64_t moved;
    uint64_t advances; /* counts the times that the sink took something */
    int failure; /* why bytes were lost, as an errno value; a reader that left is no failure */

    struct buffer pending;
    size_t pending_sent;
    size_t pending_output; /* how much of `pending` is the stream's own; injected text follows */
    void (*amend)(struct relay *relay); /* may add to what has just been read into `pending` */
    bool mid_line;                      /* as far as is known: spliced bytes are not seen */
    bool sink_full;
    bool grown;
    bool naps;          /* in the next round: see pace */
    uint64_t naps_from; /* a value of `moved` */
    short source_events, sink_events;
};

/* Takes over both descriptors; either may be -1. */
void relay_init(struct relay *relay, int source, enum relay_source kind, int sink,
                mode_t sink_type);

/* Gives a relay that has no source a new pipe for one. Returns the write end, or -errno. */
int relay_interpose(struct relay *relay);

void relay_watch(struct relay *relay, struct poller *poller);
void relay_step(struct relay *relay);

/* Moves what can be moved now, without asking poll(). */
void relay_flush(struct relay *relay);

/* Adds a line to the stream, after what has been read so far. */
void relay_inject(struct relay *relay, const char *text, size_t length);

/* Whether the stream is open and not cut; and whether some process also holds its write end. */
bool relay_is_uncut(const struct relay *relay);
bool relay_is_held(const struct relay *relay);

/* Ends the stream after the bytes that have been written so far. */
void relay_cut(struct relay *relay);

/* Whether all that will be read has been read and passed on. */
bool relay_is_drained(const struct relay *relay);

/* Whether more is to come than injected text. */
bool relay_has_output(const struct relay *relay);

/* Lets go of the sink and sends what follows, even after a cut, to `spool`. */
void relay_divert(struct relay *relay, struct spool *spool);

void relay_close(struct relay *relay);

#endif
