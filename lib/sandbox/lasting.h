/* A workdir's lasting directory: the policy's state_dir.
 *
 *   format    "2", a newline, and the workdir. Every open sandbox holds a read lock on it, and its
 *             time is that of the last use. Format 1 has no such file.
 *   tmp       /tmp
 *   cache     ~/.cache
 *   home/     the other tool homes
 *   stores/   the overlays' layers, and what is known of the project
 */
#ifndef SANDBOX_LASTING_H
#define SANDBOX_LASTING_H

#include "policy/policy.h"

#define LASTING_FORMAT_NAME "format"
#define LASTING_FORMAT "2\n"
#define LASTING_LITTER "litter" /* in stores/ */

/* Makes what is missing of it, and brings one of format 1 up to date. */
int lasting_make(const struct policy *policy, struct execd_error *error);

/* Marks it as in use for as long as the descriptor is open, and makes it again if it has just been
 * removed. Returns the descriptor, or -errno with `error` filled in. */
int lasting_hold(const struct policy *policy, struct execd_error *error);

/* Moves a directory to the litter. Returns 0 or -errno, which is -EXDEV from another mount. */
int lasting_discard(const char *state_dir, int directory_fd, const char *name);

/* Makes a directory at `path`, which becomes litter once the descriptor that is returned is closed,
 * however that happens. Or returns -errno. */
int lasting_make_scratch(struct arena *arena, const char *state_dir, const char **path);

/* Removes the litter of earlier sandboxes, if it has more than so many pieces. That is best done
 * once jobs can start. */
void lasting_tidy(const struct policy *policy, size_t tolerated);

/* The kernel takes some 10 ms to close an inotify instance. Those that are left to it go one after
 * another, so a loop of short sandboxes would use up all that the user may have. One is therefore
 * left only along with a ticket, of which a user has a few. Returns one, or -errno. */
int lasting_take_ticket(const char *state_dir);

/* Whether another sandbox holds it too. */
bool lasting_is_shared(int hold_fd);

/* Locks one byte of a file for its open description. Returns 0 or -errno, which is -EAGAIN if
 * someone else has it and `wait` is false. */
int lasting_lock(int fd, off_t byte, short type, bool wait);

#endif
