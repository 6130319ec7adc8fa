/* The keeper's part in an ephemeral job: it has the supervisor make a layer, reads the job's
 * changes from that, and lets go of it. For any other job these do nothing. */
#ifndef KEEPER_EPHEMERAL_H
#define KEEPER_EPHEMERAL_H

#include "keeper/state.h"

/* From here until ephemeral_end, views_get gives the layer's views. */
int ephemeral_begin(struct keeper *keeper, struct execd_error *error);

/* Call when the job's processes are dead. Adds its changes to the result, and saves them. */
void ephemeral_collect(struct keeper *keeper);

/* Call after the result, since the last to hold a namespace waits while it is taken down. */
void ephemeral_end(struct keeper *keeper);

#endif
