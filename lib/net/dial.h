/* Connects to the first of several endpoints that answers. Attempts overlap (RFC 8305), so an
 * address that is silent costs a quarter of a second. */
#ifndef NET_DIAL_H
#define NET_DIAL_H

#include <event2/event.h>

#include "net/endpoint.h"

enum {
    DIAL_MAX_ENDPOINTS = 16
};

struct dial;

/* `result` is the socket, now the callee's, or -errno. The dial has been freed. */
typedef void dial_done_fn(void *context, int result);

/* Copies the endpoints. `done` is called from the event loop. NULL when memory runs out. */
struct dial *dial_start(struct event_base *base, const struct endpoint *endpoints, size_t count,
                        dial_done_fn *done, void *context);

/* NULL is ignored. */
void dial_cancel(struct dial *dial);

#endif
