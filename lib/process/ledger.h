/* Memory that a keeper shares with its shell and the subshells: the stages, the directory and the
 * outcome. Recording costs no system call, and survives a timeout. The job can scribble on it, so
 * the keeper copies what it reads and checks every bound. */
#ifndef PROCESS_LEDGER_H
#define PROCESS_LEDGER_H

#include <execd.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    LEDGER_ARGV_BYTES = 1024,
    LEDGER_WORD_BYTES = 256,
};

struct ledger_stage {
    uint64_t started_us;
    uint64_t ended_us; /* 0 while it runs */
    int32_t status;
    pid_t pid;       /* of a shell that exec'ed it in its own place */
    uint32_t grants; /* set by the keeper */
    uint16_t argv_length;
    bool piped;
    char argv[]; /* words, each with its NUL */
};

enum {
    LEDGER_STAGE_BYTES = sizeof(struct ledger_stage) + LEDGER_ARGV_BYTES
};

/* What a small job touches comes first, in one page. */
struct ledger {
    /* A secret that the shell wipes before a program could get at it. Showing it at the end proves
     * that no foreign code can have tampered with the shell. */
    uint64_t token;
    _Atomic uint64_t stage_count;
    _Atomic uint32_t stage_bytes;
    int32_t signal; /* with `syntax_error`, `failed` and `status`: set by a shell at its end */
    int32_t status;
    pid_t gave_up; /* the last subshell that ended at a limit */
    bool syntax_error;
    bool spawned;                 /* a program, which may have left others behind */
    bool started;                 /* the shell has its streams, and can explain itself */
    bool failed;                  /* nothing ran: see `failure` */
    bool moved;                   /* see `cwd` */
    struct rusage self, children; /* over the life of a shell that stays for another job */
    _Atomic uint32_t offsets[EXECD_MAX_STAGES]; /* into `stages`, plus 1 */
    _Alignas(8) char stages[EXECD_MAX_STAGES * LEDGER_STAGE_BYTES];
    struct execd_error failure;
    char cwd[PATH_MAX];
};

/* NULL on failure. Forks share it. */
struct ledger *ledger_create(void);
void ledger_reset(struct ledger *ledger);

/* How much of `stages` is in use. */
size_t ledger_used_bytes(const struct ledger *ledger);

/* Returns the stage's number, or -1 if the ledger is full. */
int ledger_begin(struct ledger *ledger, const char *const *argv, bool piped);

/* NULL unless the number names a record that lies within the ledger. */
struct ledger_stage *ledger_stage(struct ledger *ledger, int stage);

void ledger_end(struct ledger *ledger, int stage, int status);

/* Ends the running stage that `pid` exec'ed, if there is one. */
void ledger_reaped(struct ledger *ledger, pid_t pid, int status);

/* The shell's status for what wait() gave. */
int ledger_status(int wait_status);

#endif
