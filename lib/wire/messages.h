/* The messages between a host, its supervisor, keepers, shells and shims. */
#ifndef WIRE_MESSAGES_H
#define WIRE_MESSAGES_H

#include <execd.h>
#include <signal.h>

#include "base/message.h"

/* Guards against a library that finds the helpers of another release. */
#define WIRE_VERSION PACKAGE_VERSION

/* WIRE_STOP for a keeper whose host has died, and so has no lane: queued, with the same number. */
#define WIRE_STOP_SIGNAL SIGRTMIN

/* A dying supervisor closes its sockets one by one. On a busy machine that may take this long. */
#define WIRE_DYING_MS 2000

/* Each comment gives the body, and then the descriptors. */
enum wire_type {
    /* host to supervisor */
    WIRE_HELLO = 1,  /* version, helper directory, isolation; the host's pidfd, any audit file */
    WIRE_OPEN,       /* the policy */
    WIRE_NEW_KEEPER, /* nothing; the keeper's end of a lane */
    WIRE_AMEND,      /* the next policy; a socket for the reply */
    WIRE_CLOSE,      /* also supervisor to keeper: stop every job */

    /* host to keeper, over a lane */
    WIRE_START,     /* a struct job_spec; also keeper to shell */
    WIRE_SIGNAL,    /* the signal */
    WIRE_STOP,      /* grace in ms plus 1, or 0 for the job's own */
    WIRE_RESIZE,    /* rows, columns */
    WIRE_WATCH_LOG, /* the length that the host has seen */

    /* replies */
    WIRE_OK,
    WIRE_FAULT,   /* a struct execd_error */
    WIRE_STARTED, /* a struct execd_started; also shell to keeper, with nothing */
    WIRE_LOG_GREW,
    WIRE_QUESTION, /* see base/question.h */
    WIRE_KEEPER,   /* nothing: at a keeper's first job, so that the kernel tells the host its pid */
    WIRE_RESULT,   /* an enum lane_state, a struct execd_result, the captures, whether a log is new;
                      the captures' files, that log */

    /* keeper to supervisor; each carries a socket for the reply */
    WIRE_GET_VIEW,       /* grants */
    WIRE_REFRESH,        /* whether a job is about to start */
    WIRE_AFTER_JOB,      /* when it started. The reply: whether to ask again, notes, held names */
    WIRE_OPEN_LAYER,     /* nothing. The reply: its places; its descriptors */
    WIRE_GET_LAYER_VIEW, /* grants */
    WIRE_CLOSE_LAYER,

    /* supervisor to keeper */
    WIRE_CALLER, /* grants; a connection that will bring WIRE_LAUNCH. Also shell to keeper */
    WIRE_DENIAL, /* host, reason */
    WIRE_HOST_GONE,

    /* shell to keeper */
    WIRE_STAGE_PIPE, /* id or 0, label; source, sink, what tells of the writer's end */
    WIRE_NOTE,       /* its text; also host to keeper */
    WIRE_SESSION,    /* a piece of the state: see link_keep_session */
    WIRE_HOLD,       /* whether a process substitution, ids of pipes; a pidfd */

    /* shim or shell to keeper, over a connection */
    WIRE_LAUNCH,         /* see launch.h */
    WIRE_RELAYED_SIGNAL, /* the signal, its sender's pid or 0 for the kernel */
    WIRE_LAUNCHED, /* to a stand-in: whether it must leave its group, which the command is in */
    WIRE_ENDED,    /* the reply: a wait status */
};

enum {
    WIRE_MAX_ENCLOSING_PIPES = 32
};

/* What a keeper can do after a result. */
enum lane_state {
    LANE_RETIRED,
    LANE_PREPARING, /* it is forking its next shell */
    LANE_KEPT,      /* it is tending leftovers, and will send a second result */
};

int wire_send_numbers(int socket, enum wire_type type, uint64_t first, uint64_t second);
int wire_send_fault(int socket, const struct execd_error *error);

/* Turns a WIRE_FAULT into `error` and returns its negative code. */
int wire_read_fault(struct message *message, struct execd_error *error);

/* Sends those of `fds` that are not negative, with a mask of them in the type's upper bits. */
int wire_send_slots(int socket, enum wire_type type, const void *data, size_t length,
                    const int *fds, size_t slot_count);
void wire_take_slots(struct message *message, int *fds, size_t slot_count);

/* A message's type, less any mask of slots. */
static inline enum wire_type wire_type(uint32_t type)
{
    return (enum wire_type)(type & 0xff);
}

#endif
