/* The tools' results. Each says the same twice, as structure and as text, because clients show the
 * model one or the other. Each ends the call. */
#ifndef MCP_ANSWER_H
#define MCP_ANSWER_H

#include "jobs/jobs.h"
#include "rpc.h"

/* Up to `size` bytes of the job's log from `offset`, cut between characters. */
int answer_read_text(struct jobs_entry *job, uint64_t offset, char *text, size_t size,
                     struct execd_log_chunk *chunk);

void answer_run(struct rpc_call *call, struct jobs_entry *job);
void answer_list(struct rpc_call *call, const struct jobs_table *jobs);
void answer_read(struct rpc_call *call, struct jobs_entry *job, uint64_t offset);
/* `log_bytes` is from before the write. */
void answer_write(struct rpc_call *call, struct jobs_entry *job, uint64_t log_bytes);
void answer_stop(struct rpc_call *call, struct jobs_entry *job);

#endif
