/* A job's output, where the table reads it itself. Each stream keeps a short head and tail, and
 * goes to a file once it is longer than those. Both also go to a log, of the kind that a keeper
 * writes. Kept leftovers write to their keeper's, so that a talkative one costs the table nothing.
 */
#ifndef JOBS_OUTPUT_H
#define JOBS_OUTPUT_H

#include "jobs/jobs.h"
#include "jobs/overflow.h"
#include "jobs/tap.h"
#include "process/spool.h"

enum {
    JOBS_HEAD_BYTES = 8 * 1024,
    JOBS_TAIL_BYTES = 16 * 1024,
    JOBS_EXCERPT_BYTES = JOBS_HEAD_BYTES + JOBS_TAIL_BYTES,
};

/* A `file` is 0 until it is needed, and then a number in the table's overflow, or -errno. */
struct jobs_stream {
    struct spool excerpt;
    int64_t file;
};

struct jobs_output {
    struct tap *tap; /* NULL once the line has ended */
    struct jobs_stream out, err;
    struct spool log;
    bool log_failed;
    int64_t leftovers_file;
    uint64_t leftovers_saved; /* how far their log has been copied there */
    char memory[];
};

/* Gives the job `output`, and points the streams in `options` at it. Returns 0 or -errno. */
int jobs_output_open(struct jobs_entry *job, struct execd_job_options *options);

/* Takes in what was written before `result`, which is NULL after a failure. This and
 * jobs_output_free do nothing to a job that has no `output`. The files last. */
void jobs_output_settle(struct jobs_entry *job, const struct execd_result *result);
void jobs_output_free(struct jobs_entry *job);

/* Brings the leftovers' file up to date, if they have written more than an excerpt. */
void jobs_output_save_leftovers(struct jobs_entry *job);

/* Appends the excerpt, with a line that stands for whatever is left out, and returns how many bytes
 * that is. */
uint64_t jobs_output_show(const struct jobs_entry *job, const struct jobs_stream *stream,
                          struct buffer *text);

#endif
