/* A session's file: the memfd through which its lines hand on their state, and take turns.
 *
 * Line n has a description of the file to itself, with a write lock on byte n. It has its turn once
 * it can lock all the bytes before that. Its shell then reads the state and closes the file, before
 * any of the line runs. Its keeper writes the next state, and lets go. So lines need no help from
 * the host, and one that dies or gives up waiting is passed over: the kernel drops its lock. */
#ifndef WIRE_SESSION_H
#define WIRE_SESSION_H

#include "wire/fields.h"

/* The file starts with this, or is empty. */
struct session_head {
    uint64_t offset;    /* of the directory, after which comes the state */
    uint64_t cwd_bytes; /* with its NUL */
    uint64_t state_bytes;
    uint64_t lines;
    int64_t status;
};

/* As it lies in memory, it is also a whole file. */
struct session_record {
    struct session_head head;
    char text[];
};

static inline size_t session_record_bytes(const struct session_record *record)
{
    return sizeof(*record) + record->head.cwd_bytes + record->head.state_bytes;
}

/* All of these return 0 or -errno, unless they say otherwise. */

/* Returns the descriptor for the line with this turn, counted from 1, or -errno. */
int session_join(int file, uint64_t turn);

/* Whether a line before this turn has yet to let go. */
bool session_is_busy(int fd, uint64_t turn);
int session_await(int fd, uint64_t turn);
void session_leave(int fd);

/* The caller frees the record, which is NULL on failure. Only the line whose turn it is, or the
 * host of an idle session, may ask for the state too. */
int session_read(int fd, bool with_state, struct session_record **record);

/* Keeps a line. `change` is a WIRE_SESSION, which a job may have forged. The last state stays whole
 * until the next one is. */
int session_write(int fd, int status, const char *cwd, struct unpack change);

/* ---- Lists of sessions ---- */

extern const struct field session_fields[]; /* struct execd_session */

/* What execd_session_list_free releases. Start it zeroed, on the heap. */
struct session_list {
    struct execd_session first;
    struct execd_session *last; /* NULL while it is empty */
    struct arena arena;
};

/* Returns a blank entry at the end, or NULL when memory runs out. */
struct execd_session *session_list_add(struct session_list *list);

#endif
