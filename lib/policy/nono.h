/* What nono's built-in names stand for, and the narrower `default` of a profile written for it. */
#ifndef POLICY_NONO_H
#define POLICY_NONO_H

#include "policy/loader.h"

/* The text of a base of nono's, or NULL if there is none of that name. */
const char *nono_base(struct arena *arena, const char *name);

/* The base of every profile in nono's dialect. */
extern const char nono_default_base[];

/* That dialect's system directories, and the paths that it closes besides ours. */
extern const char *const nono_system_paths[];
extern const char *const nono_secrets[];

/* Grants or leaves out the group that an entry of groups.include or groups.exclude names. Returns
 * false if the name is none of nono's. */
bool nono_take_group(struct loader *loader, const struct node *entry, const char *name);

void nono_list_groups(struct arena *arena, struct list *names);

#endif
