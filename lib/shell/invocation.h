/* The arguments of sh and bash. */
#ifndef SHELL_INVOCATION_H
#define SHELL_INVOCATION_H

#include "base/error.h"
#include "policy/list.h"

/* Among the options: the commands come from standard input. */
#define INVOCATION_STDIN "-stdin"

struct shell;

struct invocation {
    const char *line, *script; /* at most one */
    const char *name;          /* $0 */
    const char *const *args;
    struct list options; /* names of `set -o` or `shopt`, after - for on or + for off */
    struct list passed;  /* the operands of --pass-fd */
    bool help, version;
};

/* Returns 0, -EINVAL or -ENOMEM. */
int invocation_parse(struct arena *arena, const char *const *argv, struct invocation *call,
                     struct execd_error *error);

/* `options` may be NULL. False after a message. */
bool invocation_apply(struct shell *sh, const char *const *options);

#endif
