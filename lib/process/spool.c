#include "process/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "base/utf8.h"

enum {
    COPY_BYTES = 32 * 1024,
    HUGE_BYTES = 2 * 1024 * 1024,
    LONGEST_REMAINDER = 3
};

void spool_init(struct spool *spool, uint64_t capacity, char *memory)
{
    *spool = (struct spool){.state.capacity = capacity,
                            .memory = memory,
                            .memory_bytes = SPOOL_MEMORY_BYTES,
                            .head_goal = capacity / 2,
                            .fd = -1};
}

void spool_init_in_memory(struct spool *spool, size_t head_bytes, size_t tail_bytes, char *memory)
{
    spool_init(spool, head_bytes + tail_bytes, memory);
    spool->memory_bytes = head_bytes + tail_bytes;
    spool->head_goal = head_bytes;
}

void spool_init_log(struct spool *spool, int fd)
{
    *spool = (struct spool){
        .state = {.capacity = EXECD_LOG_BYTES, .unstable_bytes = SPOOL_MAX_WRITE_BYTES},
        .head_goal = EXECD_LOG_BYTES / 8,
        .fd = fd};
}

/* Where the stream's `offset` is stored, and how many bytes follow there without a break. */
static uint64_t locate(const struct spool_state *state, uint64_t offset, uint64_t *run)
{
    uint64_t ring = state->capacity - state->head_length;
    uint64_t position = offset < state->capacity
                            ? offset
                            : state->head_length + (offset - state->head_length) % ring;

    *run = state->capacity - position;
    return position;
}

static int write_at(int fd, const void *data, size_t length, uint64_t position)
{
    ssize_t written = pwrite(fd, data, length, (off_t)position);

    /* A memory file falls short only at RLIMIT_FSIZE. */
    return written < 0 ? -errno : (size_t)written < length ? -EFBIG : 0;
}

static int store(struct spool *spool, uint64_t position, const char *data, size_t length)
{
    if (spool->fd < 0 && position + length <= spool->memory_bytes) {
        memcpy(spool->memory + position, data, length);
        return 0;
    }
    if (spool->fd < 0) {
        int fd = io_memfd("output", NULL, 0);
        int rc = fd < 0 ? fd : write_at(fd, spool->memory, (size_t)position, SPOOL_DATA_OFFSET);

        if (rc < 0) {
            io_close(&fd);
            return rc;
        }
        spool->fd = fd;
    }
    return write_at(spool->fd, data, length, SPOOL_DATA_OFFSET + position);
}

static int publish(const struct spool *spool)
{
    if (!spool->state.unstable_bytes)
        return 0;
    return write_at(spool->fd, &spool->state, sizeof(spool->state), 0);
}

/* The head ends at its goal, or just after if a character straddles that. The ring keeps a byte. */
static void extend_head(struct spool_state *state, uint64_t goal, const char *data, size_t length)
{
    uint64_t most = MIN(goal + LONGEST_REMAINDER, state->capacity - 1);

    if (state->head_length != state->total)
        return;
    size_t taken = state->total < goal ? (size_t)MIN(length, goal - state->total) : 0;
    while (taken < length && state->total + taken < most && utf8_continues(data[taken]))
        taken++;
    state->head_length += taken;
}

int spool_write(struct spool *spool, const char *data, size_t length)
{
    extend_head(&spool->state, spool->head_goal, data, length);
    while (length) {
        uint64_t run, position = locate(&spool->state, spool->state.total, &run);
        size_t part = (size_t)MIN(run, length);
        int rc = store(spool, position, data, part);

        if (rc < 0)
            return rc;
        spool->state.total += part;
        data += part;
        length -= part;
    }
    return publish(spool);
}

/* How much may go straight into the file. The bytes where the head ends have to be looked at. */
static size_t splice_room(const struct spool *spool, off_t *at)
{
    const struct spool_state *state = &spool->state;
    uint64_t run;

    *at = SPOOL_DATA_OFFSET + (off_t)locate(state, state->total, &run);
    if (state->head_length == state->total)
        run = spool->head_goal > state->total ? spool->head_goal - state->total : 0;
    return spool->fd < 0 ? 0 : (size_t)MIN(run, SPOOL_MAX_WRITE_BYTES);
}

/* Asks for the next stretch of the file as one huge page, which costs far less to allocate, map and
 * free than its 512 small ones. Where the kernel declines, it gets those. */
