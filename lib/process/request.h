/* A job, as it travels from the host to a keeper and on to the shell. */
#ifndef PROCESS_REQUEST_H
#define PROCESS_REQUEST_H

#include "process/wire.h"

/* The first three are the standard descriptors' own numbers. */
enum request_slot {
    REQUEST_IN,
    REQUEST_OUT,
    REQUEST_ERR,
    REQUEST_SCRIPT,
    REQUEST_MOUNT_NAMESPACE,
    REQUEST_USER_NAMESPACE,
    REQUEST_CGROUP,
    REQUEST_LOG,
    REQUEST_SLOTS,
};

enum request_flag {
    REQUEST_IS_ARGV = 1 << 0,
    REQUEST_LOG_OUT = 1 << 1, /* an output with neither this nor a descriptor is captured */
    REQUEST_LOG_ERR = 1 << 2,
    REQUEST_QUIET_NOTES = 1 << 3,
    REQUEST_INTERPOSE = 1 << 4,
    REQUEST_KEEP_LEFTOVERS = 1 << 5,
    REQUEST_SURVIVE_HOST = 1 << 6,
    REQUEST_TTY = 1 << 7,
    REQUEST_ANNOUNCE = 1 << 8,
    REQUEST_SET_IDS = 1 << 9,
};

struct request_settings {
    uint64_t timeout_ms, deadline_us, drain_grace_ms, terminate_grace_ms, max_output_bytes;
    uint32_t flags, uid, gid;
    uint16_t rows, columns;
};

struct request {
    struct request_settings settings;
    const char *text; /* the line, or the script's name */
    const char *const *words;
    const char *const *env;
    const char *cwd;
    const char *name;
    const char *kept_hint;  /* or NULL */
    int fds[REQUEST_SLOTS]; /* -1 where absent */
};

int request_send(int socket, const struct request *request);

/* Takes the message's descriptors, which the caller closes even after -EPROTO. */
int request_unpack(struct message *message, struct arena *arena, struct request *request);

#endif
