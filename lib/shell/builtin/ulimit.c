#include <errno.h>
#include <limits.h>
#include <sys/resource.h>

#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

enum {
    RESOURCE_PIPE = -1, /* PIPE_BUF, which cannot be changed */
    BLOCK_BYTES = 0,    /* 1024, or 512 in POSIX mode */
};

static const struct limit {
    char letter;
    int resource;
    unsigned unit_bytes;
    char description[28], unit[16];
} limits[] = {
    {'R', RLIMIT_RTTIME, 1, "real-time non-blocking time", "microseconds"},
    {'c', RLIMIT_CORE, BLOCK_BYTES, "core file size", "blocks"},
    {'d', RLIMIT_DATA, 1024, "data seg size", "kbytes"},
    {'e', RLIMIT_NICE, 1, "scheduling priority", ""},
    {'f', RLIMIT_FSIZE, BLOCK_BYTES, "file size", "blocks"},
    {'i', RLIMIT_SIGPENDING, 1, "pending signals", ""},
    {'l', RLIMIT_MEMLOCK, 1024, "max locked memory", "kbytes"},
    {'m', RLIMIT_RSS, 1024, "max memory size", "kbytes"},
    {'n', RLIMIT_NOFILE, 1, "open files", ""},
    {'p', RESOURCE_PIPE, 512, "pipe size", "512 bytes"},
    {'q', RLIMIT_MSGQUEUE, 1, "POSIX message queues", "bytes"},
    {'r', RLIMIT_RTPRIO, 1, "real-time priority", ""},
    {'s', RLIMIT_STACK, 1024, "stack size", "kbytes"},
    {'t', RLIMIT_CPU, 1, "cpu time", "seconds"},
    {'u', RLIMIT_NPROC, 1, "max user processes", ""},
    {'v', RLIMIT_AS, 1024, "virtual memory", "kbytes"},
    {'x', RLIMIT_LOCKS, 1, "file locks", ""},
};

struct query {
    const struct limit *limit;
    const char *value; /* NULL to print it */
};

struct limit_queries {
    struct query *queries;
    size_t count;
    bool all, soft, hard;
};

static const struct limit *find_limit(char letter)
{
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].letter == letter)
            return &limits[i];
    }
    return NULL;
}

static rlim_t unit_of(const struct shell *sh, const struct limit *limit)
{
    return limit->unit_bytes ? limit->unit_bytes : shell_option(sh, OPTION_POSIX) ? 512 : 1024;
}

static struct rlimit current(const struct limit *limit)
{
    struct rlimit values = {PIPE_BUF, PIPE_BUF};

    if (limit->resource != RESOURCE_PIPE)
        getrlimit((__rlimit_resource_t)limit->resource, &values);
    return values;
}

static void print_limit(struct shell *sh, const struct limit_queries *request,
                        const struct limit *limit)
{
    struct rlimit values = current(limit);
    rlim_t value = request->hard && !request->soft ? values.rlim_max : values.rlim_cur;

    if (request->all || request->count > 1)
        buffer_printf(
            &sh->out, "%-20s %19s ", limit->description,
            (char *)memory_checked(arena_printf(&sh->scratch, "(%s%s-%c)", limit->unit,
                                                *limit->unit ? ", " : "", limit->letter)));
    if (value == RLIM_INFINITY)
        buffer_append_string(&sh->out, "unlimited\n");
    else
        buffer_printf(&sh->out, "%llu\n", (unsigned long long)(value / unit_of(sh, limit)));
}

static bool parse_value(const char *text, struct rlimit values, rlim_t unit, rlim_t *value)
{
    char *end;

    if (!syntax_is_digit(*text)) {
        *value = *text == 'h' ? values.rlim_max : *text == 's' ? values.rlim_cur : RLIM_INFINITY;
        return strcmp(text, "hard") == 0 || strcmp(text, "soft") == 0 ||
               strcmp(text, "unlimited") == 0;
    }
    errno = 0;
    return !__builtin_mul_overflow(strtoull(text, &end, 10), unit, value) && !errno && !*end;
}

static bool change_limit(struct shell *sh, const struct call *call,
                         const struct limit_queries *request, struct query query)
{
    struct rlimit values = current(query.limit);
    rlim_t value;

    if (!parse_value(query.value, values, unit_of(sh, query.limit), &value))
        return builtin_fail(sh, call, 0, "%s: invalid number", query.value);
    if (!subshell_fork(sh))
        return false;
    if (request->soft || !request->hard)
        values.rlim_cur = value;
    if (request->hard || !request->soft)
        values.rlim_max = value;
    return setrlimit((__rlimit_resource_t)query.limit->resource, &values) == 0 ||
           builtin_fail(sh, call, 0, "%s: cannot modify limit: %s", query.limit->description,
                        strerror(errno));
}

/* Each limit's letter may have a value: the rest of its word, or the next word. */
static bool read_request(struct shell *sh, const struct call *call, struct limit_queries *request)
{
    char **word = call->argv + 1;

    while (*word && **word == '-' && (*word)[1] && strcmp(*word++, "--") != 0) {
        for (const char *at = word[-1] + 1; *at; at++) {
            struct query query = {find_limit(*at), NULL};

            request->all |= *at == 'a';
            request->soft |= *at == 'S';
            request->hard |= *at == 'H';
            if (strchr("aSH", *at))
                continue;
            if (!query.limit)
                return builtin_fail(sh, call, 0, "-%c: invalid option", *at);
            query.value = at[1] ? at + 1 : *word && **word != '-' ? *word++ : NULL;
            request->queries[request->count++] = query;
            break;
        }
    }
    if (!request->count)
        request->queries[request->count++] = (struct query){find_limit('f'), NULL};
    if (!request->queries[request->count - 1].value)
        request->queries[request->count - 1].value = *word;
    return true;
}

int builtin_ulimit(struct shell *sh, const struct call *call)
{
    struct limit_queries request = {
        .queries = memory_take(&sh->scratch, call->count * sizeof(struct query))};

    if (!read_request(sh, call, &request))
        return BUILTIN_USAGE;
    for (size_t i = 0; request.all && i < COUNT_OF(limits); i++)
        print_limit(sh, &request, &limits[i]);
    for (size_t i = 0; !request.all && i < request.count; i++) {
        if (!request.queries[i].value)
            print_limit(sh, &request, request.queries[i].limit);
        else if (!change_limit(sh, call, &request, request.queries[i]))
            return 1;
    }
    return 0;
}
