/* An agent's profile: the preset for its program's name, under any --agent-profile. */
#ifndef LAUNCH_PROFILE_H
#define LAUNCH_PROFILE_H

#include "policy/agent.h"
#include "policy/list.h"

struct launch_preset {
    const char *program; /* NULL ends the table */
    const char *text;
};

extern const char launch_base_profile[];
extern const struct launch_preset launch_presets[];

/* Fills in all of `agent` but its program and daemon, and adds to its `shown` and to `args`. It
 * makes the state directory, the settings that are missing there, and the agent's own files in
 * `own_dir`. `file` may be NULL. */
int launch_profile_load(struct arena *arena, const char *program, const char *file,
                        const char *own_dir, struct execd_agent *agent, struct list *args,
                        struct execd_error *error);

#endif
