/* What each MCP tool does. */
#ifndef MCP_TOOLS_H
#define MCP_TOOLS_H

#include "rpc.h"
#include "session.h"

struct tools {
    struct session session;
    const char *directory; /* where commands start, or NULL to leave that to the sandbox */
    uint64_t patience_ms;  /* how long a call may take, unless it has a timeout of its own */
    size_t waiting;
};

/* For rpc_server.invoke, with a struct tools as the server's context. */
void tools_invoke(struct rpc_call *call);

#endif