static void prepare_huge_page(struct spool *spool, off_t at)
{
    off_t start = (at / HUGE_BYTES + 1) * HUGE_BYTES;

    if (start <= spool->huge_start || at < HUGE_BYTES || spool->state.unstable_bytes ||
        (uint64_t)start + HUGE_BYTES > spool->state.capacity)
        return;
    spool->huge_start = start;
    char *room = mmap(NULL, (size_t)2 * HUGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    char *aligned = room + -(uintptr_t)room % HUGE_BYTES;
    if (write_at(spool->fd, "", 1, (uint64_t)start + HUGE_BYTES - 1) == 0 &&
        mmap(aligned, HUGE_BYTES, PROT_READ, MAP_SHARED | MAP_FIXED, spool->fd, start) !=
            MAP_FAILED)
        madvise(aligned, HUGE_BYTES, MADV_COLLAPSE);
    munmap(room, (size_t)2 * HUGE_BYTES);
}

ssize_t spool_fill(struct spool *spool, int fd, bool is_pipe, size_t limit)
{
    off_t at;
    size_t room = splice_room(spool, &at);
    ssize_t got;
    int rc;

    if (is_pipe && room) {
        prepare_huge_page(spool, at);
        got = splice(fd, NULL, spool->fd, &at, MIN(room, limit), SPLICE_F_NONBLOCK);
        if (got <= 0)
            return got < 0 ? -errno : 0;
        if (spool->state.head_length == spool->state.total)
            spool->state.head_length += (uint64_t)got;
        spool->state.total += (uint64_t)got;
        rc = publish(spool);
    } else {
        char data[COPY_BYTES];

        got = read(fd, data, MIN(sizeof(data), limit));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        rc = spool_write(spool, data, (size_t)got);
        explicit_bzero(data, (size_t)got); /* shells are forked with this stack */
    }
    return rc < 0 ? rc : got;
}

static int load(const struct spool *spool, uint64_t offset, char *data, size_t length)
{
    while (length) {
        uint64_t run, position = locate(&spool->state, offset, &run);
        size_t part = (size_t)MIN(MIN(run, length), INT32_MAX / 2);

        if (spool->fd < 0)
            memcpy(data, spool->memory + position, part);
        else if (pread(spool->fd, data, part, SPOOL_DATA_OFFSET + (off_t)position) != (ssize_t)part)
            return -EIO;
        offset += part;
        data += part;
        length -= part;
    }
    return 0;
}

static uint64_t oldest_kept(const struct spool_state *state)
{
    uint64_t window = state->capacity - state->unstable_bytes;

    return state->head_length + (state->total > window ? state->total - window : 0);
}

static uint64_t tail_start(const struct spool *spool)
{
    uint64_t start = oldest_kept(&spool->state);
    char first[LONGEST_REMAINDER];
    size_t length = (size_t)MIN(sizeof(first), spool->state.total - start);

    if (start > spool->state.head_length && load(spool, start, first, length) == 0)
        start += utf8_remainder(first, length);
    return start;
}

bool spool_is_mid_line(const struct spool *spool)
{
    char last = '\n';

    return spool->state.total && load(spool, spool->state.total - 1, &last, 1) == 0 && last != '\n';
}

uint64_t spool_dropped(const struct spool *spool)
{
    return tail_start(spool) - spool->state.head_length;
}

int spool_read(const struct spool *spool, uint64_t offset, void *data, size_t size,
               struct execd_log_chunk *chunk)
{
    const struct spool_state *state = &spool->state;
    uint64_t tail = tail_start(spool), end = state->total;

    if (offset >= state->head_length)
        offset = MIN(MAX(offset, tail), end);
    else if (tail > state->head_length)
        end = state->head_length;
    *chunk = (struct execd_log_chunk){offset, (size_t)MIN(size, end - offset), state->total};
    return load(spool, offset, data, chunk->length);
}

/* Nothing is published before the first write. */
static int read_state(int fd, struct spool_state *state)
{
    *state = (struct spool_state){.capacity = EXECD_LOG_BYTES};
    return pread(fd, state, sizeof(*state), 0) < 0 ? -errno : 0;
}

int spool_read_log(int fd, uint64_t offset, void *data, size_t size, struct execd_log_chunk *chunk)
{
    struct spool log = {.fd = fd};
    int rc = read_state(fd, &log.state);

    if (rc == 0 && log.state.capacity == 0)
        log.state.capacity = EXECD_LOG_BYTES;
    while (rc == 0) {
        rc = spool_read(&log, offset, data, size, chunk);
        if (rc < 0 || chunk->length == 0)
            break;
        rc = read_state(fd, &log.state);
        uint64_t oldest = oldest_kept(&log.state);
        if (oldest == log.state.head_length || chunk->offset >= oldest)
            break;
        if (chunk->offset < log.state.head_length) {
            chunk->length = (size_t)MIN(chunk->length, log.state.head_length - chunk->offset);
            break;
        }
        /* The writer overtook this read. Give it a lead, or it could do so for ever. */
        offset = oldest + (log.state.total - oldest) / 2;
    }
    return rc;
}

void spool_pack(const struct spool *spool, struct buffer *out)
{
    pack_bytes(out, &spool->state, sizeof(spool->state));
    pack_number(out, spool->fd >= 0);
    if (spool->fd < 0)
        pack_bytes(out, spool->memory, (size_t)MIN(spool->state.total, spool->state.capacity));
}

bool spool_unpack(struct spool *spool, struct unpack *in)
{
    size_t length;

    *spool = (struct spool){.fd = -1};
    unpack_struct(in, &spool->state, sizeof(spool->state));
    if (unpack_number(in))
        return true;
    spool->memory = (char *)unpack_bytes(in, &length);
    in->failed |= length != MIN(spool->state.total, spool->state.capacity);
    return false;
}
