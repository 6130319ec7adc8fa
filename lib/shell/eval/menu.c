/* The menu of `select`. */
#include <stdio.h>
#include <unistd.h>

#include "shell/eval/eval.h"
#include "shell/state/locale.h"

enum {
    DEFAULT_COLUMNS = 80,
    TAB = 8,
};

static size_t digits_of(size_t number)
{
    return number_format((char[NUMBER_BYTES]){0}, (int64_t)number).length;
}

static void indent(struct buffer *out, size_t from, size_t to)
{
    for (; to / TAB > from / TAB; from += TAB - from % TAB)
        buffer_append_byte(out, '\t');
    buffer_printf(out, "%*s", (int)(to - from), "");
}

/* Down the columns, unless one line would hold it all. */
static void lay_out(struct shell *sh, char *const *items, size_t count, struct buffer *out)
{
    const char *setting = variable_get(sh, "COLUMNS");
    size_t width = 0, marks = strlen(") ");
    int64_t columns;

    if (!setting || !number_parse(setting, &columns) || columns <= 0)
        columns = DEFAULT_COLUMNS;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, text_count(slice_of(items[i]), shell_utf8(sh)));
    width += digits_of(count) + marks + 2;

    size_t across = MAX((size_t)columns / width, 1);
    size_t rows = across >= count ? count : (count + across - 1) / across;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = row, at = 0; i < count; i += rows, at += width) {
            size_t digits = digits_of(at ? count : rows);

            buffer_printf(out, "%*zu) %s", (int)digits, i + 1, items[i]);
            if (i + rows < count)
                indent(out, at + digits + marks + text_count(slice_of(items[i]), shell_utf8(sh)),
                       at + width);
        }
        buffer_append_byte(out, '\n');
    }
}

const char *menu_choose(struct shell *sh, char *const *items, size_t count, bool show)
{
    const char *reply = "";
    int64_t number;

    for (; !*reply; show = true) {
        const char *prompt = variable_get(sh, "PS3");
        struct buffer text = {0};

        if (show)
            lay_out(sh, items, count, &text);
        buffer_append_string(&text, prompt ? prompt : "#? ");
        shell_write(sh, STDERR_FILENO, memory_contents(&text));
        buffer_free(&text);
        if (sh->flow || builtin_read(sh, &(struct call){(char *[]){"select", NULL}, 1, NULL}) ||
            !(reply = variable_get(sh, "REPLY"))) {
            if (!sh->flow)
                buffer_append_byte(&sh->out, '\n');
            shell_flush(sh);
            return NULL;
        }
    }
    return number_parse(reply, &number) && number > 0 && (uint64_t)number <= count
               ? items[number - 1]
               : "";
}
