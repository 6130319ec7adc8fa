/* What each MCP tool does. */
#ifndef MCP_TOOLS_H
#define MCP_TOOLS_H

#include "access.h"

enum {
    TOOLS_MAX_RUNNING = 256,
    TOOLS_MAX_FINISHED = 64,
};

struct tools {
    struct jobs_table jobs;
    const struct execd_policy *policy;
    struct access access;
    bool remote;           /* the sandbox is a daemon's */
    const char *directory; /* where commands start, or NULL to leave that to the sandbox */
    uint64_t patience_ms;  /* how long a call may take, unless it has a timeout of its own */
    size_t waiting;
};

/* For rpc_server.invoke, with a struct tools as the server's context. */
void tools_invoke(struct rpc_call *call);

/* A call that waits for the job, or NULL. */
struct rpc_call *tools_waiting_call(const struct jobs_entry *job);

/* ---- history.c ---- */

void tools_show_changes(const struct tools *tools, struct rpc_call *call);
void tools_restore(const struct tools *tools, struct rpc_call *call);

#endif
