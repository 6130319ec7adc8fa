/* Who may change a sandbox's grants through a socket: the daemon's, or the MCP server's. */
#ifndef DAEMON_PEER_H
#define DAEMON_PEER_H

#include "protocol/request.h"

/* Whether the peer is plainly the user: confined no more than this process is. With `certain`, it
 * is not if the kernel cannot rule out that its pid has passed to another process. */
bool peer_is_user(int fd, bool certain);

/* Returns -EPERM, for a peer that is not. */
int peer_refuse(struct execd_error *error);

/* Carries out an OP_GRANT, OP_REVOKE or OP_GRANTS that needs nobody's consent, and appends the
 * reply. */
int peer_change_grants(struct execd_sandbox *sandbox, const struct grant_change *change,
                       bool confirms, struct buffer *out, struct execd_error *error);

#endif
