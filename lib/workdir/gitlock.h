/* Git's locks: whoever makes NAME.lock may replace NAME. Ours are symbolic links with a text of our
 * own, so that one which a killed process has left is known for what it is. */
#ifndef WORKDIR_GITLOCK_H
#define WORKDIR_GITLOCK_H

#include "workdir/disk.h"

/* The folder beside a configuration file in which it lies while it is diverted. */
#define GITLOCK_FOLDER_SUFFIX ".agent-sandbox"

const char *gitlock_name(struct arena *arena, const char *name);

/* The link's text: where the file lies while it is diverted. */
const char *gitlock_text(struct arena *arena, const char *name);

enum {
    GITLOCK_MOMENT_MS = 100
};

/* Waits only for a lock that is in use. Returns 0, -EBUSY, or another -errno. */
int gitlock_take(struct arena *arena, int directory_fd, const char *name, unsigned patience_ms);

/* As disk_put, under the lock. */
int gitlock_put(struct arena *arena, const char *path, const struct content *content,
                const struct stat *expected);

#endif
