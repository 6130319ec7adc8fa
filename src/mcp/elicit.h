/* A yes or no from the client's user. Until revision 2025-11-25 the question is a request of ours.
 * From 2026-07-28 it is the result of a call, which the client then makes again with the answer:
 * the call is parked meanwhile, so that whoever serves it sees one call in either case. */
#ifndef MCP_ELICIT_H
#define MCP_ELICIT_H

#include "rpc.h"

struct elicit_question {
    /* The question is the owner's again by then. */
    void (*answered)(struct elicit_question *question, bool yes);
    char id[RPC_TOKEN_BYTES];
    bool parks;
    LIST_ENTRY(elicit_question) link;
};

/* Whether these capabilities of a client take our form. */
bool elicit_is_offered(struct json_object *capabilities);

/* `call` is the one that the question concerns, or NULL. It must have `cancelled` set, and must not
 * be parked. */
bool elicit_can_ask(const struct rpc_server *server, const struct rpc_call *call);
void elicit_ask(struct rpc_server *server, struct rpc_call *call, struct elicit_question *question,
                const char *text);
void elicit_withdraw(struct rpc_server *server, struct elicit_question *question);

/* ---- For rpc.c ---- */

void elicit_take_response(struct rpc_server *server, struct json_object *response);

/* Takes a call that has a requestState. Returns false if it continues no parked call. */
bool elicit_resume(struct rpc_call *retry, struct json_object *params);

#endif
