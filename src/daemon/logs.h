#ifndef DAEMON_LOGS_H
#define DAEMON_LOGS_H

#include "command.h"

struct log_reader {
    struct execd_job *job;
    int fd; /* gets the log */
    uint64_t offset;
    bool behind; /* more had been written by the end of the last copy */
};

/* Copies what the log holds now, and says on stderr where bytes were dropped. Returns 0,
 * or an exit status after printing why not. */
int logs_copy(struct log_reader *reader);

#endif
