/* What a keeper tells of a job: notes, the result and the audit file. */
#ifndef KEEPER_REPORT_H
#define KEEPER_REPORT_H

#include "keeper/state.h"

/* A note goes into the result, and to the job's stderr if that has room. Control characters in it
 * are escaped. */
void report_note(struct job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* A sandbox_note_fn, for a struct job. */
void report_guard_note(void *job, const char *text);

/* Returns false if the result already has this denial. */
bool report_denial(struct job *job, const char *kind, const char *subject, const char *reason);

/* Lists the job's processes in the result, and appends their names. Returns how many there are. */
size_t report_leftovers(struct job *job, struct buffer *names);

/* A grace or a timeout as notes give it. */
enum {
    REPORT_DURATION_BYTES = 24
};
const char *report_duration(char text[REPORT_DURATION_BYTES], uint64_t ms);

/* Records the executor's own failure, which cancels the job and replaces its result. */
void report_fault(struct job *job, int code, const char *step);

/* Both return 0 where there is no audit file. */
int report_audit_job(struct keeper *keeper);
int report_audit_command(struct keeper *keeper, size_t caller, const char *const *argv,
                         const struct policy_decision *decision);

/* Sends the result, or the fault, and starts an empty report. */
void report_send(struct keeper *keeper, enum lane_state lane);

#endif
