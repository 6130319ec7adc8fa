/* The tools' results. Each says the same twice, as structure and as text, because clients show the
 * model one or the other. Each ends the call. */
#ifndef MCP_ANSWER_H
#define MCP_ANSWER_H

#include "rpc.h"
#include "session.h"

enum {
    ANSWER_READ_BYTES = 32 * 1024
};

void answer_run(struct rpc_call *call, const struct session_job *job);
void answer_list(struct rpc_call *call, const struct session *session);
void answer_read(struct rpc_call *call, const struct session_job *job, uint64_t offset);
void answer_write(struct rpc_call *call, const struct session_job *job);
void answer_stop(struct rpc_call *call, const struct session_job *job);

#endif
