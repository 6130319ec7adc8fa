/* Claude Code under `launch`: what its preset cannot say as data. */
#ifndef CLAUDE_CLAUDE_H
#define CLAUDE_CLAUDE_H

#include "files.h"
#include "launch/launch.h"

/* Takes the place of launch_load, launch_begin and launch_run. */
int claude_run(struct launch *launch, bool auto_allow);

/* Fails if Claude Code would skip the hook, or leave the daemon behind. */
int claude_review(const char *const *args, const struct claude_sources *sources,
                  struct execd_error *error);

/* Adds the paths of the Read and Edit deny rules to the options, or a warning to the notice. */
void claude_deny_paths(struct launch *launch, const struct claude_sources *sources);

/* Lets the confined Claude Code read the files that the user's arguments and settings name. */
void claude_show_files(struct launch *launch, const struct claude_sources *sources);

/* Adds our shell and hooks to `settings`, which is what --settings holds. */
int claude_settings_add(struct json_object *settings, struct launch *launch, bool auto_allow,
                        struct execd_error *error);

#endif
