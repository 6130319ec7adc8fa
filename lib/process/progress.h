/* How far a job has got: its stages, its directory and its outcome, in memory that a keeper shares
 * with its shell and the subshells. Recording costs no system call, and survives a timeout. The job
 * can scribble on it, so the keeper copies what it reads and checks every bound. The flags are
 * bytes, since it is undefined to read a bool that is neither 0 nor 1. */
#ifndef PROCESS_PROGRESS_H
#define PROCESS_PROGRESS_H

#include <execd.h>
#include <limits.h>
#include <stdatomic.h>

#include "process/clues.h"

enum {
    PROGRESS_ARGV_BYTES = 1024,
    PROGRESS_WORD_BYTES = 256,
    /* The first stages stay, and the later ones go round the rest of the places. */
    PROGRESS_HEAD_STAGES = EXECD_MAX_STAGES / 2,
    PROGRESS_TAIL_STAGES = EXECD_MAX_STAGES - PROGRESS_HEAD_STAGES,
};

struct progress_stage {
    uint64_t started_us;
    uint64_t ended_us; /* 0 while it runs */
    int32_t id;
    pid_t pid;       /* of a shell that exec'ed it in its own place */
    uint32_t grants; /* set by the keeper */
    uint16_t argv_length;
    uint16_t directory; /* its place in `directories`, or 0 for the job's own */
    uint8_t status, signal;
    uint8_t piped;
};

/* What a small job touches comes first. */
struct progress {
    _Atomic uint64_t stage_count, skipped_count; /* recorded, and only counted */
    int32_t signal; /* with `syntax_error`: set by the shell at its end */
    pid_t gave_up;  /* the last subshell that ended at a limit */
    uint8_t syntax_error;
    uint8_t wired;  /* the shell has its streams, and can explain itself */
    uint8_t failed; /* nothing ran: see `failure` */
    uint8_t moved;  /* see `cwd` */
    struct progress_stage stages[EXECD_MAX_STAGES];
    char words[EXECD_MAX_STAGES][PROGRESS_ARGV_BYTES]; /* each with its NUL */
    struct execd_error failure;
    char cwd[PATH_MAX];
    struct clues directories, clues;
};

/* NULL on failure. Forks share it. */
struct progress *progress_create(void);

/* Wipes what a job has recorded. */
void progress_reset(struct progress *progress);

/* Returns the stage's id. */
int progress_begin(struct progress *progress, const char *const *argv, uint16_t directory,
                   bool piped);

/* For a stage that is over, and was not timed. */
void progress_add_ended(struct progress *progress, const char *const *argv, uint16_t directory,
                        int status);

/* NULL for a negative id, or once a later stage has taken its place. */
struct progress_stage *progress_stage(struct progress *progress, int id);

/* How many stages are kept. */
size_t progress_kept_count(const struct progress *progress);

/* The id of the `index`th of the stages that are kept, of `count` that ran. */
int progress_kept_id(uint64_t count, size_t index);

/* These take a status as wait() gives it. The second is for the stage that `pid` exec'ed. */
void progress_end(struct progress *progress, int id, int wait_status);
void progress_reaped(struct progress *progress, pid_t pid, int wait_status);

/* The shell's status for what wait() gave. */
int progress_status(int wait_status);

#endif
