/* Collects expanded text, splits it into fields, and hands patterns to the glob. */
#include "shell/expand/expansion.h"

struct range {
    size_t start, end; /* within the field */
};

static bool append(struct expansion *e, struct slice text)
{
    struct buffer *buffer = &e->sh->text;

    if (buffer->length - e->start + text.length > SHELL_MAX_VALUE_BYTES)
        return shell_too_large(e->sh, "an expansion");
    if (text.length)
        memcpy(memory_push(buffer, text.length), text.data, text.length);
    return true;
}

static void append_escaped(struct buffer *out, struct slice text, const char *special)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!syntax_continues_name(text.data[i]) && strchr(special, text.data[i]))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, text.data[i]);
    }
}

static const char pattern_specials[] = "\\*?[]()|!@+^-:";

/* Whether the regular expression so far ends inside brackets, where a backslash is no quote. */
static bool in_brackets(const struct expansion *e)
{
    const char *at = memory_contents(&e->sh->text).data + e->start;

    while (*at) {
        if (*at != '[') {
            at += 1 + (*at == '\\' && at[1]);
            continue;
        }
        at += 1 + (at[1] == '^');
        for (at += *at == ']'; *at != ']'; at++) {
            const char *close = at[0] == '[' && at[1] == ':' ? strstr(at, ":]") : NULL;

            if (!*at)
                return true;
            at = close ? close + 1 : at;
        }
    }
    return false;
}

void field_add_quoted(struct expansion *e, struct slice text)
{
    struct shell *sh = e->sh;
    size_t start = sh->text.length - e->start;

    if (!text.length || !append(e, text) || e->mode == EXPAND_TEXT)
        return;
    if (e->mode == EXPAND_FIELDS) {
        MEMORY_PUSH(&sh->quoted, struct range) = (struct range){start, start + text.length};
        e->present = true;
        return;
    }
    sh->text.length -= text.length;
    append_escaped(&sh->text, text,
                   e->mode == EXPAND_PATTERN       ? pattern_specials
                   : e->mode == EXPAND_REPLACEMENT ? "\\&"
                   : in_brackets(e)                ? ""
                                                   : "\\.[(){*+?|^$");
}

void field_add_literal(struct expansion *e, struct slice text)
{
    e->present |= append(e, text);
}

void field_add_split(struct expansion *e, struct slice text)
{
    if (e->mode != EXPAND_FIELDS) {
        append(e, text);
        return;
    }
    const struct separators *separators = shell_separators(e->sh);
    size_t start = 0;

    e->split = true;
    for (size_t at = 0; at < text.length && !e->sh->flow; at++) {
        unsigned class = separators->classes[(unsigned char)text.data[at]];
        size_t size = class ? separator_length(separators, slice_from(text, at)) : 0;

        e->glob_expanded |= class == SEPARATOR_GLOB;
        if (!size)
            continue;
        if (at > start)
            field_add_literal(e, (struct slice){text.data + start, at - start});
        /* White space around another separator is part of it. */
        bool ends_field = e->present || (class != SEPARATOR_BLANK && !e->after_blank);
        e->after_blank = class == SEPARATOR_BLANK && (e->present || e->after_blank);
        if (ends_field)
            field_finish(e);
        start = at + size;
        at = start - 1;
    }
    if (text.length > start)
        field_add_literal(e, slice_from(text, start));
}

void field_add_list(struct expansion *e, char *const *items, size_t count, char all,
                    enum context context)
{
    bool quoted = context == CONTEXT_QUOTED, fields = e->mode == EXPAND_FIELDS;
    struct slice joint =
        all == '*' || (fields && !quoted) ? shell_separators(e->sh)->first : slice_of(" ");
    bool apart = fields && (quoted ? all == '@' : !joint.length);

    if (context == CONTEXT_OPERAND && all == '@')
        joint = slice_of(" ");
    e->vanished |= apart && !count;
    if (fields && all == '@' && e->sh->fields.length / sizeof(char *) + count > SHELL_MAX_ELEMENTS)
        shell_too_many(e->sh, "an expansion");
    for (size_t i = 0; i < count && !e->sh->flow; i++) {
        struct slice item = slice_of(items[i]);

        if (i && apart && e->present)
            field_finish(e);
        else if (i && !apart)
            field_add(e, joint, context);
        /* Nothing joins the quoted elements between the first and the last. */
        if (apart && quoted && i && i + 1 < count) {
            field_push(e->sh, (struct slice){memory_copy(&e->sh->scratch, item), item.length});
            continue;
        }
        field_add(e, item, context);
        e->present |= apart && quoted;
    }
}

bool field_push(struct shell *sh, struct slice text)
{
    MEMORY_PUSH(&sh->fields, const char *) = text.data;
    sh->field_bytes += text.length + SHELL_ELEMENT_BYTES;
    return (sh->fields.length <= SHELL_MAX_ELEMENTS * sizeof(char *) &&
            sh->field_bytes <= SHELL_MAX_LIST_BYTES) ||
           shell_too_many(sh, "an expansion");
}

static struct slice pattern_of(struct expansion *e, struct slice field)
{
    const struct buffer *quoted = &e->sh->quoted;
    struct buffer pattern = {0};
    size_t done = 0;

    if (quoted->length == e->quoted_start)
        return field;
    for (size_t at = e->quoted_start; at < quoted->length; at += sizeof(struct range)) {
        const struct range *range = (const struct range *)(quoted->data + at);

        buffer_append(&pattern, field.data + done, range->start - done);
        append_escaped(&pattern,
                       (struct slice){field.data + range->start, range->end - range->start},
                       pattern_specials);
        done = range->end;
    }
    buffer_append(&pattern, field.data + done, field.length - done);
    return memory_keep(&e->sh->scratch, &pattern);
}

/* Whether the field was a pattern, and has been dealt with. */
static bool finish_pattern(struct expansion *e, struct slice field)
{
    struct shell *sh = e->sh;
    bool extended = e->extglob || shell_option(sh, OPTION_EXTGLOB);
    struct slice pattern = pattern_of(e, field);

    if (pattern_is_plain(pattern, extended ? MATCH_EXTENDED : 0))
        return false;
    if (glob_expand(sh, pattern, extended) || sh->flow)
        return true;
    if (shell_option(sh, OPTION_FAILGLOB))
        shell_abandon(sh, "no match: %s", field.data);
    return shell_option(sh, OPTION_NULLGLOB);
}

void field_finish(struct expansion *e)
{
    struct shell *sh = e->sh;
    struct slice field = slice_from(memory_contents(&sh->text), e->start);

    field.data = memory_copy(&sh->scratch, field);
    sh->text.length = e->start;
    if (!(e->glob || e->glob_expanded) || shell_option(sh, OPTION_NOGLOB) ||
        !finish_pattern(e, field))
        field_push(sh, field);
    sh->quoted.length = e->quoted_start;
    e->present = e->glob_expanded = false;
}
