/* Reads what a keeper's result_send wrote. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/embedded.h"
#include "base/io.h"
#include "process/spool.h"

static int copy_output(const struct spool *spool, const char *trailer, struct arena *arena,
                       struct execd_output *output)
{
    char *data = arena_alloc(arena, output->length + strlen(trailer) + 1);
    struct execd_log_chunk chunk = {0};

    if (!data)
        return -ENOMEM;
    output->data = data;
    for (size_t filled = 0; filled < output->length; filled += chunk.length) {
        int rc = spool_read(spool, chunk.offset + chunk.length, data + filled,
                            output->length - filled, &chunk);

        if (rc < 0 || chunk.length == 0)
            return rc < 0 ? rc : -EPROTO;
    }
    output->length = (size_t)(stpcpy(data + output->length, trailer) - data);
    return 0;
}

/* Output that is whole lies in one piece, and is used where it is. */
static int read_output(const struct spool *spool, const char *trailer,
                       struct result_storage *storage, size_t index)
{
    struct execd_output *output = index ? &storage->result.err : &storage->result.out;

    output->dropped = spool_dropped(spool);
    output->length = (size_t)(spool->state.total - output->dropped);
    output->head_length =
        output->dropped ? (size_t)spool->state.head_length : output->length + strlen(trailer);
    if (output->dropped || *trailer)
        return copy_output(spool, trailer, &storage->arena, output);
    if (spool->fd < 0) {
        output->data = spool->memory;
        return 0;
    }
    /* The byte past the file's end reads as NUL. If it starts a page, that is the one beneath. */
    size_t size = SPOOL_DATA_OFFSET + output->length + 1;
    char *address = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED)
        return -errno;
    storage->mappings[index].address = address;
    storage->mappings[index].size = size;
    output->data = address + SPOOL_DATA_OFFSET;
    return mmap(address, size - 1, PROT_READ, MAP_SHARED | MAP_FIXED, spool->fd, 0) == MAP_FAILED
               ? -errno
               : 0;
}

int embedded_read_result(struct message *message, struct result_storage *storage,
                         enum lane_state *lane, int *log_fd)
{
    struct unpack *in = &message->body;
    size_t next_fd = 0;

    *lane = (enum lane_state)unpack_number(in);
    fields_unpack(result_fields, in, &storage->result, &storage->arena);
    if (storage->arena.failed)
        return -ENOMEM;

    for (size_t i = 0; i < COUNT_OF(storage->mappings); i++) {
        struct spool spool;
        bool has_fd = spool_unpack(&spool, in);
        const char *trailer = unpack_string(in);

        if (in->failed || (has_fd && next_fd == message->fd_count))
            return -EPROTO;
        spool.fd = has_fd ? message->fds[next_fd++] : -1;
        int rc = read_output(&spool, trailer, storage, i);
        if (rc < 0)
            return rc;
    }
    if (unpack_number(in) && next_fd < message->fd_count)
        *log_fd = io_take(&message->fds[next_fd]);
    return 0;
}
