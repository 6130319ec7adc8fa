/* Tells where the sandbox may have changed what a line did. */
#ifndef KEEPER_EXPLAIN_H
#define KEEPER_EXPLAIN_H

#include "keeper/state.h"

/* Call once the line has ended. Adds a denial and a note for each withheld variable that it
 * expanded and, if it failed, for the paths that its failed commands lacked. Where the job's
 * directory is not granted, the fault comes to say so. */
void explain_job(struct keeper *keeper);

#endif
