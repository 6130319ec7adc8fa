#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "shell/builtin/reader.h"

/* The order of the letters that take a value. */
#define READ_LETTERS "a:d:n:N:p:t:u:i:ers"
enum {
    VALUE_ARRAY,
    VALUE_DELIMITER,
    VALUE_AT_MOST,
    VALUE_EXACTLY,
    VALUE_PROMPT,
    VALUE_TIMEOUT,
    VALUE_FD,
};

enum {
    STATUS_TIMED_OUT = 128 + SIGALRM,
    PIECE_BYTES = 1 << 20,
    MAX_PIECES = 1000000,
};

/* The text is on the shell's `text` stack from `start` on, while it is being read. */
struct line {
    struct shell *sh;
    struct reading reading;
    bool raw, counted;
    bool escaping;     /* the last byte was a backslash */
    int64_t remaining; /* characters, if `counted` */
    size_t start;
    struct buffer escaped; /* a byte for each of the text's, as far as the last escaped one */
    struct slice text;
    const struct separators *separators;
};

static void mark_escaped(struct line *line, size_t position)
{
    size_t gap = position - line->escaped.length;

    memset(memory_push(&line->escaped, gap + 1), false, gap);
    line->escaped.data[position] = true;
}

/* Takes the NULs, backslashes and delimiter out of what was read from `from` on. True if there was
 * a delimiter. */
static bool digest(struct line *line, size_t from)
{
    struct buffer *text = &line->sh->text;
    size_t end = text->length, kept = from;
    char *bytes = text->data;
    bool ended = false;

    for (size_t at = from; at < end; at++) {
        char c = bytes[at];

        if (line->escaping) {
            line->escaping = false;
            if (c != '\n' && c) {
                mark_escaped(line, kept - line->start);
                bytes[kept++] = c;
            }
        } else if (c == '\\' && !line->raw) {
            line->escaping = true;
        } else if ((unsigned char)c == line->reading.delimiter) {
            ended = true;
        } else if (c) {
            bytes[kept++] = c;
        }
    }
    text->length = kept;
    return ended;
}

/* How many bytes can be read without passing the count. `*counted` is where counting stopped. */
static size_t allowance(struct line *line, size_t *counted)
{
    struct buffer *text = &line->sh->text;
    struct slice fresh = slice_from(memory_contents(text), *counted);
    bool utf8 = shell_utf8(line->sh);

    fresh.length -= utf8 ? utf8_unfinished(fresh.data, fresh.length) : 0;
    line->remaining -= (int64_t)text_count(fresh, utf8);
    *counted += fresh.length;
    return (size_t)MIN(MAX(line->remaining, 0), PIECE_BYTES);
}

/* What `digest` drops counts too, or input made of nothing else would be read for ever. */
static bool may_go_on(struct shell *sh, size_t bytes, size_t pieces)
{
    if (bytes > SHELL_MAX_VALUE_BYTES)
        return shell_too_large(sh, "a line of input");
    return pieces <= MAX_PIECES ||
           shell_give_up(sh, 1, "read: a line passes the limit of %d continuations or runs of NULs",
                         MAX_PIECES);
}

/* Returns as reader_take does. */
static int gather(struct line *line)
{
    struct shell *sh = line->sh;
    size_t counted = line->start = sh->text.length, bytes = 0, pieces = 0;
    int result = 1;

    for (size_t most; (most = line->counted ? allowance(line, &counted) : PIECE_BYTES);) {
        size_t from = sh->text.length;

        result = reader_take(sh, &line->reading, most, &sh->text);
        bytes += sh->text.length - from;
        if (digest(line, from) || result <= 0)
            break;
        if (!may_go_on(sh, bytes, ++pieces)) {
            result = -EINTR;
            break;
        }
    }
    line->text = slice_from(memory_contents(&sh->text), line->start);
    line->text.data = memory_copy(&sh->scratch, line->text);
    sh->text.length = line->start;
    return result;
}

/* On a terminal, shows the prompt and sets the modes that the options ask for. */
static int gather_typed(struct line *line, const struct switches *switches)
{
    bool at_once = line->counted || line->reading.delimiter != '\n';
    const char *prompt = switches->values[VALUE_PROMPT];
    struct termios before, during;

    if ((!at_once && !prompt && !switch_on(switches, 's')) || tcgetattr(line->reading.fd, &before))
        return gather(line);
    during = before;
    if (switch_on(switches, 's'))
        during.c_lflag &= ~(tcflag_t)(ECHO | ECHOK | ECHONL);
    if (at_once) {
        during.c_lflag &= ~(tcflag_t)ICANON;
        during.c_cc[VMIN] = 1;
        during.c_cc[VTIME] = 0;
    }
    tcsetattr(line->reading.fd, TCSADRAIN, &during);
    if (prompt)
        shell_write(line->sh, STDERR_FILENO, slice_of(prompt));
    int result = gather(line);
    tcsetattr(line->reading.fd, TCSADRAIN, &before);
    return result;
}

static bool is_escaped(const struct line *line, size_t at)
{
    return at < line->escaped.length && line->escaped.data[at];
}

static unsigned class_at(const struct line *line, size_t at)
{
    return line->separators->classes[(unsigned char)line->text.data[at]];
}

static size_t separator_at(const struct line *line, size_t at)
{
    return at == line->text.length || is_escaped(line, at)
               ? 0
               : separator_length(line->separators, slice_from(line->text, at));
}

static size_t skip_blanks(const struct line *line, size_t at)
{
    while (class_at(line, at) == SEPARATOR_BLANK && !is_escaped(line, at))
        at++;
    return at;
}

