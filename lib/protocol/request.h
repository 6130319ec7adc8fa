/* The first message on a connection. */
#ifndef PROTOCOL_REQUEST_H
#define PROTOCOL_REQUEST_H

#include "protocol/frame.h"
#include "wire/grant.h"
#include "wire/job.h"

enum {
    PROTOCOL_VERSION = 2,
    REQUEST_MAX_FILE_BYTES = 8 << 20, /* the longest line fits, even with each byte as \u00XX */
};

enum operation {
    OP_RUN,
    OP_ATTACH,
    OP_STATUS,
    OP_LOG,
    OP_INPUT,
    OP_JOBS,
    OP_LEASE,
    OP_INFO,
    OP_DOWN,
    OP_SESSIONS,
    OP_END_SESSION,
    OP_GRANT,
    OP_REVOKE,
    OP_GRANTS,
    OP_ACCEPT,
};

struct daemon_request {
    struct job_spec job; /* first, so that job_fields describe this struct too */
    bool store_token;

    int version; /* below PROTOCOL_VERSION, a plain client's */
    enum operation op;
    const char *lease;
    bool in_file; /* the real request is in the last descriptor */

    const char *id, *token;
    bool reclaim, even_lost;
    uint64_t offset, size;
    bool force;

    struct grant_change change;
    const char *const *names; /* of what is held */
};

/* Appends the request as a frame. One that is too long for that goes into a memory file, for the
 * caller to send as the last descriptor and to close; otherwise `file_fd` is -1. Returns 0, or
 * -E2BIG past the limit. */
int request_append(struct buffer *out, const struct daemon_request *request, int *file_fd,
                   struct execd_error *error);

/* Checks the request, and gives its job the descriptors, which stay the frame's: one for each
 * stream that is EXECD_STREAM_FD, then those to pass, then a script's. Strings come from `arena`.
 * `version` is set even on failure, if it was given. */
int request_read(const struct frame *frame, struct arena *arena, struct daemon_request *request,
                 struct execd_error *error);

#endif
