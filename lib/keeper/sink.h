/* Reads and writes on descriptors that are someone else's: their flags stay as they are, and yet
 * the keeper must not block. */
#ifndef KEEPER_SINK_H
#define KEEPER_SINK_H

#include <sys/stat.h>
#include <sys/types.h>

/* Installs the handler that lets a timer interrupt a call. */
void sink_prepare(void);

/* `type` is the S_IFMT part of the descriptor's mode. These return a count, -EAGAIN, or -errno. */
ssize_t sink_write(int fd, mode_t type, const void *data, size_t length);
ssize_t sink_read(int fd, void *data, size_t size);

#endif
