/* The jobs of one MCP server, driven from its event loop. */
#ifndef MCP_SESSION_H
#define MCP_SESSION_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <execd.h>
#include <sys/queue.h>

#include "capture.h"
#include "tap.h"

enum {
    SESSION_MAX_RUNNING = 256,
    SESSION_MAX_FINISHED = 64,
    SESSION_LOG_BYTES = 1 << 20,   /* of each job, for read_job */
    SESSION_INPUT_BYTES = 8 << 20, /* waiting for a job to read them */
};

struct session_job;

/* Start it zeroed, with the first five set, and call session_init. */
struct session {
    struct event_base *base;
    struct execd_sandbox *sandbox;
    struct overflow *overflow;
    bool remote; /* the sandbox is a daemon's */
    void (*on_idle)(struct session *session);

    TAILQ_HEAD(, session_job) jobs; /* oldest first */
    size_t running, finished;
    struct tap *spare_tap;
    uint32_t next_name;
};

/* Told when there may be output or an end. It may remove itself, and no other. */
struct session_watch {
    LIST_ENTRY(session_watch) link;
    void (*changed)(struct session_watch *watch);
};

struct session_job {
    TAILQ_ENTRY(session_job) link;
    struct session *session;
    LIST_HEAD(, session_watch) watches;
    char *id;
    char command[256];
    bool listed; /* the client has its id, so it is kept once it has finished */

    struct execd_job *handle; /* NULL once nothing of it runs */
    struct event *event;
    bool stopping;
    struct execd_result *line, *leftovers; /* how each of them ended, or NULL */
    char *failure;                         /* the executor's own, or NULL */

    struct tap *tap; /* NULL once the line has ended */
    struct capture out, err;
    struct capture later; /* both streams of the leftovers */
    struct window log;
    uint64_t leftover_offset; /* how far the library's log has been copied into ours */

    struct evbuffer *input; /* NULL if the job takes none, or no more */
    struct event *input_event;
    bool input_closing;
};

struct session_request {
    const char *command, *cwd;
    const char *input; /* may be NULL */
    size_t input_length;
    uint64_t timeout_ms;
    bool tty, open_input;
    bool background; /* its result may never come, so notes go to its output as they arise */
};

void session_init(struct session *session);

/* The job belongs to the session. One that is not `listed` is freed when it has finished and its
 * watches have been told. */
int session_start(struct session *session, const struct session_request *request,
                  struct session_job **started, struct execd_error *error);

struct session_job *session_find(const struct session *session, const char *id);

/* Brings `log` up to date with what leftovers have written. */
void session_catch_up(struct session_job *job);

int session_write(struct session_job *job, const char *data, size_t length, bool last,
                  struct execd_error *error);

void session_stop(struct session_job *job, uint64_t grace_ms);
void session_stop_all(struct session *session);

/* Stops what still runs, and frees every job. */
void session_free(struct session *session);

#endif
