/* A keeper's lines in the audit file. Both calls return 0 where there is none. */
#ifndef KEEPER_AUDIT_H
#define KEEPER_AUDIT_H

#include "keeper/state.h"

int audit_job(struct keeper *keeper);
int audit_command(struct keeper *keeper, size_t caller, const char *const *argv,
                  const struct policy_decision *decision);

#endif
