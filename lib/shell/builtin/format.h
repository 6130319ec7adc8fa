/* printf's formats. */
#ifndef SHELL_BUILTIN_FORMAT_H
#define SHELL_BUILTIN_FORMAT_H

#include "shell/builtin/builtin.h"

struct formatter {
    struct shell *sh;
    const struct call *call;
    struct buffer *out;
    char **arguments; /* those that are left, and NULL */
    bool failed;      /* there has been a message, so the status is 1 */
};

/* Goes through the format once. False if no more may be printed. */
bool format_apply(struct formatter *formatter, const char *format);

#endif
