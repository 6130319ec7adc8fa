/* The lines of an agent's that are for agent-sandbox itself, which as a job would reach no daemon.
 */
#ifndef LAUNCH_REQUESTS_H
#define LAUNCH_REQUESTS_H

#include <stdbool.h>

/* In the daemon's state directory: a SOCK_SEQPACKET socket on which `launch` takes queries. One is
 * a message with a directory, the words, stdout and stderr. The reply's type is the status. */
#define REQUESTS_SOCKET_NAME "queries"

enum request_route {
    REQUEST_NONE,
    REQUEST_DIRECT, /* the agent's shell becomes that command */
    REQUEST_QUERY,  /* it changes nothing, but reads what only the host sees, so `launch` runs it */
};

/* `words` follow the program's name. */
enum request_route request_route(const char *const *words, bool confined);

#endif
