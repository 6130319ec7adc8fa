/* Finds programs, and what the kernel needs in order to start them. */
#ifndef POLICY_EXECUTABLE_H
#define POLICY_EXECUTABLE_H

#include "policy/path.h"

#define EXECUTABLE_USUAL_PATH "/usr/local/bin:/usr/bin:/bin"

bool executable_is(const char *path);

/* The first match in the absolute directories of `search_path`, as it stands there, or NULL. */
const char *executable_find(struct arena *arena, const char *name, const char *search_path);

/* Adds the interpreters that a script or an ELF file names, and theirs. For `env NAME`, NAME is
 * looked for in `search_path`. */
void executable_interpreters(struct arena *arena, const char *path, const char *search_path,
                             struct list *found);

#endif
