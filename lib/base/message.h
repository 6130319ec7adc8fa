/* Typed messages with descriptors, over SOCK_SEQPACKET. Each is one packet, so many processes can
 * share a socket; a body too large for a packet travels in a memfd. */
#ifndef BASE_MESSAGE_H
#define BASE_MESSAGE_H

#include <sys/types.h>

#include "base/pack.h"

enum {
    MESSAGE_MAX_FDS = 128,
    MESSAGE_INLINE_BYTES = 48 * 1024,
    MESSAGE_MAX_BYTES = 64 * 1024 * 1024,
};

struct message_out {
    uint32_t type;
    const void *data;
    size_t length;
    const int *fds; /* they stay the sender's */
    size_t fd_count;
    pid_t vouch_pid; /* if not 0, sent as credentials, which the kernel translates */
    int flags;       /* MSG_DONTWAIT, or 0 */
};

struct message {
    uint32_t type;
    struct unpack body;
    pid_t pid; /* from credentials, on a socket with SO_PASSCRED */
    size_t fd_count;
    int fds[MESSAGE_MAX_FDS]; /* close-on-exec; take with io_take, then message_close the rest */
};

/* Never raises SIGPIPE. Returns 0 or -errno. */
int message_post(int socket, const struct message_out *out);

/* The usual case. `body` may be NULL; one that has failed gives -ENOMEM. */
int message_send(int socket, uint32_t type, const struct buffer *body, const int *fds,
                 size_t fd_count);

/* The body comes from `arena`. `flags` is MSG_DONTWAIT or 0. Returns 0, -EPIPE at end of file,
 * -EMFILE if descriptors were lost, -EPROTO, or -errno; after an error nothing is left to close. */
int message_receive(int socket, struct arena *arena, struct message *message, int flags);

void message_close(struct message *message);

/* Closes descriptors whose last close is slow, and leaves the wait to a kernel worker. Their locks
 * last until it has run, some milliseconds later. Any may be -1. */
void message_close_later(int *fds, size_t count);

#endif
