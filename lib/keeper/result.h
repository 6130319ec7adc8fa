/* Completes a job's result, and sends it to the host. */
#ifndef KEEPER_RESULT_H
#define KEEPER_RESULT_H

#include "keeper/state.h"

/* After the streams are cut: notes what was dropped or lost, and returns whether all the rest is
 * delivered. */
bool result_conclude_output(struct job *job);

/* Sends the result, or the fault, and starts an empty one. */
void result_send(struct keeper *keeper, enum lane_state lane);

#endif
