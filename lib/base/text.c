#include <execd.h>

#include "base/buffer.h"

const char *execd_version(void)
{
    return PACKAGE_VERSION;
}

/* Always in quotes: bare, even a plain word could be a reserved one or an alias. */
char *execd_quote(const char *text)
{
    struct buffer word = {0};

    buffer_append_byte(&word, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_append_string(&word, "'\\''");
        else
            buffer_append_byte(&word, *text);
    }
    buffer_append_byte(&word, '\'');
    return buffer_take(&word);
}
