/* Settings that every job's git gets through GIT_CONFIG_COUNT, which outranks all of its files. */
#ifndef POLICY_GIT_SETTINGS_H
#define POLICY_GIT_SETTINGS_H

#include "policy/list.h"

/* Adds them to a complete environment, after any that it has already. */
void git_settings_add(struct arena *arena, struct list *environment);

#endif
