/* Java reads neither the proxy variables nor HOME, so it is told both as system properties. */
#ifndef POLICY_JAVA_H
#define POLICY_JAVA_H

#include "policy/list.h"

/* Adds them to a complete environment, after any options that it has already. */
void java_add_options(struct arena *arena, struct list *environment, bool has_domains);

#endif
