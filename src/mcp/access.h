/* What the MCP server asks its user: request_access, and a profile's `approve` rules. */
#ifndef MCP_ACCESS_H
#define MCP_ACCESS_H

#include "elicit.h"
#include "jobs/jobs.h"

enum {
    ACCESS_REMEMBERED = 16
};

/* Start it zeroed, with the first three set. */
struct access {
    struct rpc_server *rpc;
    struct jobs_table *jobs;
    const char *socket_path; /* at which `agent-sandbox grant` reaches the sandbox, or NULL */
    /* The latest denials, so that the user is not left to the model's word on what needs a grant.
     */
    struct {
        char command[JOBS_COMMAND_BYTES], reason[512];
    } denials[ACCESS_REMEMBERED];
    size_t denial_count;
    LIST_HEAD(, approval) approvals;
};

/* Call with each result of a job. */
void access_remember(struct access *access, const struct jobs_entry *job);

void access_request(struct access *access, struct rpc_call *call);

/* An execd_ask_fn, with a struct access as its context. */
void access_approve(void *context, const char *job_name, const char *text, int answer_fd);

/* Refuses what still waits. Call it once no call is left. */
void access_close(struct access *access);

#endif
