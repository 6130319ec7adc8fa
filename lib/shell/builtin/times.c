#include <sys/resource.h>

#include "shell/builtin/builtin.h"

static void print_time(struct buffer *out, struct timeval time, char after)
{
    buffer_printf(out, "%lldm%d.%03ds%c", (long long)time.tv_sec / 60, (int)(time.tv_sec % 60),
                  (int)(time.tv_usec / 1000), after);
}

int builtin_times(struct shell *sh, const struct call *call)
{
    struct switches switches;
    struct rusage usage[2];

    if (!builtin_options(sh, call, "", &switches))
        return BUILTIN_USAGE;
    getrusage(RUSAGE_SELF, &usage[0]);
    getrusage(RUSAGE_CHILDREN, &usage[1]);
    for (size_t i = 0; i < COUNT_OF(usage); i++) {
        print_time(&sh->out, usage[i].ru_utime, ' ');
        print_time(&sh->out, usage[i].ru_stime, '\n');
    }
    return 0;
}
