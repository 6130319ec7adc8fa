#include "shell/builtin/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define INTEGER_LETTERS "diouxX"

static const char flag_letters[] = "-+ #0'";

struct directive {
    unsigned flags; /* a bit for each of flag_letters */
    int width;
    int precision; /* negative if there is none */
    char conversion;
    bool is_long; /* it has an L */
};

enum {
    FLAG_LEFT = 1 << 0,
    FLAG_GROUPED = 1 << 5,
};

static bool complain(struct formatter *f, const char *subject, const char *problem)
{
    f->failed = true;
    return builtin_fail(f->sh, f->call, 0, "%.200s: %s", subject, problem);
}

static const char *next_text(struct formatter *f)
{
    return *f->arguments ? *f->arguments++ : "";
}

/* An argument that starts with a quote stands for the code of the character after it. */
static bool read_character(struct formatter *f, const char *text, uint32_t *code)
{
    if (*text != '\'' && *text != '"')
        return false;
    *code = 0;
    if (text[1])
        text_next(slice_of(text + 1), shell_utf8(f->sh), code);
    *code -= *code >= TEXT_RAW_BYTE ? TEXT_RAW_BYTE : 0;
    return true;
}

/* Call straight after one of the strto functions. */
static void check_number(struct formatter *f, const char *text, const char *end)
{
    if (*end)
        complain(f, text, "invalid number");
    else if (errno == ERANGE)
        builtin_fail(f->sh, f->call, 0, "warning: %.200s: %s", text, strerror(ERANGE));
}

static int64_t next_integer(struct formatter *f, bool is_signed)
{
    const char *text = next_text(f);
    int64_t number;
    uint32_t code;
    char *end;

    if (number_is_plain(slice_of(text), &number))
        return number;
    if (read_character(f, text, &code))
        return code;
    errno = 0;
    number = is_signed ? strtoimax(text, &end, 0) : (int64_t)strtoumax(text, &end, 0);
    check_number(f, text, end);
    return number;
}

static long double next_real(struct formatter *f)
{
    const char *text = next_text(f);
    uint32_t code;
    char *end;

    if (read_character(f, text, &code))
        return code;
    errno = 0;
    long double number = strtold(text, &end);
    check_number(f, text, end);
    return number;
}

/* Any size past the limit comes out as just past it. */
static int read_size(struct formatter *f, const char **format)
{
    const int64_t too_large = SHELL_MAX_VALUE_BYTES + 1;
    int64_t size = 0;

    if (**format == '*') {
        ++*format;
        size = next_integer(f, true);
    } else {
        for (; syntax_is_digit(**format); ++*format)
            size = MIN(size * 10 + (**format - '0'), too_large);
    }
    return (int)MAX(MIN(size, too_large), -too_large);
}

/* From after the percent sign. Returns where the conversion's letter stands. */
static const char *read_directive(struct formatter *f, const char *at, struct directive *d)
{
    *d = (struct directive){.precision = -1};
    for (const char *flag; *at <= '0' && *at && (flag = strchr(flag_letters, *at)); at++)
        d->flags |= 1U << (flag - flag_letters);
    if ((d->width = read_size(f, &at)) < 0) {
        d->width = -d->width;
        d->flags |= FLAG_LEFT;
    }
    if (*at == '.') {
        at++;
        d->precision = read_size(f, &at);
    }
    while (*at != 's' && *at && strchr("hjlLtz", *at))
        d->is_long |= *at++ == 'L';
    d->conversion = *at;
    return at;
}

/* Cuts and pads what has been appended since `start`. */
static void fit(struct formatter *f, const struct directive *d, size_t start)
{
    struct buffer *out = f->out;

    if (d->precision >= 0)
        out->length = MIN(out->length, start + (size_t)d->precision);
    size_t length = out->length - start;
    if ((size_t)d->width <= length)
        return;
    size_t padding = (size_t)d->width - length;
    char *gap = memory_push(out, padding);
    if (!(d->flags & FLAG_LEFT)) {
        gap = out->data + start;
        memmove(gap + padding, gap, length);
    }
    memset(gap, ' ', padding);
}

/* Leaves a number to the C library. The arguments are the width, the precision and the number. */
static void put_number(struct formatter *f, const struct directive *d, int size, ...)
{
    char format[sizeof(flag_letters) + sizeof("%*.*jd")] = "%", *at = format + 1;
    va_list arguments;

    for (unsigned i = 0; flag_letters[i]; i++) {
        if (d->flags >> i & 1)
            *at++ = flag_letters[i];
    }
    memcpy(at, (char[]){'*', '.', '*', (char)size, d->conversion, '\0'}, sizeof("*.*jd"));
    va_start(arguments, size);
    buffer_vprintf(f->out, format, arguments);
    va_end(arguments);
}

static void put_integer(struct formatter *f, const struct directive *d)
{
    bool is_signed = d->conversion == 'd' || d->conversion == 'i';
    int64_t number = next_integer(f, is_signed);
    size_t start = f->out->length;
    char digits[NUMBER_BYTES];

    if (!is_signed || d->flags & ~(unsigned)FLAG_LEFT || d->precision >= 0) {
        put_number(f, d, 'j', d->width, d->precision, (intmax_t)number);
        return;
    }
    struct slice text = number_format(digits, number);
    buffer_append(f->out, text.data, text.length);
    fit(f, d, start);
}

