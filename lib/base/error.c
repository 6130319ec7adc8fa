#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct execd_error *error, int code, bool describe, const char *format, ...)
{
    va_list args;

    if (!error)
        return;
    error->code = code;
    va_start(args, format);
    vsnprintf(error->message, sizeof(error->message), format, args);
    va_end(args);
    if (describe) {
        size_t used = strlen(error->message);
        const char *description = strerrordesc_np(code);

        snprintf(error->message + used, sizeof(error->message) - used, ": %s",
                 description ? description : "unknown error");
    }
}
