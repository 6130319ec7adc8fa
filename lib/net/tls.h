/* The client's side of TLS, for a plain request whose URL is https://. Its sender leaves the
 * encryption to the proxy, as axios does; a tunnel is never looked into. */
#ifndef NET_TLS_H
#define NET_TLS_H

#include <openssl/types.h>
#include <sys/types.h>

#include "policy/host.h"

/* Prepares to talk to `host` on the non-blocking `fd`, which stays the caller's. NULL when memory
 * runs out. */
SSL *tls_create(const struct net_host *host, int fd);
void tls_free(SSL *tls);

/* Returns false while it waits for the server. After that, ask tls_problem. */
bool tls_shake_hands(SSL *tls);

/* Why the handshake failed, or NULL. */
const char *tls_problem(const SSL *tls);

/* As recv, with no flag but MSG_PEEK, and as write. */
ssize_t tls_receive(SSL *tls, void *bytes, size_t size, int flags);
ssize_t tls_send(SSL *tls, const void *bytes, size_t size);

/* Whether there is more to receive, which the socket would not signal. */
bool tls_has_more(const SSL *tls);

/* Tells the server that nothing more will be sent. */
void tls_end(SSL *tls);

#endif
