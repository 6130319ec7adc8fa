/* A fuzz target runs in a scratch checkout, executes nothing, and aborts when a property fails. */
#ifndef PROBES_FUZZ_FUZZ_H
#define PROBES_FUZZ_FUZZ_H

#undef NDEBUG
#include <assert.h>

#include "policy/handle.h"
#include "workdir/disk.h"

/* Each has a function fuzz_NAME, and a folder of seeds. */
/* clang-format off */
#define FUZZ_TARGETS(X) \
    X(arithmetic) X(claude) X(exchange) X(frame) X(gitconfig) X(harmless) X(history) X(hook) \
    X(index) X(keys) X(launch) X(mcp) X(objects) X(pattern) X(printf) X(profile) X(progress) \
    X(proxy) X(queries) X(rebase) X(record) X(refs) X(replies) X(session) X(settings) X(sh) \
    X(shell) X(shim) X(sockets) X(usage) X(wire) X(words)
/* clang-format on */

struct fuzz {
    const char *data; /* with no NUL after it */
    size_t size;
    struct arena *arena;
};

#define FUZZ_DECLARE(name) void fuzz_##name(struct fuzz *in);
FUZZ_TARGETS(FUZZ_DECLARE)

/* Takes the input up to a line `%%`, or all that is left, as a file with a NUL after it. */
struct content fuzz_part(struct fuzz *in);

/* Writes the next part to a file, whose folders it makes, and returns it. */
struct content fuzz_file(struct fuzz *in, const char *directory, const char *name);

/* The default policy of the checkout, and a scan after a job has written there. */
struct execd_policy *fuzz_policy(void);
struct scan fuzz_scan(struct arena *arena);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
