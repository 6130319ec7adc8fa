/* The error convention: a function that can fail returns a negative errno value. Where a person
 * needs to know more, it also takes a struct execd_error, and whoever knows the failing step fills
 * it in, once. `error` may be NULL. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>
#include <execd.h>

#include "base/macros.h"

void error_format(struct execd_error *error, int code, bool describe, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Never 0, and visibly so to the compiler and the analyzer. */
static inline int error_negative(int code)
{
    int negative = code < 0 ? code : -code;

    return negative < 0 ? negative : -EIO;
}

#define ERROR_RECORD(error, code, describe, ...)                                                   \
    __extension__({                                                                                \
        int error_code_ = error_negative(code);                                                    \
        error_format(error, -error_code_, describe, __VA_ARGS__);                                  \
        error_code_;                                                                               \
    })

/* Both take `code` with either sign, and evaluate to its negative. error_system appends
 * ": " and the code's description. */
#define error_set(error, code, ...) ERROR_RECORD(error, code, false, __VA_ARGS__)
#define error_system(error, code, ...) ERROR_RECORD(error, code, true, __VA_ARGS__)
#define error_no_memory(error) error_set(error, ENOMEM, "out of memory")

#endif
