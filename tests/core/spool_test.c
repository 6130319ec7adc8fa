/* Spools against a plain copy of the stream, on seeded random writes. */
#include <fcntl.h>

#include "base/utf8.h"
#include "jobs.h"
#include "process/spool.h"

static size_t below(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}

static void make_text(unsigned *seed, struct buffer *text, size_t length)
{
    static const char *const characters[] = {"a", "b", "\n", "é", "€", "😀"};

    while (text->length < length)
        buffer_append_string(text, characters[below(seed, COUNT_OF(characters))]);
}

static void feed(unsigned *seed, struct spool *spool, const struct buffer *text)
{
    int ends[2];

    assert_int_equal(io_pipe(ends), 0);
    size_t room = (size_t)fcntl(ends[1], F_GETPIPE_SZ); /* small if the user has many pipes */
    for (size_t at = 0, part; at < text->length; at += part) {
        size_t most = below(seed, 2) ? 5 : room;

        part = 1 + below(seed, MIN(text->length - at, most));
        assert_int_equal(io_write_all(ends[1], text->data + at, part), 0);
        while (spool->state.total < at + part)
            assert_true(spool_fill(spool, ends[0], true, SIZE_MAX) > 0);
    }
    io_close_all(ends, 2);
}

static void a_spool_keeps_head_and_tail_in_whole_characters(void **state)
{
    static char memory[SPOOL_MEMORY_BYTES], piece[200000];

    (void)state;
    for (unsigned round = 0; round < 400; round++) {
        unsigned seed = round;
        size_t capacity = 8 + below(&seed, round % 2 ? 40 : 150000), kept = 0;
        struct buffer text = {0};
        struct execd_log_chunk chunk = {0};
        struct spool spool;

        make_text(&seed, &text, 1 + below(&seed, 3 * capacity));
        spool_init(&spool, capacity, memory);
        feed(&seed, &spool, &text);
        for (uint64_t at = 0; at < text.length; at = chunk.offset + chunk.length) {
            assert_int_equal(spool_read(&spool, at, piece, sizeof(piece), &chunk), 0);
            assert_memory_equal(piece, text.data + chunk.offset, chunk.length);
            assert_int_equal(utf8_remainder(piece, chunk.length), 0);
            assert_int_equal(utf8_unfinished(piece, chunk.length), 0);
            kept += chunk.length;
        }
        assert_int_equal(kept + spool_dropped(&spool), text.length);
        assert_in_range(kept, text.length <= capacity ? text.length : capacity - 3, capacity);
        io_close(&spool.fd);
        buffer_free(&text);
    }
}

/* Every line of `seq -w` says where in the stream it belongs. */
static void a_log_is_capped_and_never_read_torn(void **state)
{
    enum {
        LINE_BYTES = 8,
        LINES = 9999999
    };
    static char piece[65536];
    struct execd_sandbox *sandbox = open_sandbox(false);
    struct execd_log_chunk chunk = {0};
    struct execd_job *job;

    (void)state;
    assert_int_equal(execd_job_start(sandbox, "seq 1000000 9999999",
                                     OPTIONS(.out.kind = EXECD_STREAM_LOG), &job, NULL),
                     0);
    for (uint64_t at = 0; at < (uint64_t)(LINES - 999999) * LINE_BYTES;
         at = chunk.offset + chunk.length) {
        assert_int_equal(execd_job_read_log(job, at, piece, sizeof(piece), &chunk), 0);
        for (size_t i = (LINE_BYTES - chunk.offset % LINE_BYTES) % LINE_BYTES;
             i + LINE_BYTES <= chunk.length; i += (size_t)LINE_BYTES * 500)
            assert_int_equal(strtol(piece + i, NULL, 10),
                             1000000 + (chunk.offset + i) / LINE_BYTES);
        usleep(1000);
    }
    execd_result_free(await_job(job));
    assert_int_equal(execd_job_read_log(job, EXECD_LOG_BYTES, piece, sizeof(piece), &chunk), 0);
    assert_in_range(chunk.total - chunk.offset, EXECD_LOG_BYTES / 2, EXECD_LOG_BYTES);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_spool_keeps_head_and_tail_in_whole_characters),
        SCRATCH_TEST(a_log_is_capped_and_never_read_torn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
