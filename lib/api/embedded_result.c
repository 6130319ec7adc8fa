/* Reads what a keeper's report_send wrote. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/embedded.h"
#include "base/io.h"
#include "process/spool.h"

static void read_note(struct unpack *in, struct arena *arena, const void **item)
{
    (void)arena;
    *item = unpack_string(in);
}

static void read_denial(struct unpack *in, struct arena *arena, const void **item)
{
    struct execd_denial *denial = ARENA_NEW(arena, struct execd_denial);

    if ((*item = denial)) {
        denial->kind = unpack_string(in);
        denial->subject = unpack_string(in);
        denial->reason = unpack_string(in);
    }
}

static void read_leftover(struct unpack *in, struct arena *arena, const void **item)
{
    struct execd_leftover *leftover = ARENA_NEW(arena, struct execd_leftover);

    if ((*item = leftover)) {
        leftover->pid = (pid_t)unpack_number(in);
        leftover->command = unpack_string(in);
    }
}

static const char *const *split_words(const char *text, size_t length, struct arena *arena)
{
    size_t count = 0;

    for (size_t at = 0; at < length; at += strlen(text + at) + 1)
        count++;
    const char **words = arena_array(arena, count + 1, sizeof(*words));
    for (size_t i = 0; words && i < count; i++, text += strlen(text) + 1)
        words[i] = text;
    return words;
}

static void read_stage(struct unpack *in, struct arena *arena, const void **item)
{
    struct execd_stage *stage = ARENA_NEW(arena, struct execd_stage);
    size_t length;
    const char *words = unpack_bytes(in, &length);

    if ((*item = stage)) {
        stage->argv = split_words(words, length, arena);
        stage->policy = unpack_string(in);
        stage->status = (int)unpack_number(in) - 1;
        stage->interposed = unpack_number(in);
        stage->duration_us = unpack_number(in);
    }
}

static const void *read_list(struct unpack *in, struct arena *arena,
                             void (*read_item)(struct unpack *in, struct arena *arena,
                                               const void **item))
{
    size_t count = unpack_count(in);
    const void **list = arena_array(arena, count + 1, sizeof(*list));

    for (size_t i = 0; list && i < count; i++)
        read_item(in, arena, &list[i]);
    return list;
}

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
    struct execd_result *result = &storage->result;
    struct unpack *in = &message->body;
    struct result_facts facts;
    size_t next_fd = 0;

    unpack_struct(in, &facts, sizeof(facts));
    *lane = (enum lane_state)facts.lane;
    result->status = facts.status;
    result->signal = facts.signal;
    result->outcome = (enum execd_outcome)facts.outcome;
    result->truncated = facts.truncated;
    result->started_us = facts.started_us;
    result->duration_us = facts.duration_us;
    result->user_us = facts.user_us;
    result->system_us = facts.system_us;
    result->peak_memory_bytes = facts.peak_memory_bytes;
    result->stage_count = facts.stage_count;
    result->cwd = unpack_string(in);
    result->notes = read_list(in, &storage->arena, read_note);
    result->denials = read_list(in, &storage->arena, read_denial);
    result->leftovers = read_list(in, &storage->arena, read_leftover);
    result->stages = read_list(in, &storage->arena, read_stage);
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
    if (facts.has_log && next_fd < message->fd_count)
        *log_fd = io_take(&message->fds[next_fd]);
    return 0;
}
