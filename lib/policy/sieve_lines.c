/* The settings formats that go line by line. */
#include "policy/sieve.h"

#define BLANKS " \t\f"

static const char *line_end(const char *text)
{
    return strchrnul(text, '\n');
}

static size_t indent_of(const char *line)
{
    return strspn(line, BLANKS);
}

/* Moves to the next line that is neither blank nor a comment. Returns false at the end. */
static bool find_line(struct sieve *sieve, const char *comments)
{
    for (; *sieve->at; sieve->at = line_end(sieve->at) + 1) {
        char first = sieve->at[indent_of(sieve->at)];

        if (first != '\n' && !strchr(comments, first))
            return true;
    }
    return false;
}

/* The first of `stops` outside quotes, or else the line's end. With `spaced`, a `:` counts only
 * before a blank, and a `#` only after one. */
static const char *find_unquoted(const char *text, const char *stops, bool spaced)
{
    const char *end = line_end(text);

    for (const char *at = text; at < end; at++) {
        bool opens = strchr("\"'", *at) && (at == text || strchr(BLANKS "=[{,", at[-1]));
        const char *close = opens ? memchr(at + 1, *at, (size_t)(end - at - 1)) : NULL;

        if (close)
            at = close;
        else if (*at == '\\' && at + 1 < end)
            at++;
        else if (strchr(stops, *at) && (!spaced || strchr(BLANKS "\n", *at == ':'  ? at[1]
                                                                       : at > text ? at[-1]
                                                                                   : ' ')))
            return at;
    }
    return end;
}

static void copy_line(struct sieve *sieve, const char *start, const char *end)
{
    sieve_copy(sieve, start, end);
    buffer_append_byte(&sieve->out, '\n');
}

/* Copies the setting whose key ends at `middle`, and whose value ends at `end`, if it passes. */
static void take(struct sieve *sieve, const char *parent, const char *middle, const char *end)
{
    if (sieve_passes(sieve, sieve_key(sieve, parent, sieve->at, (size_t)(middle - sieve->at)),
                     sieve_bare(sieve, middle + (middle < end), end)))
        copy_line(sieve, sieve->at, end);
    sieve->at = line_end(end) + 1;
}

static bool take_section(struct sieve *sieve)
{
    const char *start = sieve->at + indent_of(sieve->at), *end = start + strcspn(start, "]\n");

    if (*start != '[' || *end != ']')
        return false;
    copy_line(sieve, start, end + 1);
    sieve->at = line_end(end) + 1;
    return true;
}

bool sieve_npm(struct sieve *sieve)
{
    while (find_line(sieve, "#;")) {
        if (take_section(sieve))
            continue;
        const char *start = sieve->at + indent_of(sieve->at);
        const char *middle = start + strcspn(start, "=#;\n"),
                   *name = sieve_bare(sieve, start, middle);

        if (*middle == '=' && !strpbrk(name, BLANKS "\\") && middle[1] != '=') {
            take(sieve, "", middle, find_unquoted(middle, "#;", false));
        } else if (*middle != '=' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")] &&
                   sieve_passes(sieve, name, name)) {
            take(sieve, "", middle, middle); /* a switch */
        } else {
            /* To npm it is an unknown key. It may be a token that was pasted, or broken in two. */
            sieve->settings->had_secret = true;
            sieve->at = line_end(start) + 1;
        }
    }
    return true;
}

bool sieve_yarn(struct sieve *sieve)
{
    while (find_line(sieve, "#")) {
        const char *middle = find_unquoted(sieve->at, BLANKS, false);

        if (middle == sieve->at || *middle == '\n')
            return false;
        middle -= middle[-1] == ':';
        take(sieve, "", middle, find_unquoted(middle, "#", true));
    }
    return true;
}

/* Copies the line in hand and those that are indented further, less their comments, if they pass
 * together. The value starts after `middle`. */
