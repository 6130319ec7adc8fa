/* What /proc says of a process that has chosen its name. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "fuzz.h"
#include "process/tree.h"

static const char *served = "";

#define tree_read_start(directory_fd, path, text, size)                                            \
    ((void)(directory_fd), (void)(path), (void)snprintf(text, size, "%s", served))
#include "process/usage.c" // NOLINT(bugprone-suspicious-include)
#undef tree_read_start

static struct usage_memory memory_in(const char *status)
{
    struct usage usage = {0};
    struct text text;

    served = status;
    add_member(&usage, &(struct tree_process){.threads = 1}, &text);
    has_memory(0, &text);
    served = "";
    usage_free(&usage);
    return usage.memory;
}

/* A name, which we take, and which must change no figure; then any text as a status. */
void fuzz_usage(struct fuzz *in)
{
    struct tree_process plain, named;
    struct text status;

    assert(tree_describe(getpid(), &plain) == 0 && prctl(PR_SET_NAME, fuzz_part(in).data) == 0);
    assert(tree_describe(getpid(), &named) == 0);
    assert(tree_read_start(AT_FDCWD, "/proc/self/status", status.bytes, sizeof(status.bytes)) > 0);
    prctl(PR_SET_NAME, "targets");
    assert(named.state == 'R' && named.parent == getppid() && named.pgid == getpgrp() &&
           named.start_ticks == plain.start_ticks);

    const char *rest = status.bytes;
    for (const char *at = rest; (at = strstr(at, "\nUmask:")); at++)
        rest = at;
    struct usage_memory with = memory_in(status.bytes), without = memory_in(rest);
    assert(with.private_bytes && with.private_bytes == without.private_bytes &&
           with.shared_bytes == without.shared_bytes);
    memory_in(fuzz_part(in).data);
}
