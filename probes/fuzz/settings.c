/* The first byte picks a format. A file is either passed or withheld with a reason. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "policy/settings.h"

void fuzz_settings(struct fuzz *in)
{
    if (in->size == 0)
        return;
    enum settings_format format =
        SETTINGS_GIT + (uint8_t)in->data[0] % (SETTINGS_SCRIPT - SETTINGS_GIT);
    struct settings first = settings_filter(
        in->arena, text_copy(in->arena, in->data + 1, in->size - 1), in->size - 1, format, true);
    if (!first.text == !first.fault)
        abort();
    /* These two are written anew, and must still parse. */
    if (first.text && (format == SETTINGS_GIT || format == SETTINGS_TOML) &&
        !settings_filter(in->arena, first.text, strlen(first.text), format, true).text)
        abort();
}