static bool take_block(struct sieve *sieve, const char *key, const char *middle, bool yaml)
{
    size_t indent = indent_of(sieve->at), skipped = (size_t)(middle + 1 - sieve->at);
    struct list lines = {0};

    do {
        const char *end = yaml ? find_unquoted(sieve->at, "#", true) : line_end(sieve->at);

        list_add(sieve->arena, &lines,
                 text_copy(sieve->arena, sieve->at, (size_t)(end - sieve->at)));
        sieve->at = line_end(end) + 1;
    } while (
        find_line(sieve, yaml ? "#" : "#;") &&
        (indent_of(sieve->at) > indent || (yaml && strchr("]}", sieve->at[indent_of(sieve->at)]))));
    const char *text = texts_join(sieve->arena, list_texts(&lines), "\n"),
               *end = strchr(text, '\0');
    if (sieve->arena->failed ||
        !sieve_passes(sieve, key, sieve_bare(sieve, MIN(text + skipped, end), end)))
        return false;
    copy_line(sieve, text, end);
    return true;
}

bool sieve_python(struct sieve *sieve)
{
    for (bool in_section = false; find_line(sieve, "#;");) {
        size_t length = strcspn(sieve->at, "=:\n");

        if (take_section(sieve))
            in_section = true;
        else if (!in_section || sieve->at[length] == '\n')
            return false;
        else
            take_block(sieve, sieve_key(sieve, "", sieve->at, length), sieve->at + length, false);
    }
    return true;
}

bool sieve_java(struct sieve *sieve)
{
    while (find_line(sieve, "#!")) {
        const char *start = sieve->at + indent_of(sieve->at);
        struct buffer joined = {0};

        for (; *start && *start != '\n'; start++) {
            if (text_after(start, "\\\n"))
                start += 1 + indent_of(start + 2);
            else if (*start == '\\')
                buffer_append(&joined, start++, 2);
            else
                buffer_append_byte(&joined, *start);
        }
        const char *line = buffer_string(&joined), *end = strchr(line, '\0');
        size_t length = strcspn(line, BLANKS "=:");
        if (sieve_passes(
                sieve, sieve_key(sieve, "property", line, length),
                sieve_bare(sieve, line + length + strspn(line + length, BLANKS "=:"), end)))
            copy_line(sieve, line, end);
        sieve->arena->failed |= joined.failed;
        buffer_free(&joined);
        sieve->at = start + (*start != '\0');
    }
    return true;
}

static bool is_item(const char *line)
{
    line += indent_of(line);
    return line[0] == '-' && strchr(" \n", line[1]);
}

/* The lines at one indentation: a mapping, or a sequence, each of whose items is one value. */
static bool take_yaml(struct sieve *sieve, const char *parent, int depth)
{
    size_t indent = indent_of(sieve->at);
    bool sequence = is_item(sieve->at);

    while (find_line(sieve, "#") && indent_of(sieve->at) == indent &&
           is_item(sieve->at) == sequence) {
        const char *start = sieve->at + indent;
        const char *middle = sequence ? start : find_unquoted(start, ":#", true);
        const char *value = middle + 1 + indent_of(middle + 1);

        /* An anchor would lend a value to another key. */
        if ((!sequence && (*middle != ':' || strchr("{[?", *start))) || *value == '&' ||
            depth > SIEVE_MAX_DEPTH)
            return false;
        const char *key =
            sequence ? parent : sieve_key(sieve, parent, start, (size_t)(middle - start));
        struct sieve ahead = {.at = line_end(middle) + 1};
        if (sequence || !strchr("#\n", *value) || !find_line(&ahead, "#") ||
            (is_item(ahead.at)
                 ? indent_of(ahead.at) < indent
                 : indent_of(ahead.at) <= indent || *find_unquoted(ahead.at, ":#", true) != ':')) {
            take_block(sieve, key, middle, true);
            continue;
        }
        size_t before = sieve->out.length;
        copy_line(sieve, sieve->at, middle + 1);
        size_t heading = sieve->out.length;
        sieve->at = ahead.at;
        if (!take_yaml(sieve, key, depth + 1))
            return false;
        if (sieve->out.length == heading) /* it would stand for null */
            sieve->out.length = before;
    }
    return true;
}

bool sieve_yaml(struct sieve *sieve)
{
    if (find_line(sieve, "#") && text_after(sieve->at, "---\n"))
        sieve->at += strlen("---\n");
    return !find_line(sieve, "#") || (take_yaml(sieve, "", 0) && !find_line(sieve, "#"));
}
