/* The socket at which `agent-sandbox grant` and `revoke` reach the server's own sandbox. It takes
 * only those requests of the daemon's protocol, and `info`, by which they find it. */
#ifndef MCP_CONTROL_H
#define MCP_CONTROL_H

#include "jobs/jobs.h"

struct control;

/* `workdir` may be NULL. Returns NULL if there is no place for the socket. */
struct control *control_open(struct jobs_table *jobs, const char *workdir);

/* Both take NULL. */
const char *control_path(const struct control *control);
void control_close(struct control *control);

#endif
