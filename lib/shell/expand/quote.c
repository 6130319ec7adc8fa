/* Writes values so that the shell reads them back. */
#include "shell/expand/expand.h"

static bool is_printable(uint32_t code)
{
    return code < 0x80 ? code >= ' ' && code != 0x7f
                       : text_in_classes(code, text_class(slice_of("print")));
}

static bool has_controls(struct shell *sh, struct slice text)
{
    bool utf8 = shell_utf8(sh);
    uint32_t code;

    while (text.length) {
        text = slice_from(text, text_next(text, utf8, &code));
        if (!is_printable(code))
            return true;
    }
    return false;
}

static bool is_special(const char *text, const char *at)
{
    if (*at == '#' || *at == '~')
        return at == text || (*at == '~' && (at[-1] == '=' || at[-1] == ':'));
    return strchr(" \t\n'\"\\|&;()<>!{}*[?]^$`", *at) != NULL;
}

static bool has_specials(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (is_special(text, at))
            return true;
    }
    return false;
}

static void quote_escapes(struct shell *sh, struct buffer *out, struct slice text)
{
    static const char named[] = "\a\b\033\f\n\r\t\v\\'";
    static const char letters[] = "abEfnrtv\\'";
    uint32_t code;

    buffer_append_string(out, "$'");
    while (text.length) {
        size_t size = text_next(text, shell_utf8(sh), &code);
        const char *name = strchr(named, text.data[0]);

        if (name) {
            buffer_append(out, (char[]){'\\', letters[name - named]}, 2);
        } else if (is_printable(code)) {
            buffer_append(out, text.data, size);
        } else {
            for (size_t i = 0; i < size; i++)
                buffer_printf(out, "\\%03o", (unsigned char)text.data[i]);
        }
        text = slice_from(text, size);
    }
    buffer_append_byte(out, '\'');
}

void quote_single(struct buffer *out, const char *text)
{
    if (strcmp(text, "'") == 0) {
        buffer_append_string(out, "\\'");
        return;
    }
    buffer_append_byte(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_append_string(out, "'\\'");
        buffer_append_byte(out, *text);
    }
    buffer_append_byte(out, '\'');
}

void quote_text(struct shell *sh, struct buffer *out, const char *text, enum quote_style style)
{
    bool traced = style == QUOTE_TRACE;

    if (!(traced && has_specials(text)) && has_controls(sh, slice_of(text))) {
        quote_escapes(sh, out, slice_of(text));
    } else if (style == QUOTE_DOUBLE) {
        buffer_append_byte(out, '"');
        for (; *text; text++) {
            if (strchr("$`\"\\", *text))
                buffer_append_byte(out, '\\');
            buffer_append_byte(out, *text);
        }
        buffer_append_byte(out, '"');
    } else if (style == QUOTE_BACKSLASH && *text) {
        for (const char *at = text; *at; at++) {
            if (is_special(text, at) || *at == ',')
                buffer_append_byte(out, '\\');
            buffer_append_byte(out, *at);
        }
    } else if (style == QUOTE_ALWAYS || !*text || has_specials(text)) {
        quote_single(out, text);
    } else {
        buffer_append_string(out, text);
    }
}

void quote_key(struct shell *sh, struct buffer *out, const char *key)
{
    if (has_specials(key) || has_controls(sh, slice_of(key)) || strcmp(key, "@") == 0)
        quote_text(sh, out, key, QUOTE_DOUBLE);
    else
        buffer_append_string(out, key);
}

void quote_array(struct shell *sh, struct buffer *out, const struct array *array)
{
    buffer_append_byte(out, '(');
    for (struct array_cursor at = array_seek(array, 0); array_next(array, &at);) {
        char digits[NUMBER_BYTES];

        buffer_append_byte(out, '[');
        quote_key(sh, out, at.key.key ? at.key.key : number_format(digits, at.key.index).data);
        buffer_append_string(out, "]=");
        quote_text(sh, out, at.value, QUOTE_DOUBLE);
        buffer_append_byte(out, ' ');
    }
    out->length -= array->count && !array->associative && !out->failed;
    buffer_append_byte(out, ')');
}

void quote_attributes(struct buffer *out, const struct variable *variable)
{
    for (unsigned i = 0; VARIABLE_LETTERS[i]; i++) {
        if (variable->flags >> i & 1)
            buffer_append_byte(out, VARIABLE_LETTERS[i]);
    }
}

void quote_declaration(struct shell *sh, struct buffer *out, const struct variable *variable)
{
    buffer_append_string(out,
                         variable->flags & (VARIABLE_DECLARED - 1) ? "declare -" : "declare --");
    quote_attributes(out, variable);
    buffer_printf(out, " %s%s", variable->symbol->name, variable_has_value(variable) ? "=" : "");
    if (variable->array)
        quote_array(sh, out, variable->array);
    else if (variable->text)
        quote_text(sh, out, variable->text, QUOTE_DOUBLE);
}
