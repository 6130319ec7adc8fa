/* Checks on a caller, and on what it passes. */
#include <string.h>
#include <unistd.h>

#include "api/backend.h"
#include "base/error.h"

enum {
    LARGEST_OPTIONS_BYTES = 4096
};

int check_owner(pid_t owner, struct execd_error *error)
{
    if (owner == getpid())
        return 0;
    return error_set(error, EPERM, "a forked child cannot use its parent's sandbox; open another");
}

int options_import(void *ours, size_t our_size, const void *given, struct execd_error *error)
{
    size_t size = given ? *(const size_t *)given : 0;

    memset(ours, 0, our_size);
    if (given && (size < sizeof(size) || size > LARGEST_OPTIONS_BYTES))
        return error_set(error, EINVAL, "the options' size field must be sizeof the struct");
    for (size_t i = our_size; i < size; i++) {
        if (((const char *)given)[i])
            return error_set(error, E2BIG, "an option is set that libexecd %s does not know",
                             execd_version());
    }
    if (given)
        memcpy(ours, given, MIN(size, our_size));
    *(size_t *)ours = our_size;
    return 0;
}
