/* Git saves its configuration by a rename, which would take a mount off it, and through a lock file
 * that a job could write. So while a sandbox is open, `config` is a link to
 * `config.agent-sandbox/config`. Git follows the link before it locks. The host's git then works in
 * a folder that no job can reach, since views have the private copy mounted over it.
 *
 * Each sandbox has a shared flock on the folder, and the last one puts the file back. The
 * repository is whole at every step, so a sandbox that is killed leaves only the link. */
#ifndef WORKDIR_DIVERT_H
#define WORKDIR_DIVERT_H

#include "workdir/disk.h"

/* The folders that one sandbox keeps in being. A zeroed struct has none. */
struct diversions {
    struct diversion *items;
    size_t count;
    const char *state_dir; /* whose litter takes them at the end, or NULL */
};

const char *divert_folder(struct arena *arena, const char *path);
bool divert_is_linked(struct arena *arena, const char *path);

/* Makes the folder, or joins those who keep it. Returns 0 or -errno. */
int divert_keep(struct arena *arena, struct diversions *diversions, const char *path);

/* Moves the file into the folder and leaves the link. With `content`, that goes there instead, and
 * `expected` is as for disk_put. Without, git's lock stays until divert_unlock: a git that looked
 * just before there was a link must fail to lock, and not rename its own file over the link. */
int divert_link(struct arena *arena, const char *path, const struct content *content,
                const struct stat *expected);

void divert_unlock(struct arena *arena, struct diversions *diversions);

/* Puts the file back, unless a sandbox keeps the folder. */
void divert_undo(struct arena *arena, const char *path);

/* Lets go of each folder that divert_keep has not named since the last call. */
void divert_release(struct arena *arena, struct diversions *diversions);

/* Lets go of all. The links stay if the storage's lock file has the mark of jobs that no open
 * sandbox answers for. Without a link, the user's next save would be taken for theirs. */
void divert_close(struct arena *arena, struct diversions *diversions, int lock_fd);

#endif
