/* What a job's result gathers while it runs. All of it is kept in the job's arena. */
#ifndef KEEPER_REPORT_H
#define KEEPER_REPORT_H

#include "keeper/state.h"

/* A note goes into the result, and to the job's stderr. Control characters in it are escaped. */
void report_note(struct job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same, unless the result already has it. */
void report_note_once(struct job *job, const char *text);

/* Adds a name to the result's `held`, unless it is there. */
void report_held(struct job *job, const char *name);

/* Returns false if the result already has this denial. `kind` is a constant. */
bool report_denial(struct job *job, const char *kind, const char *subject, const char *reason);

/* Lists the job's processes in the result, and gives their names. Returns how many there are. */
size_t report_leftovers(struct job *job, const char **names);

/* A grace or a timeout as notes give it. */
enum {
    REPORT_DURATION_BYTES = 24
};
const char *report_duration(char text[REPORT_DURATION_BYTES], uint64_t ms);

/* Records the executor's own failure, which cancels the job and replaces its result. */
void report_fault(struct job *job, int code, const char *step);

#endif
