#include "jobs/sessions.h"

#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/io.h"

enum {
    MOST_IDLE_FILES = 16 /* further idle sessions move to the heap, and cost no descriptor */
};

struct session {
    const char *name;              /* first, so that a pointer to a name serves as a key */
    int file;                      /* or -1 */
    struct session_record *parked; /* the file's contents, while there is none */
    uint64_t turns, used_us;
    TAILQ_ENTRY(session) in_open;
    char memory[];
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct session *find(const struct sessions *table, const char *name)
{
    struct session *const *found = tfind((const void *)&name, &table->by_name, compare_names);

    return found ? *found : NULL;
}

static struct session *add(struct sessions *table, const char *name)
{
    struct session *session = malloc(sizeof(*session) + strlen(name) + 1);

    if (!session)
        return NULL;
    *session = (struct session){.name = session->memory, .file = -1};
    memcpy(session->memory, name, strlen(name) + 1);
    if (!tsearch(session, &table->by_name, compare_names)) {
        free(session);
        return NULL;
    }
    table->count++;
    return session;
}

static void destroy(void *node)
{
    struct session *session = node;

    io_close(&session->file);
    free(session->parked);
    free(session);
}

static bool is_busy(const struct session *session)
{
    return session->file >= 0 && session_is_busy(session->file, session->turns + 1);
}

static void close_file(struct sessions *table, struct session *session)
{
    if (session->file < 0)
        return;
    TAILQ_REMOVE(&table->open, session, in_open);
    table->open_count--;
    io_close(&session->file);
}

static void forget(struct sessions *table, struct session *session)
{
    close_file(table, session);
    tdelete(session, &table->by_name, compare_names);
    table->count--;
    destroy(session);
}

static void park_idle(struct sessions *table)
{
    struct session *session, *next;

    TAILQ_FOREACH_SAFE (session, &table->open, in_open, next) {
        if (table->open_count < MOST_IDLE_FILES)
            break;
        if (!is_busy(session) && session_read(session->file, true, &session->parked) == 0)
            close_file(table, session);
    }
}

static int open_file(struct sessions *table, struct session *session)
{
    const struct session_record *parked = session->parked;

    if (session->file >= 0) {
        TAILQ_REMOVE(&table->open, session, in_open);
    } else {
        park_idle(table);
        int file = io_memfd("session", parked, parked ? session_record_bytes(parked) : 0);
        if (file < 0)
            return file;
        session->file = file;
        free(session->parked);
        session->parked = NULL;
        table->open_count++;
    }
    TAILQ_INSERT_TAIL(&table->open, session, in_open);
    return 0;
}

static int join(struct sessions *table, const char *name, uint64_t *turn, struct execd_error *error)
{
    struct session *session = find(table, name);

    if (!session && table->count == EXECD_MAX_SESSIONS)
        return error_set(error, EBUSY, "the sandbox is at its limit of %d sessions; end some",
                         EXECD_MAX_SESSIONS);
    if (!session && !(session = add(table, name)))
        return error_no_memory(error);
    int fd = open_file(table, session);
    if (fd == 0)
        fd = session_join(session->file, session->turns + 1);
    if (fd < 0) {
        if (!session->turns)
            forget(table, session);
        return error_system(error, fd, "cannot join the session %s", name);
    }
    *turn = ++session->turns;
    session->used_us = clock_read_us(CLOCK_REALTIME);
    return fd;
}

int sessions_join(struct sessions *table, const char *name, uint64_t *turn,
                  struct execd_error *error)
{
    pthread_mutex_lock(&table->lock);
    int fd = join(table, name, turn, error);
    pthread_mutex_unlock(&table->lock);
    return fd;
}

struct listing {
    struct session_list *list;
    int rc;
};

static void describe(const void *node, VISIT visit, void *context)
{
    const struct session *session = *(struct session *const *)node;
    struct listing *listing = context;
    struct arena *arena = &listing->list->arena;
    struct session_record *read = NULL;

    if ((visit != postorder && visit != leaf) || listing->rc < 0)
        return;
    bool busy = is_busy(session);
    if (!session->parked && (listing->rc = session_read(session->file, false, &read)) < 0)
        return;
    const struct session_record *record = read ? read : session->parked;
    struct execd_session *entry = session_list_add(listing->list);
    if (entry && record)
        *entry = (struct execd_session){.name = arena_strdup(arena, session->name),
                                        .cwd = arena_strdup(arena, record->text),
                                        .lines = record->head.lines,
                                        .status = (int)record->head.status,
                                        .busy = busy,
                                        .state_bytes = record->head.state_bytes,
                                        .used_us = session->used_us};
    listing->rc = arena->failed ? -ENOMEM : 0;
    free(read);
}

int sessions_list(struct sessions *table, struct session_list *list, struct execd_error *error)
{
    struct listing listing = {list, 0};

    pthread_mutex_lock(&table->lock);
    twalk_r(table->by_name, describe, &listing);
    pthread_mutex_unlock(&table->lock);
    return listing.rc < 0 ? error_system(error, listing.rc, "cannot list the sessions") : 0;
}

int sessions_end(struct sessions *table, const char *name, struct execd_error *error)
{
    pthread_mutex_lock(&table->lock);
    struct session *session = find(table, name);
    int rc = session ? 0 : error_set(error, ENOENT, "there is no session %.200s", name);
    if (session)
        forget(table, session);
    pthread_mutex_unlock(&table->lock);
    return rc;
}

void sessions_free(struct sessions *table)
{
    tdestroy(table->by_name, destroy);
}
