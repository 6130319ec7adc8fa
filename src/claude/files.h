/* Where Claude Code finds its settings. Paths come from `arena`, and are NULL if that fails. */
#ifndef CLAUDE_FILES_H
#define CLAUDE_FILES_H

#include <execd.h>

#include "base/arena.h"
#include "base/json.h"

enum {
    CLAUDE_FILES_IN_PROJECT = 4
};

/* The user's own directory. */
const char *claude_files_home(struct arena *arena);

/* The files of the project that the current directory is in, which need not exist. Returns their
 * number. */
size_t claude_files_in_project(struct arena *arena, const char *paths[CLAUDE_FILES_IN_PROJECT]);

/* `source` is a file, or JSON itself. The caller releases `settings`, even after a failure. */
int claude_files_read(const char *source, struct json_object **settings, struct execd_error *error);

#endif
