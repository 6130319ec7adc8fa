#ifndef BASE_BOARD_H
#define BASE_BOARD_H

#include <stddef.h>

/* Maps `size` cleared bytes twice: for the caller to write, and for it and its forks to read. No
 * fork can write them. Returns 0 or -errno. */
int board_map(size_t size, void **writable, const void **readable);

#endif
