/* Variables that only tune a tool. The workspace profile passes them. */
#ifndef POLICY_TUNING_H
#define POLICY_TUNING_H

#include "policy/list.h"

/* Patterns. */
extern const char *const tuning_variables[];

/* Whether NAME=VALUE is one of them, with a value that is harmless and of use in a sandbox. */
bool tuning_passes(struct arena *arena, const char *name, const char *entry);

#endif
