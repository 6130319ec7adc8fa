/* The inside of a link, for the process that sets one up. */
#ifndef PROCESS_LINK_STATE_H
#define PROCESS_LINK_STATE_H

#include "process/ledger.h"
#include "process/link.h"
#include "process/wire.h"

struct link {
    int fd;
    struct ledger *ledger;
    bool has_shim;
    dev_t shim_device;
    ino_t shim_inode;
    bool reports_substitutions;
    bool sealed;
    /* The stages that this process is inside, by the pids that adopted their pipes. */
    size_t depth;
    pid_t enclosing[WIRE_MAX_ENCLOSING_BRIDGES];
};

/* A sealed process cannot be traced, and its memory and descriptors are closed in /proc. */
void link_seal(struct link *link, bool sealed);

#endif
