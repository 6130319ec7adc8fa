/* MCP's messages, for the revisions that begin with `initialize` and for those in which each
 * request names its own. It runs nothing and does no I/O. */
#ifndef MCP_RPC_H
#define MCP_RPC_H

#include <sys/queue.h>

#include "catalog.h"
#include "outline.h"

#define RPC_MAX_MESSAGE_BYTES ((size_t)8 << 20)

enum {
    RPC_TOKEN_BYTES = 33
};

struct rpc_batch;
struct rpc_call;

/* Start it zeroed, with the first four set. */
struct rpc_server {
    const char *summary; /* what the profile allows */
    /* Gets one message, without its newline, or NULL if memory ran out for it. */
    void (*send)(struct rpc_server *server, const char *line, size_t length);
    /* Gets a call whose arguments fit. It must be answered, now or later, unless it is cancelled.
     */
    void (*invoke)(struct rpc_call *call);
    void *context;

    const char *revision; /* what `initialize` settled on, or NULL */
    bool can_ask;         /* its client takes an elicitation */
    LIST_HEAD(, rpc_call) calls;
    LIST_HEAD(, elicit_question) questions;
};

struct rpc_call {
    struct rpc_server *server;
    enum catalog_tool tool;
    struct json_object *arguments;      /* may be NULL */
    struct json_object *progress_token; /* NULL if no progress is wanted */
    /* To be set by whoever answers later. The call is gone once it returns. */
    void (*cancelled)(void *owner);
    void *owner;

    LIST_ENTRY(rpc_call) link;
    struct json_object *request, *id;
    struct rpc_batch *batch;
    bool stateless, can_ask;
    char parked[RPC_TOKEN_BYTES]; /* what the client must bring to go on with it, or "" */
    const char *owed_key;         /* "result" or "error", if it has been answered while parked */
    struct json_object *owed;
    int64_t progress;
};

void rpc_receive(struct rpc_server *server, const char *line, size_t length);

/* Answers a message that passed RPC_MAX_MESSAGE_BYTES, and empties its outline. */
void rpc_refuse_long_message(struct rpc_server *server, struct outline *outline);

/* Cancels every call. */
void rpc_abandon(struct rpc_server *server);

/* Each ends the call. rpc_answer takes over both values, and takes NULL for a lack of memory.
 * rpc_fail gives an error that the model sees. */
void rpc_answer(struct rpc_call *call, struct json_object *structured, struct json_object *text);
void rpc_fail(struct rpc_call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes over `message`. */
void rpc_progress(struct rpc_call *call, struct json_object *message);

/* ---- For elicit.c. These take over the JSON that they are given. ---- */

void rpc_send(struct rpc_server *server, struct json_object *message);
void rpc_notify(struct rpc_server *server, const char *method, struct json_object *params);
void rpc_cancel(struct rpc_call *call);

/* Answers the request, and keeps the call until `retry`, which this frees, takes its place. */
void rpc_park(struct rpc_call *call, struct json_object *result, const char *token);
void rpc_unpark(struct rpc_call *call, struct rpc_call *retry);

#endif
