#include "workdir/diff.h"

#include <stdlib.h>

enum {
    CONTEXT_LINES = 3,
    MAX_CELLS = 4 << 20, /* past that, all between the first and last change is shown as replaced */
};

struct line {
    const char *text;
    size_t length; /* with its newline, if it has one */
};

struct step {
    char mark;
    struct line line;
};

struct side {
    struct line *lines;
    size_t count;
};

static void append_visibly(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        bool c1 = byte == 0xc2 && i + 1 < length && (unsigned char)text[i + 1] < 0xa0;

        if (c1)
            buffer_printf(out, "\\u%04x", (unsigned char)text[++i]);
        else if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_append_byte(out, text[i]);
    }
}

static struct side split(struct arena *arena, const struct content *content)
{
    struct side side = {0};

    for (const char *at = content->data, *end = at + content->length, *next; at < end; at = next) {
        next = memchr(at, '\n', (size_t)(end - at));
        next = next ? next + 1 : end;
        LIST_PUSH(arena, side.lines, side.count, {at, (size_t)(next - at)});
    }
    return side;
}

static bool same(struct line a, struct line b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

/* The shortest edit, by the table of longest common subsequences. */
static struct step *plan(struct arena *arena, struct side a, struct side b, size_t *count)
{
    size_t head = 0, tail = 0;
    struct step *steps = arena_array(arena, a.count + b.count + 1, sizeof(*steps));

    while (head < MIN(a.count, b.count) && same(a.lines[head], b.lines[head]))
        head++;
    while (head + tail < MIN(a.count, b.count) &&
           same(a.lines[a.count - 1 - tail], b.lines[b.count - 1 - tail]))
        tail++;
    size_t rows = a.count - head - tail, columns = b.count - head - tail, width = columns + 1;
    uint32_t *table =
        rows * width <= MAX_CELLS ? arena_array(arena, (rows + 1) * width, sizeof(*table)) : NULL;
    for (size_t i = rows; table && i--;) {
        for (size_t j = columns; j--;)
            table[i * width + j] = same(a.lines[head + i], b.lines[head + j])
                                       ? table[(i + 1) * width + j + 1] + 1
                                       : MAX(table[(i + 1) * width + j], table[i * width + j + 1]);
    }
    for (size_t i = 0, j = 0; steps && (i < a.count || j < b.count); ++*count) {
        bool in_a = i >= head && i < head + rows, in_b = j >= head && j < head + columns;
        size_t cell = in_a && in_b ? (i - head) * width + j - head : 0;

        if (in_a == in_b && (!in_a || (table && same(a.lines[i], b.lines[j])))) {
            steps[*count] = (struct step){' ', a.lines[i++]};
            j++;
        } else if (in_a && (!in_b || !table || table[cell + width] >= table[cell + 1])) {
            steps[*count] = (struct step){'-', a.lines[i++]};
        } else {
            steps[*count] = (struct step){'+', b.lines[j++]};
        }
    }
    return steps;
}

static void append_hunk(struct buffer *out, const struct step *steps, size_t count,
                        size_t passed[2])
{
    size_t old = 0, new = 0;

    for (size_t i = 0; i < count; i++) {
        old += steps[i].mark != '+';
        new += steps[i].mark != '-';
    }
    buffer_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", passed[0] + !!old, old, passed[1] + !!new, new);
    for (size_t i = 0; i < count; i++) {
        struct line line = steps[i].line;
        bool ended = line.length && line.text[line.length - 1] == '\n';

        buffer_append_byte(out, steps[i].mark);
        append_visibly(out, line.text, line.length - ended);
        buffer_append_string(out, ended ? "\n" : "\n\\ No newline at end of file\n");
    }
    passed[0] += old;
    passed[1] += new;
}

static void append_hunks(struct buffer *out, const struct step *steps, size_t count)
{
    size_t passed[2] = {0}, done = 0;

    for (size_t at = 0; at < count; at++) {
        if (steps[at].mark == ' ')
            continue;
        size_t first = at - MIN(at - done, CONTEXT_LINES), last = at;
        for (; at < count && at <= last + 2 * (size_t)CONTEXT_LINES; at++)
            last = steps[at].mark == ' ' ? last : at;
        passed[0] += first - done;
        passed[1] += first - done;
        done = MIN(last + 1 + CONTEXT_LINES, count);
        append_hunk(out, steps + first, done - first, passed);
        at = done - 1;
    }
}

static void append_name(struct buffer *out, const char *start, const char *name,
                        const struct content *content)
{
    buffer_append_string(out, content->type   ? start
                              : *start == '-' ? "--- /dev/null"
                                              : "+++ /dev/null");
    append_visibly(out, name, content->type ? strlen(name) : 0);
    buffer_append_string(out, content->type == CONTENT_PROGRAM     ? "\t(executable)\n"
                              : content->type == CONTENT_LINK      ? "\t(link)\n"
                              : content->type == CONTENT_DIRECTORY ? "\t(directory)\n"
                                                                   : "\n");
}

static bool is_unknown(const struct content *content)
{
    return content->type == CONTENT_ODD || content->type == CONTENT_BULK;
}

void diff_append(struct buffer *out, const char *name, const struct content *old,
                 const struct content *new)
{
    struct arena arena = {0};
    size_t count = 0;

    append_name(out, "--- a/", name, old);
    append_name(out, "+++ b/", name, new);
    if (is_unknown(old) || is_unknown(new)) {
        buffer_append_string(out, "Contents not shown: too large, or not kept\n");
        return;
    }
    if (memchr(old->data, '\0', old->length) || memchr(new->data, '\0', new->length)) {
        buffer_append_string(out, "Binary files differ\n");
        return;
    }
    const struct step *steps = plan(&arena, split(&arena, old), split(&arena, new), &count);
    out->failed |= arena.failed;
    if (!arena.failed)
        append_hunks(out, steps, count);
    arena_free(&arena);
}
