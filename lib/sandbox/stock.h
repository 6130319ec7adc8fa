/* The inventory that jobs are held to must date from a time when none ran, or a job could have its
 * own additions taken for the user's. So it is kept in a file that all sandboxes of one workdir
 * share: each running job holds a read lock on it, and only the holder of the write lock renews it.
 *
 * A job marks the file as unsettled, and the last to end takes the mark away. So a mark with no
 * lock says that a job was lost before the guard could act. */
#ifndef SANDBOX_STOCK_H
#define SANDBOX_STOCK_H

#include <fcntl.h>

#include "sandbox/survey.h"

/* Of the names of such files, in the policy's state_dir. */
#define STOCK_PREFIX "inventory-"

#define STOCK_UNREADABLE                                                                           \
    "could not check git's configuration and hooks; look at them before you run git here"

struct stock {
    int fd;
    uint64_t serial; /* of `inventory`; 0 is none */
    struct inventory inventory;
    struct arena arena;
};

/* Returns a descriptor or -errno. */
int stock_open(const struct policy *policy);

/* Returns 0 or -errno; for F_OFD_GETLK, the type of a lock that is in the way. */
int stock_lock(int fd, int command, short type);

bool stock_is_unsettled(int fd);
void stock_mark(int fd, bool unsettled);

/* Returns whether `stock` now has the file's inventory. */
bool stock_load(struct stock *stock);
void stock_forget(struct stock *stock);

/* Takes the mark away. It may fail unseen: a full disk must not stop the job that would free it. */
void stock_store(int fd, const struct inventory *inventory, uint64_t serial);

#endif
