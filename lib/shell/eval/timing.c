/* The report of `time`. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "shell/eval/eval.h"

struct stopwatch stopwatch_read(void)
{
    struct rusage self = {0}, children = {0};

    getrusage(RUSAGE_SELF, &self);
    getrusage(RUSAGE_CHILDREN, &children);
    return (struct stopwatch){
        clock_now_us(),
        clock_timeval_us(self.ru_utime) + clock_timeval_us(children.ru_utime),
        clock_timeval_us(self.ru_stime) + clock_timeval_us(children.ru_stime),
    };
}

static void append_seconds(struct shell *sh, struct buffer *out, uint64_t us, int places,
                           bool minutes)
{
    static const unsigned divisors[] = {1000000, 100000, 10000, 1000};
    uintmax_t seconds = us / 1000000;

    if (minutes)
        buffer_printf(out, "%jum", seconds / 60);
    buffer_printf(out, "%ju", minutes ? seconds % 60 : seconds);
    if (places)
        buffer_printf(out, "%s%0*u", locale_decimal_point(sh), places,
                      (unsigned)(us % 1000000) / divisors[places]);
    if (minutes)
        buffer_append_byte(out, 's');
}

/* Reads what follows a percent sign. Returns its last character, or NULL if it is none of ours. */
static const char *append_field(struct shell *sh, struct buffer *out, const char *at,
                                struct stopwatch used)
{
    if (*at == '%' || !*at) {
        buffer_append_byte(out, '%');
        return *at ? at : at - 1;
    }
    if (*at == 'P') {
        append_seconds(sh, out,
                       (used.user_us + used.system_us) * 10000 / MAX(used.real_us, 1) * 10000, 2,
                       false);
        return at;
    }
    int places = syntax_is_digit(*at) ? *at++ - '0' : 3;
    bool minutes = *at == 'l';
    at += minutes;
    if (!*at || !strchr("REUS", *at))
        return NULL;
    append_seconds(sh, out,
                   *at == 'U'   ? used.user_us
                   : *at == 'S' ? used.system_us
                                : used.real_us,
                   MIN(places, 3), minutes);
    return at;
}

void stopwatch_report(struct shell *sh, struct stopwatch start, enum timing timing)
{
    struct stopwatch now = stopwatch_read();
    struct stopwatch used = {now.real_us - start.real_us, now.user_us - start.user_us,
                             now.system_us - start.system_us};
    const char *format =
        timing == TIMING_POSIX ? "real %2R\nuser %2U\nsys %2S" : variable_get(sh, "TIMEFORMAT");
    const char *at = format ? format : "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS";
    struct buffer out = {0};

    if (!*at)
        return;
    for (; at && *at; at = at ? at + 1 : NULL) {
        if (*at == '%')
            at = append_field(sh, &out, at + 1, used);
        else
            buffer_append_byte(&out, *at);
    }
    buffer_append_byte(&out, '\n');
    if (at)
        shell_write(sh, STDERR_FILENO, memory_contents(&out));
    else
        shell_error(sh, "TIMEFORMAT: invalid format character");
    buffer_free(&out);
}
