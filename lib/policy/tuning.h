/* Variables that only tune a tool. The workspace profile passes them. */
#ifndef POLICY_TUNING_H
#define POLICY_TUNING_H

/* Patterns. */
extern const char *const tuning_variables[];

#endif
