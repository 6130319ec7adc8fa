/* Tells the recorder when a job begins and ends. Without history, these two do nothing. */
#ifndef KEEPER_HISTORY_H
#define KEEPER_HISTORY_H

#include "keeper/state.h"
#include "workdir/undo/preview.h"

/* Waits until the workdir is recorded as it is, or says in a note that it is not. Returns false if
 * the job has been ended meanwhile: it then has its outcome, and must not run. */
bool history_begin_job(struct keeper *keeper);

/* Puts the changes in the result. Call after views_end_job, with the same `lingers`. */
void history_end_job(struct keeper *keeper, bool lingers);

/* Keeps a preview's changes, and puts their id in the result, or why they are lost. */
void history_keep_preview(struct keeper *keeper, const struct changes *changes);

#endif
