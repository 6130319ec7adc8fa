/* One direction of a connection. It first sends what is in `out`, then passes on `raw` bytes
 * unseen, then reads one unit of text for its owner, and never reads beyond what it was asked. */
#ifndef NET_FLOW_H
#define NET_FLOW_H

#include <event2/event.h>
#include <stdint.h>

#include "base/buffer.h"
#include "net/tls.h"

#define FLOW_ALL UINT64_MAX

/* Shared by all flows, and empty between their turns. */
struct flow_pipe {
    int fds[2];
};

int flow_pipe_open(struct flow_pipe *pipe);

enum flow_unit {
    FLOW_NOTHING, /* wait for the owner */
    FLOW_LINE,
    FLOW_HEAD,      /* lines up to an empty one */
    FLOW_BYTES,     /* as many as are `wanted` */
    FLOW_HANDSHAKE, /* that of `from_tls`, with no text */
    FLOW_DISCARD,   /* drop everything up to the end */
};

enum flow_news {
    FLOW_TEXT,     /* `text` holds the unit, and `unit` is FLOW_NOTHING again */
    FLOW_TOO_LONG, /* the unit passes HTTP_MAX_HEAD_BYTES */
    FLOW_END,      /* end of file, with everything before it sent */
    FLOW_UNWANTED, /* the receiver has gone */
    FLOW_FAILED,   /* the sender was reset, or memory ran out */
};

struct flow {
    struct buffer out;
    uint64_t raw;
    enum flow_unit unit;
    size_t wanted;
    struct buffer text;

    /* The flow stops after each piece of news, and may be freed by `tell`. */
    void (*tell)(struct flow *flow, enum flow_news news);
    const struct flow_pipe *pipe;
    struct event *readable, *writable;
    int from, to;           /* the owner's; a `from` of -1 is at its end */
    SSL *from_tls, *to_tls; /* the owner's too, or NULL */
    size_t sent;            /* of `out` */
};

/* Returns false when memory runs out; flow_free is needed either way. */
bool flow_init(struct flow *flow, struct event_base *base, const struct flow_pipe *pipe,
               void (*tell)(struct flow *flow, enum flow_news news));

/* Stops the flow, and sets its sockets, with no TLS. */
void flow_join(struct flow *flow, int from, int to);

/* Carries on, from the event loop. */
void flow_resume(struct flow *flow);

/* Forgets `text`, and carries on with that unit. */
void flow_read(struct flow *flow, enum flow_unit unit);

/* Forgets what was to be sent, and carries on with FLOW_DISCARD. */
void flow_discard(struct flow *flow);

void flow_free(struct flow *flow);

#endif
