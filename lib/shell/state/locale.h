/* The locale and the time zone that the script's variables name. */
#ifndef SHELL_STATE_LOCALE_H
#define SHELL_STATE_LOCALE_H

#include <locale.h>
#include <time.h>

#include "shell/state/variable.h"
#include "syntax/escape.h"

enum locale_aspect {
    LOCALE_ORDER,
    LOCALE_NUMBERS,
    LOCALE_TIMES,
};

/* NULL for the C locale, and for one that is not installed. Valid until the next call. */
locale_t locale_find(struct shell *sh, enum locale_aspect aspect);

/* For qsort_r over `char *`, with the locale for LOCALE_ORDER. */
int locale_compare(const void *left, const void *right, void *order);

const char *locale_decimal_point(struct shell *sh);

/* Appends the time as strftime gives it. False, after a message, past the limit. */
bool locale_format_time(struct shell *sh, struct buffer *out, const char *format, time_t time);

void locale_read_encoding(struct shell *sh);

static inline bool shell_utf8(struct shell *sh)
{
    if (!sh->locale_valid)
        locale_read_encoding(sh);
    return sh->utf8;
}

/* A dialect of escapes, as it applies in this locale. */
static inline struct escapes locale_escapes(struct shell *sh, enum escape_dialect dialect)
{
    return (struct escapes){dialect, shell_utf8(sh)};
}

#endif
