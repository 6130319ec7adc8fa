/* The JSON payloads that follow a request, each a struct and its table. */
#ifndef PROTOCOL_MESSAGES_H
#define PROTOCOL_MESSAGES_H

#include <execd/daemon.h>

#include "protocol/frame.h"
#include "wire/fields.h"

/* Appends a frame that holds `record`. Returns false, and appends nothing, if it is too large. */
bool message_append(struct buffer *out, enum channel channel, const struct field *fields,
                    const void *record, unsigned flags);

/* The reply to "run", and to "lease", which gives only a token. */
struct ticket {
    const char *id, *token;
};
extern const struct field ticket_fields[];

struct refusal {
    int code;
    const char *message;
};
extern const struct field refusal_fields[];

struct window {
    uint16_t rows, columns;
};
extern const struct field window_fields[];

extern const struct field empty_fields[];
extern const struct field started_fields[]; /* struct execd_started */
extern const struct field stop_fields[];    /* int64_t */
extern const struct field total_fields[];   /* uint64_t */

/* A struct execd_snapshot; `ending_fields` are those that only a finished job has. */
extern const struct field snapshot_fields[];
extern const struct field ending_fields[];
struct json_object *snapshot_to_json(const struct execd_snapshot *snapshot);

struct description {
    struct execd_daemon_info info;
    struct execd_sandbox_options options;
    bool closing; /* it takes no more jobs, and is waiting for the last to end */
};
extern const struct field description_fields[];

/* The payload of CHANNEL_EXITED. Reading leaves the result's output empty. */
void exited_append(struct buffer *out, const struct execd_result *result);
int exited_read(const struct buffer *payload, struct execd_result *result, struct arena *arena,
                struct execd_error *error);

#endif
