/* A shell for the targets that use a part of the interpreter. It has no keeper to talk to. */
#ifndef PROBES_FUZZ_INTERPRETER_H
#define PROBES_FUZZ_INTERPRETER_H

#include "process/link_state.h"
#include "shell/run.h"
#include "shell/shell.h"

static inline struct shell *unlinked_shell(const char *const *environment)
{
    static struct progress progress;
    static struct link unlinked = {.fd = -1, .progress = &progress};
    struct shell *sh = memory_checked(shell_create(&unlinked, environment));

    sh->directory = memory_duplicate(slice_of("/"));
    return sh;
}

#endif
