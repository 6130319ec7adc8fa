/* What the supervisor and execd-proxy say to each other. The host's own proxy variables are the
 * proxy's environment. At end of file the proxy delivers what jobs have sent, and exits. */
#ifndef NET_CHANNEL_H
#define NET_CHANNEL_H

enum channel_type {
    /* To the proxy. */
    CHANNEL_AUDIT, /* the audit file's descriptor */
    /* owner, grants, command, grant_command, both lists of domains, open_ports, connect_ports; its
     * network. One that is sent again has its lists replaced, and loses what they no longer allow.
     */
    CHANNEL_VIEW,
    CHANNEL_LISTENER, /* service, port; the socket. It belongs to the latest view. */
    CHANNEL_NOTED,    /* answers CHANNEL_DENIED, of which one at a time is under way */
    CHANNEL_DETACH,   /* an owner, whose views have ended */
    /* To the supervisor. */
    CHANNEL_READY,
    CHANNEL_DENIED, /* pid, host, reason */
};

enum channel_service {
    SERVICE_PROXY,
    SERVICE_CONNECT_PORT,
    SERVICE_OPEN_PORT, /* listens on the host, for every view that opens the port */
};

/* How long either side waits for the other, and the proxy for its last bytes to leave. */
#define CHANNEL_PATIENCE_MS 2000

/* For CHANNEL_READY. A slow start must not use up the time that those bytes have. */
#define CHANNEL_START_MS 30000

#endif
