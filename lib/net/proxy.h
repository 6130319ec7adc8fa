/* The inside of execd-proxy. proxy.c talks to the supervisor and accepts clients, connection.c
 * carries their bytes, request.c and forward.c decide where those go, and hop.c speaks to the
 * user's own proxy. */
#ifndef NET_PROXY_H
#define NET_PROXY_H

#include "net/channel.h"
#include "net/dial.h"
#include "net/flow.h"
#include "net/http.h"
#include "net/resolve.h"
#include "net/upstream.h"

enum {
    PROXY_MAX_CONNECTIONS = 1024, /* at each listener */
    PROXY_HEAD_SECONDS = 30,
    PROXY_CONNECT_SECONDS = 30,
};

#define PROXY_BAD_GATEWAY "502 Bad Gateway"

struct proxy_view {
    SLIST_ENTRY(proxy_view) link;
    const char *command; /* NULL for the floor */
    const char *grant_command;
    size_t grants;
    struct policy_network network;
    int net_fd;
    uint64_t owner;
    bool detached;      /* it is freed once its connections have ended */
    struct arena arena; /* holds it and its listeners */
};

struct proxy_listener {
    SLIST_ENTRY(proxy_listener) link;
    struct proxy *proxy;
    const struct proxy_view *view;
    enum channel_service service;
    uint16_t port;
    struct event *event, *pause;
    size_t connection_count;
};

struct proxy {
    struct event_base *base;
    struct arena arena;
    struct flow_pipe pipe;
    struct resolver *resolver;
    struct upstream upstream;
    int audit_fd;
    SLIST_HEAD(, proxy_view) views; /* the latest first */
    SLIST_HEAD(, proxy_listener) listeners;
    LIST_HEAD(, connection) connections;
    STAILQ_HEAD(, connection) denied; /* the supervisor has been told of the first */
    bool stopping;
};

struct connection;
typedef void connection_fn(struct connection *connection);

struct connection {
    LIST_ENTRY(connection) link;
    struct proxy *proxy;
    struct proxy_listener *listener;
    int client, server;
    struct flow up, down; /* from the client, and to it */
    bool up_ended, down_ended;
    struct event *timer;
    struct dial *dial;
    struct resolve_wait wait;

    /* What happens next. */
    connection_fn *on_up_text, *on_down_text, *on_tunnel, *on_timeout;
    void (*on_dialled)(struct connection *connection, int failure);

    /* For a client of the proxy's port. */
    struct http_request request;
    const struct upstream_hop *hop;
    const char *rule;
    struct in6_addr special[RESOLVE_MAX_ADDRESSES]; /* those that needed rules of their own */
    size_t special_count;
    SSL *tls;          /* with the server, or NULL */
    bool one_exchange; /* the client is hung up on after the response */
    bool unanswered;   /* it can still be sent an error of ours */
    STAILQ_ENTRY(connection) denied_link;
    struct buffer denial;
};

/* ---- connection.c. Any of these may free the connection. ---- */

/* Takes over `fd`. NULL when memory runs out. */
struct connection *connection_create(struct proxy_listener *listener, int fd);

/* Resets both sides, so that neither takes what it has for a whole stream. */
void connection_abort(struct connection *connection);

/* Answers with an HTTP error and hangs up, or aborts where it is too late for that. */
void connection_refuse(struct connection *connection, const char *status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Replaces the deadline. Returns false after aborting the connection. */
bool connection_set_deadline(struct connection *connection, int seconds, connection_fn *expired);
void connection_clear_deadline(struct connection *connection);

/* `dialled` gets 0, with both flows joined and stopped, or -errno. */
void connection_dial(struct connection *connection, const struct endpoint *endpoints, size_t count,
                     void (*dialled)(struct connection *connection, int failure));

/* Passes everything on from here, both ways. */
void connection_tunnel(struct connection *connection);

/* ---- request.c and forward.c ---- */

void request_serve(struct connection *connection);

/* Whether the view's lists, which have changed, would still admit what it has been admitted to. */
bool request_is_allowed(const struct connection *connection);

void forward_serve(struct connection *connection);

/* ---- hop.c ---- */

/* Has `hop`, which has been dialled, join the connection to `request.host`. */
void hop_ask_for_tunnel(struct connection *connection, connection_fn *opened);

/* Tells the client that `hop` has refused, with that status or reply code. */
void hop_refuse(struct connection *connection, unsigned answer);

/* ---- proxy.c ---- */

/* Tells the supervisor of `denial`, and then the client. */
void proxy_deny(struct connection *connection);

/* Records a decision on `request.host`. `pid` may be 0. Returns 0 or -errno. */
int proxy_audit(const struct connection *connection, bool allowed, const char *reason, pid_t pid);

/* Ends the process if it is stopping and no job's bytes remain to be delivered. */
void proxy_check_done(struct proxy *proxy);

#endif
