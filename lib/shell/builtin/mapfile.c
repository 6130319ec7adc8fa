#include <errno.h>

#include "shell/builtin/reader.h"

#define MAPFILE_LETTERS "d:u:n:O:s:C:c:t"
enum {
    VALUE_DELIMITER,
    VALUE_FD,
    VALUE_COUNT,
    VALUE_ORIGIN,
    VALUE_SKIP,
    VALUE_CALLBACK,
    VALUE_QUANTUM,
};

struct mapping {
    struct reading reading;
    const char *name, *callback;
    int64_t count, origin, skip, quantum;
    bool trim;
};

/* The callback may do anything to the array, so that is looked up again. */
static bool call_back(struct shell *sh, const struct call *call, const struct mapping *mapping,
                      const char *line, struct place *place)
{
    struct buffer command = {0};
    struct array_key key = place->key;

    buffer_printf(&command, "%s %lld ", mapping->callback, (long long)key.index);
    quote_single(&command, line);
    char *argv[] = {"eval", (char *)memory_contents(&command).data, NULL};
    builtin_eval(sh, &(struct call){.argv = argv, .count = 2});
    buffer_free(&command);
    bool usable = !sh->flow && reader_array(sh, call, mapping->name, false, place);
    place->key = key;
    return usable;
}

static bool store(struct shell *sh, const struct call *call, const struct mapping *mapping,
                  struct buffer *line, struct place *place)
{
    struct arena_mark mark = arena_mark(&sh->scratch);

    if (line->length > SHELL_MAX_VALUE_BYTES)
        return shell_too_large(sh, "a line of input");
    if (mapping->trim && (unsigned char)line->data[line->length - 1] == mapping->reading.delimiter)
        line->length--;
    const char *text = memory_contents(line).data;
    bool due =
        mapping->callback && (place->key.index - mapping->origin + 1) % mapping->quantum == 0;
    bool stored = (!due || call_back(sh, call, mapping, text, place)) &&
                  place_set(sh, place, slice_of(text), false);
    place->key.index++;
    arena_release(&sh->scratch, mark);
    return stored;
}

static int map(struct shell *sh, const struct call *call, const struct mapping *mapping,
               struct place *place)
{
    struct buffer line = {0};
    int result = 1;

    place->key.index = mapping->origin;
    for (int64_t n = -mapping->skip; result > 0 && (!mapping->count || n < mapping->count); n++) {
        line.length = 0;
        result = reader_take(sh, &mapping->reading, SHELL_MAX_VALUE_BYTES + 1, &line);
        if (result >= 0 && line.length && n >= 0 && !store(sh, call, mapping, &line, place))
            result = -EINTR;
    }
    buffer_free(&line);
    if (result < 0 && result != -EINTR)
        builtin_fail(sh, call, 1, "read error: %d: %s", mapping->reading.fd, strerror(-result));
    return result < 0;
}

int builtin_mapfile(struct shell *sh, const struct call *call)
{
    struct mapping mapping = {.quantum = 5000};
    struct switches switches;
    const char *const *values = switches.values;
    struct place place;

    if (!builtin_options(sh, call, MAPFILE_LETTERS, &switches))
        return BUILTIN_USAGE;
    if (!reader_prepare(sh, call, values[VALUE_FD], values[VALUE_DELIMITER], &mapping.reading) ||
        !builtin_count(sh, call, values[VALUE_COUNT], "line count", UINT32_MAX, &mapping.count) ||
        !builtin_count(sh, call, values[VALUE_SKIP], "line count", UINT32_MAX, &mapping.skip) ||
        !builtin_count(sh, call, values[VALUE_ORIGIN], "array origin", UINT32_MAX,
                       &mapping.origin) ||
        !builtin_count(sh, call, values[VALUE_QUANTUM], "callback quantum", UINT32_MAX,
                       &mapping.quantum))
        return 1;
    if (!mapping.quantum)
        return builtin_fail(sh, call, 1, "0: invalid callback quantum");
    mapping.name = switches.count ? switches.operands[0] : "MAPFILE";
    mapping.callback = values[VALUE_CALLBACK];
    mapping.trim = switch_on(&switches, 't');
    /* A callback or a trap could start a process, or read for itself. */
    mapping.reading.to_end = !mapping.count && !mapping.callback && !sh->traps.caught;
    if (!reader_array(sh, call, mapping.name, !values[VALUE_ORIGIN], &place))
        return 1;
    return map(sh, call, &mapping, &place);
}