static void put_localized(struct formatter *f, const struct directive *d)
{
    locale_t own = uselocale(locale_find(f->sh, LOCALE_NUMBERS));

    if (strchr(INTEGER_LETTERS, d->conversion))
        put_integer(f, d);
    else
        put_number(f, d, 'L', d->width, d->precision,
                   shell_option(f->sh, OPTION_POSIX) && !d->is_long ? (double)next_real(f)
                                                                    : next_real(f));
    uselocale(own);
}

/* %(FORMAT)T, from the parenthesis. Returns where the T stands, or NULL. */
static const char *put_time(struct formatter *f, const char *open)
{
    const char *close = open + 1;

    for (size_t depth = 1; *close && (depth += (size_t)((*close == '(') - (*close == ')')));)
        close++;
    if (!*close || close[1] != 'T')
        return NULL;
    struct slice format = {open + 1, (size_t)(close - open - 1)};
    int64_t seconds = *f->arguments ? next_integer(f, true) : -1;
    if (seconds == -1 || seconds == -2) {
        int64_t age_us =
            seconds == -1 ? 0 : (int64_t)clock_now_us() - f->sh->state.seconds_origin_us;

        seconds = ((int64_t)clock_read_us(CLOCK_REALTIME) - age_us) / 1000000;
    }
    f->failed |= !locale_format_time(
        f->sh, f->out, format.length ? memory_copy(&f->sh->scratch, format) : "%X", seconds);
    return close + 1;
}

static void put_quoted(struct formatter *f, struct directive *d)
{
    const char *text = next_text(f);

    if (d->conversion == 'Q' && d->precision >= 0) {
        text =
            memory_copy(&f->sh->scratch, (struct slice){text, strnlen(text, (size_t)d->precision)});
        d->precision = -1;
    }
    quote_text(f->sh, f->out, text, QUOTE_BACKSLASH);
}

static bool store_count(struct formatter *f, size_t count)
{
    const char *name = next_text(f);
    char digits[NUMBER_BYTES];

    if (!syntax_is_name(name))
        return !*name || complain(f, name, "not a valid identifier");
    f->failed |= !variable_set(f->sh, name, number_format(digits, (int64_t)count).data);
    return true;
}

/* Prints the directive at `*format`, and moves past it. `count` is for %n. */
static bool convert(struct formatter *f, const char **format, size_t count)
{
    struct directive d;
    const char *at = read_directive(f, *format + 1, &d);
    size_t start = f->out->length;
    bool more = true;

    if (d.width > SHELL_MAX_VALUE_BYTES ||
        (d.precision > SHELL_MAX_VALUE_BYTES && !strchr("sbqQ", d.conversion)))
        return shell_too_large(f->sh, "a field of printf");
    if (d.conversion == 's') {
        buffer_append_string(f->out, next_text(f));
    } else if (!d.conversion) {
        return complain(f, *format, "missing format character");
    } else if (strchr(INTEGER_LETTERS, d.conversion) && !(d.flags & FLAG_GROUPED)) {
        put_integer(f, &d);
        d.precision = -1;
    } else if (strchr(INTEGER_LETTERS "aAeEfFgG", d.conversion)) {
        put_localized(f, &d);
        d.precision = -1;
    } else if (d.conversion == 'c') {
        buffer_append_byte(f->out, *next_text(f));
        d.precision = -1;
    } else if (d.conversion == 'b') {
        more = escape_decode_all(next_text(f), locale_escapes(f->sh, ESCAPE_ARGUMENT), f->out);
    } else if (d.conversion == 'q' || d.conversion == 'Q') {
        put_quoted(f, &d);
    } else if (d.conversion == 'n') {
        more = store_count(f, count);
        d.width = 0;
    } else if (d.conversion != '(') {
        return complain(f, (char[]){'%', d.conversion, '\0'}, "invalid format character");
    } else if (!(at = put_time(f, at))) {
        return complain(f, *format, "invalid time format specification");
    }
    fit(f, &d, start);
    *format = at + 1;
    return more && !f->sh->flow;
}

static bool has_room(struct formatter *f)
{
    if (f->out != &f->sh->out)
        return f->out->length <= SHELL_MAX_VALUE_BYTES || shell_too_large(f->sh, "printf -v");
    if (builtin_drain(f->sh, f->call))
        return true;
    f->failed = true;
    return false;
}

bool format_apply(struct formatter *f, const char *format)
{
    for (size_t count = 0; *format;) {
        size_t start = f->out->length;

        if (*format == '\\') {
            format = escape_decode(format + 1, locale_escapes(f->sh, ESCAPE_FORMAT), f->out);
        } else if (*format != '%' || format[1] == '%') {
            buffer_append_byte(f->out, *format);
            format += 1 + (*format == '%');
        } else if (convert(f, &format, count)) {
            count += f->out->length - start;
            if (!has_room(f))
                return false;
            continue;
        } else {
            return false;
        }
        count += f->out->length - start;
    }
    return true;
}
