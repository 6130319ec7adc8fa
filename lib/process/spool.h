/* A stream's head and tail, in bounded space: the head, and after it a ring. A small spool stays in
 * memory and a larger one moves to a memfd, which another process can read. */
#ifndef PROCESS_SPOOL_H
#define PROCESS_SPOOL_H

#include <execd.h>

#include "base/pack.h"

enum {
    SPOOL_MEMORY_BYTES = 20 * 1024, /* two of these fit a packet */
    SPOOL_DATA_OFFSET = 4096,       /* in the memfd; a log's state comes before */
    SPOOL_MAX_WRITE_BYTES = 1024 * 1024,
};

struct spool_state {
    uint64_t capacity;
    uint64_t total; /* written so far, kept or not */
    uint64_t head_length;
    /* The oldest bytes of the ring, which a write may be replacing while a log is read. */
    uint64_t unstable_bytes;
};

struct spool {
    struct spool_state state;
    char *memory; /* stays the caller's, and is in use while `fd` is -1 */
    size_t memory_bytes;
    uint64_t head_goal;
    int fd;
    off_t huge_start; /* of the last huge page that was asked for */
};

/* `memory` has SPOOL_MEMORY_BYTES. */
void spool_init(struct spool *spool, uint64_t capacity, char *memory);

/* One that never needs a memfd, since `memory` holds both parts. */
void spool_init_in_memory(struct spool *spool, size_t head_bytes, size_t tail_bytes, char *memory);

/* A log is a spool that publishes its state after each write. It takes over `fd`, a memfd. */
void spool_init_log(struct spool *spool, int fd);

/* At most SPOOL_MAX_WRITE_BYTES. Returns 0 or -errno. */
int spool_write(struct spool *spool, const char *data, size_t length);

/* Moves up to `limit` bytes in from a pipe or a terminal that does not block. Returns their number,
 * 0 at end of file, or -errno. */
ssize_t spool_fill(struct spool *spool, int fd, bool is_pipe, size_t limit);

/* Reads from the stream's `offset`, or from the first character after it that is still kept. One
 * call does not cross a gap. Returns 0 or -errno. */
int spool_read(const struct spool *spool, uint64_t offset, void *data, size_t size,
               struct execd_log_chunk *chunk);

/* The same for a log that another process may be writing. */
int spool_read_log(int fd, uint64_t offset, void *data, size_t size, struct execd_log_chunk *chunk);

/* Whether it ends with something other than a newline. */
bool spool_is_mid_line(const struct spool *spool);

/* How many bytes are missing between the head and the tail. */
uint64_t spool_dropped(const struct spool *spool);

/* The descriptor, if there is one, travels beside the message. spool_unpack returns whether there
 * is, and leaves `fd` for the caller to set. */
void spool_pack(const struct spool *spool, struct buffer *out);
bool spool_unpack(struct spool *spool, struct unpack *in);

#endif
