/* What the script's locale and time zone change. The process itself stays in the C locale. */
#include "shell/state/locale.h"

#include <langinfo.h>
#include <unistd.h>

enum {
    MAX_TIME_BYTES = 127, /* as in bash */
};

static const char *locale_name(struct shell *sh, const char *category)
{
    const char *names[] = {"LC_ALL", category, "LANG"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = variable_named(sh, names[i])->text;

        if (name && *name)
            return name;
    }
    return "C";
}

void locale_read_encoding(struct shell *sh)
{
    const char *name = locale_name(sh, "LC_CTYPE");

    sh->utf8 = strcasestr(name, "UTF-8") || strcasestr(name, "utf8");
    sh->locale_valid = true;
}

/* Shows the C library one of the script's exported variables and no other. The caller puts the
 * result back in `environ`. */
static char **expose(struct shell *sh, const char *name)
{
    const struct variable *variable = variable_named(sh, name);
    char **own = environ;

    environ = memory_checked(arena_array(&sh->scratch, 2, sizeof(char *)));
    if (variable->flags & VARIABLE_EXPORTED && variable->text)
        environ[0] = memory_checked(arena_printf(&sh->scratch, "%s=%s", name, variable->text));
    return own;
}

locale_t locale_find(struct shell *sh, enum locale_aspect aspect)
{
    static struct {
        const char *category;
        int mask;
        char *key; /* the name, and where it was looked for */
        locale_t locale;
    } latest[] = {
        [LOCALE_ORDER] = {.category = "LC_COLLATE", .mask = LC_COLLATE_MASK},
        [LOCALE_NUMBERS] = {.category = "LC_NUMERIC", .mask = LC_NUMERIC_MASK},
        [LOCALE_TIMES] = {.category = "LC_TIME", .mask = LC_TIME_MASK},
    };

    if (sh->plain_aspects >> aspect & 1)
        return NULL;

    const char *name = locale_name(sh, latest[aspect].category);
    if (name[0] == 'C' && (!name[1] || name[1] == '.')) {
        sh->plain_aspects |= (uint8_t)(1U << aspect);
        return NULL;
    }

    char **own = expose(sh, "LOCPATH");
    const char *key =
        environ[0] ? memory_checked(arena_printf(&sh->scratch, "%s\n%s", name, environ[0])) : name;
    if (!latest[aspect].key || strcmp(key, latest[aspect].key) != 0) {
        if (latest[aspect].locale)
            freelocale(latest[aspect].locale);
        free(latest[aspect].key);
        latest[aspect].key = memory_duplicate(slice_of(key));
        latest[aspect].locale = newlocale(latest[aspect].mask, name, NULL);
    }
    environ = own;
    return latest[aspect].locale;
}

int locale_compare(const void *left, const void *right, void *order)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int difference = order ? strcoll_l(a, b, order) : 0;

    return difference ? difference : strcmp(a, b);
}

const char *locale_decimal_point(struct shell *sh)
{
    /* In a static program, nl_langinfo_l ignores the locale that it is given. */
    locale_t own = uselocale(locale_find(sh, LOCALE_NUMBERS));
    const char *point = nl_langinfo(RADIXCHAR);

    uselocale(own);
    return point;
}

bool locale_format_time(struct shell *sh, struct buffer *out, const char *format, time_t time)
{
    /* With a blank before it, only a result that does not fit is empty. */
    const char *padded = memory_checked(arena_printf(&sh->scratch, " %s", format));
    locale_t locale = locale_find(sh, LOCALE_TIMES);
    char **own = expose(sh, "TZ");
    char text[MAX_TIME_BYTES + 2];
    struct tm parts = {0};

    tzset();
    if (!localtime_r(&time, &parts))
        localtime_r(&(time_t){0}, &parts);
    size_t length = locale ? strftime_l(text, sizeof(text), padded, &parts, locale)
                           : strftime(text, sizeof(text), padded, &parts);
    environ = own;
    if (!length)
        return shell_error(sh, "a formatted time is larger than the limit of %d bytes",
                           MAX_TIME_BYTES);
    buffer_append(out, text + 1, length - 1);
    return true;
}
