#ifndef BASE_IO_H
#define BASE_IO_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

/* Closes *fd unless it is negative, and sets it to -1. errno is left alone. */
void io_close(int *fd);
void io_close_all(int *fds, size_t count);

/* Returns *fd and sets it to -1: the caller is the owner now. */
int io_take(int *fd);

/* Passes on the result of a call that makes a descriptor, as -errno if it failed. One that landed
 * on 0, 1 or 2, because the host runs with those closed, is moved above them. */
int io_own(int fd);

/* Returns a close-on-exec copy of `fd` above 2, or -errno. */
int io_duplicate(int fd);

/* As io_own, for the two ends of a pipe, or of a unix socket pair of `type`. Close-on-exec. */
int io_pipe(int fds[2]);
int io_socket_pair(int type, int fds[2]);

/* Writes everything, waiting where `fd` is non-blocking. Returns 0 or -errno. */
int io_write_all(int fd, const void *data, size_t length);

/* Returns a memfd that holds `data`, positioned at its start, or -errno. Never raises SIGXFSZ. */
int io_memfd(const char *name, const void *data, size_t length);

/* Waits for poll `events` until the deadline. Returns those that came, 0, or -errno. */
int io_wait(int fd, short events, uint64_t deadline_us);

/* Closes every descriptor from 3 up but those in `keep`, which may hold negative numbers. */
void io_close_others(const int *keep, size_t count);

#endif
