#include "base/pump.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/macros.h"

enum {
    CHUNK_BYTES = 32 * 1024
};

enum pump_state pump(int fd, bool *grown, size_t limit, pump_fn *take, void *context, int stream)
{
    char chunk[CHUNK_BYTES];

    while (limit) {
        size_t wanted = MIN(sizeof(chunk), limit);
        ssize_t got = read(fd, chunk, wanted);

        if (got <= 0)
            return got == 0 ? PUMP_ENDED : PUMP_EMPTY;
        take(context, stream, chunk, (size_t)got);
        /* A read of a pipe is short only if it has emptied it. */
        if ((size_t)got < wanted)
            return PUMP_EMPTY;
        limit -= wanted;
        if (limit && !*grown) {
            fcntl(fd, F_SETPIPE_SZ, PUMP_TURN_BYTES); /* small is only slower */
            *grown = true;
        }
    }
    return PUMP_MORE;
}
