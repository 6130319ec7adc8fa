/* The inside of a link, for the process that sets one up. */
#ifndef PROCESS_LINK_STATE_H
#define PROCESS_LINK_STATE_H

#include "process/link.h"
#include "process/progress.h"
#include "wire/messages.h"

struct link {
    int fd;
    struct progress *progress;
    const char *const *withheld; /* the policy's */
    uint16_t directory;          /* as a stage has it */
    const char *shell_program;
    bool has_shim;
    dev_t shim_device;
    ino_t shim_inode;
    bool reports_substitutions;
    bool announces; /* the keeper has yet to hear that the job has started */
    /* The stages that this process is inside, by the pids that adopted their pipes. */
    size_t depth;
    pid_t enclosing[WIRE_MAX_ENCLOSING_PIPES];
};

#endif
