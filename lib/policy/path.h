/* Absolute paths. Calls that allocate give "" when memory runs out. */
#ifndef POLICY_PATH_H
#define POLICY_PATH_H

#include <sys/types.h>

#include "base/buffer.h"
#include "policy/list.h"

/* Whether canonical `path` is `directory` or lies beneath it. */
bool path_within(const char *path, const char *directory);

/* Sorts each path right before those beneath it. */
int path_compare(const char *left, const char *right);

const char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);

/* `path` itself if it is absolute. */
const char *path_join(struct arena *arena, const char *directory, const char *path);

/* The file type of `path`, with links followed, or 0 if there is none. */
mode_t path_type(const char *path);

/* Whether anything, even a dangling link, has that name. */
bool path_exists(const char *path);

/* Opens without following any link, close-on-exec. With O_PATH | O_NOFOLLOW the last component may
 * be one. Returns the descriptor or -errno. */
int path_open(int directory_fd, const char *path, int flags);

/* Whether an error of path_open says only that nothing usable is there. */
bool path_is_missing(int rc);

/* Whether it is an error that a job, or a second try, might not meet. */
bool path_has_failed(int rc);

/* Whether it is spelled DIRECTORY/., by which a watch is asked to count every name in there. */
bool path_means_entries(const char *path);

/* Whether `path` is still the name of the open file. */
bool path_names(const char *path, int fd);

/* Reads a regular file, and never waits on another kind. Returns 0 or -errno. */
int path_read(const char *path, size_t limit, struct buffer *out);

/* The canonical form of a path that need not exist, or NULL if its links loop or it is too long.
 * `links`, which may be NULL, gets two entries for each link followed: its path and its text. */
const char *path_resolve(struct arena *arena, const char *path, struct list *links);

/* The same for a path of a job's choice. NULL also at an automounter, which could send the next
 * name to the network. */
const char *path_resolve_untrusted(struct arena *arena, const char *path, struct list *links);

/* The names in a directory, sorted. Returns 0 or -errno. */
int path_list(struct arena *arena, const char *directory, struct list *names);
int path_list_at(struct arena *arena, int directory_fd, const char *path, struct list *names);

/* An absolute path without its `.` and `..`, by its text alone. */
const char *path_simplify(struct arena *arena, const char *path);

/* The directory of the user's own, at `path` or on the way, whose mode keeps the user out; or NULL.
 * A job can lock a directory, to hide what is in it from the next sandbox, and open it again there.
 */
const char *path_locked(struct arena *arena, const char *path);

/* Adds what matches `pattern` beneath `directory`: `*` within a name, `**` for any depth. `unread`,
 * which may be NULL, gets the directories that are locked or have failed, and so may hold more. */
void path_glob(struct arena *arena, const char *directory, const char *pattern, struct list *found,
               struct list *unread);

/* Makes a directory and its missing parents. Returns 0 or -errno. */
int path_make(int directory_fd, const char *path, mode_t mode);

#endif