/* Moves `*at` past a field and whatever separates it from the next. */
static struct slice next_field(const struct line *line, size_t *at)
{
    size_t start = *at, end = start;

    while (end < line->text.length && !(class_at(line, end) && separator_at(line, end)))
        end++;
    *at = skip_blanks(line, end);
    *at = skip_blanks(line, *at + separator_at(line, *at));
    return (struct slice){line->text.data + start, end - start};
}

/* The last variable gets the rest of the line, or if that is one field, the field. */
static struct slice last_field(const struct line *line, size_t at)
{
    size_t start = at, end = line->text.length;
    struct slice field = next_field(line, &at);

    if (at == end)
        return field;
    while (end > start + 1 && class_at(line, end - 1) == SEPARATOR_BLANK)
        end--;
    return (struct slice){line->text.data + start, end - start};
}

/* All are split before any is assigned, since one of the names may be IFS. */
static bool assign_fields(struct line *line, const struct switches *switches, bool split)
{
    struct shell *sh = line->sh;
    struct slice *fields = memory_take(&sh->scratch, switches->count * sizeof(*fields));
    struct place place;

    line->separators = shell_separators(sh);
    for (size_t i = 0, at = skip_blanks(line, 0); i < switches->count; i++) {
        if (!split)
            fields[i] = i ? slice_of("") : line->text;
        else
            fields[i] = i + 1 < switches->count ? next_field(line, &at) : last_field(line, at);
    }
    for (size_t i = 0; i < switches->count; i++) {
        if (!place_parse(sh, switches->operands[i], &place) ||
            !place_set(sh, &place, fields[i], false))
            return false;
    }
    return true;
}

static bool assign_array(struct line *line, const struct call *call, const char *name, bool split)
{
    struct place place;

    if (!reader_array(line->sh, call, name, true, &place))
        return false;
    if (!split)
        return !line->text.length || place_set(line->sh, &place, line->text, false);
    line->separators = shell_separators(line->sh);
    for (size_t at = skip_blanks(line, 0); at < line->text.length; place.key.index++) {
        if (!place_set(line->sh, &place, next_field(line, &at), false))
            return false;
    }
    return true;
}

static bool assign(struct line *line, const struct call *call, const struct switches *switches)
{
    bool split = !switch_on(switches, 'N');

    if (switches->values[VALUE_ARRAY])
        return assign_array(line, call, switches->values[VALUE_ARRAY], split);
    if (!switches->count)
        return variable_set(line->sh, "REPLY", line->text.data);
    return assign_fields(line, switches, split);
}

/* Seconds, with any fraction. */
static bool parse_timeout(const char *text, uint64_t *timeout_us)
{
    char *end;

    text += *text == '+';
    double seconds = strtod(text, &end);
    *timeout_us = seconds > 0 ? (uint64_t)(MIN(seconds, INT_MAX) * 1e6) : 0;
    return !text[strspn(text, "0123456789.")] && (!*end || strcmp(text, ".") == 0);
}

static bool configure(struct line *line, const struct call *call, const struct switches *switches,
                      uint64_t *timeout_us)
{
    const char *const *values = switches->values;
    const char *count =
        values[switch_latest(switches, "nN") == 'N' ? VALUE_EXACTLY : VALUE_AT_MOST];
    const struct symbol *preset = symbol_find(line->sh, (struct slice){"TMOUT", 5});
    const char *first = switches->operands[0];

    if (!reader_prepare(line->sh, call, values[VALUE_FD], values[VALUE_DELIMITER],
                        &line->reading) ||
        !builtin_count(line->sh, call, count, "number", INT_MAX, &line->remaining))
        return false;
    if (values[VALUE_TIMEOUT] && !parse_timeout(values[VALUE_TIMEOUT], timeout_us))
        return builtin_fail(line->sh, call, 0, "%s: invalid timeout specification",
                            values[VALUE_TIMEOUT]);
    if (!values[VALUE_TIMEOUT] && preset && preset->variable->text &&
        !parse_timeout(preset->variable->text, timeout_us))
        *timeout_us = 0;
    if (*timeout_us)
        line->reading.deadline_us = clock_now_us() + *timeout_us;
    if (values[VALUE_EXACTLY])
        line->reading.delimiter = READER_NO_DELIMITER;
    line->counted = count != NULL;
    line->raw = switch_on(switches, 'r');
    return !first || place_is_valid(first) ||
           builtin_fail(line->sh, call, 0, "`%s': not a valid identifier", first);
}

int builtin_read(struct shell *sh, const struct call *call)
{
    struct line line = {.sh = sh};
    struct switches switches;
    uint64_t timeout_us = 0;

    if (!builtin_options(sh, call, READ_LETTERS, &switches))
        return BUILTIN_USAGE;
    if (!configure(&line, call, &switches, &timeout_us))
        return 1;
    if (switches.values[VALUE_TIMEOUT] && !timeout_us) {
        struct pollfd input = {.fd = line.reading.fd, .events = POLLIN};

        return poll(&input, 1, 0) <= 0 || input.revents & POLLNVAL;
    }
    int result = gather_typed(&line, &switches), status = 1;
    if (result >= 0 || result == -ETIMEDOUT)
        status = !assign(&line, call, &switches) ? 1 : result < 0 ? STATUS_TIMED_OUT : !result;
    else if (result != -EINTR)
        builtin_fail(sh, call, 1, "read error: %d: %s", line.reading.fd, strerror(-result));
    if (line.escaped.data)
        buffer_free(&line.escaped);
    return status;
}
