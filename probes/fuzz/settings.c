/* The first byte picks a format. A file is either passed or withheld with a reason. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "policy/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};

    if (size == 0)
        return 0;
    enum settings_format format = SETTINGS_GIT + data[0] % (SETTINGS_SCRIPT - SETTINGS_GIT);
    struct settings first =
        settings_filter(&arena, text_copy(&arena, data + 1, size - 1), size - 1, format, true);
    if (!first.text == !first.fault)
        abort();
    /* These two are written anew, and must still parse. */
    if (first.text && (format == SETTINGS_GIT || format == SETTINGS_TOML) &&
        !settings_filter(&arena, first.text, strlen(first.text), format, true).text)
        abort();
    arena_free(&arena);
    return 0;
}
