#include "base/board.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"

int board_map(size_t size, void **writable, const void **readable)
{
    int fd = io_memfd("board", NULL, 0), rc = 0;

    if (fd < 0)
        return fd;
    /* A mapping that is made after the seal can never become writable. */
    if (ftruncate(fd, (off_t)size) < 0 ||
        (*writable = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED ||
        madvise(*writable, size, MADV_DONTFORK) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK) < 0 ||
        (*readable = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
        rc = -errno;
    io_close(&fd);
    return rc;
}
