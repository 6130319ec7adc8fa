/* The sessions of an embedded sandbox, and so of a daemon or an MCP server. The host never looks
 * into a state. Threads may share the table. Unlike the rest of this folder, it is in libexecd. */
#ifndef JOBS_SESSIONS_H
#define JOBS_SESSIONS_H

#include <bsd/sys/queue.h>
#include <pthread.h>

#include "wire/session.h"

struct session;
TAILQ_HEAD(session_queue, session);

struct sessions {
    pthread_mutex_t lock;
    void *by_name; /* for tsearch(3) */
    size_t count;
    struct session_queue open; /* those that have a file, the least lately used first */
    size_t open_count;
};

#define SESSIONS_EMPTY(table)                                                                      \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .open = TAILQ_HEAD_INITIALIZER((table).open)            \
    }

/* Gives a line the next turn in the session, which is made if need be. Returns the descriptor for
 * its keeper, which holds the turn until every copy is closed; or -errno. */
int sessions_join(struct sessions *table, const char *name, uint64_t *turn,
                  struct execd_error *error);

int sessions_list(struct sessions *table, struct session_list *list, struct execd_error *error);
int sessions_end(struct sessions *table, const char *name, struct execd_error *error);

/* Takes no lock, so that a forked child can call it. */
void sessions_free(struct sessions *table);

#endif
