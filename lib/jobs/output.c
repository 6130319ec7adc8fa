#include "jobs/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "base/utf8.h"

/* ---- Taking it in ---- */

static void take(void *context, int number, const char *data, size_t length)
{
    struct jobs_entry *job = context;
    struct overflow *overflow = job->table->overflow;
    struct jobs_stream *stream = number == STDOUT_FILENO ? &job->output->out : &job->output->err;
    struct spool *excerpt = &stream->excerpt;

    if (stream->file == 0 && excerpt->state.total + length > JOBS_EXCERPT_BYTES) {
        stream->file = overflow_open(overflow);
        overflow_write(overflow, stream->file, excerpt->memory, (size_t)excerpt->state.total);
    }
    overflow_write(overflow, stream->file, data, length);
    spool_write(excerpt, data, length);
    /* A log that cannot grow stays at what it has, and the stream's file has the rest. */
    if (!job->output->log_failed)
        job->output->log_failed = spool_write(&job->output->log, data, length) < 0;
}

static void on_readable(evutil_socket_t fd, short events, void *context)
{
    struct jobs_entry *job = context;

    (void)fd, (void)events;
    tap_read(job->output->tap, take, job);
    jobs_tell(job, JOBS_OUTPUT);
}

int jobs_output_open(struct jobs_entry *job, struct execd_job_options *options)
{
    struct jobs_table *table = job->table;
    struct jobs_output *output =
        malloc(sizeof(*output) + (size_t)2 * JOBS_EXCERPT_BYTES + SPOOL_MEMORY_BYTES);

    if (!output)
        return -ENOMEM;
    job->output = output;
    *output = (struct jobs_output){.tap = table->spare_tap};
    table->spare_tap = NULL;
    char *memory = output->memory;
    spool_init_in_memory(&output->out.excerpt, JOBS_HEAD_BYTES, JOBS_TAIL_BYTES, memory);
    memory += JOBS_EXCERPT_BYTES;
    spool_init_in_memory(&output->err.excerpt, JOBS_HEAD_BYTES, JOBS_TAIL_BYTES, memory);
    spool_init(&output->log, EXECD_LOG_BYTES, memory + JOBS_EXCERPT_BYTES);
    options->max_output_bytes = EXECD_UNLIMITED;
    return tap_connect(&output->tap, table->base, options, on_readable, job);
}

void jobs_output_save_leftovers(struct jobs_entry *job)
{
    struct jobs_output *output = job->output;
    struct overflow *overflow = job->table->overflow;
    struct execd_log_chunk chunk;
    char bytes[64 * 1024], gap[64];

    /* Bounded, since they may write faster than we copy. */
    for (size_t turns = 2 * (EXECD_LOG_BYTES / sizeof(bytes)); job->has_log && turns; turns--) {
        uint64_t offset = output->leftovers_saved;

        if (execd_job_read_log(job->handle, offset, bytes, sizeof(bytes), &chunk) < 0 ||
            chunk.length == 0 || chunk.total <= JOBS_EXCERPT_BYTES)
            return;
        if (output->leftovers_file == 0)
            output->leftovers_file = overflow_open(overflow);
        if (chunk.offset > offset) {
            snprintf(gap, sizeof(gap), "\n[... %" PRIu64 " bytes dropped ...]\n",
                     chunk.offset - offset);
            overflow_write(overflow, output->leftovers_file, gap, strlen(gap));
        }
        overflow_write(overflow, output->leftovers_file, bytes, chunk.length);
        output->leftovers_saved = chunk.offset + chunk.length;
    }
}

static void close_files(const struct jobs_entry *job)
{
    overflow_close(job->table->overflow, job->output->out.file);
    overflow_close(job->table->overflow, job->output->err.file);
    overflow_close(job->table->overflow, job->output->leftovers_file);
}

/* Without a `result`, a keeper may still be writing. */
static void release_tap(struct jobs_entry *job, const struct execd_result *result)
{
    struct tap *tap = job->output->tap;

    while (!tap_read(tap, take, job) && result)
        continue;
    if (result && !result->kept_job && !job->table->spare_tap) {
        tap_disconnect(tap);
        job->table->spare_tap = tap;
    } else {
        tap_close(tap);
    }
    job->output->tap = NULL;
}

void jobs_output_settle(struct jobs_entry *job, const struct execd_result *result)
{
    if (job->output && job->output->tap)
        release_tap(job, result);
    if (job->output && !job->running) {
        jobs_output_save_leftovers(job);
        close_files(job);
    }
}

void jobs_output_free(struct jobs_entry *job)
{
    if (!job->output)
        return;
    tap_close(job->output->tap);
    close_files(job);
    io_close(&job->output->log.fd);
    free(job->output);
    job->output = NULL;
}

/* ---- Reading it ---- */

int jobs_read_log(struct jobs_entry *job, uint64_t offset, void *data, size_t size,
                  struct execd_log_chunk *chunk)
{
    uint64_t seam = job->output ? job->output->log.state.total : 0;
    struct execd_log_chunk rest = {0};
    int rc = 0;

    *chunk = (struct execd_log_chunk){.offset = seam};
    if (offset < seam)
        rc = spool_read(&job->output->log, offset, data, size, chunk);
    size_t room = chunk->offset + chunk->length == seam ? size - chunk->length : 0;
    /* A log's first bytes are always kept, so no gap can follow the seam. */
    if (rc == 0 && job->has_log)
        rc = execd_job_read_log(job->handle, MAX(offset, seam) - seam, (char *)data + chunk->length,
                                room, &rest);
    chunk->offset += rest.offset;
    chunk->length += rest.length;
    chunk->total = seam + rest.total;
    return rc;
}

uint64_t jobs_log_bytes(struct jobs_entry *job)
{
    struct execd_log_chunk chunk;

    jobs_read_log(job, 0, &(char){0}, 0, &chunk);
    return chunk.total;
}

static void describe_gap(const struct jobs_stream *stream, const struct overflow *overflow,
                         uint64_t dropped, struct buffer *text)
{
    struct buffer path = {0};
    uint64_t size = overflow_locate(overflow, stream->file, &path);

    buffer_printf(text, "\n[... %" PRIu64 " bytes dropped", dropped);
    if (size == stream->excerpt.state.total)
        buffer_printf(text, "; the whole is in %s", buffer_string(&path));
    else if (size)
        buffer_printf(text, "; the first %" PRIu64 " are in %s", size, buffer_string(&path));
    else if (stream->file < 0)
        buffer_printf(text, "; cannot save them: %s", strerror((int)-stream->file));
    buffer_append_string(text, " ...]\n");
    buffer_free(&path);
}

uint64_t jobs_output_show(const struct jobs_entry *job, const struct jobs_stream *stream,
                          struct buffer *text)
{
    uint64_t dropped = spool_dropped(&stream->excerpt);
    struct execd_log_chunk chunk;
    char bytes[JOBS_EXCERPT_BYTES];

    spool_read(&stream->excerpt, 0, bytes, sizeof(bytes), &chunk);
    buffer_append(text, bytes, chunk.length);
    if (dropped) {
        describe_gap(stream, job->table->overflow, dropped, text);
        spool_read(&stream->excerpt, chunk.length, bytes, sizeof(bytes), &chunk);
        buffer_append(text, bytes, chunk.length);
    }
    if (job->output->tap)
        text->length -= utf8_unfinished(text->data, text->length);
    return dropped;
}
