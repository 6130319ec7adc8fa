/* Complaints, and the values of options. */
#include "cli.h"

#include <bsd/stdlib.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"

int cli_fail(const char *format, ...)
{
    char text[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    fprintf(stderr, "agent-sandbox: %s\n", text);
    return EXECD_STATUS_FAULT;
}

int cli_bad_option(int code, char **argv)
{
    const char *word = argv[optind - 1];

    if (code == ':')
        return cli_fail("%s needs a value", word);
    if (optopt > 0 && optopt <= CHAR_MAX && strncmp(word, "--", 2) != 0)
        return cli_fail("unknown option -%c; see agent-sandbox --help", optopt);
    return cli_fail("%s %s; see agent-sandbox --help",
                    optopt ? "no value goes with" : "unknown or ambiguous option", word);
}

bool cli_fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    }
    return true;
}

struct unit {
    const char *name;
    double scale;
};

/* Reads digits with an optional fraction, then the first unit that fits. Returns NULL if none do.
 */
static const char *read_quantity(const char *text, const struct unit *units, double *value)
{
    size_t length = strspn(text, "0123456789.");
    char number[32], *end;

    if (length == 0 || length >= sizeof(number))
        return NULL;
    memcpy(number, text, length);
    number[length] = '\0';
    *value = strtod(number, &end);
    for (; !*end && units->name; units++) {
        if (strncasecmp(text + length, units->name, strlen(units->name)) == 0) {
            *value *= units->scale;
            return text + length + strlen(units->name);
        }
    }
    return NULL;
}

static const double largest = 1e15;

bool cli_duration(const char *option, const char *text, uint64_t *ms)
{
    static const struct unit units[] = {{"ms", 1},   {"s", 1e3},   {"m", 6e4},
                                        {"h", 36e5}, {"d", 864e5}, {NULL, 0}};
    static const struct unit seconds[] = {{"", 1e3}, {NULL, 0}};
    double total = 0, part;
    const char *next = read_quantity(text, seconds, &total);

    if (!next || *next) {
        total = 0;
        for (next = text; (next = read_quantity(next, units, &part)) && (total += part, *next);)
            continue;
    }
    if (!next || total > largest) {
        cli_fail("%s: \"%s\" is not a duration such as 1500ms, 2s, 1m30s or 0.5", option, text);
        return false;
    }
    /* What is more than nothing must not become 0, which means no limit. */
    *ms = total > 0 ? MAX((uint64_t)(total + 0.5), 1) : 0;
    return true;
}

bool cli_size(const char *option, const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
                                        {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},
                                        {"", 1},         {NULL, 0}};
    double value = 0;
    const char *rest = read_quantity(text, units, &value);

    if (!rest || *rest || value < 1 || value > largest) {
        cli_fail("%s: \"%s\" is not a size above zero, such as 4096, 64K or 16M", option, text);
        return false;
    }
    *bytes = (uint64_t)value;
    return true;
}

bool cli_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    const char *problem;

    *value = (uint64_t)strtonum(text, (long long)min, (long long)MIN(max, LLONG_MAX), &problem);
    if (problem)
        cli_fail("%s: \"%s\" is not a number from %ju to %ju", option, text, (uintmax_t)min,
                 (uintmax_t)max);
    return !problem;
}

bool cli_choice(const char *option, const char *text, const char *const *choices, int *index)
{
    struct buffer list = {0};

    for (*index = 0; choices[*index]; ++*index) {
        if (strcmp(text, choices[*index]) == 0)
            return true;
    }
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    cli_fail("%s: \"%s\" is not %s", option, text, buffer_string(&list));
    buffer_free(&list);
    return false;
}

bool cli_pass_fd(const char *text, int list[EXECD_MAX_PASSED_FDS + 1])
{
    uint64_t fd;
    size_t at = 0;

    if (!cli_number("--pass-fd", text, STDERR_FILENO + 1, INT_MAX, &fd))
        return false;
    while (list[at] && list[at] != (int)fd)
        at++;
    /* Now, since the number may soon be one of our own. */
    if (fcntl((int)fd, F_GETFD) < 0)
        return !cli_fail("--pass-fd: descriptor %s is not open", text);
    if (at == EXECD_MAX_PASSED_FDS)
        return !cli_fail("--pass-fd: more than the limit of %d descriptors", EXECD_MAX_PASSED_FDS);
    list[at] = (int)fd;
    return true;
}
